//! Turns the plain SQL of an existing chapter into blocks that run.
//!
//! The chapter is run as it would be once converted. A block that must stay as it is then does not
//! run at all, so if it had changed the database the chapter is run again without it.

mod examples;
mod pasted;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use anyhow::Result;

use super::project::Project;
use super::{Book, Processed, Purpose, Wanted};
use crate::render::text;
use crate::run::Product;
use crate::script::{Item, lex};
use crate::transcript::{Content, Run, Trace};
use examples::{Example, Role};
use pasted::Pasted;

/// Names the blocks of a trial.
const TRIAL: &str = "adopted-";

pub struct Adoption {
    pub text: String,
    /// Each with its line, in order.
    pub remarks: Vec<(usize, Remark)>,
    pub converted: usize,
}

pub enum Remark {
    Wrong {
        pasted: String,
        real: String,
    },
    Left(String),
    /// A paragraph leads up to output that goes.
    LeadIn,
}

#[derive(Default)]
struct Verdict {
    remarks: Vec<(usize, Remark)>,
    /// `None` if it stays as it is.
    edits: Option<Vec<(Range<usize>, String)>>,
}

pub fn has_plain_sql(text: &str) -> bool {
    !examples::find(text).is_empty()
}

pub fn adopt(path: &Path, text: &str) -> Result<Adoption> {
    let examples = examples::find(text);
    if examples.is_empty() && has_plain_sql(&text.replace('\r', "\n")) {
        let remark = Remark::Left("mdBook finds no fence where lines end in a bare CR".into());
        return Ok(Adoption { text: text.into(), remarks: vec![(1, remark)], converted: 0 });
    }
    let mut verdicts: BTreeMap<usize, Verdict> = examples
        .iter()
        .enumerate()
        .filter_map(|(index, example)| Some((index, example.left(example.obstacle?))))
        .collect();
    let before =
        if verdicts.len() < examples.len() { live_outputs(&run(path, text)?) } else { Vec::new() };
    while verdicts.len() < examples.len() {
        let open =
            || examples.iter().enumerate().filter(|(index, _)| !verdicts.contains_key(index));
        let edits = open().flat_map(|(index, example)| {
            example.edits(&format!("sql-run name={TRIAL}{index}"), false, false)
        });
        let trial = run(path, &edited(text, edits.collect()))?;
        let (mut judged, mut doubts) = (BTreeMap::new(), Vec::new());
        let mut must_repeat = false;
        for (index, example) in open() {
            let skipped = examples[..index]
                .iter()
                .enumerate()
                .filter(|(earlier, _)| verdicts.contains_key(earlier) || doubts.contains(earlier))
                .map(|(_, earlier)| earlier);
            let verdict = example.judge(path, outcome(&trial, index), skipped.collect())?;
            must_repeat =
                verdict.edits.is_none() && example.writes() && has_had_effect(&trial, index);
            doubts.extend(verdict.edits.is_none().then_some(index));
            judged.insert(index, verdict);
            if must_repeat {
                break;
            }
        }
        if !must_repeat
            && live_outputs(&trial) != before
            && let Some((index, writer)) =
                open().find(|(index, example)| example.writes() && !doubts.contains(index))
        {
            judged = [(index, writer.left("it would change what the chapter's live blocks give"))]
                .into();
            must_repeat = true;
        }
        verdicts.extend(
            judged.into_iter().filter(|(_, verdict)| !must_repeat || verdict.edits.is_none()),
        );
    }
    let converted = verdicts.values().filter(|verdict| verdict.edits.is_some()).count();
    let (remarks, edits): (Vec<_>, Vec<_>) = verdicts
        .into_values()
        .map(|verdict| (verdict.remarks, verdict.edits.unwrap_or_default()))
        .unzip();
    Ok(Adoption {
        text: edited(text, edits.concat()),
        remarks: remarks.into_iter().flatten().collect(),
        converted,
    })
}

fn run(path: &Path, text: &str) -> Result<Processed> {
    const ROWS_COMPARED: usize = 10_000;
    let (mut settings, _) = Project::lone_chapter(path)?;
    if let Some(problem) = settings.problems.first() {
        anyhow::bail!("book.toml:{}: {}", problem.place.line, problem.title);
    }
    settings.run.rows = ROWS_COMPARED;
    let chapter = Project::expanded(path, text)?;
    let only = [chapter.path.clone()];
    Ok(Book::new(settings, Purpose::Run, Wanted::Results)
        .process(&[chapter], Some(&only))?
        .remove(0))
}

/// What the blocks and values that were live already give.
fn live_outputs(chapter: &Processed) -> Vec<String> {
    let live = chapter
        .results
        .iter()
        .filter(|(item, ..)| !item.name().is_some_and(|name| name.starts_with(TRIAL)));
    live.map(|(.., result)| match &result.product {
        Product::Block(runs) if !matches!(runs[0].content, Content::Bench(_)) => {
            text::terminal(runs)
        }
        Product::Value(value) => format!("{value:?}"),
        _ => String::new(),
    })
    .collect()
}

/// The runs of an example's block, or why there are none.
fn outcome(trial: &Processed, index: usize) -> Result<&[Run], String> {
    let name = format!("{TRIAL}{index}");
    let found = trial.results.iter().find(|(item, ..)| item.name() == Some(&name));
    let Some((Item::Block(block), _, result)) = found else {
        return Err("it would not be taken for a block".into());
    };
    if let Product::Block(runs) = &result.product {
        return Ok(runs);
    }
    let lines = block.place.line..=block.place.line + block.text.lines().count();
    let own = trial
        .reports
        .iter()
        .find(|report| lines.contains(&report.problem.place.line))
        .or(trial.reports.first());
    Err(own.map_or("it cannot run".into(), |report| report.problem.title.clone()))
}

fn trace(runs: &[Run]) -> Option<&Trace> {
    match &runs.first()?.content {
        Content::Script(trace) => Some(trace),
        _ => None,
    }
}

fn has_had_effect(trial: &Processed, index: usize) -> bool {
    outcome(trial, index).ok().and_then(trace).is_none_or(|trace| {
        trace
            .steps
            .iter()
            .any(|step| step.output.error.is_none() && !lex::only_reads(&step.source.text))
    })
}

fn edited(text: &str, mut edits: Vec<(Range<usize>, String)>) -> String {
    edits.sort_by_key(|(range, _)| std::cmp::Reverse(range.start));
    edits.into_iter().fold(text.to_owned(), |mut text, (range, new)| {
        text.replace_range(range, &new);
        text
    })
}

impl Example {
    fn text_of(&self, roles: &[Role]) -> String {
        self.lines
            .iter()
            .filter(|line| roles.contains(&line.role))
            .flat_map(|line| [&line.text, "\n"])
            .collect()
    }

    fn words(&self) -> Vec<String> {
        lex::significant(&self.text_of(&[Role::Script])).map(str::to_lowercase).collect()
    }

    /// The names that follow any of these words.
    fn names_after(&self, leaders: &[&str]) -> Vec<String> {
        self.words()
            .windows(2)
            .filter(|pair| {
                leaders.contains(&pair[0].as_str())
                    && !["(", "if", "set"].contains(&pair[1].as_str())
            })
            .map(|pair| pair[1].clone())
            .collect()
    }

    fn writes(&self) -> bool {
        let script = self.text_of(&[Role::Script]);
        crate::script::statements(&script).any(|range| !lex::only_reads(&script[range]))
    }

    fn left(&self, reason: &str) -> Verdict {
        Verdict { remarks: vec![(self.line, Remark::Left(reason.into()))], edits: None }
    }

    fn edits(
        &self,
        info: &str,
        drops_comments: bool,
        drops_output: bool,
    ) -> Vec<(Range<usize>, String)> {
        let lines = self.lines.iter().map(|line| match line.role {
            Role::Script => (line.content.clone(), line.text.clone()),
            Role::Comment if !drops_comments => (line.content.clone(), line.text.clone()),
            _ => (line.whole.clone(), String::new()),
        });
        let output = self
            .output
            .iter()
            .filter(|_| drops_output)
            .map(|output| (output.range.clone(), String::new()));
        lines.chain(output).chain([(self.info.clone(), info.into())]).collect()
    }

    /// Why its text is no example to run, if it is not.
    fn doubt(&self, skipped: &[&Self]) -> Option<String> {
        let words = self.words();
        let has_parameter = words
            .iter()
            .any(|word| ["?", ":", "@"].contains(&word.as_str()) || word.starts_with('$'))
            && !self.text_of(&[Role::Script]).lines().any(|line| line.starts_with('.'));
        let tables = self.names_after(&["from", "join", "into", "update", "table"]);
        // A fragment with a gap in it was never meant to have run.
        let is_needed = |earlier: &&&Self| {
            earlier.writes()
                && !earlier.text_of(&[Role::Script]).contains("...")
                && !earlier.words().contains(&"?".into())
                && earlier
                    .names_after(&["into", "update", "table", "exists", "delete", "from"])
                    .iter()
                    .any(|name| tables.contains(name))
        };
        if has_parameter {
            return Some("it has a parameter with no value".into());
        }
        skipped.iter().rfind(is_needed).map(|earlier| {
            format!("it may depend on the block at line {}, which stays", earlier.line)
        })
    }

    fn judge(
        &self,
        path: &Path,
        runs: Result<&[Run], String>,
        skipped: Vec<&Self>,
    ) -> Result<Verdict> {
        let (runs, trace) = match runs.map(|runs| (runs, trace(runs))) {
            Ok((runs, Some(trace))) => (runs, trace),
            Ok(_) => return Ok(self.left("it cannot run")),
            Err(reason) => return Ok(self.left(&reason)),
        };
        let within = self.text_of(&[Role::Output]);
        let after = self.output.as_ref().filter(|_| within.trim().is_empty());
        let text = after.map_or(Ok(within), |after| {
            Project::expanded(path, &after.text).map(|chapter| chapter.content)
        })?;
        let (pasted, has_results) =
            (Pasted::read(&text), trace.steps.iter().any(|step| !step.output.is_empty()));
        let agrees = pasted.agrees_with(trace);
        // A table after an INSERT, or after some prose, may be there for another reason.
        let is_unrelated = !agrees && pasted.errors.is_empty() && after.is_some() && !has_results;
        let is_shown = !text.trim().is_empty() && !is_unrelated;
        let is_confirmed = is_shown && agrees;
        let is_wrong = is_shown && !agrees;

        let unexplained = trace.errors().find(|(_, error)| {
            let is_pasted = pasted.errors.iter().any(|line| line.contains(&error.message));
            !error.code.can_be_declared()
                || error.code.is_limit()
                || !is_pasted
                    && (is_shown && !pasted.has_errors_of(trace)
                        || !error.code.is_declared_by("SQLITE_CONSTRAINT"))
        });
        let varies = self.words().iter().any(|word| {
            ["random", "randomblob", "'now'", "sqlite_version"].contains(&word.as_str())
                || word.starts_with("current_")
        });
        let reason = unexplained
            .map(|(_, error)| format!("it fails: {}", error.message))
            .or_else(|| self.doubt(&skipped).filter(|_| !is_confirmed))
            .or_else(|| {
                [
                    (pasted.is_abridged, "its output is abridged"),
                    (varies, "its output depends on the time, on chance or on the version"),
                    (
                        after.is_some_and(|after| after.lead_in.is_some())
                            && !pasted.is_tabular
                            && pasted.errors.is_empty(),
                        "what follows it may not be its output",
                    ),
                ]
                .into_iter()
                .find_map(|(holds, reason)| (is_wrong && holds).then(|| reason.into()))
            });
        if let Some(reason) = reason {
            return Ok(self.left(&reason));
        }

        let comments = self.text_of(&[Role::Comment]).replace("--", " ");
        let comments_are_output = !is_shown
            && has_results
            && !comments.is_empty()
            && Pasted::read(&comments).agrees_with(trace);
        let mut codes: Vec<_> = trace.errors().map(|(_, error)| error.code.name()).collect();
        codes.sort_unstable();
        codes.dedup();
        let info = if codes.is_empty() {
            "sql-run".into()
        } else {
            format!("sql-run error={}", codes.join("|"))
        };
        let wrong = is_wrong.then(|| {
            (
                after.map_or(self.line, |after| after.line),
                Remark::Wrong { pasted: text, real: text::terminal(runs) },
            )
        });
        let lead_in = after
            .and_then(|after| after.lead_in)
            .filter(|_| is_shown)
            .map(|line| (line, Remark::LeadIn));
        Ok(Verdict {
            remarks: lead_in.into_iter().chain(wrong).collect(),
            edits: Some(self.edits(&info, comments_are_output, is_shown && after.is_some())),
        })
    }
}
