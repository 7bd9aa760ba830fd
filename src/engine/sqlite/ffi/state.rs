//! What the VFS knows about this process: its clock, its open files, its I/O. All safe code.

use std::collections::HashMap;
use std::fs::File;
use std::hash::Hash;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};

use crate::engine::disk::Event;
use crate::engine::sqlite::locks::{Holding, Refusal};
use crate::engine::sqlite::originals::shown_name;
use crate::engine::{Spent, Status, Watch};
use crate::fingerprint::{self, Fingerprint};
use crate::inputs::Inputs;
use crate::limits::Limits;
use crate::process::lock;
use crate::transcript::{Code, Error, Held, Lock};

/// Why a file operation failed, where SQLite's own error would not say.
pub enum Trouble {
    Input(Error),
    OverQuota,
    OverMemory,
    DiskFull,
}

impl Trouble {
    pub fn into_error(self, limits: &Limits) -> Error {
        match self {
            Self::Input(error) => error,
            Self::OverMemory => limits.memory_error(),
            Self::OverQuota => limits.disk_error(),
            Self::DiskFull => {
                let folder = std::env::current_dir().unwrap_or_default();
                Error::new(
                    Code::Machine,
                    format!("no space is left on the disk that holds `{}`", folder.display()),
                )
            }
        }
    }
}

#[derive(Default)]
pub struct DiskLog {
    /// Since the last answer.
    pub events: Vec<Event>,
    pub(super) bytes_written: u64,
    /// The default VFS syncs the folder, below ours, at the first sync of each of these files.
    pub(super) new_journals: Vec<usize>,
    /// The commit hook has run, and its statement has not yet returned.
    pub is_committing: bool,
    /// A file has changed since the last commit or pause.
    pub has_changes: bool,
}

#[derive(Default)]
pub struct VfsState {
    /// What `'now'` is, in milliseconds since 1970.
    pub now_ms: i64,
    pub watch: Watch,
    pub disk: DiskLog,
    /// What the process has been given since its last answer, where that is watched.
    pub(super) given: Vec<Fingerprint>,
    /// The name of each open file that has one, by the address of its `sqlite3_file`.
    pub(super) names: Vec<(usize, String)>,
    /// The file of `.once` or `.output`, which is open behind SQLite's back.
    pub output_file: Option<String>,
    /// The files that have been removed since the last answer.
    pub(super) removed: Vec<String>,
    /// By the address of a database's `sqlite3_file`, the address of each WAL index that is mapped.
    pub(super) indexes: Vec<(usize, usize)>,
    pub limits: Limits,
    /// Where the author's own files are.
    pub author: Arc<Inputs>,
    /// Whether a database that is opened now is one to create, and never a copy of the author's.
    pub creates: bool,
    pub is_alone: bool,
    /// For each placeholder that is open, by its name.
    pub originals: HashMap<String, Arc<File>>,
    /// The seed of SQLite's own generator.
    pub entropy: [u8; 32],
    /// The file that the connection calls `main`.
    pub main: String,
    pub spent: Spent,
    /// The author's files that were looked for.
    pub inputs: Vec<PathBuf>,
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

/// The process's state. Never hold it across a call into SQLite.
pub fn vfs_state() -> MutexGuard<'static, VfsState> {
    static STATE: LazyLock<Mutex<VfsState>> = LazyLock::new(Mutex::default);
    lock(&STATE)
}

impl VfsState {
    /// How the process stands, and what it has been refused since this was last asked.
    pub fn take_status(&mut self) -> Status {
        let holdings = || self.databases.iter().map(|(_, holding)| holding);
        let mut held = Held::default();
        for holding in holdings() {
            match holding.shown() {
                Lock::None => {}
                lock if holding.file == self.main => held.main = held.main.max(lock),
                lock => held.attached.push((shown_name(&holding.file), lock)),
            }
        }
        let holds = holdings().map(Holding::locks).collect();
        // Nobody else runs between two answers, so asking twice, or in another order, tells nothing new.
        self.given.sort_unstable();
        self.given.dedup();
        Status {
            given: if self.given.is_empty() {
                0
            } else {
                fingerprint::of(std::mem::take(&mut self.given))
            },
            held,
            holds,
            open_files: self
                .names
                .iter()
                .map(|(_, name)| name)
                .chain(&self.output_file)
                .cloned()
                .collect(),
            removed_files: std::mem::take(&mut self.removed),
            disk: std::mem::take(&mut self.disk.events),
            hindered_by: self.refusal.take().iter().map(Refusal::causes).collect(),
            ..Status::default()
        }
    }

    /// Notes something that the process has learnt, and so may remember.
    pub(super) fn give<T: Hash>(&mut self, what: impl FnOnce() -> T) {
        if self.watch == Watch::Inputs {
            self.given.push(fingerprint::of(what()));
        }
    }

    /// Likewise, about an open file. A temporary one is the process's own, and tells it nothing.
    pub(super) fn give_about<T: Hash>(&mut self, file: usize, what: impl FnOnce() -> T) {
        if self.watch == Watch::Inputs
            && let Some(name) = self.name_of(file)
        {
            self.given.push(fingerprint::of((name, what())));
        }
    }

    pub(super) fn name_of(&self, file: usize) -> Option<&str> {
        self.names.iter().find(|(key, _)| *key == file).map(|(_, name)| name.as_str())
    }

    pub(super) fn holding(&mut self, file: usize) -> Option<&mut Holding> {
        self.databases.iter_mut().find(|(key, _)| *key == file).map(|(_, holding)| holding)
    }

    /// The name and the original of an open file that is still a placeholder.
    pub(super) fn original(&self, file: usize) -> Option<(String, Arc<File>)> {
        let (_, holding) =
            self.databases.iter().find(|(key, _)| *key == file && !self.originals.is_empty())?;
        Some((holding.file.clone(), Arc::clone(self.originals.get(&holding.file)?)))
    }

    pub(super) fn forget(&mut self, file: usize) {
        self.databases.retain(|(key, _)| *key != file);
        self.names.retain(|(key, _)| *key != file);
        self.disk.new_journals.retain(|key| *key != file);
        self.temporaries.retain(|(key, _)| *key != file);
    }

    /// Counts a write, and says whether the quota allows it.
    pub(super) fn admit_write(&mut self, file: usize, offset: u64, length: u64) -> bool {
        self.spent.bytes_written += length;
        self.unmeasured += length;
        if let Some((_, size)) = self.temporaries.iter_mut().find(|(key, _)| *key == file) {
            *size = (offset + length).max(*size);
        }
        // Listing the folder on every write would show in a benchmark.
        let due = self.unmeasured >= (self.limits.disk_bytes() / 16).min(1 << 20);
        if due {
            self.unmeasured = 0;
        }
        let admitted = offset + length <= self.limits.disk_bytes()
            && !(due && self.bytes_used() > self.limits.disk_bytes());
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
