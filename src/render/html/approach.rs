//! What a reader needs besides a block's own text, to get the same in their own shell.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use maud::{Markup, html};

use super::compare::title;
use super::{Html, summary, unindexed};
use crate::render::words::fill;
use crate::render::{View, escape};
use crate::transcript::{Actor, Content, Engine, Form, RACE_FILE, Reason, Run, Trace, kept_file};

impl Html<'_> {
    /// A line that says what happens, and unfolds to the text that makes it happen.
    pub(super) fn aid(self, what: &str, content: Markup) -> Markup {
        html! {
            details.sqlite-aid {
                summary aria-label={ (escape::line(what)) " " (self.words.in_your_shell) } {
                    @if !what.is_empty() { span.sqlite-what { (unindexed(what)) " " } }
                    (unindexed(self.words.in_your_shell))
                }
                (content)
            }
        }
    }

    pub(super) fn before_script(self, view: &View<'_>) -> Markup {
        let Some(reset) = &view.approach.reset else { return self.downloads(view) };
        let what = match &reset.reason {
            Reason::Fresh => self.words.starts_empty.into(),
            Reason::From(name) => fill(self.words.starts_from, &[name]),
            Reason::Unseen => self.words.starts_unseen.into(),
            Reason::NewConnection => self.words.starts_anew.into(),
        };
        self.aid(
            &what,
            html! { (self.downloads(view)) (self.on(Engine::Sqlite).reset(&reset.script)) },
        )
    }

    pub(super) fn after_script(self, view: &View<'_>) -> Markup {
        html! {
            @if let Some(name) = &view.approach.kept_as {
                (self.aid(&fill(self.words.keeps, &[name]), self.on(Engine::Sqlite).code(&format!(".backup {}", kept_file(name)), "sql")))
            }
        }
    }

    fn reset(self, script: &str) -> Markup {
        html! { @if script.is_empty() { p { (unindexed(self.words.too_large)) } } @else { (self.code(script, "sql")) } }
    }

    fn downloads(self, view: &View<'_>) -> Markup {
        let embedded =
            view.approach.reset.iter().flat_map(|reset| &reset.download).map(|(name, bytes)| {
                (
                    name.clone(),
                    format!(
                        "data:application/vnd.sqlite3;base64,{}",
                        BASE64_STANDARD.encode(bytes)
                    ),
                )
            });
        let published = view.approach.files.iter().filter_map(|file| {
            let path = pathdiff::diff_paths(file, view.folder)?.to_str()?.to_owned();
            let address = [('%', "%25"), ('#', "%23"), ('?', "%3F"), (':', "%3A")]
                .iter()
                .fold(path.clone(), |path, (mark, code)| path.replace(*mark, code));
            Some((path, address))
        });
        let links: Vec<_> = embedded.chain(published).collect();
        html! {
            @if !links.is_empty() {
                p.sqlite-files {
                    (unindexed(self.words.download))
                    @for (name, address) in &links { " " a href=(address) download=(name.rsplit('/').next().unwrap_or(name)) { (escape::line(name)) } }
                }
            }
        }
    }

    /// How to replay a race by hand. Its steps have their copy buttons in the timeline.
    pub(super) fn replay(self, runs: &[Run], view: &View<'_>) -> Markup {
        let Some(reset) = &view.approach.reset else { return html! {} };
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
            .filter(|(_, trace)| trace.engine == Engine::Sqlite)
            .map(|(run, trace)| {
                let setup = trace
                    .steps_of(Actor::Setup)
                    .map(|step| &step.source)
                    .filter(|source| !source.is_from_file());
                let setup = setup.filter_map(|source| match &source.form {
                    Form::Repeat(repeat) => Some(repeat.for_shell.as_str()),
                    _ => source.runs_in_shell().then(|| source.shown()),
                });
                let script =
                    [reset.script.as_str()].into_iter().chain(setup).collect::<Vec<_>>().join("\n");
                (title(run), if reset.script.is_empty() { String::new() } else { script }, trace)
            })
            .collect();
        if starts.iter().all(|(_, script, _)| *script == starts[0].1) {
            starts.truncate(1);
        }
        let Some((.., first)) = starts.first() else { return html! {} };
        html! {
            details.sqlite-aid.sqlite-replay {
                (summary(self.words.replay))
                (self.downloads(view))
                p { (unindexed(self.words.replay_setup)) }
                @for (variant, script, _) in &starts {
                    @if starts.len() > 1 { p { b { (unindexed(variant)) } } }
                    (self.reset(script))
                }
                p { (unindexed(fill(self.words.replay_clients, &[&first.clients.join(", ")]))) }
                (self.code(&format!("sqlite3 {RACE_FILE}"), "sh"))
                p { (unindexed(self.words.replay_steps)) }
            }
        }
    }
}
