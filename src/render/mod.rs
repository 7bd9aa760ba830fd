//! Turns transcripts into what people and scripts read.

mod aftermaths;
mod comparison;
pub mod document;
pub mod escape;
mod fences;
mod html;
pub mod json;
mod likeness;
mod listing;
mod programs;
pub mod prose;
mod shells;
pub mod text;
mod words;

use std::path::Path;

pub use html::playground::PUBLIC_SQLITE;
pub use listing::cut_short;
pub use shells::ShellView;
pub use words::Words;

use crate::guidance::Guidance;
use crate::transcript::{Content, Dialect, Passage, Run};

/// A block, and how its author wants it shown.
pub struct View<'a> {
    pub content: Shown<'a>,
    pub source: &'a str,
    /// Each variant has a program, which is empty unless it branches or has shared steps.
    pub programs: Vec<Vec<Passage>>,
    pub language: &'static str,
    pub shows_source: bool,
    pub shows_output: bool,
    pub is_folded: bool,
    pub is_exercise: bool,
    pub guidance: &'a Guidance,
    /// Links start from this folder, which holds the chapter.
    pub folder: &'a Path,
    /// The chapter's path starts from the source folder.
    pub chapter: &'a Path,
    /// The requirement is the block's `sqlite=` option.
    pub requirement: Option<String>,
    pub shells: ShellView<'a>,
    pub notices: Vec<Notice>,
}

pub enum Shown<'a> {
    Ran(&'a [Run]),
    /// The text is the output that the block's snapshot holds, if there is any.
    NotRun(Option<&'a str>),
}

pub enum Notice {
    Remark(String),
    /// The text is a diagnostic, as the terminal would get it.
    Problem(String),
}

pub struct Page {
    words: &'static Words,
    is_html: bool,
    has_stylesheet: bool,
    playground: html::playground::Assets,
}

impl Page {
    pub fn new(renderer: &str, words: &'static Words, playground: Option<&str>) -> Self {
        Self {
            words,
            is_html: renderer == "html",
            has_stylesheet: false,
            playground: html::playground::Assets::new(playground),
        }
    }

    /// Returns Markdown to stand in the block's place, with no line end after its last line.
    pub fn block(&mut self, view: &View<'_>) -> String {
        // Something must stay, or the paragraphs on either side would join.
        if !view.shows_source && !view.shows_output && view.notices.is_empty() {
            return "<!-- -->".into();
        }
        if self.is_html {
            let assets = self.playground.still_needed(view.guidance, self.words);
            self.on_one_line(&(assets + &html::block(view, self.words)))
        } else {
            fences::block(view, self.words)
        }
    }

    pub fn notices(&mut self, notices: &[Notice]) -> String {
        if self.is_html {
            self.on_one_line(&html::loose_notices(notices))
        } else {
            fences::notices(notices)
        }
    }

    /// An HTML block that opens with a comment ends with its line. So it needs no blank line after
    /// it, which would loosen a list, and no marks of the quote or list that it sits in.
    fn on_one_line(&mut self, html: &str) -> String {
        let is_first = !std::mem::replace(&mut self.has_stylesheet, true);
        let stylesheet = if is_first { html::stylesheet() } else { "" };
        // A later preprocessor must not find a directive in a value.
        format!("<!-- -->{stylesheet}{}", html.replace('\n', "&#10;").replace("{{", "&#123;&#123;"))
    }
}

impl View<'_> {
    fn stamp(&self, words: &Words) -> Option<String> {
        let runs = if let Shown::Ran(runs) = self.content { runs } else { &[] };
        stamp(runs, self.shells, self.requirement.as_deref(), words)
    }
}

fn stamp(
    runs: &[Run],
    shells: ShellView<'_>,
    floor: Option<&str>,
    words: &Words,
) -> Option<String> {
    let ran_on = |run: &Run| match &run.content {
        Content::Program(program) => {
            let own = (!program.version.is_empty())
                .then(|| format!("{} {}", program.product, program.version));
            let engine = (!run.engine.number.is_empty()).then(|| run.engine.to_string());
            own.into_iter().chain(engine).reduce(|own, engine| format!("{own} · {engine}"))
        }
        Content::Bench(benchmark) => Some(words.measured(&benchmark.measurement)),
        _ => match shells.agreement(words).filter(|_| run.engine.dialect == Dialect::Sqlite) {
            Some(agreement) => Some(format!("{} · {agreement}", run.engine)),
            None => Some(run.engine.to_string()),
        },
    };
    let mut ran_on: Vec<_> = runs.iter().filter_map(ran_on).collect();
    ran_on.dedup();
    let needs = if shells.has_checked_floor() { words.needs } else { words.needs_unchecked };
    let needs = floor.map(|floor| words::fill(needs, &[&floor]));
    let parts: Vec<_> = ran_on.into_iter().chain(needs).collect();
    (!parts.is_empty()).then(|| parts.join(" · "))
}
