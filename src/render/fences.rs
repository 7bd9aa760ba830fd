//! Renders a block as code fences, for renderers other than HTML. Every fence has a label, or
//! `mdbook test` would compile it as Rust.

use super::listing::{self, Segment};
use super::programs::Program;
use super::shells::dissents;
use super::text::Text;
use super::{Notice, Shown, View, Words, escape};
use crate::transcript::{Actor, Content, Run};

pub const TEXT: &str = "text";

#[derive(Default)]
struct Fences(Vec<(&'static str, String)>);

impl Fences {
    fn push(&mut self, label: &'static str, lines: &str) {
        let lines = escape::lines(lines.trim_end_matches('\n'));
        match self.0.last_mut() {
            _ if lines.is_empty() => {}
            Some((last, text)) if *last == label => text.extend(["\n", &lines]),
            _ => self.0.push((label, lines)),
        }
    }

    fn push_notices(&mut self, notices: &[Notice]) {
        for notice in notices {
            let (Notice::Remark(text) | Notice::Problem(text)) = notice;
            self.push(TEXT, text);
        }
    }

    fn finish(self) -> String {
        Vec::from_iter(self.0.iter().map(|(label, text)| fence(label, text))).join("\n")
    }
}

/// The fence is longer than any run of backticks in the text, so no value can close it.
pub fn fence(label: &str, text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}{label}\n{text}\n{fence}")
}

pub fn block(view: &View<'_>, words: &Words) -> String {
    let text = Text { words, shows_source: view.shows_source };
    let (mut fences, programs) = (Fences::default(), text.programs(&Program::all(view)));
    let mut push =
        |is_shown: bool, label, lines: &str| fences.push(label, if is_shown { lines } else { "" });
    match view.content {
        Shown::Ran([Run { content: Content::Script(trace), .. }]) if view.shows_output => {
            push(true, TEXT, &programs);
            for segment in listing::segments(trace, Actor::Main) {
                match segment {
                    Segment::Code(code) => push(view.shows_source, view.language, &code),
                    Segment::Command(source) => {
                        push(view.shows_source, TEXT, source.listing.trim_start())
                    }
                    Segment::Ran(step) => {
                        push(view.shows_source, TEXT, step.source.listing.trim_start())
                    }
                    Segment::Result(step) => push(true, TEXT, &text.result(trace, step)),
                    Segment::NotRun(code) => push(true, TEXT, &text.not_run(&code)),
                }
            }
        }
        Shown::Ran(runs) => {
            let includes_source = view.shows_output
                && runs
                    .iter()
                    .all(|run| !matches!(run.content, Content::Bench(_) | Content::Program(_)));
            push(view.shows_source && !includes_source, view.language, view.source);
            push(view.shows_output, TEXT, &(programs + &text.runs(runs)));
        }
        Shown::NotRun(recorded) => {
            push(view.shows_source, view.language, view.source);
            push(view.shows_output, TEXT, recorded.unwrap_or_default());
        }
    }
    fences.push(TEXT, &text.dissents(&dissents(view, words)));
    if let Some(stamp) = view.stamp(words) {
        // In SQL the stamp is a comment, so it needs no fence of its own.
        let is_sql = fences.0.last().is_some_and(|(label, _)| *label == "sql");
        fences.push(if is_sql { "sql" } else { TEXT }, &format!("-- {stamp}"));
    }
    fences.push_notices(&view.notices);
    fences.finish()
}

pub fn notices(notices: &[Notice]) -> String {
    let mut fences = Fences::default();
    fences.push_notices(notices);
    fences.finish()
}
