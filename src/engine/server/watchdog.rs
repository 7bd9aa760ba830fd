//! Holds a server to the limits on disk and memory, by looking at it while statements run.

use std::time::{Duration, Instant};

use walkdir::WalkDir;

use super::process::Process;
use crate::limits::Limits;
use crate::process::{os, usage};
use crate::transcript::Error;

pub const TICK: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct Watchdog {
    /// After a statement was stopped, the server may keep what it took. Only more than that counts.
    kept: Use,

    /// Statements have run for this long since the last look.
    unwatched: Duration,
    cost_of_look: Duration,
}

#[derive(Clone, Copy, Default)]
struct Use {
    disk: u64,
    memory: u64,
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
        let now = Use::of(process);
        (self.unwatched, self.cost_of_look) = (Duration::ZERO, began.elapsed());
        let is_over = |now: u64, kept: &mut u64, limit: u64| {
            let is_over = now > limit && now > kept.saturating_add(limit / 8);
            // What a stopped statement took is not known until the next look.
            *kept = if is_over { u64::MAX } else { now.min(*kept) };
            is_over
        };
        if is_over(now.disk, &mut self.kept.disk, limits.disk_bytes()) {
            return Err(limits.disk_error());
        }
        if is_over(now.memory, &mut self.kept.memory, limits.memory_bytes()) {
            return Err(limits.memory_error());
        }
        Ok(())
    }
}

impl Use {
    fn of(process: &Process) -> Self {
        let entries = WalkDir::new(process.folder.path()).into_iter();
        let entries =
            entries.filter_entry(|entry| entry.file_name() != process.overhead.log_folder);
        let named =
            entries.filter_map(|entry| entry.ok()?.metadata().ok().filter(|own| own.is_file()));
        let disk = named.map(|file| file.len()).sum::<u64>() + os::nameless_bytes(process.id);
        Self {
            disk: disk.saturating_sub(process.overhead.disk_bytes),
            memory: usage::largest_in_family(process.id)
                .saturating_sub(process.overhead.memory_bytes),
        }
    }
}
