//! Says what one piece of text near a statement is: its output, stale output, or the author's own.

use std::collections::HashSet;
use std::ops::Range;

use regex::regex;

use super::grid::{self, Contrast, Difference, Evidence};
use super::lines::starts_statement;
use super::pasted::{Pasted, is_header_of, words};
use super::replies::Replies;
use crate::markdown::Edit;
use crate::render::cut_short;
use crate::script::lex;
use crate::transcript::{Dialect, Form, StepResult, Table, Value};

pub struct Passage {
    /// This counts lines in the chapter.
    pub line: usize,
    /// These index the block's lines. A passage below the block has an empty range at the end.
    pub lines: Range<usize>,
    /// This edit removes a passage that stands below the block.
    pub below: Option<Edit>,
    pub text: String,
    pub kind: PassageKind,
    pub lead_in: Option<LeadIn>,
    pub has_emphasis: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PassageKind {
    BetweenPrompts,
    BelowStatement,
    Comment,
    /// The comment has a label, as in `-- Output: 42`.
    LabelledComment,
    Fence,
    Table,
}

pub struct LeadIn {
    pub line: usize,
    /// The paragraph stays in a chapter, although its output goes.
    pub is_stranded: bool,
    /// The paragraph says no more than "This gives:". Any other may introduce an exercise.
    pub only_announces: bool,
    /// After the mention of a file, the passage may be an input that happens to equal the output.
    pub names_file: bool,
}

#[derive(PartialEq, Eq)]
pub enum Reading {
    /// The passage matches the real output, and shows this many errors.
    Agrees(usize),
    /// The passage can only be output, but has other values.
    Stale(Contrast),
    /// The passage differs, but for this reason that may be no mistake.
    Doubtful(&'static str),
    /// The passage is the author's own text, and can stay beside a live block.
    Unrelated,
}

pub const OTHER_ERROR: &str =
    "its error differs from the pasted one, or has a CONTEXT that a page would not show";
const NOT_ONLY_OUTPUT: &str =
    "the text below a statement differs from the real output, but may include your own notes";
const OTHER_DATABASE: &str =
    "its pasted output differs, but may come from another database or version";

impl Passage {
    pub fn is_comment(&self) -> bool {
        matches!(self.kind, PassageKind::Comment | PassageKind::LabelledComment)
    }

    /// Compares the passage with what `steps` gave. `text` is the passage with includes expanded.
    pub fn read(
        &self,
        text: &str,
        steps: &[StepResult],
        dialect: Dialect,
        is_about_speed: bool,
    ) -> Reading {
        if text.trim().is_empty() && !self.text.trim().is_empty() {
            return Reading::Doubtful(NOT_ONLY_OUTPUT);
        }
        if text.trim().is_empty() || self.is_comment() && !text.contains(char::is_alphanumeric) {
            return Reading::Unrelated;
        }
        let replies = Replies::read(text, dialect, steps);
        let (pasted, has_no_rows) =
            (Pasted::read(&replies.rows), replies.has_any && replies.rows.trim().is_empty());
        // A comment such as `-- COMMIT` may be a statement that is switched off.
        if self.kind == PassageKind::Comment && has_no_rows && starts_statement(text, dialect) {
            return Reading::Unrelated;
        }
        let rows_agree = has_no_rows
            || pasted.agrees_with(steps) && !self.only_seems_to_agree(&replies.rows, steps);
        let mut values = steps
            .iter()
            .flat_map(|step| step.output.tables())
            .flat_map(|table| table.rows.iter().flatten());
        let reading =
            match rows_agree && replies.has_messages_of(steps) && replies.has_counts_of(steps) {
                true if self.lead_in.as_ref().is_some_and(|lead_in| lead_in.names_file) => {
                    Reading::Doubtful(
                        "the text below it may be a file for the reader to save, not output",
                    )
                }
                true => Reading::Agrees(pasted.errors.len() + replies.error_count()),
                false => self.explain(&replies, &pasted, steps, dialect),
            };
        match reading {
            Reading::Doubtful(_) | Reading::Unrelated => reading,
            _ if replies.seconds.is_some_and(|seconds| is_about_speed || seconds >= 1.0) => {
                Reading::Doubtful(
                    "its pasted output has a timing that may matter, which a page would not show",
                )
            }
            _ if self.has_emphasis => {
                Reading::Doubtful("its pasted table has bold text, which a page would not show")
            }
            _ if values.any(|value| cut_short(value).is_some()) => {
                Reading::Doubtful("its output has a value that a page would cut short")
            }
            _ => reading,
        }
    }

    /// Says what a passage is that does not agree.
    fn explain(
        &self,
        replies: &Replies<'_>,
        pasted: &Pasted<'_>,
        steps: &[StepResult],
        dialect: Dialect,
    ) -> Reading {
        let (text, is_server) = (&replies.rows, dialect != Dialect::Sqlite);
        let tables: Vec<_> = steps.iter().filter_map(|step| step.output.table.as_ref()).collect();
        let has_errors = pasted.errors.len() + replies.error_count() > 0;
        let has_header =
            text.lines().take(2).any(|line| tables.iter().any(|table| is_header_of(table, line)));
        let evidence = match self.kind {
            PassageKind::BetweenPrompts => Evidence::Place,
            // Comma-separated values may just as well be an input.
            PassageKind::Fence if self.lead_in.is_none() && text.contains(',') => Evidence::None,
            _ => Evidence::Likely,
        };
        let difference = (replies.stale_count(steps).map(Difference::Values))
            .or_else(|| grid::compare(text, &tables, evidence))
            .filter(|_| !has_errors);
        let may_be_output = replies.has_any
            || match self.kind {
                PassageKind::BetweenPrompts | PassageKind::BelowStatement => true,
                PassageKind::Comment => {
                    difference.is_some() || has_header && text.lines().count() > 1
                }
                PassageKind::LabelledComment => difference.is_some() || !is_prose(text),
                PassageKind::Fence => has_errors || steps.iter().any(may_print),
                PassageKind::Table => has_header || shares_values(text, &tables),
            };
        let is_surely_output = self.lead_in.as_ref().is_none_or(|lead_in| lead_in.only_announces)
            && (has_header || !matches!(self.kind, PassageKind::Comment | PassageKind::Table))
            && !text.lines().any(|line| starts_statement(line, Dialect::Sqlite));
        let has_zone = regex!(r"\d:\d\d(?:\.\d+)?[-+](?:0[1-9]|1\d)").is_match(text)
            || steps.iter().any(|step| {
                lex::has_word(
                    &step.source.text,
                    "timestamptz zone to_timestamp from_unixtime unix_timestamp",
                )
            });
        Reading::Doubtful(match difference {
            _ if !may_be_output => return Reading::Unrelated,
            _ if has_errors && steps.iter().any(|step| step.output.error.is_some()) => OTHER_ERROR,
            _ if has_errors => "it does not raise the error that was pasted",
            _ if !replies.has_messages_of(steps) => "a pasted message differs from the real one",
            _ if is_abridged(text) => "its pasted output is abridged",
            _ if steps.iter().any(describes_database) => OTHER_DATABASE,
            _ if !is_surely_output => NOT_ONLY_OUTPUT,
            _ if steps.iter().any(finds_nothing) => OTHER_DATABASE,
            None if replies.has_any && text.trim().is_empty() => OTHER_DATABASE,
            None => NOT_ONLY_OUTPUT,
            Some(Difference::Form) => {
                "its pasted output differs, but only in order or in formatting"
            }
            Some(Difference::FewerRows) => "its pasted output lacks rows, so it may be abridged",
            Some(Difference::MoreRows) => OTHER_DATABASE,
            Some(_) if is_server && has_zone => {
                "its pasted output differs, but may be from another time zone"
            }
            Some(Difference::Values(contrast))
                if is_server && steps.iter().any(|step| may_pick_other_rows(step, &contrast)) =>
            {
                "its pasted output differs, but its LIMIT may pick other rows"
            }
            Some(Difference::Values(contrast)) => return Reading::Stale(contrast),
        })
    }

    /// Agreement goes by words, but words ignore where cells end, and a result may have none.
    fn only_seems_to_agree(&self, text: &str, steps: &[StepResult]) -> bool {
        let Some(last) = steps.iter().rfind(|step| !step.output.is_empty()) else { return false };
        let Some(table) = last.output.table.as_ref().filter(|_| last.output.error.is_none()) else {
            return false;
        };
        let is_all_signs =
            words(text).is_empty() && text.contains(['=', '[', '{']) && !table.printed;
        is_all_signs
            || self.kind == PassageKind::Comment && table.rows.is_empty()
            || grid::misplaces_values(text, table)
    }
}

fn is_prose(text: &str) -> bool {
    text.split_whitespace().count() >= 3
        && !text.contains(|c: char| c.is_ascii_digit() || "|│'\"".contains(c))
}

fn is_abridged(text: &str) -> bool {
    let gap = regex!(r"(?im)\.\.\.|\. \. \.|[…⋮]|^\W*(?:etc|snip|and so on)\W*$");
    gap.is_match(text)
}

fn shares_values(text: &str, tables: &[&Table]) -> bool {
    let values = tables.iter().flat_map(|table| table.rows.iter().flatten());
    let real: HashSet<_> =
        values.filter_map(Value::to_text).flat_map(|text| words(&text)).collect();
    let pasted: Vec<_> = text.lines().skip(1).flat_map(words).collect();
    2 * pasted.iter().filter(|word| real.contains(*word)).count() >= pasted.len().max(1)
}

/// A command such as `.tables` prints nothing where the database is empty.
fn may_print(step: &StepResult) -> bool {
    !step.output.is_empty() || step.source.form == Form::Shell
}

fn describes_database(step: &StepResult) -> bool {
    let word_pattern = regex!(
        r"(?i)^\W?(?:explain|pragma|pragma_\w+|sqlite_\w+|dbstat|(?:total_)?changes|last_insert_\w+|pg_\w+|\w+_schema|current_\w+|ctid|xmin|xmax|oid|txid_\w+|inet_\w+_\w+|connection_id)\W?$"
    );
    let listing = regex!(r"^\.(?:ta|sc|ind|fu|da|du|d\b)|^(?i:show|desc|describe)\b|@@");
    let (text, output) = (&step.source.text, &step.output);
    listing.is_match(text)
        || !lex::has_word(text, "from") && lex::has_word(text, "user session_user database schema")
        || !output.is_empty()
            && (output.table.is_none()
                && output.reply.messages.is_empty()
                && !text.starts_with(r"\x")
                || lex::significant(text).any(|word| word_pattern.is_match(word)))
}

/// Rows that differ in no column of the ORDER BY may be tied, and a server may then pick either.
fn may_pick_other_rows(step: &StepResult, contrast: &Contrast) -> bool {
    let (text, Some(table)) = (&step.source.text, &step.output.table) else { return false };
    let words = lex::outermost(text).map(|(_, word)| lex::unquoted(&word));
    let keys = Vec::from_iter(
        words
            .skip_while(|word| word != "order")
            .take_while(|word| !lex::is_in(word, "limit fetch offset")),
    );
    let is_key = |&column: &usize| {
        let name = table.columns.get(column).map(|name| name.to_lowercase());
        keys.iter().any(|key| Some(key) == name.as_ref() || *key == (column + 1).to_string())
    };
    lex::has_word(text, "limit fetch") && !contrast.differing.iter().any(is_key)
}

/// Says whether a query gives what it would on empty tables.
fn finds_nothing(step: &StepResult) -> bool {
    let is_nothing =
        |value: &Value| matches!(value, Value::Null | Value::Integer(0) | Value::Real(0.0, _));
    step.output.table.as_ref().is_some_and(|table| table.rows.iter().flatten().all(is_nothing))
        && lex::has_word(&step.source.text, "from")
}
