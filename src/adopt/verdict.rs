//! Decides whether one example can be converted, and what to tell the author.

use std::collections::BTreeSet;

use anyhow::Result;
use regex::regex;

use super::examples::Example;
use super::page::{Form, Page};
use super::passage::{OTHER_ERROR, Passage, PassageKind, Reading};
use super::pasted::is_header_of;
use super::remark::{Detail, Reason, Remark};
use super::trial::ExampleRun;
use crate::markdown::Edit;
use crate::mdbook::project::Project;
use crate::script::lex;
use crate::settings::DEFAULT_ROWS;
use crate::transcript::{Dialect, Trace};

pub const VARIES: &str =
    "its output depends on the time, on random values or on the engine's version";

pub enum Verdict {
    Left(Reason),
    Converted(Conversion),
}

pub struct Conversion {
    /// The ranges are in the file that holds the example.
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

fn pointing(kind: &'static str, page: &Page, line: usize) -> Reason {
    let (path, line) = page.origin_of_line(line);
    Reason { detail: Some(Detail::Line(path.into(), line)), ..kind.into() }
}

pub fn depends_on(page: &Page, line: usize) -> Reason {
    pointing("it may depend on a block that is not converted", page, line)
}

fn expanded(page: &Page, text: &str) -> Result<String> {
    match page.form == Form::Chapter && text.contains("{{") {
        true => Project::expanded(&page.path, text),
        false => Ok(text.into()),
    }
}

impl Example {
    /// A statement with a gap in it was never meant to have run.
    pub fn is_fragment(&self) -> bool {
        self.script.contains("...") || self.uses.words.iter().any(|word| word == "?")
    }

    fn has_unset_parameter(&self) -> bool {
        let is_parameter = |word: &str| ["?", ":", "@"].contains(&word) || word.starts_with('$');
        self.dialect() == Dialect::Sqlite
            && lex::significant(&self.script).any(is_parameter)
            && !self.script.lines().any(|line| line.starts_with('.'))
    }

    pub fn may_vary(&self) -> bool {
        const VARYING: &str = "random randomblob now localtime sqlite_version current_date current_time current_timestamp";
        self.uses.words.iter().any(|word| lex::is_in(word, VARYING))
            || self.dialect() != Dialect::Sqlite && asks_clock_or_chance(&self.script)
    }

    fn has_empty_include(&self, page: &Page) -> Result<bool> {
        for line in self.script.lines().filter(|line| line.contains("#include")) {
            if expanded(page, line)?.trim().is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Compares each passage with the unmatched steps above it, and leaves out unrelated passages.
    fn readings(&self, page: &Page, outcome: &ExampleRun<'_>) -> Result<Vec<(&Passage, Reading)>> {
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
            let text = expanded(page, &passage.text)?;
            let reach = if passage.is_comment() { MOST_STEPS_FOR_A_COMMENT } else { end };
            let own = &steps[start.max(end.saturating_sub(reach))..end];
            let reading = passage.read(&text, own, self.dialect(), self.is_about_speed);
            if reading != Reading::Unrelated {
                readings.push((passage, reading));
                start = end;
            }
        }
        Ok(readings)
    }

    pub fn judge(&self, page: &Page, outcome: &ExampleRun<'_>, needs: Needs) -> Result<Verdict> {
        if self.has_empty_include(page)? {
            return Ok(Verdict::Left("an `{{#include}}` in it selects no lines".into()));
        }
        let (removed, readings): (Vec<_>, Vec<_>) =
            self.readings(page, outcome)?.into_iter().unzip();
        if let Some(reason) =
            failure(outcome.trace, &readings).or_else(|| self.doubt(page, &readings, needs))
        {
            return Ok(Verdict::Left(reason));
        }
        if let Some(line) = self.output_further_below(outcome, &removed) {
            return Ok(Verdict::Left(Reason {
                help: Some("move that output to just below its block, or delete it".into()),
                ..pointing("its pasted output may be further down the page", page, line)
            }));
        }
        // A server's clock and random numbers are real, so such an output would drift.
        let mut queries = outcome.trace.steps.iter().filter(|step| step.output.table.is_some());
        if self.dialect() != Dialect::Sqlite
            && queries.any(|step| asks_clock_or_chance(&step.source.text))
        {
            return Ok(Verdict::Left(VARIES.into()));
        }
        let Some(edits) = page.edits_in_file(self.edits(options(outcome, &removed), &removed))
        else {
            return Ok(Verdict::Left(
                "it is partly inside an included file and partly outside".into(),
            ));
        };
        let wrong = removed.iter().zip(readings).filter_map(|(passage, reading)| match reading {
            Reading::Stale(contrast) => {
                Some((passage.line, Remark::Wrong(self.dialect(), contrast)))
            }
            _ => None,
        });
        let lead_ins = removed.iter().filter_map(|passage| passage.lead_in.as_ref());
        Ok(Verdict::Converted(Conversion {
            edits,
            last_removed: removed.last().map(|passage| passage.line),
            lead_ins: lead_ins.filter(|own| own.is_stranded).map(|own| own.line).collect(),
            wrong: wrong.collect(),
        }))
    }

    /// Returns the line of pasted output that would stay beside the real output.
    fn output_further_below(
        &self,
        outcome: &ExampleRun<'_>,
        removed: &[&Passage],
    ) -> Option<usize> {
        let tables =
            Vec::from_iter(outcome.trace.steps.iter().flat_map(|step| step.output.tables()));
        let is_header = |line: &str| tables.iter().any(|table| is_header_of(table, line));
        let mut further =
            self.further.iter().filter(|own| removed.iter().all(|passage| passage.line < own.line));
        let found = further.find(|own| match &own.text {
            Some(text) => text.lines().count() > 1 && text.lines().take(2).any(is_header),
            None => removed.is_empty() && !tables.is_empty(),
        });
        found.map(|own| own.line)
    }

    /// Returns a reason why the example's output may not be what its author saw.
    fn doubt(&self, page: &Page, readings: &[Reading], needs: Needs) -> Option<Reason> {
        let differs = readings.iter().any(|reading| !matches!(reading, Reading::Agrees(_)));
        if !differs && !readings.is_empty() {
            return None;
        }
        if self.has_unset_parameter() {
            return Some("it has a parameter with no value".into());
        }
        if let Some(line) = needs.likely.or(needs.possible.filter(|_| differs)) {
            return Some(depends_on(page, line));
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

fn asks_clock_or_chance(sql: &str) -> bool {
    regex!(
        r"(?ix)\b(?:now|rand|\w*random\w*|uuid\w*|cur(?:date|time)|sysdate|\w+_timestamp|timeofday|version|gen_salt)\s*\(\s*\)
        |\b(?:current_(?:date|time|timestamp)|localtime(?:stamp)?|utc_(?:date|time))\b|\bage\s*\([^,]*?\)
        |'(?:now|today|tomorrow|yesterday)'"
    )
    .is_match(&lex::without_comments(sql))
}

/// Returns the words that make a block run, and show all that was removed.
fn options(outcome: &ExampleRun<'_>, removed: &[&Passage]) -> String {
    let codes: BTreeSet<_> = outcome.trace.errors().map(|(_, error)| error.code.name()).collect();
    let errors = (!codes.is_empty()).then(|| format!(" error={}", Vec::from_iter(codes).join("|")));
    let tables = outcome.trace.steps.iter().flat_map(|step| step.output.tables());
    let pasted = removed.iter().map(|passage| passage.text.lines().count()).max().unwrap_or(0);
    let rows = tables.map(|table| table.rows.len()).filter(|rows| *rows <= pasted).max();
    let rows = rows.filter(|rows| *rows > DEFAULT_ROWS).map(|rows| format!(" rows={rows}"));
    [outcome.opening.clone()].into_iter().chain(errors).chain(rows).collect()
}

/// An error is meant if it was pasted, or if it is an SQLite constraint's and nothing was pasted.
fn failure(trace: &Trace, readings: &[Reading]) -> Option<Reason> {
    let shown = |reading: &Reading| if let Reading::Agrees(errors) = reading { *errors } else { 0 };
    let all_are_pasted = readings.iter().map(shown).sum::<usize>() == trace.errors().count();
    let unmeant = trace.errors().map(|(_, error)| error).find(|error| {
        let is_meant =
            all_are_pasted || readings.is_empty() && error.code.is_declared_by("SQLITE_CONSTRAINT");
        !is_meant || !error.code.can_be_declared() || error.code.is_limit()
    });
    match unmeant {
        Some(error) if readings.contains(&Reading::Doubtful(OTHER_ERROR)) => {
            Some(Reason::detailed(OTHER_ERROR, &error.message))
        }
        Some(error) => Some(Reason::failure(error)),
        None => {
            (!trace.not_run.is_empty()).then(|| "it stops running before its last statement".into())
        }
    }
}
