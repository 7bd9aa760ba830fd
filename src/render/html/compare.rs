//! The variants of a race: first the steps that differ, side by side, and then each timeline.

use std::collections::BTreeMap;

use maud::{Markup, html};

use super::{Html, variant_heading};
use crate::render::{escape, listing};
use crate::transcript::{Actor, Bindings, Content, Run, StepResult, Trace, describe, unwrapped};

/// Finds the same step in each variant: its actor, its line, and its rank on that line.
/// A value may add or remove statements, so an index would not do.
type Key = (usize, usize, Actor);

fn keys(trace: &Trace) -> Vec<Key> {
    let (mut line, mut rank) = (0, 0);
    let key = |step: &StepResult| {
        let is_new_line = !step.source.is_from_file() && step.source.place.line != line;
        (line, rank) = if is_new_line { (step.source.place.line, 0) } else { (line, rank + 1) };
        (line, rank, step.actor)
    };
    trace.steps.iter().map(key).collect()
}

type Variant<'a> = (&'a Bindings, &'a Trace);

/// One step across the variants: its index in each, where it ran.
type Row = Vec<Option<usize>>;

impl Html<'_> {
    pub(super) fn variants(self, all: &[Run]) -> Markup {
        let crashes = all.iter().map(|run| match &run.content {
            Content::Crash(crashes) => Some((&run.bindings, &**crashes)),
            _ => None,
        });
        if let Some(crashes) = crashes.collect::<Option<Vec<_>>>() {
            return self.crash_variants(&crashes);
        }
        let runs: Vec<Variant<'_>> = (all.iter())
            .filter_map(|run| match &run.content {
                Content::Script(trace) | Content::Race(trace) => Some((&run.bindings, trace)),
                _ => None,
            })
            .collect();
        let rows = self.differing_rows(&runs);
        html! {
            @if runs.len() > 1 && rows.is_empty() {
                div.sqlite-remark { (self.words.no_differences) }
            }
            @if !rows.is_empty() { (self.comparison(&runs, &rows)) }
            @for (variant, run) in all.iter().enumerate() {
                (variant_heading(&run.bindings))
                @match &run.content {
                    Content::Race(trace) => {
                        (self.race(trace, &|step| rows.iter().any(|row| row[variant] == Some(step))))
                    }
                    Content::Explore(exploration) => (self.exploration(exploration)),
                    _ => {}
                }
            }
        }
    }

    fn differing_rows(self, runs: &[Variant<'_>]) -> Vec<Row> {
        let mut rows: BTreeMap<Key, Row> = BTreeMap::new();
        for (variant, (_, trace)) in runs.iter().enumerate() {
            for (index, key) in keys(trace)
                .into_iter()
                .enumerate()
                .filter(|(_, (.., actor))| *actor != Actor::Setup)
            {
                rows.entry(key).or_insert_with(|| vec![None; runs.len()])[variant] = Some(index);
            }
        }
        rows.retain(|_, row| {
            let mut steps = row
                .iter()
                .zip(runs)
                .map(|(index, (_, trace))| index.map(|index| &trace.steps[index]));
            let first = steps.next().flatten();
            !steps.all(|step| {
                step.zip(first).is_some_and(|(step, first)| step.gave_the_same_as(first))
            })
        });
        rows.into_values().collect()
    }

    fn comparison(self, runs: &[Variant<'_>], rows: &[Row]) -> Markup {
        let table = html! {
            table.sqlite-compare style={ "--clients:" (runs.len()) } {
                thead { tr {
                    @for (bindings, _) in runs {
                        th scope="col" { (escape::line(describe(bindings))) }
                    }
                } }
                @for row in rows { (self.compared_step(runs, row)) }
            }
        };
        self.section(self.words.differences, self.scroller(self.words.differences, table))
    }

    /// The step's text across the table, and below it what each variant gave.
    fn compared_step(self, runs: &[Variant<'_>], row: &Row) -> Markup {
        let steps: Vec<_> = (row.iter().zip(runs))
            .map(|(index, (_, trace))| index.map(|index| (*trace, &trace.steps[index])))
            .collect();
        let sources = || steps.iter().flatten().map(|(_, step)| &step.source);
        let heading = |(trace, step): &(&Trace, &StepResult)| {
            let text = unwrapped(&step.source.text);
            html! {
                b { (escape::line(trace.label(step.actor).unwrap_or_default())) }
                @if self.shows_source && sources().all(|other| other.text == step.source.text) {
                    " " samp { (escape::line(text)) }
                } @else if self.shows_source {
                    @for other in sources() {
                        " · " samp { (escape::line(listing::reminder(other))) }
                    }
                }
            }
        };
        let cell = |step: &Option<(&Trace, &StepResult)>| match step {
            Some((trace, step)) if step.has_result() => self.result(trace, step),
            Some(_) => html! { span.sqlite-note { (self.words.succeeds) } },
            None => html! { span.sqlite-note { (self.words.not_run) } },
        };
        html! {
            tbody {
                @if let Some(first) = steps.iter().flatten().next() {
                    tr { th scope="rowgroup" colspan=(runs.len()) { (heading(first)) } }
                }
                tr { @for step in &steps { td { (cell(step)) } } }
            }
        }
    }
}
