//! Compares pasted output with real output, whichever of the shell's modes or versions printed it.

use std::collections::BTreeSet;

use regex::{Regex, regex};

use crate::transcript::{Form, Output, PlanNode, StepResult, Table, Value};

pub struct Pasted<'a> {
    words: Vec<String>,
    pub errors: Vec<&'a str>,
    quotations: Vec<&'a str>,
    row_counts: Vec<usize>,
}

pub fn is_rule(line: &str) -> bool {
    let is_drawing = |c: char| ('\u{2500}'..='\u{257f}').contains(&c);
    line.contains(['-', '─', '═', '━'])
        && line.chars().all(|c| "-+|: ".contains(c) || is_drawing(c))
}

/// A header need not be spaced as its expression is.
pub fn is_header_of(table: &Table, line: &str) -> bool {
    squeezed(&words(line)) == squeezed(&words(&table.columns.join(" ")))
}

/// Splits a text into words, without the frames, separators, quotes and NULLs that vary by mode.
pub fn words(text: &str) -> Vec<String> {
    let is_separator = |c: char| {
        c.is_whitespace() || "|,='\"`{}[]".contains(c) || ('\u{2500}'..='\u{257f}').contains(&c)
    };
    let is_content = |word: &&str| {
        !word.chars().all(|c| "-+:".contains(c))
            && !word.trim_matches(['-', '(', ')', '<', '>', '*']).eq_ignore_ascii_case("null")
    };
    text.split(is_separator)
        .filter(is_content)
        .map(|word| word.strip_prefix("--").unwrap_or(word).into())
        .collect()
}

fn squeezed(words: &[String]) -> String {
    words.concat().to_lowercase().replace(['-', '+', ':'], "")
}

pub fn unspaced(text: &str) -> String {
    text.split_whitespace().collect()
}

/// Says whether the text that an error points at is a part of these statements.
pub fn is_quoted_from(steps: &[StepResult], quotation: &str) -> bool {
    let script: String = steps.iter().map(|step| unspaced(step.source.shown())).collect();
    script.contains(&unspaced(quotation))
}

/// Older shells print a real with 15 digits.
pub fn is_same(one: &str, other: &str) -> bool {
    let real = |word: &str| word.parse::<f64>().ok().filter(|_| word.contains('.'));
    one == other
        || real(one)
            .zip(real(other))
            .is_some_and(|(one, other)| (one - other).abs() <= one.abs() * 1e-14)
}

impl<'a> Pasted<'a> {
    /// Each pattern takes a whole line, so a line with a remark added never agrees.
    pub fn read(text: &'a str) -> Self {
        let error_pattern = regex!(
            r"(?i)^(?:(?:parse |runtime |sql )?error(?: near line \d+(?: of \S+)?)?|sqlite3\.\w+error): *(?:near line \d+: )?(?:in prepare, |stepping, )?(.*?)(?: \(\d+\))?$"
        );
        let row_count = regex!(r"^\((\d+) rows?\)$");
        let is_pointer = |line: &str| matches!(line, "^--- error here" | "error here ---^");
        let (mut errors, mut quotations, mut row_counts) = (Vec::new(), Vec::new(), Vec::new());
        let (mut lines, mut rest) = (text.lines().map(str::trim).peekable(), Vec::new());
        while let Some(line) = lines.next() {
            let part = |pattern: &Regex| Some(pattern.captures(line)?.get(1)?.as_str());
            if let Some(message) = part(error_pattern) {
                errors.push(message);
            } else if let Some(count) = part(row_count).and_then(|count| count.parse().ok()) {
                row_counts.push(count);
            } else if lines.next_if(|next| is_pointer(next)).is_some() {
                quotations.push(line);
            } else {
                rest.extend(words(line));
            }
        }
        Self { words: rest, errors, quotations, row_counts }
    }

    /// Says whether the pasted text is what these steps gave, or what the last few of them gave.
    pub fn agrees_with(&self, steps: &[StepResult]) -> bool {
        let has_rows = |&count: &usize| {
            steps
                .iter()
                .filter_map(|step| step.output.table.as_ref())
                .any(|table| table.rows.len() == count)
        };
        self.has_words_of(steps)
            && self.has_errors_of(steps)
            && self.row_counts.iter().all(has_rows)
            && self.quotations.iter().all(|quotation| is_quoted_from(steps, quotation))
    }

    fn has_errors_of(&self, steps: &[StepResult]) -> bool {
        let mut real = steps.iter().rev().filter_map(|step| step.output.error.as_ref());
        self.errors.iter().rev().all(|&pasted| {
            // Older versions do not name the constraint.
            let is_kind = |message: &str| {
                let (message, pasted) = (message.to_lowercase(), pasted.to_lowercase());
                pasted.ends_with("constraint failed")
                    && message.split(':').next().is_some_and(|kind| kind.ends_with(&pasted))
            };
            real.next().is_some_and(|error| error.message == pasted || is_kind(&error.message))
        })
    }

    /// Works backwards, since the output of the first few steps may have been left out.
    fn has_words_of(&self, steps: &[StepResult]) -> bool {
        // The output of the steps so far can have started at any of these words.
        let mut starts = BTreeSet::from([self.words.len()]);
        let is_printed = |step: &&StepResult| {
            !step.output.is_empty() && !matches!(step.source.form, Form::Assert(_))
        };
        for step in steps.iter().rev().filter(is_printed) {
            let spellings = spellings(&step.output);
            let before = |end| spellings.iter().filter_map(move |own| self.start_of(own, end));
            starts = starts.into_iter().flat_map(before).collect();
            if let Some(table) = &step.output.table {
                let header = squeezed(&words(&table.columns.join(" ")));
                let before_header = |&end: &usize| {
                    (end.saturating_sub(header.len())..end)
                        .find(|&start| squeezed(&self.words[start..end]) == header)
                };
                starts.extend(starts.iter().filter_map(before_header).collect::<Vec<_>>());
            }
            if starts.contains(&0) {
                return true;
            }
        }
        false
    }

    fn start_of(&self, words: &[String], end: usize) -> Option<usize> {
        let start = end.checked_sub(words.len())?;
        self.words[start..end]
            .iter()
            .zip(words)
            .all(|(one, other)| is_same(one, other))
            .then_some(start)
    }
}

/// Returns a table's cells in the order in which `psql` prints their lines.
fn line_by_line(table: &Table) -> String {
    let row = |row: &Vec<Value>| {
        let cells = Vec::from_iter(row.iter().map(|value| value.to_text().unwrap_or_default()));
        let lines = cells.iter().flat_map(|cell| cell.lines().enumerate());
        let mut lines = Vec::from_iter(lines);
        lines.sort_by_key(|(number, _)| *number);
        lines.into_iter().flat_map(|(_, line)| [line, " "]).collect::<String>()
    };
    table.rows.iter().map(row).collect()
}

/// Returns an output's words in each form: as printed, as bare rows, and as `.mode line` has it.
fn spellings(output: &Output) -> Vec<Vec<String>> {
    let plan = if output.plan.is_empty() { String::new() } else { PlanNode::draw(&output.plan) };
    let printed = String::from_utf8_lossy(&output.text);
    let Some(table) = &output.table else { return vec![words(&(plan + &printed))] };
    let cells = || table.rows.iter().flatten().map(|value| value.to_text().unwrap_or_default());
    let rows = cells().collect::<Vec<_>>().join(" ");
    let named = |mark: &str| {
        cells()
            .zip(table.columns.iter().cycle())
            .map(|(cell, name)| format!("{name}{mark} {cell} "))
            .collect::<String>()
    };
    let headed = |table: &Table| format!(" {} {}", table.columns.join(" "), line_by_line(table));
    let after: String = output.reply.more_results.iter().map(headed).collect();
    let after = after + if table.printed { "" } else { &printed };
    let wrapped = rows.contains('\n').then(|| line_by_line(table));
    let forms = [named(""), named(":"), rows].into_iter().chain(wrapped);
    forms
        .map(|form| format!("{form} {after}"))
        .chain(table.printed.then(|| printed.to_string()))
        .map(|form| words(&format!("{plan}{form}")))
        .collect()
}
