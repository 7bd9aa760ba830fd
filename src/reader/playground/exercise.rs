//! Decides what a reader's SQL must have in common with an exercise's answer.

use std::collections::BTreeMap;

use anyhow::Result;

use super::attempt::{StartingPoint, TableDigests};
use super::ties;
use crate::guidance::{Criterion, Exercise, TableColumn};
use crate::script::lex;
use crate::snapshot::format::digest::{self, Digester};
use crate::transcript::StepResult;

type Tables = BTreeMap<String, TableDigests>;

pub fn prepare(stage: &StartingPoint<'_>, answer: &[&StepResult]) -> Result<Exercise> {
    let statements: Vec<_> = answer.iter().map(|step| step.source.text.clone()).collect();
    let mut given = Digester::default();
    given.answers(answer.iter().copied());
    let criterion = match written_tables(stage, &statements)? {
        Some(WrittenTables { left, unsteady }) => {
            given.list(left.into_values().filter_map(|content| content.whole), Digester::bytes);
            Criterion::Tables { unsteady }
        }
        None => by_last_output(answer),
    };
    Ok(Exercise {
        problems: ties::cut_by_limits(stage, answer, &criterion)?,
        edition: digest::short(&given.finish()),
        criterion,
    })
}

struct WrittenTables {
    /// The answer leaves these tables. The digests omit the `unsteady` columns.
    left: Tables,
    unsteady: Vec<TableColumn>,
}

/// Returns `None` if the statements change no table, or only what time or chance decides.
fn written_tables(
    stage: &StartingPoint<'_>,
    statements: &[String],
) -> Result<Option<WrittenTables>> {
    if statements.iter().all(|sql| lex::only_reads(sql)) {
        return Ok(None);
    }
    let tables_after = |statements: &[String], occasion, ignored: &[TableColumn]| {
        anyhow::Ok(stage.attempt(occasion)?.write(statements, ignored)?.tables)
    };
    let (sooner, later) = (tables_after(statements, 0, &[])?, tables_after(statements, 1, &[])?);
    let mut unsteady = Vec::new();
    for ((table, content), other) in sooner.iter().zip(later.values()) {
        let differing = content.columns.iter().filter(|column| !other.columns.contains(column));
        unsteady.extend(differing.map(|(column, _)| TableColumn(table.clone(), column.clone())));
    }
    let left = if unsteady.is_empty() { sooner } else { tables_after(statements, 0, &unsteady)? };
    Ok((left != tables_after(&[], 0, &unsteady)?).then_some(WrittenTables { left, unsteady }))
}

fn by_last_output(answer: &[&StepResult]) -> Criterion {
    let Some(last) = answer.iter().rposition(|step| !step.output.is_empty()) else {
        return Criterion::Nothing;
    };
    let (sql, output) = (&answer[last].source.text, &answer[last].output);
    match (&output.table, lex::end_of_order_by(sql).filter(|_| lex::only_reads(sql))) {
        _ if output.error.is_some() => Criterion::Error,
        _ if !output.plan.is_empty() => Criterion::Plan,
        (None, _) => Criterion::Nothing,
        (Some(_), None) => Criterion::Rows,
        (Some(table), Some(end)) => {
            let earlier: String =
                answer[..last].iter().map(|step| format!("{}\n", step.source.shown())).collect();
            let orderings = ties::WAYS.map(|way| {
                let keys = ties::every_column(table.columns.len(), way);
                format!("{earlier}{}, {keys} {}", &sql[..end], &sql[end..])
            });
            Criterion::OrderedRows { orderings }
        }
    }
}
