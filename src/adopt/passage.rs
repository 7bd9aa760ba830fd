//! Says what one piece of text near a statement is: its output, stale output, or the author's own.

use std::collections::HashSet;
use std::ops::Range;

use regex::regex;

use super::grid::{self, Difference, Evidence};

use super::pasted::{Pasted, is_header_of, words};
use crate::script::lex;
use crate::transcript::{Form, StepResult, Table, Value};

pub struct Passage {
    /// This counts lines in the chapter.
    pub line: usize,
    /// These index the block's lines. A passage below the block has an empty range at the end.
    pub lines: Range<usize>,
    /// A passage below the block covers these bytes, which include the blank lines before it.
    pub below: Option<Range<usize>>,
    pub text: String,
    pub kind: PassageKind,
    pub lead_in: Option<LeadIn>,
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
    /// The paragraph says no more than "This gives:". Any other may introduce an exercise.
    pub only_announces: bool,
    /// After the mention of a file, the passage may be an input that happens to equal the output.
    pub names_file: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    /// The passage matches the real output, and shows this many errors.
    Agrees(usize),
    /// The passage can only be output, but has other values.
    Stale,
    /// The passage differs, but for this reason that may be no mistake.
    Doubtful(&'static str),
    /// The passage is the author's own text, and can stay beside a live block.
    Unrelated,
}

const NOT_ONLY_OUTPUT: &str =
    "the text below a statement differs from its output, and may be more than output";
const OTHER_DATABASE: &str =
    "its pasted output differs, but may come from a database that the book lacks";

impl Passage {
    pub fn is_comment(&self) -> bool {
        matches!(self.kind, PassageKind::Comment | PassageKind::LabelledComment)
    }

    /// Compares the passage with what `steps` gave. `text` is the passage with includes expanded.
    pub fn read(&self, text: &str, steps: &[StepResult]) -> Reading {
        if text.trim().is_empty() && !self.text.trim().is_empty() {
            return Reading::Doubtful(NOT_ONLY_OUTPUT);
        }
        if text.trim().is_empty() || self.is_comment() && !text.contains(char::is_alphanumeric) {
            return Reading::Unrelated;
        }
        let pasted = Pasted::read(text);
        let tables: Vec<_> = steps.iter().filter_map(|step| step.output.table.as_ref()).collect();
        if pasted.agrees_with(steps) && !self.only_seems_to_agree(text, steps) {
            return match &self.lead_in {
                Some(lead_in) if lead_in.names_file => {
                    Reading::Doubtful("the text below it may be a file to save")
                }
                _ => Reading::Agrees(pasted.errors.len()),
            };
        }
        let has_header =
            text.lines().take(2).any(|line| tables.iter().any(|table| is_header_of(table, line)));
        let evidence = match self.kind {
            PassageKind::BetweenPrompts => Evidence::Place,
            // Comma-separated values may just as well be an input.
            PassageKind::Fence if self.lead_in.is_none() && text.contains(',') => Evidence::None,
            _ => Evidence::Likely,
        };
        let difference =
            grid::compare(text, &tables, evidence).filter(|_| pasted.errors.is_empty());
        let may_be_output = match self.kind {
            PassageKind::BetweenPrompts | PassageKind::BelowStatement => true,
            PassageKind::Comment => difference.is_some() || has_header && text.lines().count() > 1,
            PassageKind::LabelledComment => difference.is_some() || !is_prose(text),
            PassageKind::Fence => !pasted.errors.is_empty() || steps.iter().any(may_print),
            PassageKind::Table => has_header || shares_values(text, &tables),
        };
        let is_surely_output = self.lead_in.as_ref().is_none_or(|lead_in| lead_in.only_announces)
            && (has_header || !matches!(self.kind, PassageKind::Comment | PassageKind::Table))
            && !text.lines().any(starts_statement);
        Reading::Doubtful(match difference {
            _ if !may_be_output => return Reading::Unrelated,
            _ if !pasted.errors.is_empty() => "it does not raise the error that was pasted",
            _ if is_abridged(text) => "its pasted output is abridged",
            _ if steps.iter().any(describes_database) => OTHER_DATABASE,
            _ if !is_surely_output => NOT_ONLY_OUTPUT,
            _ if steps.iter().any(finds_nothing) => OTHER_DATABASE,
            None => NOT_ONLY_OUTPUT,
            Some(Difference::Form) => "its pasted output differs, but only in order or in form",
            Some(Difference::FewerRows) => "its pasted output lacks rows, so it may be abridged",
            Some(Difference::MoreRows) => OTHER_DATABASE,
            Some(Difference::Values) => return Reading::Stale,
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

pub fn starts_statement(line: &str) -> bool {
    let statement_pattern = regex!(
        r#"(?i)^(?:(?:alter|analyze|attach|begin|commit|create|delete|detach|drop|end|explain|insert|pragma|reindex|release|replace|rollback|savepoint|select|update|vacuum|values|with)(?:[\s;(*'"/-]|$)|\.[a-z]|/\*|\{\{#)"#
    );
    statement_pattern.is_match(line.trim())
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
        r"(?i)^\W?(?:explain|pragma|pragma_\w+|sqlite_\w+|dbstat|(?:total_)?changes|last_insert_rowid)\W?$"
    );
    let listing = regex!(r"^\.(?:ta|sc|ind|fu|da|du|d\b)");
    let (text, output) = (&step.source.text, &step.output);
    listing.is_match(text)
        || !output.is_empty()
            && (output.table.is_none()
                || lex::significant(text).any(|word| word_pattern.is_match(word)))
}

/// Says whether a query gives what it would on empty tables.
fn finds_nothing(step: &StepResult) -> bool {
    let is_nothing =
        |value: &Value| matches!(value, Value::Null | Value::Integer(0) | Value::Real(0.0, _));
    step.output.table.as_ref().is_some_and(|table| table.rows.iter().flatten().all(is_nothing))
        && lex::has_word(&step.source.text, "from")
}
