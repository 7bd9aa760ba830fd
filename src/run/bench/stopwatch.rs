//! Times the cases of a benchmark.

use std::fs::File;

use indicatif::ProgressBar;

use super::machine;
use crate::engine::{Spent, Watch};
use crate::problem::Problem;
use crate::process::os;
use crate::process::scratch::Scratch;
use crate::run::database::Database;
use crate::run::scheduler::Scheduler;
use crate::run::{Context, Halt, judge};
use crate::script::Sections;
use crate::transcript::{Actor, CaseResult, Code, Error, Measurement, StepResult, Trace};

pub(super) struct Stopwatch<'a> {
    context: &'a Context<'a>,
    sections: &'a Sections,
    start: Database,
    /// The cases run beside the book, because the temporary folder is often in memory.
    scratch: Scratch,
    /// This lock keeps two commands on one book from measuring at once.
    _turn: Option<File>,
    runs: Vec<Vec<Spent>>,
}

impl<'a> Stopwatch<'a> {
    pub(super) fn new(
        context: &'a Context<'a>,
        sections: &'a Sections,
        database: Database,
    ) -> Result<Self, Halt> {
        let runner = context.runner;
        let turn = os::take_turn(&runner.config.root);
        let mut scheduler = Scheduler::solo(context, database);
        scheduler.run_all(Actor::Setup, &sections.setup)?;
        refuse_errors(&scheduler.take_trace())?;
        let scratch = Scratch::new(&runner.config.root)?;
        Ok(Self {
            context,
            sections,
            start: scheduler.database,
            scratch,
            _turn: turn,
            runs: vec![Vec::new(); sections.clients.len()],
        })
    }

    /// Brings every case up to `runs` runs. Cases take turns, so that noise hits them alike.
    pub(super) fn measure(&mut self, runs: u32) -> Result<Measurement, Halt> {
        let (context, sections) = (self.context, self.sections);
        let rounds = runs as usize - self.runs[0].len();
        let progress =
            context.runner.progress.bar("Measuring", (rounds * sections.clients.len()) as u64);
        for case in (0..rounds).flat_map(|_| 0..sections.clients.len()) {
            let spent = self.run_case(case, &progress)?;
            self.runs[case].push(spent);
        }
        Ok(Measurement {
            date: jiff::Timestamp::now().strftime("%F").to_string(),
            machine: machine::describe(),
            file_system: machine::file_system(self.scratch.folder()?.path()),
            sqlite: self.start.storage.version().number,
            runs,
            cases: sections
                .clients
                .iter()
                .zip(&self.runs)
                .map(|(name, runs)| summarise(name, runs))
                .collect(),
        })
    }

    fn run_case(&self, case: usize, progress: &ProgressBar) -> Result<Spent, Halt> {
        let Self { context, sections, .. } = self;
        progress.set_message(sections.clients[case].clone());
        let copy = self.start.files()?.plain_copy(self.scratch.folder()?)?;
        copy.flush()?;
        let database = self.start.with_storage(copy);
        let mut scheduler = Scheduler::new(context, database, &sections.clients, None);
        let actor = Actor::Client(case);
        scheduler.client(actor).watch = Watch::Cost;
        let mut steps = sections.steps_of(case).peekable();
        while let Some(step) = steps.next_if(|step| step.is_preparation()) {
            scheduler.run(actor, step)?;
        }
        scheduler.client(actor).spent = Spent::default();
        steps.try_for_each(|step| scheduler.run(actor, step))?;
        // Closing counts, because that is where WAL mode checkpoints.
        scheduler.close_all()?;
        refuse_errors(&scheduler.take_trace())?;
        progress.inc(1);
        Ok(scheduler.client(actor).spent)
    }
}

fn refuse_errors(trace: &Trace) -> Result<(), Halt> {
    let problem = |(step, error): (&StepResult, &Error)| {
        let is_sql = matches!(error.code, Code::Engine(_));
        let help = if is_sql {
            "fix the statement: in a benchmark, only `finally:` may raise an error, because a \
             failed run cannot be timed"
                .into()
        } else {
            judge::advice(error)
        };
        Problem::in_step(&step.source, error).help(help)
    };
    let problems: Vec<_> = trace.errors().map(problem).collect();
    if problems.is_empty() { Ok(()) } else { Err(Halt::Problems(problems)) }
}

fn summarise(name: &str, runs: &[Spent]) -> CaseResult {
    // A time is never zero microseconds, because medians are divided by each other.
    let mut micros: Vec<u128> = runs.iter().map(|run| run.time.as_micros().max(1)).collect();
    micros.sort_unstable();
    let ms = |micros: u128| micros as f64 / 1000.0;
    let io = runs[0];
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
