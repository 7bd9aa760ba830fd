//! Writes what comes of each step into the trace.

use std::time::Duration;

use anyhow::Result;

use super::Stage;
use crate::run::seat::{Answer, Waiting};
use crate::transcript::{Actor, Ending, Held, Lane, Moment, Phase, Verdict, Wait};

impl Stage<'_> {
    /// Lets a step run until it finishes or sleeps. `waited` is its wait so far, on a retry.
    pub(super) fn listen(
        &mut self,
        seat: usize,
        index: usize,
        waited: Option<Waiting>,
    ) -> Result<()> {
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
    pub(super) fn end(&mut self, seat: usize, index: usize, ending: Ending) -> Result<()> {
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

    pub(super) fn record(&mut self, seat: usize, step: usize, phase: Phase) {
        self.trace.steps[step].held = self.seats[seat].held();
        self.seats[seat].idle_since = self.database.history.clock;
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
}
