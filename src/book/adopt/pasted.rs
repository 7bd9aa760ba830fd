//! Holds pasted output against real output, whichever of the shell's modes or versions printed it.

use std::sync::LazyLock;

use regex::Regex;

use crate::transcript::{Form, Output, PlanNode, Trace};

pub struct Pasted {
    words: Vec<String>,
    pub errors: Vec<String>,
    /// It has a line of dots for rows that were left out.
    pub is_abridged: bool,
    /// It has the rules or bars of a table.
    pub is_tabular: bool,
}

/// What is left of a text when frames, separators, quotes and NULLs, on which modes differ, are gone.
fn words(text: &str) -> Vec<String> {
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

/// Older shells print a real with 15 digits.
fn is_same(one: &str, other: &str) -> bool {
    let real = |word: &str| word.parse::<f64>().ok().filter(|_| word.contains('.'));
    one == other
        || real(one)
            .zip(real(other))
            .is_some_and(|(one, other)| (one - other).abs() <= one.abs() * 1e-14)
}

impl Pasted {
    pub fn read(text: &str) -> Self {
        static ERROR: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?i)^\s*(?:(?:parse|runtime|sql) error|error|sqlite3\.\w+error)\b[^:|]*:")
                .expect("a valid pattern")
        });
        static CHATTER: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^\s*(?:\(\d+ rows?\)\s*$|Run Time: )|\^--- error here|error here ---\^")
                .expect("a valid pattern")
        });
        let mut pasted = Self {
            words: Vec::new(),
            errors: Vec::new(),
            is_abridged: false,
            is_tabular: text.contains(['|', '│']) || text.contains("---"),
        };
        let lines: Vec<_> = text.lines().collect();
        for (index, line) in lines.iter().enumerate() {
            let is_quoted_statement =
                lines.get(index + 1).is_some_and(|next| next.contains("error here"));
            if ERROR.is_match(line) {
                pasted.errors.push((*line).into());
            } else if !CHATTER.is_match(line) && !is_quoted_statement {
                let own = words(line);
                pasted.is_abridged |= !own.is_empty()
                    && own.iter().all(|word| matches!(word.as_str(), "..." | "…" | "⋮"));
                pasted.words.extend(own);
            }
        }
        pasted
    }

    pub fn has_errors_of(&self, trace: &Trace) -> bool {
        self.errors.len() == trace.errors().count()
            && self.errors.iter().zip(trace.errors()).all(|(line, (_, error))| {
                // Older versions do not name the constraint.
                line.contains(&error.message)
                    || line.contains("constraint failed")
                        && error
                            .message
                            .split_once(':')
                            .is_some_and(|(kind, _)| line.trim_end().ends_with(kind))
            })
    }

    pub fn agrees_with(&self, trace: &Trace) -> bool {
        // How far into the words the steps so far can have come.
        let mut reached = vec![0];
        for step in trace.steps.iter().filter(|step| !matches!(step.source.form, Form::Assert(_))) {
            let spellings = spellings(&step.output);
            // A header need not be spaced as its expression is.
            let header = step
                .output
                .table
                .as_ref()
                .map(|table| squeezed(&words(&table.columns.join(" "))))
                .unwrap_or_default();
            let past_header = |start: &usize| {
                (*start + 1..=self.words.len().min(start + header.len()))
                    .find(|end| squeezed(&self.words[*start..*end]) == header)
            };
            reached.extend(reached.iter().filter_map(past_header).collect::<Vec<_>>());
            let after = |start: usize| {
                spellings.iter().filter_map(move |own| {
                    let found = self.words.get(start..start + own.len())?;
                    found
                        .iter()
                        .zip(own)
                        .all(|(one, other)| is_same(one, other))
                        .then_some(start + own.len())
                })
            };
            reached = reached.into_iter().flat_map(after).collect();
            reached.sort_unstable();
            reached.dedup();
        }
        reached.contains(&self.words.len()) && self.has_errors_of(trace)
    }
}

/// The words of an output: as printed, without its header, and as `.mode line` has it.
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
    let after = if table.printed { "" } else { &printed };
    let forms = [named(""), named(":"), rows].map(|form| format!("{form} {after}"));
    forms
        .into_iter()
        .chain(table.printed.then(|| printed.to_string()))
        .map(|form| words(&format!("{plan}{form}")))
        .collect()
}
