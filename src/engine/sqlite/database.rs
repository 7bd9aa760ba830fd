//! The SQLite engine and its databases, each of which is a folder of files.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};

use super::connection::{WorkerConnection, Workers};
use super::protocol::{HEARTBEAT, Location, ROLE};
use super::scratch_names::{file_in, shown_name};
use super::{DEFAULT_FILE, HandedOver, PUBLISHED_FILE, files, originals};
use crate::engine::disk::Image;
use crate::engine::{Connection, Engine, Profile, Storage, Unavailable};
use crate::fingerprint::Fingerprint;
use crate::inputs::Inputs;
use crate::limits::Limits;
use crate::process::lock;
use crate::process::pool::Pool;
use crate::process::scratch::{Folder, Scratch, no_room};
use crate::transcript::{Dialect, Version};

/// Dropping the last clone, and the last database, ends every worker and removes every file.
#[derive(Clone)]
pub struct Sqlite(pub(super) Arc<Shared>);

pub(super) struct Shared {
    // The workers come before `scratch`, so that they end before their folders go.
    pub workers: Arc<Workers>,
    /// Refilling the folder of an old exact copy is faster than making a new folder.
    spare_folders: Mutex<Vec<Folder>>,
    pub scratch: Scratch,
}

impl Sqlite {
    pub fn new(limits: Limits, scratch: Scratch) -> Self {
        // A worker's last sign of life can be one heartbeat older than its current statement.
        let workers = Arc::new(Workers { pool: Pool::new(ROLE, limits.time + HEARTBEAT), limits });
        Self(Arc::new(Shared { workers, spare_folders: Mutex::default(), scratch }))
    }

    pub(super) fn borrowing(&self, folder: &Path, main: &str) -> Files {
        let location = Arc::new(Mutex::new(Location { folder: folder.into(), main: main.into() }));
        Files { folder: None, location, is_reusable: false, engine: self.clone() }
    }

    fn owning(&self, folder: Folder, main: &str) -> Box<Files> {
        let mut files = Box::new(self.borrowing(folder.path(), main));
        files.folder = Some(folder);
        files
    }
}

impl Engine for Sqlite {
    fn empty(&self) -> Result<Box<dyn Storage>, Unavailable> {
        Ok(self.owning(self.0.scratch.folder()?, DEFAULT_FILE))
    }
}

pub struct Files {
    /// The folder is `None` if it is borrowed.
    folder: Option<Folder>,
    /// `.open` changes which file is the main one.
    location: Arc<Mutex<Location>>,
    is_reusable: bool,
    pub(super) engine: Sqlite,
}

impl Files {
    pub fn folder(&self) -> PathBuf {
        lock(&self.location).folder.clone()
    }

    pub fn main(&self) -> String {
        lock(&self.location).main.clone()
    }

    pub fn new_folder(&self) -> Result<Folder> {
        self.engine.0.scratch.folder()
    }

    pub fn fill_from(&self, path: &Path, inputs: &Inputs) -> std::io::Result<()> {
        originals::adopt(
            path,
            &file_in(&self.folder(), &self.main()),
            inputs,
            &self.engine.0.workers.limits,
        )
    }

    /// Makes a copy that costs nothing until it is written. This database must never change, and
    /// must outlive that copy and all of its copies.
    pub fn lazy_copy(&self) -> Result<Box<dyn Storage>> {
        let folder = self.new_folder()?;
        files::lend(&self.folder(), folder.path())?;
        Ok(self.engine.owning(folder, &self.main()))
    }

    /// Makes an exact copy in `folder`, with no placeholders.
    pub fn plain_copy(&self, folder: Folder) -> Result<Box<Self>> {
        files::mirror(&self.folder(), folder.path())?;
        Ok(self.engine.owning(folder, &self.main()))
    }

    /// This must be a plain copy, and has no connection until the files are taken back.
    pub fn hand_over(&self) -> Result<HandedOver> {
        HandedOver::new(self.folder(), &self.main()).with_context(|| no_room(&self.folder()))
    }

    /// Copies the files that `admits` takes into a folder of the caller's. Says whether that is all.
    pub fn unpack_into(&self, folder: &Path, admits: impl Fn(&str) -> bool) -> Result<bool> {
        files::unpack(&self.folder(), folder, admits)
    }

    /// Returns the name that the author's SQL has for the main file.
    pub fn main_as_named(&self) -> String {
        shown_name(&self.main())
    }

    /// Syncs the files now, so that a benchmark does not pay for that.
    pub fn flush(&self) -> Result<()> {
        files::flush(&self.folder())
    }

    pub fn image(&self) -> Result<Image> {
        files::read_image(&self.folder())
    }

    pub fn fingerprint(&self) -> Result<Fingerprint> {
        files::fingerprint(&self.folder())
    }

    pub fn size_of_main_file(&self) -> u64 {
        file_in(&self.folder(), &self.main()).metadata().map_or(0, |metadata| metadata.len())
    }

    /// Reads what `FileJob::Publish` wrote, or returns `None` if that is over `most` bytes.
    pub fn published(&self, most: u64) -> Result<Option<Vec<u8>>> {
        files::read_at_most(self.folder().join(PUBLISHED_FILE), most)
    }

    pub fn sibling_with(&self, bytes: &[u8]) -> Result<Box<dyn Storage>> {
        let folder = self.new_folder()?;
        std::fs::write(folder.path().join(DEFAULT_FILE), bytes)
            .with_context(|| no_room(folder.path()))?;
        Ok(self.engine.owning(folder, DEFAULT_FILE))
    }
}

impl Storage for Files {
    fn version(&self) -> Version {
        Version { dialect: Dialect::Sqlite, number: rusqlite::version().into() }
    }

    fn reports_locks(&self) -> bool {
        true
    }

    fn connect(&self, profile: Profile) -> Result<Box<dyn Connection>> {
        Ok(Box::new(WorkerConnection::open(&self.engine.0.workers, &self.location, profile)?))
    }

    /// Closing a file in the worker would drop its POSIX locks, so the copy is made here. The
    /// database file alone could miss the WAL or hold uncommitted pages, so journals are copied too
    /// and recovered as after a crash.
    fn committed_copy(&self) -> Result<Box<dyn Storage>> {
        let folder = self.new_folder()?;
        let journalled = files::copy_live(&self.folder(), folder.path())?;
        if !journalled.is_empty() {
            self.engine.0.workers.recover(folder.path(), journalled, false)?;
        }
        Ok(self.engine.owning(folder, &self.main()))
    }

    fn exact_copy(&self) -> Result<Box<dyn Storage>> {
        let spare = lock(&self.engine.0.spare_folders).pop();
        let folder = spare.map_or_else(|| self.new_folder(), Ok)?;
        files::mirror(&self.folder(), folder.path())?;
        let mut copy = self.engine.owning(folder, &self.main());
        copy.is_reusable = true;
        Ok(copy)
    }

    fn files(&self) -> Option<&Self> {
        Some(self)
    }
}

impl Drop for Files {
    fn drop(&mut self) {
        if self.is_reusable {
            lock(&self.engine.0.spare_folders).extend(self.folder.take());
        }
    }
}
