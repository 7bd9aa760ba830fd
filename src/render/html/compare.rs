//! The variants of a race: first the steps that differ, side by side, and then each timeline.

use std::collections::BTreeMap;

use maud::{Markup, html};

use super::{Html, variant_heading};
use crate::render::text::Text;
use crate::render::{escape, listing};
use crate::transcript::{Actor, Bindings, Step, Trace, describe, unwrapped};

/// Finds the same step in each variant: its actor, its line, and its rank on that line.
/// A value may add or remove statements, so an index would not do.
type Key = (usize, usize, Actor);

fn keys(trace: &Trace) -> Vec<Key> {
    let (mut line, mut rank) = (0, 0);
    let key = |step: &Step| {
        let is_new_line = !step.source.is_from_file() && step.source.place.line != line;
        (line, rank) = if is_new_line { (step.source.place.line, 0) } else { (line, rank + 1) };
        (line, rank, step.actor)
    };
    trace.steps.iter().map(key).collect()
}

/// One step across the variants: its index in each, where it ran.
type Row = Vec<Option<usize>>;

impl Html<'_> {
    pub(super) fn variants(self, runs: &[(Bindings, Trace)]) -> Markup {
        let rows = self.differing_rows(runs);
        html! {
            @if runs.len() > 1 && rows.is_empty() {
                div.sqlite-remark { (self.words.no_differences) }
            }
            @if !rows.is_empty() { (self.comparison(runs, &rows)) }
            @for (variant, (bindings, trace)) in runs.iter().enumerate() {
                (variant_heading(bindings))
                (self.race(trace, &|step| rows.iter().any(|row| row[variant] == Some(step))))
            }
        }
    }

    fn differing_rows(self, runs: &[(Bindings, Trace)]) -> Vec<Row> {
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
        let text =
            Text { notes_style: true, words: self.words, is_exact: true, shows_source: false };
        rows.retain(|_, row| {
            let results: Vec<_> = row
                .iter()
                .zip(runs)
                .map(|(index, (_, trace))| {
                    index.map(|index| text.result(trace, &trace.steps[index]))
                })
                .collect();
            results.iter().any(|result| *result != results[0])
        });
        rows.into_values().collect()
    }

    fn comparison(self, runs: &[(Bindings, Trace)], rows: &[Row]) -> Markup {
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
    fn compared_step(self, runs: &[(Bindings, Trace)], row: &Row) -> Markup {
        let steps: Vec<_> = (row.iter().zip(runs))
            .map(|(index, (_, trace))| index.map(|index| (trace, &trace.steps[index])))
            .collect();
        let sources = || steps.iter().flatten().map(|(_, step)| &step.source);
        let heading = |(trace, step): &(&Trace, &Step)| {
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
        let cell = |step: &Option<(&Trace, &Step)>| match step {
            Some((trace, step)) if listing::has_result(step) => self.result(trace, step),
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
