//! Carries out `.expect` and `.diff`, which look back at what has happened.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use anyhow::Result;

use super::{Scheduler, expectation};
use crate::engine::Job;
use crate::script::Command;
use crate::snapshot::format::digest::{self, Digester};
use crate::transcript::{Actor, Code, Error, Form, Output, Phase, RowChange, Source, Table, Value};

const NO_SUCH_TABLE: [&str; 3] = ["SQLITE_ERROR", "42P01", "1146"];

impl Scheduler<'_> {
    pub(super) fn expect(&mut self, actor: Actor, source: Arc<Source>) {
        let Form::Expect(text) = &source.form else { return };
        let last = self
            .trace
            .steps_of(actor)
            .filter(|step| {
                !matches!(step.source.form, Form::Expect(_)) && step.output.decision.is_none()
            })
            .last();
        let error = match last.map(|step| &step.output) {
            None => Some(
                Error::new(Code::Input, "no step comes before this `.expect`")
                    .hint("put it after the statement whose result it checks"),
            ),
            Some(output) => expectation::unmet(text, output),
        };
        let index = self.begin(actor, Arc::clone(&source));
        self.trace.steps[index].output.error = error;
        self.record(self.index(actor), index, Phase::Ran);
    }

    /// Notes the rows of these tables as a block begins. A table that is not there yet has no rows.
    pub fn keep_baselines(&mut self, tables: Vec<String>) -> Result<()> {
        let mut baselines = HashMap::new();
        for table in tables {
            let output = self.ask(Job::of(Command::Diff(table.clone()), 0))?;
            let baseline = output
                .error
                .filter(|error| !NO_SUCH_TABLE.iter().any(|code| error.code.is_declared_by(code)))
                .map_or(Ok(output.table.unwrap_or_default()), Err);
            baselines.insert(table, baseline);
        }
        self.database.history.baselines = Arc::new(baselines);
        Ok(())
    }

    pub(super) fn differences(&self, source: &Source, output: Output) -> Output {
        let (Form::Diff(name), Some(now)) = (&source.form, &output.table) else { return output };
        match self.database.history.baselines.get(name) {
            Some(Ok(before)) => {
                Output { table: Some(differences(before, now, self.rows)), ..output }
            }
            Some(Err(error)) => {
                let message =
                    format!("`{name}` could not be read when the block began: {}", error.message);
                Error { message, ..error.clone() }.into()
            }
            None => {
                Error::new(Code::Input, "`.diff` works only in `sql-run` and `sql-race` blocks")
                    .into()
            }
        }
    }
}

fn differences(before: &Table, now: &Table, most: usize) -> Table {
    let mut names: Vec<&String> = now.columns.iter().skip(1).collect();
    names.extend(before.columns.iter().skip(1).filter(|name| !now.columns[1..].contains(name)));
    let row = |change: RowChange, table: &Table, row: &[Value]| -> Vec<Value> {
        let cell = |name: &&String| {
            table.columns[1..]
                .iter()
                .position(|own| own == *name)
                .map_or(Value::Null, |index| row[index + 1].clone())
        };
        [change.value()].into_iter().chain(names.iter().map(cell)).collect()
    };
    let mut unmatched: HashMap<_, VecDeque<usize>> = HashMap::new();
    now.rows
        .iter()
        .enumerate()
        .for_each(|(index, row)| unmatched.entry(row[0].to_text()).or_default().push_back(index));
    let mut changes = Vec::new();
    for old in &before.rows {
        match unmatched.get_mut(&old[0].to_text()).and_then(VecDeque::pop_front) {
            None => changes.push(vec![row(RowChange::Removed, before, old)]),
            Some(index) => {
                let pair = vec![
                    row(RowChange::Before, before, old),
                    row(RowChange::After, now, &now.rows[index]),
                ];
                changes.extend((pair[0][1..] != pair[1][1..]).then_some(pair));
            }
        }
    }
    let mut added: Vec<_> = unmatched.into_values().flatten().collect();
    added.sort_unstable();
    changes
        .extend(added.into_iter().map(|index| vec![row(RowChange::Added, now, &now.rows[index])]));
    let (rest, mut digester) = (changes.split_off(most.min(changes.len())), Digester::default());
    rest.iter().flatten().flatten().for_each(|value| digester.cell(value.cell()));
    Table {
        columns: ["change"]
            .into_iter()
            .chain(names.iter().map(|name| name.as_str()))
            .map(String::from)
            .collect(),
        rows: changes.concat(),
        more: rest.len() as u64,
        more_digest: (!rest.is_empty()).then(|| digest::short(&digester.finish())),
        ..Table::default()
    }
}
