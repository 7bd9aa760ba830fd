//! Plays steps on one database, on a virtual clock. Every kind of SQL block runs through here.
//!
//! Only one process runs at any moment, so a script always plays the same way.

mod blocking;
mod clock;
mod record;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::Runner;
use super::database::Database;
use super::seat::{Answer, Seat};
use crate::script::{self, Action};
use crate::transcript::{Actor, Ending, Held, Output, Phase, Source, Step, Trace, Verdict};
use crate::worker::protocol::Job;

pub struct Stage<'r> {
    runner: &'r Runner,
    /// The clients, then the chapter, the setup and `finally`. Dropped before the database.
    seats: Vec<Seat>,
    pub database: Database,
    trace: Trace,
    /// The clock when the trace began.
    started: Duration,
    /// How many rows of each result to keep.
    pub rows: usize,
}

impl<'r> Stage<'r> {
    pub fn new(
        runner: &'r Runner,
        database: Database,
        clients: &Arc<[String]>,
        rows: Option<usize>,
    ) -> Self {
        let now = database.history.clock;
        let named = clients
            .iter()
            .enumerate()
            .map(|(index, name)| Seat::new(Actor::Client(index), name, now));
        let others = [(Actor::Chapter, ""), (Actor::Setup, "setup"), (Actor::Finally, "finally")];
        Self {
            runner,
            seats: named
                .chain(others.map(|(actor, stream)| Seat::new(actor, stream, now)))
                .collect(),
            started: database.history.clock,
            database,
            trace: Trace { clients: Arc::clone(clients), ..Trace::default() },
            rows: rows.unwrap_or(runner.config.rows),
        }
    }

    pub fn solo(runner: &'r Runner, database: Database) -> Self {
        Self::new(runner, database, &Arc::default(), None)
    }

    fn index(&self, actor: Actor) -> usize {
        let clients = self.trace.clients.len();
        match actor {
            Actor::Client(index) => index,
            Actor::Chapter => clients,
            Actor::Setup => clients + 1,
            Actor::Finally => clients + 2,
        }
    }

    pub fn seat(&mut self, actor: Actor) -> &mut Seat {
        let index = self.index(actor);
        &mut self.seats[index]
    }

    /// Begins a step. It has finished or is waiting when this returns, and so has every waiter
    /// that it set free.
    pub fn play(&mut self, actor: Actor, step: &script::Step) -> Result<()> {
        let seat = self.index(actor);
        while self.seats[seat].waiting.is_some() && !matches!(step.action, Action::Kill) {
            self.wait_out_one()?;
        }
        let source = Arc::clone(&step.source);
        if self.seats[seat].is_stopped {
            self.trace.not_run.push((actor, source));
            return Ok(());
        }
        let index = self.begin(actor, source);
        match &step.action {
            Action::Work(_) => {
                if self.seats[seat].is_idle() {
                    self.submit(seat, job_for(step, self.rows).into_iter().collect())?;
                }
                self.listen(seat, index, None)?;
                return self.settle();
            }
            Action::Bail(on) => self.seats[seat].bails = *on,
            Action::Kill => self.end(seat, index, Ending::Killed)?,
            Action::Quit => self.end(seat, index, Ending::Quit)?,
            Action::Read | Action::Sleep(_) => {}
        }
        self.record(seat, index, Phase::Ran);
        if let Action::Sleep(ms) = step.action {
            self.pass(
                self.database.history.clock.saturating_add(Duration::from_millis(ms)),
                false,
            )?;
        }
        self.settle()
    }

    fn begin(&mut self, actor: Actor, source: Arc<Source>) -> usize {
        let index = self.trace.steps.len();
        let (output, verdict, held) = (Output::default(), Verdict::Unhindered, Held::default());
        self.trace.steps.push(Step {
            actor,
            source,
            output,
            wait: None,
            verdict,
            blocked_by: Vec::new(),
            held,
            ending: None,
        });
        index
    }

    /// Runs a `.sleep` until `alarm`, or until a wait ends and so lets another client move.
    /// Says whether the sleep is over.
    pub fn sleep_towards(
        &mut self,
        actor: Actor,
        step: &script::Step,
        alarm: Duration,
    ) -> Result<bool> {
        let (seat, began) = (self.index(actor), self.database.history.clock);
        let index = self.begin(actor, Arc::clone(&step.source));
        self.record(seat, index, Phase::Ran);
        self.pass(alarm.max(began), true)?;
        let now = self.database.history.clock;
        self.trace.steps[index].source =
            Arc::new(step.source.slept((now - began).as_millis() as u64));
        self.seats[seat].idle_since = now;
        self.settle().map(|()| now >= alarm)
    }

    pub fn has_just_failed(&self, client: usize) -> bool {
        self.trace
            .steps_of(Actor::Client(client))
            .last()
            .is_some_and(|step| step.output.error.is_some())
    }

    /// Plays a whole script for one actor, and closes its connection.
    pub fn play_all(&mut self, actor: Actor, steps: &[script::Step]) -> Result<()> {
        steps.iter().try_for_each(|step| self.play(actor, step))?;
        self.close_all()
    }

    /// Has the chapter's connection do a job that is not a step.
    pub fn ask(&mut self, job: Job) -> Result<Output> {
        let seat = self.index(Actor::Chapter);
        self.submit(seat, vec![job])?;
        let now_ms = self.now_ms();
        loop {
            match self.seats[seat].listen(&self.runner.config.limits) {
                Answer::Done(output, _) => return Ok(*output),
                Answer::Lost(error) => return Ok(error.into()),
                Answer::Sleeping(..) => self.seats[seat].wake(now_ms),
            }
        }
    }

    /// Lets the chapter's worker get on with the steps that are sure to be played next, each with
    /// its block's `rows=`. Taking turns with it at every statement would double their cost.
    pub fn send_ahead<'s>(
        &mut self,
        steps: impl Iterator<Item = (&'s script::Step, Option<usize>)>,
    ) -> Result<()> {
        const MOST_AHEAD: usize = 256;
        let seat = self.seat(Actor::Chapter);
        // Under `.bail on`, any step may turn out to be the last.
        if !seat.is_idle() || seat.bails || seat.is_stopped {
            return Ok(());
        }
        let jobs =
            steps.map_while(|(step, rows)| job_for(step, rows.unwrap_or(self.runner.config.rows)));
        match jobs.take(MOST_AHEAD).collect::<Vec<_>>() {
            jobs if jobs.is_empty() => Ok(()),
            jobs => self.submit(self.index(Actor::Chapter), jobs),
        }
    }

    fn submit(&mut self, seat: usize, jobs: Vec<Job>) -> Result<()> {
        let now_ms = self.now_ms();
        self.seats[seat].submit(jobs, now_ms, self.runner, &self.database)
    }

    /// Lets every wait end, and then closes every connection.
    pub fn close_all(&mut self) -> Result<()> {
        while self.next_waiter(|_| true).is_some() {
            self.wait_out_one()?;
        }
        self.seats.iter_mut().try_for_each(|seat| seat.close(self.runner))
    }

    pub fn into_database(mut self) -> Result<Database> {
        self.close_all()?;
        Ok(self.database)
    }

    /// The steps so far. Those that follow make a new trace, and a stopped script may start again.
    pub fn take_trace(&mut self) -> Trace {
        self.seats.iter_mut().for_each(|seat| seat.is_stopped = false);
        self.started = self.database.history.clock;
        let next = Trace { clients: Arc::clone(&self.trace.clients), ..Trace::default() };
        std::mem::replace(&mut self.trace, next)
    }
}

/// `None` for a step that the coordinator carries out itself.
fn job_for(step: &script::Step, rows: usize) -> Option<Job> {
    let Action::Work(command) = &step.action else { return None };
    Some(Job::Step { command: Arc::clone(command), rows, shares_line: step.source.shares_line })
}
