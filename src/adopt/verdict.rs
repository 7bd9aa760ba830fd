//! Decides whether one example can be converted, and what to tell the author.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use super::Remark;
use super::examples::{Edit, Example};
use super::passage::{Passage, PassageKind, Reading};
use super::trial::ExampleRun;
use crate::mdbook::project::Project;
use crate::render::text;
use crate::script::lex;
use crate::transcript::Trace;

pub const VARIES: &str = "its output depends on the time, on chance or on the version";

pub enum Verdict {
    Left(String),
    Converted(Conversion),
}

pub struct Conversion {
    pub edits: Vec<Edit>,
    pub last_removed: Option<usize>,
    pub lead_ins: Vec<usize>,
    pub wrong: Vec<(usize, Remark)>,
}

/// Each field is the line of an earlier example that stays plain, and whose writes may be needed.
#[derive(Clone, Copy)]
pub struct Needs {
    pub likely: Option<usize>,
    /// A possible need explains a difference, but does not hold back a block that shows none.
    pub possible: Option<usize>,
}

pub fn depends_on(line: usize) -> String {
    format!("it may depend on the block at line {line}, which stays")
}

fn expanded(path: &Path, text: &str) -> Result<String> {
    Ok(if text.contains("{{") { Project::expanded(path, text)? } else { text.into() })
}

impl Example {
    /// A statement with a gap in it was never meant to have run.
    pub fn is_fragment(&self) -> bool {
        self.script.contains("...") || self.uses.words.iter().any(|word| word == "?")
    }

    fn has_unset_parameter(&self) -> bool {
        let is_parameter = |word: &str| ["?", ":", "@"].contains(&word) || word.starts_with('$');
        lex::significant(&self.script).any(is_parameter)
            && !self.script.lines().any(|line| line.starts_with('.'))
    }

    fn may_vary(&self) -> bool {
        self.uses.words.iter().any(|word| {
            ["random", "randomblob", "now", "localtime", "sqlite_version"].contains(&word.as_str())
                || word.starts_with("current_")
        })
    }

    fn has_empty_include(&self, path: &Path) -> Result<bool> {
        for line in self.script.lines().filter(|line| line.contains("#include")) {
            if expanded(path, line)?.trim().is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Compares each passage with the unmatched steps above it, and leaves out unrelated passages.
    fn readings(
        &self,
        path: &Path,
        outcome: &ExampleRun<'_>,
    ) -> Result<Vec<(&Passage, String, Reading)>> {
        /// Without a bound, a block of many comments would take quadratic time.
        const MOST_STEPS_FOR_A_COMMENT: usize = 16;
        let steps = &outcome.trace.steps;
        let (mut readings, mut start, mut end) = (Vec::new(), 0, 0);
        for passage in &self.passages {
            let is_below_block = matches!(passage.kind, PassageKind::Fence | PassageKind::Table);
            if is_below_block && start == steps.len() {
                break;
            }
            end += steps[end..]
                .iter()
                .take_while(|step| {
                    is_below_block
                        || step.source.is_from_file()
                        || step.source.place.line < outcome.first_line + passage.lines.start
                })
                .count();
            let text = expanded(path, &passage.text)?;
            let reach = if passage.is_comment() { MOST_STEPS_FOR_A_COMMENT } else { end };
            let reading = passage.read(&text, &steps[start.max(end.saturating_sub(reach))..end]);
            if reading != Reading::Unrelated {
                readings.push((passage, text, reading));
                start = end;
            }
        }
        Ok(readings)
    }

    pub fn judge(&self, path: &Path, outcome: &ExampleRun<'_>, needs: Needs) -> Result<Verdict> {
        if self.has_empty_include(path)? {
            return Ok(Verdict::Left("an include in it selects no line".into()));
        }
        let passages = self.readings(path, outcome)?;
        let readings: Vec<_> = passages.iter().map(|(.., reading)| *reading).collect();
        if let Some(reason) =
            failure(outcome.trace, &readings).or_else(|| self.doubt(&readings, needs))
        {
            return Ok(Verdict::Left(reason));
        }
        let codes: BTreeSet<_> =
            outcome.trace.errors().map(|(_, error)| error.code.name()).collect();
        let info = if codes.is_empty() {
            "sql-run".into()
        } else {
            format!("sql-run error={}", Vec::from_iter(codes).join("|"))
        };
        let removed: Vec<_> = passages.iter().map(|(passage, ..)| *passage).collect();
        let stale = passages.into_iter().filter(|(.., reading)| *reading == Reading::Stale);
        let wrong = stale.map(|(passage, pasted, _)| {
            (passage.line, Remark::Wrong { pasted, real: text::terminal(outcome.runs) })
        });
        Ok(Verdict::Converted(Conversion {
            edits: self.edits(info, &removed),
            last_removed: removed.last().map(|passage| passage.line),
            lead_ins: removed
                .iter()
                .filter_map(|passage| Some(passage.lead_in.as_ref()?.line))
                .collect(),
            wrong: wrong.collect(),
        }))
    }

    /// Returns a reason why the example's output may not be what its author saw.
    fn doubt(&self, readings: &[Reading], needs: Needs) -> Option<String> {
        let differs = readings.iter().any(|reading| !matches!(reading, Reading::Agrees(_)));
        if !differs && !readings.is_empty() {
            return None;
        }
        if self.has_unset_parameter() {
            return Some("it has a parameter with no value".into());
        }
        if let Some(line) = needs.likely.or(needs.possible.filter(|_| differs)) {
            return Some(depends_on(line));
        }
        if differs && self.may_vary() {
            return Some(VARIES.into());
        }
        readings.iter().find_map(|reading| match reading {
            Reading::Doubtful(reason) => Some((*reason).into()),
            _ => None,
        })
    }
}

/// An error is meant if it was pasted, or if it is a constraint's and nothing was pasted.
fn failure(trace: &Trace, readings: &[Reading]) -> Option<String> {
    let shown = |reading: &Reading| if let Reading::Agrees(errors) = reading { *errors } else { 0 };
    let all_are_pasted = readings.iter().map(shown).sum::<usize>() == trace.errors().count();
    let unmeant = trace.errors().map(|(_, error)| error).find(|error| {
        let is_meant =
            all_are_pasted || readings.is_empty() && error.code.is_declared_by("SQLITE_CONSTRAINT");
        !is_meant || !error.code.can_be_declared() || error.code.is_limit()
    });
    match unmeant {
        Some(error) => Some(format!("it fails: {}", error.message)),
        None => (!trace.not_run.is_empty()).then(|| "it ends before its last statement".into()),
    }
}
