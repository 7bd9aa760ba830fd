//! Draws crashes: whether they do harm, each state that they can leave, and where they leave it.

use maud::{Markup, html};

use super::Html;
use super::compare::{heading, title};
use super::result::icon;
use crate::render::aftermaths::{Aftermath, Aftermaths};
use crate::render::words::fill;
use crate::render::{escape, listing};
use crate::transcript::{Actor, Fate, Run, describe};

/// A variant lists at most this many aftermaths. If it has more, the harmful ones come first.
const MOST_LISTED: usize = 16;

fn listed<'a, 'b>(aftermaths: &'b Aftermaths<'a>) -> Vec<&'b Aftermath<'a>> {
    let mut listed: Vec<_> = aftermaths.all.iter().collect();
    listed.sort_by_key(|aftermath| (aftermath.is_harmful(), aftermath.share.fate));
    if listed.len() > MOST_LISTED {
        listed.sort_by_key(|aftermath| !aftermath.is_harmful());
        listed.truncate(MOST_LISTED);
    }
    listed
}

impl Html<'_> {
    pub(super) fn crash_variants(self, runs: &[Run]) -> Markup {
        let variants = Aftermaths::of(runs);
        if let ([run], [aftermaths]) = (runs, &variants[..]) {
            return html! { (heading(&[run])) (self.crashes(aftermaths)) };
        }
        html! {
            @if runs[0].bindings.len() == 2 { (self.grid(runs, &variants)) } @else { (self.list(runs, &variants)) }
            (self.glossary(&variants))
            details.sqlite-fold {
                summary { (self.words.each_variant) }
                @for (run, aftermaths) in runs.iter().zip(&variants) {
                    details.sqlite-fold { summary { (title(run)) } (self.crashes(aftermaths)) }
                }
            }
        }
    }

    fn list(self, runs: &[Run], variants: &[Aftermaths<'_>]) -> Markup {
        html! {
            table.sqlite-settings {
                caption { (self.words.crash_caption(variants[0].crashes.disaster)) }
                tbody {
                    @for (run, aftermaths) in runs.iter().zip(variants) {
                        tr {
                            th scope="row" {
                                samp { (title(run)) } " "
                                div.sqlite-verdicts { (self.verdict(aftermaths)) }
                                div.sqlite-note { (self.words.crashes_tried(aftermaths.crashes)) }
                            }
                            td {
                                @for aftermath in listed(aftermaths) { div.sqlite-aftermath { (self.aftermath(aftermath)) } }
                                (self.unlisted(aftermaths))
                            }
                        }
                    }
                }
            }
        }
    }

    fn grid(self, runs: &[Run], variants: &[Aftermaths<'_>]) -> Markup {
        let width = runs.iter().take_while(|run| run.bindings[0] == runs[0].bindings[0]).count();
        let setting = |run: &Run, line: usize| html! { samp { (escape::line(describe(&run.bindings[line..=line]))) } };
        let grid = html! {
            table.sqlite-grid-of-settings {
                caption { (self.words.crash_caption(variants[0].crashes.disaster)) }
                thead { tr { td {} @for run in &runs[..width] { th scope="col" { (setting(run, 1)) } } } }
                tbody {
                    @for (runs, variants) in runs.chunks(width).zip(variants.chunks(width)) {
                        tr {
                            th scope="row" { (setting(&runs[0], 0)) }
                            @for aftermaths in variants {
                                td { (self.verdict(aftermaths)) div.sqlite-note { (self.words.crashes_tried(aftermaths.crashes)) } }
                            }
                        }
                    }
                }
            }
        };
        self.scroller(self.words.crash_caption(variants[0].crashes.disaster), grid)
    }

    /// The verdict is "safe" only if every crash was tried.
    fn verdict(self, aftermaths: &Aftermaths<'_>) -> Markup {
        let harms = aftermaths.harms();
        html! {
            @for harm in &harms { (self.fate(*harm)) " " }
            @if harms.is_empty() {
                @if aftermaths.all.iter().any(Aftermath::fails_check) {
                    span.sqlite-badge.sqlite-refused { (icon("✕")) (self.words.check_fails) }
                } @else if aftermaths.all.iter().any(Aftermath::is_harmful) {
                    span.sqlite-badge.sqlite-refused { (icon("✕")) (self.words.finally_fails) }
                } @else if aftermaths.crashes.is_sample() {
                    span.sqlite-badge { (self.words.no_harm_found) }
                } @else {
                    span.sqlite-badge.sqlite-went-on { (icon("✓")) (self.words.safety(aftermaths.crashes)) }
                } " "
            }
        }
    }

    fn fate(self, fate: Fate) -> Markup {
        html! { span.sqlite-badge.(class_of(fate)) { (icon("✕")) (self.words.fate(fate)) } }
    }

    fn glossary(self, variants: &[Aftermaths<'_>]) -> Markup {
        let harms: std::collections::BTreeSet<_> =
            variants.iter().flat_map(Aftermaths::harms).collect();
        let is_safe = |variant: &Aftermaths<'_>| {
            !variant.crashes.is_sample() && !variant.all.iter().any(Aftermath::is_harmful)
        };
        html! {
            div.sqlite-glossary.sqlite-note {
                @for (verdict, meaning) in [(self.words.safe, self.words.means_safe), (self.words.safe_commits, self.words.means_safe_commits)] {
                    @if variants.iter().any(|variant| is_safe(variant) && self.words.safety(variant.crashes) == verdict) {
                        div { b { (verdict) ": " } (meaning) }
                    }
                }
                @for harm in harms { div { b { (self.words.fate(harm)) ": " } (self.words.meaning_of(harm)) } }
                div { (self.words.disk_model(variants[0].crashes.disaster)) }
            }
        }
    }

    fn aftermath(self, aftermath: &Aftermath<'_>) -> Markup {
        let (fate, ending) = (aftermath.share.fate, self.ending(&aftermath.outcome.finally));
        html! {
            (mark(aftermath))
            span {
                @if fate != Fate::Intact { (self.fate(fate)) " " } @else if ending.0.is_empty() { (self.words.fate(fate)) }
                (ending)
            }
        }
    }

    fn unlisted(self, aftermaths: &Aftermaths<'_>) -> Markup {
        let count = aftermaths.all.len().saturating_sub(MOST_LISTED);
        html! { @if count > 0 { div.sqlite-note { (fill(self.words.outcomes_left_out, &[&self.words.number(&count)])) } } }
    }

    fn crashes(self, aftermaths: &Aftermaths<'_>) -> Markup {
        let (crashes, run) = (aftermaths.crashes, &aftermaths.crashes.run);
        html! {
            (self.section(self.words.setup, self.script(run, Actor::Setup)))
            (self.timeline(run, &|_| false))
            div.sqlite-summary {
                (self.verdict(aftermaths))
                strong { (self.words.crash_summary(aftermaths)) "." }
                " " span.sqlite-note { (self.words.images(crashes)) }
            }
            @for aftermath in listed(aftermaths) {
                @let finally = &aftermath.outcome.finally;
                div.sqlite-outcome {
                    div.sqlite-share { div.sqlite-aftermath { (self.aftermath(aftermath)) } }
                    div.sqlite-result {
                        div.sqlite-note { (escape::line(self.words.crash_account(aftermath, crashes))) }
                        @if let Some(error) = &aftermath.outcome.corruption { (self.error(error)) }
                    }
                    @if !finally.steps.is_empty() {
                        details open[!listing::is_summed_up(finally)] {
                            summary { (self.words.finally) }
                            (self.script(finally, Actor::Finally))
                        }
                    }
                }
            }
            div.sqlite-result { (self.unlisted(aftermaths)) (self.disk(aftermaths)) }
            (self.glossary(std::slice::from_ref(aftermaths)))
        }
    }
}

fn class_of(fate: Fate) -> &'static str {
    match fate {
        Fate::Intact => "sqlite-intact",
        Fate::LostCommit => "sqlite-lost",
        Fate::HalfDone => "sqlite-half",
        Fate::Corrupt => "sqlite-refused",
    }
}

pub(super) fn mark(aftermath: &Aftermath<'_>) -> Markup {
    let class = match aftermath.share.fate {
        Fate::Intact if aftermath.is_harmful() => "sqlite-refused",
        fate => class_of(fate),
    };
    html! { b.sqlite-mark.(class) { (aftermath.letter) } " " }
}
