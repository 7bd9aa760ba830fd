//! Renders a block as HTML that needs no script. It has no ids, which `print.html` would repeat.

mod bench;
mod changes;
mod chart;
mod compare;
mod crashes;
mod decisions;
mod diagram;
mod disk;
mod explore;
mod guidance;
mod pieces;
pub mod playground;
mod result;
mod script;
mod shells;
mod timeline;

use std::sync::LazyLock;

use maud::{Markup, html};

use super::programs::Program;
use super::shells::dissents;
use super::{Notice, Shown, View, Words, escape};
use crate::transcript::{Actor, Content, Dialect, Run};

pub fn stylesheet() -> &'static str {
    static STYLESHEET: LazyLock<String> = LazyLock::new(|| {
        let code = concat!(include_str!("style.css"), include_str!("playground/style.css"))
            .split("/*")
            .map(|part| part.split_once("*/").map_or(part, |(_, code)| code));
        format!("<style>{}</style>", code.flat_map(str::lines).map(str::trim).collect::<String>())
    });
    &STYLESHEET
}

#[derive(Clone, Copy)]
struct Html<'a> {
    words: &'a Words,
    shows_source: bool,
    shows_output: bool,
    is_folded: bool,
    /// The block lists its script as it is written, above what ran.
    lists_program: bool,
    copying: Copying,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Copying {
    /// Pasting the listings in order into one `sqlite3` gives what the page shows.
    InOrder,
    /// The listings are for a server's client, or for each client's own `sqlite3` in a race.
    ByHand,
    Never,
}

pub fn block(view: &View<'_>, words: &Words) -> String {
    let page = Html {
        words,
        shows_source: view.shows_source,
        shows_output: view.shows_output,
        is_folded: view.is_folded,
        lists_program: false,
        copying: Copying::ByHand,
    };
    let markup = html! {
        // mdBook turns the page on an arrow key, so a part that scrolls must stop the event.
        div.sqlite data-sandbox=[playground::sandbox(view)]
            onkeydown="if(event.target.scrollWidth>event.target.clientWidth)event.stopPropagation()" {
            (page.content(view))
            @for dissent in dissents(view, words) { (page.dissent(&dissent)) }
            @if let Some(stamp) = view.stamp(words) { div.sqlite-stamp { (escape::line(stamp)) } }
            (notices(&view.notices))
        }
    };
    markup.into_string()
}

pub fn loose_notices(list: &[Notice]) -> String {
    html! { div.sqlite { (notices(list)) } }.into_string()
}

fn notices(notices: &[Notice]) -> Markup {
    html! {
        @for notice in notices {
            @match notice {
                Notice::Remark(text) => div.sqlite-remark { (text) },
                Notice::Problem(text) => pre.sqlite-problem tabindex="0" {
                    samp { (escape::lines(text)) }
                },
            }
        }
    }
}

impl Html<'_> {
    fn content(self, view: &View<'_>) -> Markup {
        match view.content {
            Shown::Ran(runs @ [Run { content: Content::Script(_), .. }, ..]) => {
                // An exercise's program would give its answer away.
                let programs = if view.is_exercise { Vec::new() } else { Program::all(view) };
                let lists_program = !programs.is_empty();
                html! {
                    (self.before_script(view))
                    (self.programs(&programs))
                    @if lists_program && self.shows_source { div.sqlite-heading { (self.words.what_ran) } }
                    (Self { lists_program, ..self }.runs(runs, view))
                    (self.after_script(view))
                }
            }
            Shown::Ran(runs) => {
                html! { (self.restart(view)) (self.runs(runs, view)) (self.replay(runs, view)) }
            }
            Shown::NotRun(recorded) => html! {
                (self.code(view.source, view.language))
                @if let Some(text) = recorded {
                    (self.output(html! { div.sqlite-result { (self.printed(text.as_bytes())) } }))
                }
            },
        }
    }

    fn runs(self, runs: &[Run], view: &View<'_>) -> Markup {
        match runs {
            [Run { content: Content::Script(trace), .. }] if view.is_exercise => {
                self.on(trace.dialect).exercise(trace)
            }
            [run @ Run { content: Content::Script(trace), .. }] => html! {
                (compare::heading(&[run])) (self.on(trace.dialect).script(trace, Actor::Main))
            },
            // With nothing to compare, one engine's listing serves for all.
            [Run { content: Content::Script(first), .. }, ..] if !self.shows_output => {
                let mut traces = runs.iter().filter_map(Run::trace);
                let trace = traces.find(|trace| trace.dialect == Dialect::Sqlite).unwrap_or(first);
                self.on(trace.dialect).script(trace, Actor::Main)
            }
            // A case would not be timed in a shell, and its settings would stay behind there.
            [Run { content: Content::Bench(benchmark), .. }] => {
                Self { copying: Copying::Never, ..self }.benchmark(benchmark)
            }
            [Run { content: Content::Program(run), .. }] => html! {
                (self.code(view.source, view.language))
                @if !run.printed.is_empty() || run.error.is_some() {
                    (self.output(html! { div.sqlite-result {
                        (self.printed(&run.printed))
                        @if let Some(error) = &run.error { (self.error(error)) }
                    } }))
                }
            },
            // The output includes the source, so a listing is needed only if that is hidden.
            _ => html! {
                @let only_sums_up = matches!(runs, [Run { content: Content::Crash(_), .. }, _, ..]);
                @let programs = Program::all(view);
                @if self.is_folded || !self.shows_output || only_sums_up { (self.uncopyable(view.source)) }
                @else if !self.lists_program { (self.programs(&programs)) }
                @let page = Self { is_folded: false, lists_program: !programs.is_empty(), ..self };
                (self.output(page.variants(runs, &view.programs)))
            },
        }
    }

    /// Chooses how the script of a `sql-run` block is copied on this engine.
    fn on(self, engine: Dialect) -> Self {
        Self {
            copying: if engine == Dialect::Sqlite { Copying::InOrder } else { Copying::ByHand },
            ..self
        }
    }

    /// Lists code that mdBook highlights and gives a copy button.
    fn code(self, code: &str, language: &str) -> Markup {
        if self.copying == Copying::Never {
            return self.uncopyable(code);
        }
        // A program's lines cannot wrap, so they scroll, and need a tab index for the keyboard.
        let prefix =
            if language == "sql" && self.copying != Copying::InOrder { "" } else { "language-" };
        let tab_index = matches!(language, "python" | "bash").then_some(0);
        html! {
            @if self.shows_source {
                pre.sqlite-code {
                    code class={ (prefix) (language) } tabindex=[tab_index] {
                        (escape::lines(code.trim_matches('\n')))
                    }
                }
            }
        }
    }

    /// Lists SQL without a copy button, because it would not run in a shell.
    fn uncopyable(self, code: &str) -> Markup {
        html! {
            @if self.shows_source {
                div.sqlite-code { code.language-sql { (escape::lines(code.trim_matches('\n'))) } }
            }
        }
    }

    fn output(self, output: Markup) -> Markup {
        html! {
            @if self.shows_output && self.is_folded {
                details.sqlite-reveal { summary { (self.words.reveal) } (output) }
            } @else if self.shows_output { (output) }
        }
    }

    /// Lets wide content scroll by itself, from the keyboard too.
    fn scroller(self, label: &str, content: Markup) -> Markup {
        html! { div.sqlite-scroll tabindex="0" role="group" aria-label=(label) { (content) } }
    }
}
