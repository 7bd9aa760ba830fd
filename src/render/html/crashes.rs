//! Crashes: the writes and syncs in order, what a crash at each leaves, and then those outcomes.

use maud::{Markup, html};

use super::Html;
use crate::render::escape;
use crate::render::listing::{self, letter};
use crate::render::words::fill;
use crate::transcript::{Actor, Bindings, CrashOutcome, Crashes, Deed, DiskRow, describe};

/// A longer log shows its start and its end.
const MOST_ROWS: usize = 80;

impl Html<'_> {
    /// One table for all the variants, and then each of them, folded.
    pub(super) fn crash_variants(self, variants: &[(&Bindings, &Crashes)]) -> Markup {
        let [(_, first), _, ..] = variants else {
            return html! { @for (bindings, all) in variants { @if !bindings.is_empty() { div.sqlite-variant { (escape::line(describe(bindings))) } } (self.crashes(all)) } };
        };
        let commits =
            variants.iter().flat_map(|(_, all)| &all.outcomes).map(|outcome| outcome.committed);
        let commits: std::collections::BTreeSet<_> = commits.collect();
        let table = html! {
            table.sqlite-table.sqlite-settings {
                thead { tr {
                    td {}
                    @for committed in &commits { th scope="col" { (self.words.after_commits(*committed)) } }
                    th scope="col" { (self.words.tried) }
                } }
                tbody {
                    @for (bindings, all) in variants {
                        tr {
                            th scope="row" {
                                @for binding in bindings.chunks(1) { div { (escape::line(describe(binding))) } }
                            }
                            @for committed in &commits { td { (self.endings_after(all, *committed)) } }
                            td { (self.words.crashes_tried(all)) }
                        }
                    }
                }
            }
        };
        html! {
            (self.section(self.words.settings_compared, html! {
                div.sqlite-result {
                    (self.scroller(self.words.settings_compared, table))
                    div.sqlite-note { (self.words.disk_model(first.disaster)) }
                }
            }))
            @for (bindings, all) in variants {
                details.sqlite-fold {
                    summary { (escape::line(describe(bindings))) }
                    (self.crashes(all))
                }
            }
        }
    }

    fn endings_after(self, crashes: &Crashes, committed: usize) -> Markup {
        let outcomes = crashes.outcomes.iter().enumerate();
        html! {
            @for (index, outcome) in outcomes.filter(|(_, outcome)| outcome.committed == committed) {
                div { (mark(crashes, index)) (self.crash_ending(outcome)) }
            }
        }
    }

    fn crash_ending(self, outcome: &CrashOutcome) -> Markup {
        html! {
            @if outcome.corruption.is_some() { span.sqlite-badge.sqlite-refused { (self.words.corrupt) } }
            @else if outcome.finally.steps.is_empty() { (self.words.sound) }
            @else { (self.ending(&outcome.finally)) }
        }
    }

    fn crashes(self, crashes: &Crashes) -> Markup {
        let run = &crashes.run;
        html! {
            (self.section(self.words.setup, self.script(run, Actor::Setup)))
            (self.timeline(run, &|_| false))
            div.sqlite-summary {
                strong { (self.words.crash_summary(crashes)) "." }
                " " span.sqlite-note { (self.words.crash_method(crashes)) }
            }
            div.sqlite-result { (self.scroller(self.words.on_disk, self.disk(crashes))) }
            @for (index, outcome) in crashes.outcomes.iter().enumerate() {
                div.sqlite-outcome {
                    div.sqlite-share {
                        span { (mark(crashes, index)) (self.crash_ending(outcome)) }
                        span { (self.words.share_of_crashes(outcome, crashes)) }
                    }
                    div.sqlite-result {
                        div.sqlite-note { (escape::line(self.words.crash(outcome))) }
                        @if let Some(error) = &outcome.corruption { (self.error(error)) }
                    }
                    @if !outcome.finally.steps.is_empty() {
                        details open[listing::gist(&outcome.finally).is_none()] {
                            summary { (self.words.finally) }
                            (self.script(&outcome.finally, Actor::Finally))
                        }
                    }
                }
            }
        }
    }

    /// A column for each file, and a row for each thing done.
    fn disk(self, crashes: &Crashes) -> Markup {
        let mut files: Vec<&str> = crashes
            .rows
            .iter()
            .map(|row| row.deeds.file.as_str())
            .filter(|file| !file.is_empty())
            .collect();
        files.sort_unstable();
        files.dedup();
        let width = files.len().max(1);
        let left_out = MOST_ROWS / 2..crashes.rows.len().saturating_sub(MOST_ROWS / 2);
        html! {
            table.sqlite-disk {
                caption { (self.words.on_disk) }
                thead { tr {
                    td {}
                    @for file in &files { th scope="col" { samp { (escape::line(file)) } } }
                    @if files.is_empty() { td {} }
                    th scope="col" { (self.words.leaves) }
                } }
                tbody {
                    @for (index, row) in crashes.rows.iter().enumerate() {
                        @if !left_out.contains(&index) {
                            @if index == 1 || (index > 1 && row.step != crashes.rows[index - 1].step) {
                                tr { th.sqlite-doer scope="rowgroup" colspan=(width + 2) { (self.doer(crashes, row)) } }
                            }
                            (self.disk_row(crashes, index, &files))
                        } @else if index == left_out.start {
                            tr { td.sqlite-note colspan=(width + 2) { (fill(self.words.rows_left_out, &[&left_out.len()])) } }
                        }
                    }
                }
            }
        }
    }

    fn doer(self, crashes: &Crashes, row: &DiskRow) -> Markup {
        let Some(step) = row.step.map(|step| &crashes.run.steps[step]) else {
            return html! { (self.words.closing) };
        };
        html! {
            b { (escape::line(crashes.run.label(step.actor).unwrap_or_default())) }
            @if self.shows_source { " " samp { (escape::line(listing::reminder(&step.source))) } }
        }
    }

    fn disk_row(self, crashes: &Crashes, index: usize, files: &[&str]) -> Markup {
        let DiskRow { deeds, leaves, .. } = &crashes.rows[index];
        let deed = html! {
            span.sqlite-deed.sqlite-synced[matches!(deeds.deed, Deed::Sync | Deed::SyncFolder)]
                .sqlite-returned[deeds.deed == Deed::Commit] { (self.words.deeds(deeds)) }
        };
        html! {
            tr {
                th.sqlite-note scope="row" { (index) }
                @if deeds.file.is_empty() { td colspan=(files.len().max(1)) { (deed) } }
                @else { @for file in files { td { @if *file == deeds.file { (deed) } } } }
                td { @for outcome in leaves { (mark(crashes, *outcome)) } }
            }
        }
    }
}

/// An outcome's letter, which stands out if that outcome is a failure.
fn mark(crashes: &Crashes, index: usize) -> Markup {
    let outcome = &crashes.outcomes[index];
    let has_failed = outcome.corruption.is_some() || outcome.finally.errors().next().is_some();
    html! { b.sqlite-mark.sqlite-refused[has_failed] { (letter(index)) } " " }
}
