//! Says how each output differs from what was recorded, wherever and under whichever id that was.

use super::moves::MovedEntry;
use super::recorded::{Recorded, entry_for};
use crate::chapter::report::shown_path;
use crate::chapter::review::Baseline;
use crate::chapter::{Chapter, Finding, ItemResult, Product};
use crate::problem::{Detail, Place, Problem};
use crate::script::Item;
use crate::snapshot::format::id::{kind, unranked};
use crate::snapshot::format::{recording, spelling, summary};
use crate::snapshot::{Entry, EntryVersion, Format, recorded_in};
use crate::transcript::unwrapped;
use std::collections::HashSet;
use std::path::Path;

pub struct Changes<'a> {
    recorded: &'a Recorded<'a>,
    ids: HashSet<&'a str>,
    /// The chapter no longer has these entries' items. Each comes with the id of the entry before.
    gone: Vec<(Option<&'a str>, &'a Entry)>,
    /// The last item was recorded under this id.
    previous: Option<&'a str>,
    /// These items moved here with their output unchanged. Each comes with the file that it left.
    moved: Vec<(&'a Place, &'a Path)>,
}

fn noun(is_value: bool) -> &'static str {
    if is_value { "value" } else { "block" }
}

fn output_in(format: Format, product: &Product) -> Option<String> {
    match product {
        Product::Block(runs) => Some(format.block(runs)),
        Product::Value(value) => Some(spelling::literal(value)),
        Product::NotRun(..) => None,
    }
}

fn likeness(one: &Entry, other: &Entry) -> f64 {
    fn words(entry: &Entry) -> HashSet<&str> {
        entry
            .query
            .as_ref()
            .unwrap_or(&entry.output)
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty())
            .collect()
    }
    let (one, other) = (words(one), words(other));
    one.intersection(&other).count() as f64 / one.union(&other).count().max(1) as f64
}

impl<'a> Changes<'a> {
    pub fn new(chapter: &'a Chapter<'_>, recorded: &'a Recorded<'a>) -> Self {
        let ids: HashSet<&str> =
            chapter.script.items.iter().map(|item| item.id().as_str()).collect();
        let entries = recorded.snapshot.as_ref().map_or(&[][..], |snapshot| snapshot.entries());
        let earlier = [None].into_iter().chain(entries.iter().map(|entry| Some(entry.id.as_str())));
        Self {
            recorded,
            gone: earlier
                .zip(entries)
                .filter(|(_, entry)| !ids.contains(entry.id.as_str()))
                .collect(),
            ids,
            previous: None,
            moved: Vec::new(),
        }
    }

    /// Reports an item that has no entry, because it is new or was edited.
    fn against_original(
        &mut self,
        item: &Item,
        result: &ItemResult,
        format: Format,
    ) -> Option<(Finding, Problem)> {
        let (noun, now) = (noun(matches!(item, Item::Query(_))), entry_for(item, result)?);
        let original = self.take_original(&now);
        let (edited, is_same) =
            ("was edited since the last `bless`", original.map(|old| old.gives_same_as(&now)));
        let problem = problem(
            item,
            match is_same {
                None => format!("this {noun} has no snapshot yet"),
                Some(None) => format!("this {noun} {edited}"),
                Some(Some(true)) => format!("this {noun} {edited}: output unchanged"),
                Some(Some(false)) => format!("this {noun} {edited}: its output differs"),
            },
        );
        let recorded = original.map(|old| format.comparable(&old.output)).unwrap_or_default();
        let diff = Detail::Diff { recorded, now: output_in(format, &result.product)? };
        Some((
            Finding::Unrecorded,
            if is_same == Some(Some(true)) { problem } else { problem.detail(diff) },
        ))
    }

    fn take_original(&mut self, now: &Entry) -> Option<&'a Entry> {
        const SAME_PLACE: f64 = 0.3;
        const ENOUGH: f64 = 0.5;
        let scores = self
            .gone
            .iter()
            .enumerate()
            .filter(|(_, (_, old))| kind(&old.id) == kind(&now.id) && !self.recorded.has_left(old))
            .map(|(index, (earlier, old))| {
                (
                    index,
                    likeness(old, now) + if *earlier == self.previous { SAME_PLACE } else { 0.0 },
                )
            });
        let (index, _) = scores
            .filter(|(_, score)| *score >= ENOUGH)
            .max_by(|one, other| one.1.total_cmp(&other.1))?;
        let (_, old) = self.gone.remove(index);
        self.previous = Some(&old.id);
        Some(old)
    }

    fn against_origin(
        &mut self,
        item: &'a Item,
        result: &ItemResult,
        followed: &'a MovedEntry,
    ) -> Vec<(Finding, Problem)> {
        let from = shown_path(&followed.from);
        let findings = drifts(
            item,
            result,
            &followed.recorded,
            &format!(" since it was recorded in `{from}`"),
        );
        if findings.is_empty() {
            self.moved.push((item.place(), &followed.from));
        }
        findings
    }

    fn against_salvaged(&mut self, item: &'a Item, result: &ItemResult) -> Vec<(Finding, Problem)> {
        let recorded = recorded_in(&self.recorded.salvaged, item.id().as_str());
        if !recorded.is_empty() || self.recorded.salvaged.is_empty() {
            return drifts(item, result, &recorded, "");
        }
        if let Some(followed) = self.recorded.followed(item.id()) {
            return self.against_origin(item, result, followed);
        }
        let new = |now| {
            let problem = problem(item, "this output has no readable snapshot".into());
            (Finding::Unrecorded, problem.detail(Detail::Diff { recorded: String::new(), now }))
        };
        Vec::from_iter(output_in(Format::default(), &result.product).map(new))
    }
}

impl<'a> Baseline<'a> for Changes<'a> {
    fn compare(&mut self, item: &'a Item, result: &ItemResult) -> Vec<(Finding, Problem)> {
        if let Product::NotRun(..) = result.product {
            return Vec::new();
        }
        let Some(snapshot) = &self.recorded.snapshot else {
            return self.against_salvaged(item, result);
        };
        let findings = if let Some(recorded) = snapshot.get(item.id().as_str()) {
            self.previous = Some(item.id().as_str());
            Vec::from_iter(drift(item, result, recorded, snapshot.format(), ""))
        } else if let Some(followed) = self.recorded.followed(item.id()) {
            self.against_origin(item, result, followed)
        } else {
            Vec::from_iter(self.against_original(item, result, snapshot.format()))
        };
        let owned = |(finding, problem): (Finding, Problem)| match &snapshot.other_owner {
            None => (finding, problem),
            Some(owner) => {
                let help = format!(
                    "this chapter's snapshot belongs to the book in `{}`; run `bless` on that \
                     book, or give this book its own `snapshots` folder",
                    shown_path(owner)
                );
                (Finding::Fault, problem.help(help))
            }
        };
        findings.into_iter().map(owned).collect()
    }

    fn finish(&mut self, is_broken: bool) -> Vec<(Finding, Problem)> {
        let recorded = self.recorded;
        let outputs =
            |count| if count == 1 { "1 output".into() } else { format!("{count} outputs") };
        let mut findings = Vec::from_iter(self.moved.first().map(|(place, from)| {
            let (count, from) = (outputs(self.moved.len()), shown_path(from));
            (
                Finding::Unrecorded,
                Problem::new(place, format!("{count} moved here from `{from}`: output unchanged")),
            )
        }));
        // While a block is broken, its old snapshot only seems to be left over.
        let Some(snapshot) = recorded
            .snapshot
            .as_ref()
            .filter(|snapshot| !is_broken && snapshot.other_owner.is_none())
        else {
            return findings;
        };
        let place = |entry| Place::in_file(recorded.path.clone(), snapshot.line_of(entry));
        let (left, gone): (Vec<_>, Vec<_>) =
            self.gone.iter().map(|(_, entry)| *entry).partition(|entry| recorded.has_left(entry));
        findings.extend(left.first().map(|first| {
            (
                Finding::Stale,
                Problem::new(
                    &place(first),
                    format!("{} moved from here to another chapter", outputs(left.len())),
                ),
            )
        }));
        findings.extend(gone.into_iter().map(|entry| {
            // Identical blocks go by their rank, so any of them may be the one that was removed.
            let is_twin = |other: &&Entry| {
                unranked(&other.id) == unranked(&entry.id) && self.ids.contains(other.id.as_str())
            };
            let twin =
                snapshot.entries().iter().rfind(is_twin).filter(|twin| twin.output != entry.output);
            let (noun, now) = (noun(entry.query.is_some()), twin.map(|twin| twin.output.clone()));
            let title = match twin {
                None => format!("this snapshot's {noun} no longer exists"),
                Some(_) => format!(
                    "one of several identical {noun}s was removed; if the last of \
                    them is still there, its output has changed"
                ),
            };
            let diff =
                Detail::Diff { recorded: entry.output.clone(), now: now.unwrap_or_default() };
            (Finding::Stale, Problem::new(&place(entry), title).detail(diff))
        }));
        findings
    }
}

fn problem(item: &Item, title: String) -> Problem {
    match item {
        Item::Block(block) => Problem::new(&block.place, title),
        Item::Query(query) => Problem::new(&query.place, title).focus(&query.sql),
    }
}

/// Compares an output with each version of its entry. Sides of a conflict that agree count once.
fn drifts(
    item: &Item,
    result: &ItemResult,
    versions: &[EntryVersion],
    since: &str,
) -> Vec<(Finding, Problem)> {
    let alike = versions.chunk_by(|one, other| one.entry.output == other.entry.output);
    let drift_from = |alike: &[EntryVersion]| {
        let side = match alike {
            [EntryVersion { side: Some(0), .. }] => " from the conflict's first side",
            [EntryVersion { side: Some(_), .. }] => " from the conflict's second side",
            _ => "",
        };
        drift(item, result, &alike[0].entry, alike[0].format, &format!("{side}{since}"))
    };
    alike.filter_map(drift_from).collect()
}

fn drift(
    item: &Item,
    result: &ItemResult,
    recorded: &Entry,
    format: Format,
    since: &str,
) -> Option<(Finding, Problem)> {
    let (old, now) = (format.comparable(&recorded.output), output_in(format, &result.product)?);
    if old == now {
        return drift_in_shell(item, result, recorded, since);
    }
    let problem = problem(
        item,
        format!("the output of this {} has changed{since}", noun(matches!(item, Item::Query(_)))),
    );
    Some((
        Finding::Drift,
        match past_the_rows_shown(recorded, &result.product) {
            Some(account) => problem.help(account),
            None => problem.detail(Detail::Diff { recorded: old, now }),
        },
    ))
}

/// Machines may have different shells, so only a version that was recorded can drift.
fn drift_in_shell(
    item: &Item,
    result: &ItemResult,
    entry: &Entry,
    since: &str,
) -> Option<(Finding, Problem)> {
    result.shells.runs.iter().map(recording::of_shell).find_map(|(version, now)| {
        let recorded = entry.shells.get(&version).filter(|recorded| **recorded != now)?;
        let title = format!("this block's output on SQLite {version} has changed{since}");
        let diff = Detail::Diff { recorded: format!("{recorded}\n"), now: now + "\n" };
        Some((Finding::Drift, problem(item, title).detail(diff)))
    })
}

/// Describes the change, if it lies only in rows that are not shown.
fn past_the_rows_shown(recorded: &Entry, product: &Product) -> Option<String> {
    let Product::Block(runs) = product else { return None };
    let cut = Vec::from_iter(summary::cut_results(runs));
    if recorded.shown != Some(summary::digest_of_shown(runs)) || recorded.cut.len() != cut.len() {
        return None;
    }
    let changed = recorded.cut.iter().zip(cut).filter(|(old, (.., now))| *old != now);
    let accounts = changed.map(|(old, (step, shown, now))| {
        let what = match (old.rows, now.rows) {
            (before, after) if before == after => {
                format!("still gives {after} rows, but they differ")
            }
            (before, after) => format!("gave {before} rows, and now gives {after}. They differ"),
        };
        format!(
            "`{}` {what} only after the first {shown}, which the page shows",
            unwrapped(&step.text)
        )
    });
    accounts.reduce(|above, account| format!("{above}\n{account}"))
}
