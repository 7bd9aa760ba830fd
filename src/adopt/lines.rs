//! Sorts the lines of a block into its script and what may be output. A wrong guess loses nothing,
//! because a line goes only once it has been held against the real output.

use std::ops::Range;

use regex::{Regex, regex};

use super::passage::{Passage, PassageKind, starts_statement};
use super::pasted::is_rule;
use crate::script::{lex, statements};

pub struct Line {
    /// This range includes the marks of any list or quote, and the line end.
    pub whole: Range<usize>,
    pub content: Range<usize>,
    pub text: String,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Script,
    /// The line cannot run, so the block can be converted only if the line goes.
    Output,
    Comment,
    /// The line is the shell's greeting or an empty prompt.
    Noise,
}

fn label() -> &'static Regex {
    regex!(r"(?i)^\s*(?:(?:output|results?|returns|gives|prints)\s*(?::|$)|=>|->|→)\s*")
}

pub fn locate(text: &str, block: Range<usize>, code: &str) -> Option<Vec<Line>> {
    let mut raw = text[block.clone()].split_inclusive('\n');
    let mut start = block.start + raw.next()?.len();
    let line = |own: &str| {
        let whole = raw.next()?;
        let end = start + whole.trim_end_matches(['\r', '\n']).strip_suffix(own)?.len() + own.len();
        let range = start..start + whole.len();
        start = range.end;
        Some(Line {
            whole: range,
            content: end - own.len()..end,
            text: own.into(),
            role: Role::Script,
        })
    };
    let lines = code.lines().map(line).collect::<Option<Vec<_>>>()?;
    raw.next().map(|_| lines)
}

/// Gives each line its role. Returns the obstacle to conversion, if there is one.
pub fn sort_transcript(lines: &mut [Line]) -> Option<&'static str> {
    let greeting = regex!(
        r#"^(?:SQLite version 3[\d. :-]*|Enter "\.help" for (?:usage hints\.|instructions)|Enter SQL statements terminated with a ";"|Connected to a transient in-memory database\.|Use "\.open FILENAME" to reopen on a persistent database\.)\s*$"#
    );
    let start = regex!(r"^[$%] sqlite3(?: +[\w./:][\w./:-]*)? *$");
    let idle = regex!(r"^\s*sqlite>\s*$");
    let continuation = regex!(r#"^\s*(?:\(x\d|[('"`\[]|/\*)?\s*\.\.\.> ?"#);
    let remark = regex!(r"^-- +\w");
    let (mut has_begun, mut follows_prompt, last) = (false, false, lines.len().saturating_sub(1));
    for (index, line) in lines.iter_mut().enumerate() {
        let prompt = regex!(r"^\s*sqlite> ?")
            .find(&line.text)
            .or_else(|| continuation.find(&line.text).filter(|_| follows_prompt))
            .map(|prompt| prompt.end());
        follows_prompt = prompt.is_some();
        if idle.is_match(&line.text)
            || !has_begun && greeting.is_match(&line.text)
            || index == last && matches!(line.text.trim_end(), "$" | "%")
        {
            line.role = Role::Noise;
        } else if let Some(prompt) = prompt {
            has_begun = true;
            line.text.drain(..prompt);
        } else if line.text.trim().is_empty() || remark.is_match(&line.text) {
            line.role = Role::Script;
        } else if !has_begun && start.is_match(&line.text) {
            line.text.insert_str(0, "-- ");
        } else if !has_begun || line.text.starts_with("$ ") {
            return Some("it holds more than one session of sqlite3");
        } else {
            line.role = Role::Output;
        }
    }
    None
}

pub fn sort_script(lines: &mut [Line]) {
    // `open` is the text since the last whole statement.
    let (mut open, mut follows_statement, mut is_in_output) = (String::new(), false, false);
    for line in lines {
        let own = line.text.trim();
        if own.is_empty() {
            is_in_output = false;
        } else if !open.is_empty() || !follows_statement || starts_statement(own) {
            open.extend([own, "\n"]);
            let first = lex::significant(&open).next();
            let is_comment = first.is_none();
            let is_whole = first == Some(".") || own.contains(';') && ends_statement(&open);
            if is_whole || is_comment {
                open.clear();
            }
            follows_statement = is_whole || follows_statement && is_comment;
            is_in_output = false;
        } else if own.starts_with("--") && !(is_in_output && is_rule(own)) {
            (line.role, is_in_output) = (Role::Comment, false);
        } else if !own.ends_with(';') || line.text.starts_with("  ") && is_in_output {
            (line.role, is_in_output) = (Role::Output, true);
        }
    }
}

fn ends_statement(text: &str) -> bool {
    statements(&format!("{text}next")).last().is_some_and(|last| last.start == text.len())
}

pub fn passages(lines: &[Line], first_line: usize, kind: PassageKind) -> Vec<Passage> {
    fn comment(line: &Line) -> &str {
        line.text.trim_start().strip_prefix("--").unwrap_or_default()
    }
    let is_blank = |index: usize| lines[index].text.trim().is_empty();
    let mut runs: Vec<Range<usize>> = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        let continues = |run: &&mut Range<usize>| {
            lines[run.start].role == line.role
                && match line.role {
                    Role::Output => (run.end..index).all(is_blank),
                    _ => run.end == index && !label().is_match(comment(line)),
                }
        };
        if matches!(line.role, Role::Output | Role::Comment) {
            match runs.last_mut().filter(continues) {
                Some(run) => run.end = index + 1,
                None => runs.push(index..index + 1),
            }
        }
    }
    let passage = |run: Range<usize>| {
        let own = &lines[run.clone()];
        let (kind, text) = if own[0].role == Role::Output {
            (kind, own.iter().flat_map(|line| [&line.text, "\n"]).collect())
        } else {
            let text: String = own.iter().flat_map(|line| [comment(line), "\n"]).collect();
            let heads_next = is_blank(run.start - 1) && run.end < lines.len() && !is_blank(run.end);
            match label().find(comment(&own[0])) {
                Some(label) => (PassageKind::LabelledComment, text[label.end()..].to_owned()),
                None if heads_next => return None,
                None => (PassageKind::Comment, text),
            }
        };
        let line = first_line + run.start;
        Some(Passage { line, lines: run, below: None, text, kind, lead_in: None })
    };
    runs.into_iter().filter_map(passage).collect()
}
