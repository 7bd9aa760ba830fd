//! Holds a server to the limits on disk and memory, by looking at it while statements run.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::process::Process;
use crate::limits::Limits;
use crate::process::{os, usage};
use crate::transcript::Error;

pub const TICK: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct Watchdog {
    disk: Gauge,
    memory: Gauge,
    /// Statements have run for this long since the last look.
    unwatched: Duration,
    cost_of_look: Duration,
}

#[derive(Default)]
struct Gauge {
    /// After a statement was stopped, the server may keep what it took. Only more than that counts.
    kept: u64,
}

impl Watchdog {
    /// Counts the time that a statement has just run, and looks if that adds up to enough.
    pub fn watch(
        &mut self,
        ran: Duration,
        process: &Process,
        limits: &Limits,
    ) -> Result<(), Error> {
        /// Looking takes at most about a fifth of one core.
        const THRIFT: u32 = 5;
        self.unwatched += ran;
        if self.unwatched < TICK.max(self.cost_of_look * THRIFT) {
            return Ok(());
        }
        let began = Instant::now();
        let result = self.look_at_disk(process, limits).and(self.look_at_memory(process, limits));
        (self.unwatched, self.cost_of_look) = (Duration::ZERO, began.elapsed());
        result
    }

    pub fn look_at_disk(&mut self, process: &Process, limits: &Limits) -> Result<(), Error> {
        let bytes = process.folder.bytes() + os::nameless_bytes(process.id);
        let ours = process.overhead.disk_bytes + process.discarded_bytes.load(Ordering::Relaxed);
        let is_over = self.disk.is_over(bytes.saturating_sub(ours), limits.disk_bytes());
        if is_over { Err(limits.disk_error()) } else { Ok(()) }
    }

    fn look_at_memory(&mut self, process: &Process, limits: &Limits) -> Result<(), Error> {
        let bytes =
            usage::largest_in_family(process.id).saturating_sub(process.overhead.memory_bytes);
        if self.memory.is_over(bytes, limits.memory_bytes()) {
            Err(limits.memory_error())
        } else {
            Ok(())
        }
    }
}

impl Gauge {
    fn is_over(&mut self, now: u64, limit: u64) -> bool {
        let is_over = now > limit && now > self.kept.saturating_add(limit / 8);
        // What a stopped statement took is not known until the next look.
        self.kept = if is_over { u64::MAX } else { now.min(self.kept) };
        is_over
    }
}
