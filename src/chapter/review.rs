//! Gathers what an author must be told about a chapter that has run.

use std::collections::{BTreeSet, HashSet};

use super::causes::RootCauses;
use super::slips;
use super::{Chapter, Finding, ItemResult, Product, RunsOrigin};
use crate::engine::{server_settings, shell};
use crate::guidance::Withheld;
use crate::problem::Problem;
use crate::script::Item;
use crate::transcript::Program;

/// A chapter's outputs are compared with a baseline. `()` compares them with nothing.
pub trait Baseline<'a> {
    /// Takes each item that ran without a problem, in order.
    fn compare(&mut self, _: &'a Item, _: &ItemResult) -> Vec<(Finding, Problem)> {
        Vec::new()
    }

    /// Says whether the item's own file holds an output, which stays if a program is missing.
    fn holds_output_of(&self, _: &Item) -> bool {
        false
    }

    /// `is_broken` says that some item could not be parsed or run, and so was not compared.
    fn finish(&mut self, _is_broken: bool) -> Vec<(Finding, Problem)> {
        Vec::new()
    }
}

impl Baseline<'_> for () {}

/// The findings come in the order of the chapter. `optional` names the servers that may be missing.
pub fn findings<'a>(
    chapter: &'a Chapter<'_>,
    results: &[ItemResult],
    optional: &[String],
    baseline: &mut impl Baseline<'a>,
) -> Vec<(Finding, Problem)> {
    let (mut findings, mut causes) = (chapter.findings.clone(), RootCauses::default());
    let (mut told, mut told_withheld) = (BTreeSet::new(), HashSet::new());
    for (item, result) in chapter.script.items.iter().zip(results) {
        let mut found: Vec<_> = result
            .problems
            .iter()
            .map(|problem| (Finding::Fault, slips::explained(problem.clone(), item)))
            .collect();
        let withheld = result.guidance.withheld.as_ref().filter(|why| told_withheld.insert(*why));
        findings.extend(withheld.map(|why| unpublished(item, why)));
        for program in &result.missing {
            // Without a recording there is nothing to show, so that is more than a remark.
            let is_recorded = !matches!(result.product, Product::NotRun(..))
                && (program.setting != shell::SETTING
                    || result.shells.origin != RunsOrigin::Unrecorded);
            let excuse = match optional.contains(&program.setting) {
                true if is_recorded => Some((Finding::Replayed, "are from the snapshots")),
                true if baseline.holds_output_of(item) => {
                    Some((Finding::Remark, "here were not checked"))
                }
                _ => None,
            };
            if told.insert((program, excuse.map(|(_, words)| words))) {
                findings.push(missing(item, program, excuse));
            }
        }
        // A block that failed has no output worth comparing.
        if result.problems.is_empty() {
            found.extend(baseline.compare(item, result));
        }
        causes.take(item, found, &mut findings);
    }
    causes.finish(&mut findings);
    let has_failed = results.iter().any(|result| !result.problems.is_empty());
    findings.extend(baseline.finish(has_failed || !chapter.findings.is_empty()));
    findings.sort_by_key(|(_, problem)| (problem.place.file.is_some(), problem.place.line));
    // Each variant of a race is parsed, and finds the same mistakes. Two values may share a line.
    let mut seen = HashSet::new();
    findings.retain(|(finding, Problem { place, title, focus, .. })| {
        finding.is_mended_by_bless()
            || seen.insert((place.file.clone(), place.line, title.clone(), focus.clone()))
    });
    findings
}

fn unpublished(item: &Item, why: &Withheld) -> (Finding, Problem) {
    let (finding, title) = match why {
        Withheld::Private => (
            Finding::Unshared,
            "readers are not offered this block's database, because it has data from a hidden \
             block, from Python or from a file outside the source folder; to publish all such \
             data, set `share-data = true` under `[preprocessor.sqlite]`"
                .into(),
        ),
        Withheld::TooLarge => (
            Finding::Remark,
            "this block's database is too large to publish in the page, so readers cannot run \
             the block; to offer a database of any size as a download, put its file in the \
             source folder and list it in `databases`"
                .into(),
        ),
        Withheld::Because(reason) => {
            (Finding::Remark, format!("this block's database is not published, because {reason}"))
        }
    };
    (finding, Problem::new(item.place(), title))
}

fn missing(
    item: &Item,
    Program { product, setting, listed_as }: &Program,
    excuse: Option<(Finding, &str)>,
) -> (Finding, Problem) {
    let is_server = server_settings().contains(&setting.as_str());
    if let Some((finding, excuse)) = excuse {
        let name = listed_as.as_ref().map_or(product.clone(), |path| format!("`{path}`"));
        let why =
            if is_server && cfg!(windows) { "is not run on Windows" } else { "was not found" };
        let title = format!("{name} {why}, so its results {excuse}");
        return (finding, Problem::new(item.place(), title));
    }
    if let Some(path) = listed_as {
        let problem = Problem::new(
            item.place(),
            format!("this did not run in the {product} shell `{path}`, which was not found"),
        );
        let help = "install it, or correct its path in `shells` under `[preprocessor.sqlite]` in book.toml\n\
            with `optional-engines = [\"shells\"]`, a block that has not changed since `bless` needs no shell";
        return (Finding::Missing, problem.help(help));
    }
    if is_server && cfg!(windows) {
        let title =
            format!("this did not run, because mdbook-sqlite cannot run {product} on Windows");
        let help = format!(
            "run `mdbook-sqlite bless` on Linux, macOS or WSL; Windows then uses the recorded \
             results, if `optional-engines` in book.toml lists \"{setting}\""
        );
        return (Finding::Missing, Problem::new(item.place(), title).help(help));
    }
    let problem = Problem::new(
        item.place(),
        format!(
            "this did not run, because the {product} program in the `{setting}` setting was not found"
        ),
    );
    let other_way = if !is_server {
        ""
    } else {
        "; to use the recorded results instead, list it in `optional-engines`"
    };
    (
        Finding::Missing,
        problem.help(format!(
            "install it, or give its path as `{setting}` under `[preprocessor.sqlite]` in book.toml{other_way}"
        )),
    )
}
