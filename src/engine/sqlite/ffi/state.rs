//! What the VFS knows about this process: its clock, its open files and its I/O.

use std::collections::HashMap;
use std::fs::File;
use std::hash::Hash;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};

use super::name_on_disk::NameOnDisk;
use crate::engine::disk::Event;
use crate::engine::sqlite::locks::{Holding, Refusal};
use crate::engine::sqlite::scratch_names::{shown_name, sizes_here};
use crate::engine::{Spent, Status, Watch};
use crate::fingerprint::{self, Fingerprint};
use crate::inputs::Inputs;
use crate::limits::Limits;
use crate::process::lock;
use crate::transcript::{Code, Error, Held, Lock};

/// The cause of a failed file operation, which SQLite's own error would not give.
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
    pub events: Vec<Event>,
    pub(super) bytes_written: u64,
    /// The default VFS syncs the folder, unseen by ours, at each of these files' first sync.
    pub(super) new_journals: Vec<usize>,
    /// The commit hook has run, and its statement has not yet returned.
    pub is_committing: bool,
    /// A file has changed since the last commit or pause.
    pub has_changes: bool,
}

#[derive(Default)]
pub struct VfsState {
    pub now_ms: i64,
    pub watch: Watch,
    pub disk: DiskLog,
    pub(super) observed: Vec<Fingerprint>,
    /// Every list of open files is keyed by the address of the `sqlite3_file`.
    pub(super) names: Vec<(usize, String)>,
    /// The default VFS keeps a pointer to each of these escaped names until its file is closed.
    pub(super) names_on_disk: Vec<(usize, NameOnDisk)>,
    /// `.once` or `.output` has this file open, outside SQLite.
    pub output_file: Option<String>,
    pub(super) removed: Vec<String>,
    /// Each pair is a database file's key and the address of its mapped WAL index.
    pub(super) indexes: Vec<(usize, usize)>,
    pub limits: Limits,
    pub author: Arc<Inputs>,
    /// While this is set, opening a database never copies the author's file of that name.
    pub creates: bool,
    pub is_alone: bool,
    /// Each open placeholder's name maps to its original.
    pub originals: HashMap<String, Arc<File>>,
    pub entropy: [u8; 32],
    pub used_time_or_chance: bool,
    pub main: String,
    pub spent: Spent,
    pub inputs: Vec<PathBuf>,
    pub refusal: Option<Refusal>,
    pub trouble: Option<Trouble>,
    pub(super) databases: Vec<(usize, Holding)>,
    /// Temporary files have no name in the folder, so their sizes are kept here.
    pub(super) temporaries: Vec<(usize, u64)>,
    /// This many bytes were written since the folder was last measured.
    pub(super) unmeasured: u64,
}

/// Never hold the guard across a call into SQLite.
pub fn vfs_state() -> MutexGuard<'static, VfsState> {
    static STATE: LazyLock<Mutex<VfsState>> = LazyLock::new(Mutex::default);
    lock(&STATE)
}

impl VfsState {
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
        // Nobody else runs between two answers, so order and repetition carry no information.
        self.observed.sort_unstable();
        self.observed.dedup();
        Status {
            observed: if self.observed.is_empty() {
                0
            } else {
                fingerprint::of(std::mem::take(&mut self.observed))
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

    /// Records something that the process has learnt, and so may remember.
    pub(super) fn observe<T: Hash>(&mut self, what: impl FnOnce() -> T) {
        if self.watch == Watch::Inputs {
            self.observed.push(fingerprint::of(what()));
        }
    }

    /// Records something learnt from an open file. A temporary file tells the process nothing new.
    pub(super) fn observe_file<T: Hash>(&mut self, file: usize, what: impl FnOnce() -> T) {
        if self.watch == Watch::Inputs
            && let Some(name) = self.name_of(file)
        {
            self.observed.push(fingerprint::of((name, what())));
        }
    }

    pub(super) fn name_of(&self, file: usize) -> Option<&str> {
        self.names.iter().find(|(key, _)| *key == file).map(|(_, name)| name.as_str())
    }

    pub(super) fn holding(&mut self, file: usize) -> Option<&mut Holding> {
        self.databases.iter_mut().find(|(key, _)| *key == file).map(|(_, holding)| holding)
    }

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
        let named = sizes_here().map(|(_, size)| size);
        named.chain(self.temporaries.iter().map(|(_, size)| *size)).sum()
    }
}
