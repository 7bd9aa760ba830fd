//! The variants of a block: its script once, split into columns where they part ways, and then
//! each variant in full.

use std::collections::BTreeMap;

use maud::{Markup, html};

use super::{Copying, Html};
use crate::render::escape;
use crate::transcript::{Actor, Content, Run, StepResult, Trace, describe};

/// With more variants than this, their timelines start folded.
const MOST_OPEN: usize = 2;

/// Finds the same step in each variant: its line, its rank on that line, and its actor.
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

/// One step across the variants: its index in each, where it ran.
struct Row {
    indexes: Vec<Option<usize>>,
    differs: bool,
}

fn rows(traces: &[&Trace]) -> Vec<Row> {
    let mut rows: BTreeMap<Key, Vec<Option<usize>>> = BTreeMap::new();
    for (variant, trace) in traces.iter().enumerate() {
        for (index, key) in
            keys(trace).into_iter().enumerate().filter(|(_, (.., actor))| *actor != Actor::Setup)
        {
            rows.entry(key).or_insert_with(|| vec![None; traces.len()])[variant] = Some(index);
        }
    }
    let row = |indexes: Vec<Option<usize>>| {
        let mut steps =
            indexes.iter().zip(traces).map(|(index, trace)| index.map(|index| &trace.steps[index]));
        let first = steps.next().flatten();
        let differs = !steps
            .all(|step| step.zip(first).is_some_and(|(step, first)| step.gave_the_same_as(first)));
        Row { indexes, differs }
    };
    rows.into_values().map(row).collect()
}

impl Html<'_> {
    pub(super) fn variants(self, runs: &[Run]) -> Markup {
        let crashes = runs.iter().map(|run| match &run.content {
            Content::Crash(crashes) => Some((&run.bindings, &**crashes)),
            _ => None,
        });
        if let Some(crashes) = crashes.collect::<Option<Vec<_>>>() {
            return self.crash_variants(&crashes);
        }
        let traces: Vec<_> = runs.iter().filter_map(Run::trace).collect();
        let rows = if traces.len() > 1 { rows(&traces) } else { Vec::new() };
        let whole = |variant: usize| match &runs[variant].content {
            Content::Script(trace) => self.on(trace.engine).script(trace, Actor::Main),
            Content::Race(trace) => self.race(trace, &|step| {
                rows.iter().any(|row| row.differs && row.indexes[variant] == Some(step))
            }),
            Content::Explore(exploration) => self.exploration(exploration),
            Content::Crash(_) | Content::Bench(_) | Content::Python(_) => html! {},
        };
        let folds = !rows.is_empty()
            && (runs.len() > MOST_OPEN || matches!(runs[0].content, Content::Script(_)));
        html! {
            @if !rows.is_empty() { (self.comparison(runs, &traces, &rows)) }
            @for (variant, run) in runs.iter().enumerate() {
                @if folds {
                    details.sqlite-fold { summary { (title(run)) } (whole(variant)) }
                } @else {
                    @if !run.bindings.is_empty() { div.sqlite-variant { (title(run)) } } (whole(variant))
                }
            }
        }
    }

    fn comparison(self, runs: &[Run], traces: &[&Trace], rows: &[Row]) -> Markup {
        let differs = rows.iter().any(|row| row.differs);
        let table = html! {
            table.sqlite-compare style={ "--clients:" (if differs { runs.len() } else { 1 }) } {
                @if differs {
                    thead { tr { @for run in runs { th scope="col" { (title(run)) } } } }
                }
                @for row in rows { (self.compared_step(traces, row, if differs { runs.len() } else { 1 })) }
            }
        };
        html! {
            (self.scroller(self.words.differences, table))
            @if !differs { div.sqlite-remark { (self.words.no_differences) } }
        }
    }

    /// The step's text across the table, and below it what it gave: once, or for each variant.
    fn compared_step(self, traces: &[&Trace], row: &Row, width: usize) -> Markup {
        let steps: Vec<_> = (row.indexes.iter().zip(traces))
            .map(|(index, trace)| index.map(|index| (*trace, &trace.steps[index])))
            .collect();
        let Some((trace, first)) = steps.iter().flatten().next().copied() else { return html! {} };
        if first.source.is_from_file() && !row.differs && !first.has_result() {
            return html! {};
        }
        let is_one_text =
            steps.iter().flatten().all(|(_, step)| step.source.text == first.source.text);
        let plain = Self { copying: Copying::Never, ..self };
        let label = html! {
            @if let Some(label) = trace.label(first.actor) {
                b { @if first.actor == Actor::Finally { (self.words.afterwards) } @else { (escape::line(label)) } }
            }
        };
        let cell = |step: &Option<(&Trace, &StepResult)>| match step {
            Some((trace, step)) if step.has_result() => self.result(trace, step),
            Some(_) => html! { span.sqlite-note { (self.words.succeeds) } },
            None => html! { span.sqlite-note { (self.words.not_run) } },
        };
        html! {
            tbody.sqlite-parting[row.differs] {
                @if is_one_text || width == 1 {
                    tr { th scope="rowgroup" colspan=(width) { div.sqlite-step {
                        (label)
                        div {
                            (plain.source(&first.source))
                            @if !is_one_text { @for (_, other) in steps.iter().flatten().skip(1) { (plain.source(&other.source)) } }
                        }
                    } } }
                } @else {
                    tr { @for step in &steps { th scope="col" { div.sqlite-step {
                        (label) div { @if let Some((_, step)) = step { (plain.source(&step.source)) } }
                    } } } }
                }
                @if row.differs {
                    tr { @for step in &steps { td { (cell(step)) } } }
                } @else if first.has_result() {
                    tr { td colspan=(width) { (self.result(trace, first)) } }
                }
            }
        }
    }
}

/// An engine goes by its own name.
pub(super) fn title(run: &Run) -> String {
    let part = |binding: &[(String, String)]| match &binding[0] {
        (name, value) if name == "engine" && value == run.engine.engine.name() => {
            run.engine.engine.product().into()
        }
        _ => describe(binding),
    };
    escape::line(run.bindings.chunks(1).map(part).collect::<Vec<_>>().join(", "))
}
