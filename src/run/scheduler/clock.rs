//! The virtual clock. A step waits only because its engine says so, and the clock
//! moves in three cases:
//!
//! - nobody is in a waiter's way any more: to its next retry;
//! - the next step is a waiter's, or no step is left: until that wait ends;
//! - `.sleep`.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::Scheduler;
use super::client::Client;

impl Scheduler<'_> {
    pub fn wait_out_one(&mut self) -> Result<()> {
        while let Some(client) = self.next_waiter(|_| true) {
            self.wake(client)?;
            if self.clients[client].waiting.is_none() {
                break;
            }
        }
        self.settle()
    }

    /// Lets one client's wait run out, while no other client even retries.
    pub fn expire(&mut self, client: usize) -> Result<()> {
        while self.clients[client].waiting.is_some() {
            self.wake(client)?;
        }
        self.settle()
    }

    /// Retries each waiter that nobody blocks any more. A blocked waiter is left asleep: a retry
    /// that must fail would only use up its timeout, though no time was meant to pass.
    pub(super) fn settle(&mut self) -> Result<()> {
        self.look_again();
        while let Some(client) = self.next_waiter(|client| self.is_freed(client)) {
            self.wake(client)?;
        }
        Ok(())
    }

    /// Updates which locks hinder each queued step. A step that is free becomes due now.
    pub(super) fn look_again(&mut self) {
        let now = self.database.history.clock;
        self.clients.iter_mut().for_each(|client| client.look_again(now));
    }

    pub(super) fn pass(&mut self, mut until: Duration, stops_when_a_wait_ends: bool) -> Result<()> {
        let began = (self.database.history.clock, Instant::now());
        let is_due = |client: &Client, until| {
            client.waiting.as_ref().is_some_and(|waiting| waiting.due <= until)
        };
        while let Some(client) = self.next_waiter(|client| is_due(&self.clients[client], until)) {
            self.wake(client)?;
            if stops_when_a_wait_ends && self.clients[client].waiting.is_none() {
                until = self.database.history.clock;
            }
        }
        let passed = until.saturating_sub(began.0);
        self.database.storage.sleep(passed.saturating_sub(began.1.elapsed()));
        self.database.history.clock = until;
        Ok(())
    }

    /// Returns the waiter that retries first. A tie goes to the step that began first.
    pub(super) fn next_waiter(&self, is_eligible: impl Fn(usize) -> bool) -> Option<usize> {
        let waiters = self
            .clients
            .iter()
            .enumerate()
            .filter_map(|(index, client)| Some((index, client.waiting.as_ref()?)));
        let first = waiters
            .filter(|(index, _)| is_eligible(*index))
            .min_by_key(|(_, waiting)| (waiting.due, waiting.step));
        first.map(|(index, _)| index)
    }

    fn wake(&mut self, client: usize) -> Result<()> {
        let Some(waiting) = self.clients[client].waiting.take() else { return Ok(()) };
        let clock = &mut self.database.history.clock;
        *clock = waiting.due.max(*clock);
        let now_ms = self.now_ms();
        self.clients[client].wake(now_ms);
        self.listen(client, waiting.step, Some(waiting))
    }

    pub(super) fn now_ms(&self) -> i64 {
        let clock = self.database.history.clock.as_millis();
        self.context.runner.config.now_ms.saturating_add(clock.try_into().unwrap_or(i64::MAX))
    }
}
