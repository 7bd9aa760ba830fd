//! Holds what a chapter gave against its snapshot.

use std::collections::{BTreeSet, HashSet};

use super::chapter::Prepared;
use super::policy::Finding;
use super::report::shown_path;
use crate::problem::{Detail, Place, Problem};
use crate::run::{ItemResult, Product};
use crate::script::Item;
use crate::snapshot::format::spelling;
use crate::snapshot::{Entry, Format, Snapshot};
use crate::transcript::{Content, Engine, Program, Run, unwrapped};

pub struct Review {
    /// What the snapshot should hold.
    pub entries: Vec<Entry>,
    /// In the order of the chapter.
    pub findings: Vec<(Finding, Problem)>,
}

pub fn review(chapter: &Prepared<'_>, results: &[ItemResult], optional: &[Engine]) -> Review {
    let mut review = Review { entries: Vec::new(), findings: chapter.findings.clone() };
    let (mut told, mut has_told_size) = (BTreeSet::new(), false);
    for (item, result) in chapter.script.items.iter().zip(results) {
        review
            .findings
            .extend(result.problems.iter().map(|problem| (Finding::Fault, problem.clone())));
        if result.approach.is_too_large && !std::mem::replace(&mut has_told_size, true) {
            let problem = Problem::new(
                item.place(),
                "this block's database is too large to publish in the page, so readers cannot run it",
            );
            review.findings.push((Finding::Remark, problem.help("make it smaller; a file in `databases` that lies in the source folder is linked to at any size")));
        }
        for program in &result.missing {
            // Without a recording there is nothing to show, so that is more than a remark.
            let is_excused = matches!(program, Program::Server(engine) if optional.contains(engine))
                && !matches!(result.product, Product::NotRun(_));
            if told.insert((*program, is_excused)) {
                review.findings.push(missing(item, *program, is_excused));
            }
        }
        // A block that failed has no output worth comparing.
        if let Some(entry) =
            entry(item, &result.product, Format::default()).filter(|_| result.problems.is_empty())
        {
            review.findings.extend(
                chapter
                    .snapshot
                    .as_ref()
                    .and_then(|snapshot| compare(item, &result.product, snapshot)),
            );
            review.entries.push(Entry { recordings: result.recordings.clone(), ..entry });
        }
    }
    // While a block is broken, its old snapshot only seems to be left over.
    if let Some(snapshot) = chapter
        .snapshot
        .as_ref()
        .filter(|snapshot| chapter.findings.is_empty() && snapshot.other_owner.is_none())
    {
        review.findings.extend(stale(chapter, snapshot));
    }
    review.findings.sort_by_key(|(_, problem)| (problem.place.file.is_some(), problem.place.line));
    // Each variant of a race is parsed, and finds the same mistakes.
    let mut seen = HashSet::new();
    review.findings.retain(|(_, Problem { place, title, .. })| {
        seen.insert((place.file.clone(), place.line, title.clone()))
    });
    review
}

/// Told once for a chapter, at the first item that needs the program.
fn missing(item: &Item, program: Program, is_excused: bool) -> (Finding, Problem) {
    let (product, setting) = (program.product(), program.setting());
    if is_excused {
        return (
            Finding::Remark,
            Problem::new(
                item.place(),
                format!("{product} was not found, so its results here are from the snapshot"),
            ),
        );
    }
    let problem = Problem::new(
        item.place(),
        format!("this did not run, because the {product} that `{setting}` names was not found"),
    );
    (
        Finding::Missing,
        problem.help(format!(
            "install it, or give its path as `{setting}` under `[preprocessor.sqlite]` in book.toml"
        )),
    )
}

fn entry(item: &Item, product: &Product, format: Format) -> Option<Entry> {
    let (output, measured) = match product {
        Product::NotRun(_) => return None,
        Product::Value(value) => (spelling::literal(value), None),
        Product::Block(runs) => match &runs[..] {
            [Run { content: Content::Bench(benchmark), .. }] => {
                (format.block(runs), Some(benchmark.measurement.clone().into()))
            }
            _ => (format.block(runs), None),
        },
    };
    let query = match item {
        Item::Query(query) => Some(unwrapped(&query.sql)),
        Item::Block(_) => None,
    };
    Some(Entry { id: item.id().as_str().into(), query, output, recordings: Vec::new(), measured })
}

fn compare(item: &Item, product: &Product, snapshot: &Snapshot) -> Option<(Finding, Problem)> {
    let entry = entry(item, product, snapshot.format())?;
    let (noun, focus) = match item {
        Item::Block(_) => ("block", None),
        Item::Query(query) => ("value", Some(query.sql.as_str().into())),
    };
    let (finding, title, recorded) = match snapshot
        .get(&entry.id)
        .map(|recorded| snapshot.format().comparable(&recorded.output))
    {
        Some(recorded) if recorded == entry.output => return None,
        Some(recorded) => {
            (Finding::Drift, format!("the output of this {noun} has changed"), recorded)
        }
        None => (Finding::Unrecorded, format!("this {noun} has no snapshot yet"), String::new()),
    };
    let problem = Problem { focus, ..Problem::new(item.place(), title) };
    let problem = problem.detail(Detail::Diff { recorded, now: entry.output });
    Some(match &snapshot.other_owner {
 None => (finding, problem),
 Some(owner) => (Finding::Fault, problem.help(format!("this chapter's snapshot belongs to the book in `{}`; bless that one, or give this one its own `snapshots` folder", shown_path(owner)))),
})
}

fn stale(chapter: &Prepared<'_>, snapshot: &Snapshot) -> Vec<(Finding, Problem)> {
    let ids: HashSet<&str> = chapter.script.items.iter().map(|item| item.id().as_str()).collect();
    let problem = |entry: &Entry| {
        let place = Place {
            file: Some(chapter.snapshot_path.clone()),
            line: snapshot.line_of(entry),
            line_count: 1,
        };
        let problem = Problem::new(
            &place,
            format!(
                "the {} of this snapshot is gone",
                if entry.query.is_some() { "value" } else { "block" }
            ),
        );
        (
            Finding::Stale,
            problem.detail(Detail::Diff { recorded: entry.output.clone(), now: String::new() }),
        )
    };
    snapshot
        .entries()
        .iter()
        .filter(|entry| !ids.contains(entry.id.as_str()))
        .map(problem)
        .collect()
}
