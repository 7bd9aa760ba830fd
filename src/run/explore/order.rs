//! Takes one order of a race a move at a time: says who can move now, and makes the move.

use std::time::Duration;

use anyhow::Result;

use crate::run::scheduler::Scheduler;
use crate::script::{Action, Step};
use crate::transcript::{Actor, Timing};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Move {
    pub client: u16,
    /// The client's wait runs out. Otherwise the client takes its next step.
    pub expires: bool,
}

#[derive(Clone, Default)]
pub struct ScriptPosition {
    pub next: usize,
    /// If the next step is a `.repeat`, this many of its turns have begun.
    pub turns_begun: u64,
    /// If the next step is a `.sleep` that a wait's end has interrupted, it ends at this time.
    alarm: Option<Duration>,
}

pub struct Order<'a> {
    pub scheduler: Scheduler<'a>,
    scripts: &'a [Vec<&'a Step>],
    pub positions: Vec<ScriptPosition>,
    timing: Timing,
}

impl<'a> Order<'a> {
    pub fn new(scheduler: Scheduler<'a>, scripts: &'a [Vec<&'a Step>], timing: Timing) -> Self {
        Self {
            timing,
            scheduler,
            scripts,
            positions: vec![ScriptPosition::default(); scripts.len()],
        }
    }

    pub fn steps_left(&self, client: usize) -> &'a [&'a Step] {
        &self.scripts[client][self.positions[client].next..]
    }

    /// Returns the possible moves. While there are none but some clients wait, the clock runs.
    pub fn moves(&mut self) -> Result<Vec<Move>> {
        loop {
            let (mut moves, mut some_wait) = (Vec::new(), false);
            for client in 0..self.scripts.len() {
                // A `.repeat` ends at its first error.
                if self.positions[client].turns_begun > 0 && self.scheduler.has_just_failed(client)
                {
                    self.advance(client);
                }
                let (steps, state) = (self.steps_left(client), &self.scheduler.clients()[client]);
                let has_choice = !state.is_stopped && steps.iter().any(|step| step.is_choice());
                let waits = state.waiting.is_some();
                if has_choice && (!waits || matches!(steps[0].action, Action::Kill)) {
                    moves.push(Move { client: client as u16, expires: false });
                }
                if waits && self.timing == Timing::AnyTimeout {
                    moves.push(Move { client: client as u16, expires: true });
                }
                some_wait |= has_choice && waits;
            }
            if !moves.is_empty() || !some_wait {
                return Ok(moves);
            }
            self.scheduler.wait_out_one()?;
        }
    }

    /// Returns when the client's next choice ends, if that is a `.sleep`. A sleep begins as the
    /// client's last step ends, so the sleeps of several clients overlap.
    pub fn alarm(&self, client: usize) -> Option<Duration> {
        let choice = self.steps_left(client).iter().find(|step| step.is_choice())?;
        let Action::Sleep(ms) = choice.action else { return None };
        let since = self.scheduler.clients()[client].idle_since;
        Some(self.positions[client].alarm.unwrap_or(since + Duration::from_millis(ms)))
    }

    /// Runs the client's next choice. Settings ride along with the choice that follows them.
    pub fn make(&mut self, Move { client, expires }: Move) -> Result<()> {
        let client = usize::from(client);
        if expires {
            return self.scheduler.expire(client);
        }
        let (actor, alarm) = (Actor::Client(client), self.alarm(client));
        for step in self.steps_left(client) {
            let position = &mut self.positions[client];
            let is_over = if let Some(turn) = step.turn(position.turns_begun + 1) {
                position.turns_begun += 1;
                self.scheduler.run(actor, &turn)?;
                step.turns() == Some(position.turns_begun)
            } else if let Some(alarm) = alarm.filter(|_| step.is_choice()) {
                position.alarm = Some(alarm);
                self.scheduler.sleep_towards(actor, step, alarm)?
            } else {
                self.scheduler.run(actor, step)?;
                true
            };
            if is_over {
                self.advance(client);
            }
            if step.is_choice() {
                break;
            }
        }
        Ok(())
    }

    fn advance(&mut self, client: usize) {
        self.positions[client] =
            ScriptPosition { next: self.positions[client].next + 1, ..ScriptPosition::default() };
    }

    pub fn finish(mut self) -> Result<Scheduler<'a>> {
        for client in 0..self.scripts.len() {
            for step in self.steps_left(client) {
                self.scheduler.run(Actor::Client(client), step)?;
            }
        }
        self.scheduler.close_all()?;
        Ok(self.scheduler)
    }
}
