//! Benchmarks: when to measure, how, and what `finally:` gets to see.

use std::fs::File;
use std::sync::Arc;

use anyhow::Result;
use indicatif::ProgressBar;
use serde::Serialize;

use super::database::Database;
use super::scratch::Scratch;
use super::seat::Spent;
use super::stage::Stage;
use super::{Halt, Runner, machine, verdict};
use crate::script::{Block, Cast, Command};
use crate::transcript::{
    Actor, Benchmark, CaseResult, Measurement, NotRun, Step, Trace, Transcript,
};
use crate::worker::protocol::Job;

const DEFAULT_RUNS: u32 = 5;

/// When a benchmark is measured, instead of being shown from its record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Measuring {
    Never,
    IfUnrecorded,
    /// To test the record's counts and the assertions. The record's times stay.
    ToVerify,
    /// Likewise, but a record whose counts are wrong is replaced.
    ToUpdate,
    Always,
}

impl Measuring {
    pub fn measures(self, has_record: bool) -> bool {
        match self {
            Self::Never => false,
            Self::IfUnrecorded => !has_record,
            Self::ToVerify | Self::ToUpdate | Self::Always => true,
        }
    }
}

pub(super) struct Bench<'a> {
    pub runner: &'a Runner,
    pub block: &'a Block,
    pub cast: &'a Cast,
}

impl Bench<'_> {
    /// `start` gives the database that the block starts from, and is called only to measure.
    pub fn run(
        &self,
        measuring: Measuring,
        record: Option<&Measurement>,
        start: impl FnOnce() -> Result<Database, Halt>,
    ) -> Result<(Transcript, Database), Halt> {
        if !measuring.measures(record.is_some()) {
            return Ok(self.conclude(record.ok_or(NotRun::Unmeasured)?.clone())?);
        }
        let mut stopwatch = Stopwatch::new(self, start()?)?;
        let Some(record) = record.filter(|_| measuring != Measuring::Always) else {
            return Ok(self.conclude(stopwatch.measure(self.runs())?)?);
        };
        // One run of each case usually settles it. One stalled sync must not fail an assertion.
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
        Ok(self.conclude(Measurement { cases, ..record.clone() })?)
    }

    fn runs(&self) -> u32 {
        self.block.options.runs.unwrap_or(DEFAULT_RUNS)
    }

    fn passes(&self, transcript: &Transcript) -> bool {
        verdict::judge(self.block, transcript).is_empty()
    }

    /// Runs `finally:` on a database that holds the `results` table and nothing else. No case's
    /// data is the benchmark's, and this way a recorded benchmark does not even pay for its setup.
    fn conclude(&self, measurement: Measurement) -> Result<(Transcript, Database)> {
        let mut database = Database::empty(&self.runner.scratch)?;
        database.history.parameters = measurement
            .cases
            .iter()
            .map(|case| (format!(":{}", case.name), case.median_ms))
            .collect();
        let mut stage = Stage::new(self.runner, database, &Arc::default(), self.block.options.rows);
        let row = |case: &CaseResult| {
            let CaseResult { name, median_ms, min_ms, max_ms, syncs, files_created, bytes_written } =
                case;
            let name = name.replace('\'', "''");
            format!(
                "INSERT INTO results VALUES ('{name}', {median_ms}, {min_ms}, {max_ms}, {syncs}, {files_created}, {bytes_written})"
            )
        };
        let table = "CREATE TABLE results(name TEXT, median_ms REAL, min_ms REAL, max_ms REAL, \
                     syncs INTEGER, files_created INTEGER, bytes_written INTEGER)";
        for sql in [table.into()].into_iter().chain(measurement.cases.iter().map(row)) {
            let job =
                Job::Step { command: Arc::new(Command::Sql(sql)), rows: 0, shares_line: false };
            if let Some(error) = stage.ask(job)?.error {
                anyhow::bail!("cannot store a benchmark's results: {}", error.message);
            }
        }
        stage.play_all(Actor::Finally, &self.cast.finally)?;
        let benchmark = Benchmark {
            setup: self.cast.setup.iter().map(|step| Arc::clone(&step.source)).collect(),
            cases: (0..self.cast.clients.len())
                .map(|case| self.cast.steps_of(case).map(|step| Arc::clone(&step.source)).collect())
                .collect(),
            measurement,
            finally: stage.take_trace(),
        };
        Ok((Transcript::Bench(Box::new(benchmark)), stage.database))
    }
}

/// The runs of a benchmark's cases so far.
struct Stopwatch<'a> {
    bench: &'a Bench<'a>,
    /// The database as the setup left it.
    start: Database,
    /// Beside the book, because the temporary folder is often in memory.
    scratch: Scratch,
    /// Locked, so that two commands on one book do not measure at once.
    _turn: Option<File>,
    runs: Vec<Vec<Spent>>,
}

impl<'a> Stopwatch<'a> {
    fn new(bench: &'a Bench<'a>, database: Database) -> Result<Self, Halt> {
        let Bench { runner, cast, .. } = bench;
        let turn = File::open(&runner.config.root).ok().filter(|folder| folder.lock().is_ok());
        let mut stage = Stage::solo(runner, database);
        stage.play_all(Actor::Setup, &cast.setup)?;
        refuse_errors(&stage.take_trace())?;
        let scratch = Scratch::new(&runner.config.root)?;
        Ok(Self {
            bench,
            start: stage.database,
            scratch,
            _turn: turn,
            runs: vec![Vec::new(); cast.clients.len()],
        })
    }

    /// Brings every case up to `runs` runs. Cases take turns, so that noise hits them alike.
    fn measure(&mut self, runs: u32) -> Result<Measurement, Halt> {
        let Bench { runner, cast, .. } = self.bench;
        let rounds = runs as usize - self.runs[0].len();
        let progress = runner.progress.bar("Measuring", (rounds * cast.clients.len()) as u64);
        for case in (0..rounds).flat_map(|_| 0..cast.clients.len()) {
            let spent = self.run_case(case, &progress)?;
            self.runs[case].push(spent);
        }
        Ok(Measurement {
            date: jiff::Timestamp::now().strftime("%F").to_string(),
            machine: machine::describe(),
            file_system: machine::file_system(self.scratch.folder()?.path()),
            sqlite: rusqlite::version().into(),
            runs,
            cases: cast
                .clients
                .iter()
                .zip(&self.runs)
                .map(|(name, runs)| summarise(name, runs))
                .collect(),
        })
    }

    fn run_case(&self, case: usize, progress: &ProgressBar) -> Result<Spent, Halt> {
        let Bench { runner, cast, .. } = self.bench;
        progress.set_message(cast.clients[case].clone());
        let database = self.start.clone_into(self.scratch.folder()?)?;
        database.flush()?;
        let mut stage = Stage::new(runner, database, &cast.clients, None);
        let actor = Actor::Client(case);
        stage.seat(actor).measuring = true;
        let mut steps = cast.steps_of(case).peekable();
        while let Some(step) = steps.next_if(|step| step.is_preparation()) {
            stage.play(actor, step)?;
        }
        stage.seat(actor).spent = Spent::default();
        steps.try_for_each(|step| stage.play(actor, step))?;
        // Closing counts, because that is where WAL mode checkpoints.
        stage.close_all()?;
        refuse_errors(&stage.take_trace())?;
        progress.inc(1);
        Ok(stage.seat(actor).spent)
    }
}

fn refuse_errors(trace: &Trace) -> Result<(), Halt> {
    let problem = |(step, error): (&Step, &crate::transcript::Error)| {
        let is_sql = error.code.primary().is_some();
        let help = if is_sql {
            "a benchmark that fails measures nothing, so only `finally:` may raise an error".into()
        } else {
            verdict::advice_for_code(&error.code)
        };
        verdict::raised(&step.source.place, error).help(help)
    };
    let problems: Vec<_> = trace.errors().map(problem).collect();
    if problems.is_empty() { Ok(()) } else { Err(Halt::Problems(problems)) }
}

fn summarise(name: &str, runs: &[Spent]) -> CaseResult {
    // Whole microseconds, and never zero: medians are divided by each other.
    let mut micros: Vec<u128> = runs.iter().map(|run| run.time.as_micros().max(1)).collect();
    micros.sort_unstable();
    let ms = |micros: u128| micros as f64 / 1000.0;
    let io = runs[0].io;
    CaseResult {
        name: name.into(),
        median_ms: ms(micros[(micros.len() - 1) / 2].midpoint(micros[micros.len() / 2])),
        min_ms: ms(micros[0]),
        max_ms: ms(micros[micros.len() - 1]),
        syncs: io.syncs,
        files_created: io.files_created,
        bytes_written: io.bytes_written,
    }
}
