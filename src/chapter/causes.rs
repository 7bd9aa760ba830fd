//! Keeps one mistake from being reported as many: what follows from it is only counted.

use std::collections::HashMap;

use regex::regex;

use super::policy::Finding;
use crate::problem::Problem;
use crate::script::{Item, Kind, Start, lex};
use crate::transcript::{Code, Error, ErrorClass, Source};

/// Causes are identified by their index among the findings.
#[derive(Default)]
pub struct RootCauses<'a> {
    /// The chapter's database lacks this failed write. `spoiled_names` tracks the named databases.
    spoiled: Option<usize>,
    spoiled_names: HashMap<&'a str, usize>,
    /// Maps each name, in lower case, to the first failure that mentions it.
    culprits: HashMap<String, usize>,
    consequences: HashMap<usize, usize>,
}

/// Finds the missing table or column in an engine's message. No error code carries the name.
fn missing_name(error: &Error) -> Option<String> {
    let missing_pattern = regex!(
        r#"(?:no such (?:table|column|view|index): |has no column named )(?:\w+\.)*(\w+)|(\w+)["'] does(?: not|n't) exist"#
    );
    Some(missing_pattern.captures(&error.message)?.iter().flatten().last()?.as_str().to_lowercase())
}

impl<'a> RootCauses<'a> {
    pub fn take(
        &mut self,
        item: &'a Item,
        found: Vec<(Finding, Problem)>,
        findings: &mut Vec<(Finding, Problem)>,
    ) {
        let mut spoiled = match (item.from(), item) {
            (Some(name), _) => self.spoiled_names.get(name).copied(),
            (None, Item::Block(block)) if block.options.start == Start::Fresh => None,
            (None, _) => self.spoiled,
        };
        for (finding, problem) in found {
            let error = problem.error.as_deref();
            let missing = error.and_then(missing_name);
            let is_about_data = finding == Finding::Drift
                || error.is_some_and(|Error { code, .. }| {
                    *code == Code::Assert || code.class() == ErrorClass::NoRow
                });
            let cause = missing
                .as_ref()
                .and_then(|name| self.culprits.get(name).copied())
                .or(spoiled.filter(|_| is_about_data));
            let written = problem.step.as_deref().and_then(names_written);
            let index = cause.unwrap_or(findings.len());
            spoiled = spoiled.or(written.as_ref().map(|_| index));
            for name in written.into_iter().flatten().chain(missing) {
                self.culprits.entry(name).or_insert(index);
            }
            match cause {
                Some(cause) => *self.consequences.entry(cause).or_default() += 1,
                None => findings.push((finding, problem)),
            }
        }
        self.spoiled_names.extend(item.name().zip(spoiled));
        if matches!(item, Item::Block(block) if block.kind == Kind::Run) {
            self.spoiled = spoiled;
        }
    }

    pub fn finish(self, findings: &mut [(Finding, Problem)]) {
        for (index, count) in self.consequences {
            let problem = &mut findings[index].1;
            let others = if count == 1 {
                "1 later problem seems".into()
            } else {
                format!("{count} later problems seem")
            };
            let own = problem.help.iter().flat_map(|help| [help, "\n"]).collect::<String>();
            problem.help =
                Some(format!("{own}{others} to be caused by this one, so fix it first").into());
        }
    }
}

/// Returns the names that a failed step would have defined, or `None` if it is not a write.
fn names_written(step: &Source) -> Option<Vec<String>> {
    let words: Vec<_> = lex::significant(&step.text).map(lex::unquoted).collect();
    let starts_with = |list| words.iter().take(2).any(|word| lex::is_in(word, list));
    if starts_with("create alter table view import") {
        Some(words)
    } else {
        starts_with("insert into update delete").then(Vec::new)
    }
}
