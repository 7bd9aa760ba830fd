//! Sorts the lines of a block into its script and what may be output. A wrong guess loses nothing,
//! because a line goes only once it has been held against the real output.

use std::ops::Range;

use regex::{Regex, regex};

use super::passage::{Passage, PassageKind};
use super::pasted::is_rule;
use super::replies::is_tag;
use crate::markdown::Edit;
use crate::script::{delimiter_after, lex};
use crate::transcript::Dialect;

pub struct Line {
    /// This range includes the marks of any list or quote, and the line end.
    pub whole: Range<usize>,
    pub content: Range<usize>,
    /// This is the content, less a prompt or with a comment's mark before it.
    pub text: String,
    pub role: Role,
}

impl Line {
    pub fn edit(&self) -> Option<Edit> {
        let kept = self.text.len().min(self.content.len());
        let edit = (
            self.content.start..self.content.end - kept,
            self.text[..self.text.len() - kept].into(),
        );
        (self.text.len() != self.content.len()).then_some(edit)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Script,
    /// The line cannot run, so the block can be converted only if the line goes.
    Output,
    Comment,
    /// The line is the client's greeting or an empty prompt.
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

/// The text of a script since its last whole statement.
pub struct OpenStatement {
    dialect: Dialect,
    delimiter: String,
    text: String,
}

impl OpenStatement {
    pub fn new(dialect: Dialect) -> Self {
        Self { dialect, delimiter: ";".into(), text: String::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub fn clear(&mut self) {
        self.text.clear();
    }

    /// Says whether the line ends a statement or a command.
    pub fn push(&mut self, line: &str) -> bool {
        let may_end = self.is_empty() || line.contains(&self.delimiter) || line.contains('\\');
        self.text.extend([line, "\n"]);
        if lex::code_in(self.dialect, &self.text).next().is_none() {
            self.clear();
            return false;
        }
        let setting = match self.delimiter.as_str() {
            ";" => String::new(),
            other => format!("DELIMITER {other}\n"),
        };
        let ended = may_end.then(|| delimiter_after(self.dialect, &(setting + &self.text)));
        let Some(delimiter) = ended.flatten() else { return false };
        (self.delimiter, self.text) = (delimiter, String::new());
        true
    }
}

pub fn starts_statement(line: &str, dialect: Dialect) -> bool {
    let anywhere = regex!(
        r#"(?i)^(?:(?:alter|analyze|attach|begin|commit|create|delete|detach|drop|end|explain|insert|pragma|reindex|release|replace|rollback|savepoint|select|update|vacuum|values|with)(?:[\s;(*'"/-]|$)|\.[a-z]|/\*|\{\{#)"#
    );
    let on_server = regex!(
        r"(?i)^(?:(?:call|comment on|copy|deallocate|declare|delimiter|desc|describe|do|execute|fetch|grant|listen|lock|merge|notify|prepare|refresh|rename|reset|revoke|set|show|source|start|truncate|unlock|use)(?:[\s;]|$)|table \w+;|\\[a-z]|\(select\b)"
    );
    anywhere.is_match(line.trim()) || dialect != Dialect::Sqlite && on_server.is_match(line.trim())
}

pub fn sort_script(lines: &mut [Line], dialect: Dialect) {
    let (mut open, mut follows_statement, mut is_in_output) =
        (OpenStatement::new(dialect), false, false);
    for index in 0..lines.len() {
        let next = lines.get(index + 1).map_or("", |next| next.text.trim());
        let (text, own) = (&lines[index].text, lines[index].text.trim());
        // A command tag, a header or a row can start as a statement does.
        let is_reply = dialect != Dialect::Sqlite
            && !own.ends_with(';')
            && (is_tag(own)
                && (next.is_empty()
                    || starts_statement(next, dialect)
                    || next.starts_with("Time:"))
                || is_in_output && (text.starts_with(' ') || own.contains('|'))
                || text.starts_with(' ') && is_rule(next));
        let is_comment = own.starts_with("--") || dialect == Dialect::Mysql && own.starts_with('#');
        let mut role = Role::Script;
        if own.is_empty() {
            is_in_output = false;
        } else if !open.is_empty()
            || !follows_statement
            || starts_statement(own, dialect) && !is_reply
        {
            follows_statement = open.push(own) || follows_statement && open.is_empty();
            is_in_output = false;
        } else if is_comment && !(is_in_output && is_rule(own)) {
            (role, is_in_output) = (Role::Comment, false);
        } else if !own.ends_with(';')
            || is_in_output && (text.starts_with("  ") || own.starts_with("LINE "))
        {
            (role, is_in_output) = (Role::Output, true);
        }
        lines[index].role = role;
    }
}

pub fn passages(lines: &[Line], first_line: usize, kind: PassageKind) -> Vec<Passage> {
    fn comment(line: &Line) -> &str {
        let own = line.text.trim_start();
        own.strip_prefix("--").or(own.strip_prefix('#')).unwrap_or_default()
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
        Some(Passage {
            line,
            lines: run,
            below: None,
            text,
            kind,
            lead_in: None,
            has_emphasis: false,
        })
    };
    runs.into_iter().filter_map(passage).collect()
}
