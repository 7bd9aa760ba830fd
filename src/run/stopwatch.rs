//! Times the cases of a benchmark.

use std::fs::File;

use indicatif::ProgressBar;

use super::bench::Bench;
use super::database::Database;
use super::scratch::Scratch;
use super::seat::Spent;
use super::stage::Stage;
use super::{Halt, machine, verdict};
use crate::transcript::{Actor, CaseResult, Error, Measurement, Step, Trace};

/// The runs of a benchmark's cases so far.
pub(super) struct Stopwatch<'a> {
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
    pub(super) fn new(bench: &'a Bench<'a>, database: Database) -> Result<Self, Halt> {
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
    pub(super) fn measure(&mut self, runs: u32) -> Result<Measurement, Halt> {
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
    let problem = |(step, error): (&Step, &Error)| {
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
