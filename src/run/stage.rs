//! Plays steps on one database, on a virtual clock. Every kind of SQL block runs through here.
//!
//! Only one process runs at any moment, and a step waits only because SQLite's busy handler asked
//! to sleep. The clock moves in three cases:
//!
//! - nobody is in a waiter's way any more: to its next retry;
//! - the next step is a waiter's, or no step is left: until that wait ends;
//! - `.sleep`.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::Runner;
use super::database::Database;
use super::seat::{Answer, Seat, Waiting};
use crate::ffi::locks::Refusal;
use crate::script::{self, Action};
use crate::transcript::{
    Actor, Ending, Held, Lane, Moment, Output, Phase, Step, Trace, Verdict, Wait,
};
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
        let named =
            clients.iter().enumerate().map(|(index, name)| Seat::new(Actor::Client(index), name));
        let others = [(Actor::Chapter, ""), (Actor::Setup, "setup"), (Actor::Finally, "finally")];
        Self {
            runner,
            seats: named.chain(others.map(|(actor, stream)| Seat::new(actor, stream))).collect(),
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
            self.pass(Duration::from_millis(ms))?;
        }
        self.settle()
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

    /// Runs the clock until some wait ends, in success or in a timeout.
    pub fn wait_out_one(&mut self) -> Result<()> {
        while let Some(seat) = self.next_waiter(|_| true) {
            self.wake(seat)?;
            if self.seats[seat].waiting.is_none() {
                break;
            }
        }
        self.settle()
    }

    /// Retries each waiter that nobody blocks any more. A blocked one is left asleep: a retry that
    /// must fail would only use up its timeout, though no time was meant to pass.
    fn settle(&mut self) -> Result<()> {
        while let Some(seat) = self
            .next_waiter(|seat| self.waits_for(seat).is_some_and(|blockers| blockers.is_empty()))
        {
            self.wake(seat)?;
        }
        Ok(())
    }

    fn pass(&mut self, duration: Duration) -> Result<()> {
        let until = self.database.history.clock.saturating_add(duration);
        let is_due =
            |seat: &Seat| seat.waiting.as_ref().is_some_and(|waiting| waiting.due <= until);
        while let Some(seat) = self.next_waiter(|seat| is_due(&self.seats[seat])) {
            self.wake(seat)?;
        }
        self.database.history.clock = until;
        Ok(())
    }

    /// The waiter that retries first. A tie goes to the one that began first.
    fn next_waiter(&self, is_eligible: impl Fn(usize) -> bool) -> Option<usize> {
        let waiters = self
            .seats
            .iter()
            .enumerate()
            .filter_map(|(index, seat)| Some((index, seat.waiting.as_ref()?)));
        let first = waiters
            .filter(|(index, _)| is_eligible(*index))
            .min_by_key(|(_, waiting)| (waiting.due, waiting.step));
        first.map(|(index, _)| index)
    }

    fn wake(&mut self, seat: usize) -> Result<()> {
        let Some(waiting) = self.seats[seat].waiting.take() else { return Ok(()) };
        let clock = &mut self.database.history.clock;
        *clock = waiting.due.max(*clock);
        let now_ms = self.now_ms();
        self.seats[seat].wake(now_ms);
        self.listen(seat, waiting.step, Some(waiting))
    }

    /// Lets a step run until it finishes or sleeps. `waited` is its wait so far, on a retry.
    fn listen(&mut self, seat: usize, index: usize, waited: Option<Waiting>) -> Result<()> {
        let held_before = self.seats[seat].held();
        let (output, refusal, is_lost) = match self.seats[seat].listen(&self.runner.config.limits) {
            Answer::Done(output, refusal) => (*output, refusal, false),
            Answer::Lost(error) => (error.into(), None, true),
            Answer::Sleeping(duration, refusal) => {
                let clock = self.database.history.clock;
                let (since, woke) =
                    waited.as_ref().map_or((clock, clock), |waited| (waited.since, waited.due));
                self.seats[seat].waiting =
                    Some(Waiting { step: index, since, due: woke + duration, refusal });
                self.trace.contested |= self.has_rival(seat);
                if waited.is_none() {
                    self.record(seat, index, Phase::Blocked);
                } else if self.seats[seat].held() != held_before {
                    self.record(seat, index, Phase::Advanced);
                }
                return Ok(());
            }
        };
        let code = output.error.as_ref().map(|error| &error.code);
        // A checkpoint that gives up returns a row, so the refusal is all that shows it.
        let is_refused = code.is_some_and(|code| code.is_busy())
            || waited.as_ref().is_some_and(|waited| refusal.is_some() && waited.refusal == refusal);
        let refusal =
            refusal.filter(|_| is_refused && !code.is_some_and(|code| code.is_stale_snapshot()));
        let blocked_by = refusal.map(|refusal| self.blockers(seat, &refusal)).unwrap_or_default();
        let bails = output.error.is_some() && self.seats[seat].bails;
        let step = &mut self.trace.steps[index];
        (step.output, step.blocked_by) = (output, blocked_by);
        step.verdict = match (waited.is_some(), is_refused) {
            (false, false) => Verdict::Unhindered,
            (false, true) => Verdict::RefusedAtOnce,
            (true, false) => Verdict::WentOn,
            (true, true) => Verdict::TimedOut,
        };
        if let Some(waited) = &waited {
            self.note_wait(index, waited.due - waited.since);
        }
        if is_lost || bails {
            self.end(seat, index, if is_lost { Ending::Lost } else { Ending::Bailed })?;
        }
        self.record(seat, index, if waited.is_some() { Phase::Resumed } else { Phase::Ran });
        Ok(())
    }

    fn note_wait(&mut self, index: usize, length: Duration) {
        let wait =
            Wait { ms: length.as_millis() as u64, finished_after: self.trace.steps.len() - 1 };
        let step = &mut self.trace.steps[index];
        step.wait = Some(wait);
        if let Some(cost) = &mut step.output.cost {
            cost.waited_ms = wait.ms;
        }
    }

    /// Ends a seat's process because of the step at `index`.
    fn end(&mut self, seat: usize, index: usize, ending: Ending) -> Result<()> {
        if let Some(waiting) = self.seats[seat].waiting.take() {
            self.trace.steps[waiting.step].verdict = Verdict::KilledWaiting;
            self.note_wait(waiting.step, self.database.history.clock - waiting.since);
            self.record(seat, waiting.step, Phase::Resumed);
            self.trace.steps[waiting.step].held = Held::default();
        }
        let seat = &mut self.seats[seat];
        self.trace.steps[index].ending = Some((ending, seat.in_transaction));
        // A client of a race may come back after `.quit`. A plain script is over, as in the shell.
        seat.is_stopped = match ending {
            Ending::Killed => false,
            Ending::Quit => !matches!(seat.actor, Actor::Client(_)),
            Ending::Bailed | Ending::Lost => true,
        };
        match ending {
            Ending::Killed => seat.kill(),
            Ending::Quit | Ending::Bailed => seat.close(self.runner)?,
            Ending::Lost => {}
        }
        Ok(())
    }

    fn record(&mut self, seat: usize, step: usize, phase: Phase) {
        self.trace.steps[step].held = self.seats[seat].held();
        if let Actor::Client(client) = self.seats[seat].actor {
            let lane = |seat: usize| Lane {
                held: self.seats[seat].held(),
                waits_for: self.waits_for(seat),
            };
            let lanes = (0..self.trace.clients.len()).map(lane).collect();
            let at_ms = (self.database.history.clock - self.started).as_millis() as u64;
            self.trace.moments.push(Moment { client, step, phase, at_ms, lanes });
        }
    }

    /// The other clients whose locks cause a refusal.
    fn blockers(&self, seat: usize, refusal: &Refusal) -> Vec<usize> {
        (0..self.trace.clients.len())
            .filter(|&other| other != seat && self.seats[other].blocks(refusal))
            .collect()
    }

    /// `None` if the seat is not waiting.
    fn waits_for(&self, seat: usize) -> Option<Vec<usize>> {
        let waiting = self.seats[seat].waiting.as_ref()?;
        Some(
            waiting
                .refusal
                .as_ref()
                .map(|refusal| self.blockers(seat, refusal))
                .unwrap_or_default(),
        )
    }

    /// Whether another waiter is held up by the same client on the same file.
    fn has_rival(&self, seat: usize) -> bool {
        let refusal = |seat: usize| self.seats[seat].waiting.as_ref()?.refusal.as_ref();
        let Some(own) = refusal(seat) else { return false };
        let blockers = self.blockers(seat, own);
        (0..self.seats.len()).filter(|&other| other != seat).any(|other| {
            refusal(other).is_some_and(|theirs| {
                theirs.file == own.file
                    && self.blockers(other, theirs).iter().any(|client| blockers.contains(client))
            })
        })
    }

    fn now_ms(&self) -> i64 {
        let clock = self.database.history.clock.as_millis();
        self.runner.config.now_ms.saturating_add(clock.try_into().unwrap_or(i64::MAX))
    }
}

/// `None` for a step that the coordinator carries out itself.
fn job_for(step: &script::Step, rows: usize) -> Option<Job> {
    let Action::Work(command) = &step.action else { return None };
    Some(Job::Step { command: Arc::clone(command), rows, shares_line: step.source.shares_line })
}
