//! Draws what a reader needs, besides a block's text, to get the same result in their own shell.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use maud::{Markup, html};

use super::Html;
use super::compare::title;
use crate::guidance::{RACE_FILE, Reset, ResetReason, Withheld, kept_file};
use crate::process::os::with_slashes;
use crate::render::words::fill;
use crate::render::{View, escape};
use crate::transcript::{Actor, Content, Dialect, Run, Trace};

impl Html<'_> {
    pub(super) fn shell_hint(self, what: &str, content: Markup) -> Markup {
        html! {
            details.sqlite-aid {
                summary {
                    @if !what.is_empty() { span.sqlite-what { (escape::line(what)) } " " }
                    span.sqlite-how { (self.words.in_your_shell) }
                }
                (content)
            }
        }
    }

    pub(super) fn before_script(self, view: &View<'_>) -> Markup {
        html! {
            @match (&view.guidance.reset, &view.guidance.withheld) {
                (Some(reset), Some(why)) if reset.pastes.pieces.is_empty() => (self.withheld(why)),
                (Some(reset), _) => (self.reset(reset, view)),
                (None, _) if view.guidance.restart.is_some() => (self.restart(view)),
                (None, _) => (self.downloads(view)),
            }
            @if view.guidance.lacks_file { (self.lacks_file()) }
        }
    }

    fn lacks_file(self) -> Markup {
        html! { div.sqlite-withheld { (self.words.unpublished_file) } }
    }

    fn withheld(self, why: &Withheld) -> Markup {
        html! { div.sqlite-withheld { @if *why == Withheld::TooLarge { (self.words.too_large) } @else { (self.words.unpublished) } } }
    }

    fn start(self, reason: &ResetReason) -> String {
        match reason {
            ResetReason::Fresh => self.words.starts_empty.into(),
            ResetReason::From(name) => fill(self.words.starts_from, &[name]),
            ResetReason::Unseen => self.words.starts_unseen.into(),
            ResetReason::NewConnection => self.words.starts_anew.into(),
        }
    }

    pub(super) fn restart(self, view: &View<'_>) -> Markup {
        html! {
            @if let Some(what) = view.guidance.restart.as_ref().map(|reason| self.start(reason)) {
                @if view.guidance.files.is_empty() { div.sqlite-withheld { (escape::line(what)) } }
                @else { (self.shell_hint(&what, html! { (self.downloads(view)) (self.on(Dialect::Postgres).pastes(&view.guidance.loading)) })) }
            } @else if view.guidance.reset.is_none() {
                (self.downloads(view))
            }
        }
    }

    fn reset(self, reset: &Reset, view: &View<'_>) -> Markup {
        let pastes = self.on(Dialect::Sqlite).pastes(&reset.pastes.pieces);
        self.shell_hint(&self.start(&reset.reason), html! { (self.downloads(view)) (pastes) })
    }

    pub(super) fn after_script(self, view: &View<'_>) -> Markup {
        html! {
            @if let Some(name) = &view.guidance.kept_as {
                (self.shell_hint(&fill(self.words.keeps, &[name]), self.on(Dialect::Sqlite).code(&format!(".backup {}", kept_file(name)), "sql")))
            }
        }
    }

    pub(super) fn pastes(self, pieces: &[String]) -> Markup {
        html! {
            @if pieces.len() > 1 && self.shows_source { p.sqlite-note { (self.words.paste_each) } }
            @for piece in pieces { (self.code(piece, "sql")) }
        }
    }

    fn downloads(self, view: &View<'_>) -> Markup {
        let embedded =
            view.guidance.reset.iter().flat_map(|reset| &reset.download).map(|(name, bytes)| {
                (
                    name.clone(),
                    format!(
                        "data:application/vnd.sqlite3;base64,{}",
                        BASE64_STANDARD.encode(bytes)
                    ),
                )
            });
        let published = view.guidance.files.iter().filter_map(|file| {
            let path = with_slashes(&pathdiff::diff_paths(file, view.folder)?);
            let address = [('%', "%25"), ('#', "%23"), ('?', "%3F"), (':', "%3A")]
                .iter()
                .fold(path.clone(), |path, (mark, code)| path.replace(*mark, code));
            Some((path, address))
        });
        let links: Vec<_> = embedded.chain(published).collect();
        html! {
            @if !links.is_empty() {
                p.sqlite-files {
                    (self.words.download)
                    @for (name, address) in &links { " " a href=(address) download=(name.rsplit('/').next().unwrap_or(name)) { (escape::line(name)) } }
                }
            }
        }
    }

    /// Explains how to replay a race by hand. The steps have their copy buttons in the timeline.
    pub(super) fn replay(self, runs: &[Run], view: &View<'_>) -> Markup {
        let Some(reset) = &view.guidance.reset else { return html! {} };
        if let Some(why) = &view.guidance.withheld {
            return self.withheld(why);
        }
        if view.guidance.lacks_file {
            return self.lacks_file();
        }
        fn trace(run: &Run) -> Option<(&Run, &Trace)> {
            match &run.content {
                Content::Race(trace) => Some((run, trace)),
                Content::Explore(exploration) => Some((run, &exploration.outcomes.first()?.trace)),
                _ => None,
            }
        }
        let mut starts: Vec<_> = runs
            .iter()
            .filter_map(trace)
            .filter(|(_, trace)| trace.dialect == Dialect::Sqlite)
            .map(|(run, trace)| {
                let mut pastes = reset.pastes.clone();
                for step in trace.steps_of(Actor::Setup).filter(|step| !step.source.is_from_file())
                {
                    step.for_shell().iter().for_each(|piece| pastes.push(piece));
                    if step.output.error.is_some() {
                        pastes.cut();
                    }
                }
                (title(run), pastes.pieces, trace)
            })
            .collect();
        if starts.iter().all(|(_, pieces, _)| *pieces == starts[0].1) {
            starts.truncate(1);
        }
        let Some((.., first)) = starts.first() else { return html! {} };
        html! {
            details.sqlite-aid.sqlite-replay {
                summary { (self.words.replay) }
                (self.downloads(view))
                p { (self.words.replay_setup) }
                @for (variant, pieces, _) in &starts {
                    @if starts.len() > 1 { p { b { (escape::line(variant)) } } }
                    (self.pastes(pieces))
                }
                p { (escape::line(fill(self.words.replay_clients, &[&first.clients.join(", ")]))) }
                (self.code(&format!("sqlite3 {RACE_FILE}"), "sh"))
                p { (self.words.replay_steps) }
            }
        }
    }
}
