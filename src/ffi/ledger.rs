//! What the VFS knows about this process: its clock, its open files, its I/O. All safe code.

use std::ops::AddAssign;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

use crate::locks::{Holding, Refusal};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Io {
    pub syncs: u64,
    pub files_created: u64,
    pub bytes_written: u64,
}

impl AddAssign for Io {
    fn add_assign(&mut self, other: Self) {
        self.syncs += other.syncs;
        self.files_created += other.files_created;
        self.bytes_written += other.bytes_written;
    }
}

/// Why a file operation failed, where SQLite's own error would not say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    OverQuota,
    DiskFull,
}

#[derive(Default)]
pub struct Ledger {
    /// What `'now'` is, in milliseconds since 1970.
    pub now_ms: i64,
    /// Whether syncs are performed and new files counted, as a benchmark needs.
    pub measuring: bool,
    /// How many bytes the working folder may hold.
    pub quota: u64,
    /// The seed of SQLite's own generator.
    pub entropy: [u8; 32],
    pub io: Io,
    /// The latest lock that was refused.
    pub refusal: Option<Refusal>,
    pub trouble: Option<Trouble>,
    /// Database files, by the address of their `sqlite3_file`.
    pub(super) databases: Vec<(usize, Holding)>,
    /// The sizes of temporary files, likewise. They have no name in the folder.
    pub(super) temporaries: Vec<(usize, u64)>,
    /// Bytes written since the folder was last measured.
    pub(super) unmeasured: u64,
}

/// The process's ledger. Never hold it across a call into SQLite.
pub fn ledger() -> MutexGuard<'static, Ledger> {
    static LEDGER: LazyLock<Mutex<Ledger>> = LazyLock::new(Mutex::default);
    LEDGER.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Ledger {
    pub fn holdings(&self) -> Vec<Holding> {
        self.databases.iter().map(|(_, holding)| holding.clone()).collect()
    }

    pub(super) fn holding(&mut self, file: usize) -> Option<&mut Holding> {
        self.databases.iter_mut().find(|(key, _)| *key == file).map(|(_, holding)| holding)
    }

    pub(super) fn forget(&mut self, file: usize) {
        self.databases.retain(|(key, _)| *key != file);
        self.temporaries.retain(|(key, _)| *key != file);
    }

    /// Counts a write, and says whether the quota allows it.
    pub(super) fn admit_write(&mut self, file: usize, offset: u64, length: u64) -> bool {
        self.io.bytes_written += length;
        self.unmeasured += length;
        if let Some((_, size)) = self.temporaries.iter_mut().find(|(key, _)| *key == file) {
            *size = (offset + length).max(*size);
        }
        // Listing the folder on every write would show in a benchmark.
        let due = self.unmeasured >= (self.quota / 16).min(1 << 20);
        if due {
            self.unmeasured = 0;
        }
        let admitted = offset + length <= self.quota && !(due && self.bytes_used() > self.quota);
        if !admitted {
            self.trouble = Some(Trouble::OverQuota);
        }
        admitted
    }

    fn bytes_used(&self) -> u64 {
        let entries = std::fs::read_dir(".").into_iter().flatten().flatten();
        let named = entries.filter_map(|entry| Some(entry.metadata().ok()?.len()));
        named.chain(self.temporaries.iter().map(|(_, size)| *size)).sum()
    }
}
