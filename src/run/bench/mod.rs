//! Decides when to measure a benchmark, and what its `finally:` gets to see.

mod machine;
mod stopwatch;

use std::sync::Arc;

use anyhow::{Result, anyhow};

use super::database::Database;
use super::scheduler::Scheduler;
use super::{Context, Halt, judge};
use crate::engine::Job;
use crate::script::{Block, Command, EngineInfo, Sections, lex};
use crate::transcript::{Actor, Benchmark, CaseResult, Content, Measurement, NotRun, Run, Value};
use stopwatch::Stopwatch;

const DEFAULT_RUNS: u32 = 5;

/// The policy for measuring a benchmark instead of showing its record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measuring {
    Never,
    IfUnrecorded,
    /// Measuring tests the record's counts and the assertions. The record's times stay.
    ToVerify,
    /// Measuring tests the record, and replaces it if its counts are wrong.
    ToUpdate,
    Always,
}

impl Measuring {
    /// Says whether the results may be recorded, so that they must be sure to repeat.
    pub fn is_for_the_record(self) -> bool {
        matches!(self, Self::ToUpdate | Self::Always)
    }

    pub fn measures(self, has_record: bool) -> bool {
        match self {
            Self::Never => false,
            Self::IfUnrecorded => !has_record,
            Self::ToVerify | Self::ToUpdate | Self::Always => true,
        }
    }
}

pub(super) struct Bench<'a> {
    pub context: &'a Context<'a>,
    pub block: &'a Block,
    pub sections: &'a Sections,
    pub engine: &'a EngineInfo,
}

impl Bench<'_> {
    /// `start` gives the database that the block starts from, and is called only to measure.
    pub fn run(
        &self,
        measuring: Measuring,
        record: Option<&Measurement>,
        start: impl FnOnce() -> Result<Database, Halt>,
    ) -> Result<(Run, Database), Halt> {
        if !measuring.measures(record.is_some()) {
            return self.conclude(record.ok_or(NotRun::Unmeasured)?.clone());
        }
        let mut stopwatch = Stopwatch::new(self.context, self.sections, start()?)?;
        let Some(record) = record.filter(|_| measuring != Measuring::Always) else {
            return self.conclude(stopwatch.measure(self.runs())?);
        };
        // One run of each case is usually enough, but one stalled sync must not fail an assertion.
        let mut fresh = stopwatch.measure(1)?;
        let replaces = measuring == Measuring::ToUpdate && !fresh.has_same_counts(record);
        if replaces || !self.passes(&self.conclude(fresh.clone())?.0) {
            fresh = stopwatch.measure(self.runs())?;
            let conclusion = self.conclude(fresh.clone())?;
            if replaces || !self.passes(&conclusion.0) {
                return Ok(conclusion);
            }
        }
        let with_recorded_times = |(fresh, old): (CaseResult, &CaseResult)| CaseResult {
            median_ms: old.median_ms,
            min_ms: old.min_ms,
            max_ms: old.max_ms,
            ..fresh
        };
        let cases = fresh.cases.into_iter().zip(&record.cases).map(with_recorded_times).collect();
        self.conclude(Measurement { cases, ..record.clone() })
    }

    fn runs(&self) -> u32 {
        self.block.options.runs.unwrap_or(DEFAULT_RUNS)
    }

    fn passes(&self, run: &Run) -> bool {
        judge::judge(self.block, std::slice::from_ref(run)).is_empty()
    }

    /// Runs `finally:` on a database that holds only the `results` table. No one case's data stands
    /// for the benchmark, and this way a recorded benchmark need not run its setup.
    fn conclude(&self, measurement: Measurement) -> Result<(Run, Database), Halt> {
        let mut database = self.context.runner.empty(self.engine, &self.block.place)?;
        database.history.parameters = measurement
            .cases
            .iter()
            .map(|case| {
                (
                    lex::parameter_for(&case.name),
                    Value::Real(case.median_ms, format!("{:?}", case.median_ms)),
                )
            })
            .collect();
        let mut scheduler =
            Scheduler::new(self.context, database, &Arc::default(), self.block.options.rows);
        let row = |case: &CaseResult| {
            let CaseResult { name, median_ms, min_ms, max_ms, syncs, files_created, bytes_written } =
                case;
            let name = name.replace('\'', "''");
            format!(
                "INSERT INTO results VALUES ('{name}', {median_ms}, {min_ms}, {max_ms}, \
                 {syncs}, {files_created}, {bytes_written})"
            )
        };
        let table = "CREATE TABLE results(name TEXT, median_ms REAL, min_ms REAL, max_ms REAL, \
                     syncs INTEGER, files_created INTEGER, bytes_written INTEGER)";
        for sql in [table.into()].into_iter().chain(measurement.cases.iter().map(row)) {
            if let Some(error) = scheduler.ask(Job::of(Command::Sql(sql), 0))?.error {
                return Err(anyhow!("cannot store a benchmark's results: {}", error.message).into());
            }
        }
        scheduler.run_all(Actor::Finally, &self.sections.finally)?;
        let benchmark = Benchmark {
            setup: self.sections.setup.iter().map(|step| Arc::clone(&step.source)).collect(),
            cases: (0..self.sections.clients.len())
                .map(|case| {
                    self.sections.steps_of(case).map(|step| Arc::clone(&step.source)).collect()
                })
                .collect(),
            measurement,
            finally: scheduler.take_trace(),
        };
        let (engine, content) =
            (scheduler.database.storage.version(), Content::Bench(Box::new(benchmark)));
        Ok((Run { bindings: Vec::new(), engine, content }, scheduler.database))
    }
}
