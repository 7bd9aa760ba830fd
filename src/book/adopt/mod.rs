//! Turns the plain SQL of an existing chapter into blocks that run.
//!
//! The chapter is run as it would be once converted. A block that must stay as it is then does not
//! run at all, so if it had changed the database the chapter is run again without it.

mod examples;
mod pasted;
mod verdict;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use anyhow::Result;

use super::project::Project;
use super::{Book, Processed, Purpose, Wanted};
use crate::render::text;
use crate::run::Product;
use crate::script::{Item, lex};
use crate::transcript::{Content, Run};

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

fn has_had_effect(trial: &Processed, index: usize) -> bool {
    outcome(trial, index).ok().and_then(|runs| runs.first()?.trace()).is_none_or(|trace| {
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
