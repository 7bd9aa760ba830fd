//! Logs what a process does to its files, so that crashes can be staged from the log.

use super::state::{Trouble, VfsState};
use crate::engine::Watch;
use crate::engine::disk::{Change, Event};

impl VfsState {
    pub fn log(&mut self, event: impl FnOnce(&Self) -> Option<Event>) {
        let is_logged = matches!(self.watch, Watch::Disk | Watch::ChangedFiles);
        let Some(mut event) = is_logged.then(|| event(self)).flatten() else { return };
        if let Event::Change(_, Change::Write { bytes, .. }) | Event::Found(_, bytes) = &mut event {
            if self.watch == Watch::ChangedFiles {
                *bytes = Vec::new();
            }
            self.disk.bytes_written += bytes.len() as u64;
        }
        self.disk.has_changes |= matches!(event, Event::Change(..));
        if self.disk.bytes_written > self.limits.memory_bytes() {
            self.trouble = Some(Trouble::OverMemory);
        } else {
            self.disk.events.push(event);
        }
    }

    pub(super) fn note_removal(&mut self, name: &str) {
        self.removed.push(name.into());
        self.log(|_| Some(Event::Change(name.into(), Change::Delete)));
    }

    /// Skips a temporary file, which has no name and does not outlive a crash.
    pub(super) fn log_change(&mut self, file: usize, change: impl FnOnce() -> Change) {
        self.log(|state| Some(Event::Change(state.name_of(file)?.into(), change())));
    }

    pub(super) fn log_sync(&mut self, file: usize) {
        self.log(|state| Some(Event::Sync(state.name_of(file)?.into())));
        if self.disk.new_journals.extract_if(.., |journal| *journal == file).count() > 0 {
            self.log(|_| Some(Event::SyncFolder));
        }
    }

    /// Call this when a statement has returned and left no write transaction open.
    pub fn log_end_of_writing(&mut self) {
        let is_commit = std::mem::take(&mut self.disk.is_committing);
        if std::mem::take(&mut self.disk.has_changes) {
            self.log(|_| Some(if is_commit { Event::Commit } else { Event::Pause }));
        }
    }
}
