//! A folder of database files, and how to copy one.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use super::Runner;
use super::scratch::{Folder, Scratch, no_room};
use super::stage::Stage;
use crate::worker::protocol::Job;

pub struct Database {
    pub folder: Folder,
    pub history: History,
}

/// What a database carries along besides its files.
#[derive(Clone, Default)]
pub struct History {
    /// How many copies lie behind it. Each draws other random numbers, so keys made by
    /// `randomblob()` do not collide with those already in the file.
    generation: u32,
    /// How long its blocks have slept and waited, so that time never runs backwards for it.
    pub clock: Duration,
    /// Bound on every connection to it: a benchmark's medians.
    pub parameters: Vec<(String, f64)>,
}

impl History {
    /// The seed for the `nth` process of a client. Part of the snapshot format.
    pub fn seed(&self, setting: i64, client: &str, nth: u32) -> [u8; 32] {
        Sha256::digest(format!("{setting} {} {nth} {client}", self.generation)).into()
    }
}

impl Database {
    pub fn empty(scratch: &Scratch) -> Result<Self> {
        Ok(Self { folder: scratch.folder()?, history: History::default() })
    }

    /// A copy of what is committed, even while a worker has a transaction open.
    ///
    /// It is made here because closing a file in the worker would drop the worker's POSIX locks.
    /// `main.db` alone could miss the WAL or hold uncommitted pages, so journals are copied too,
    /// and SQLite then recovers from them as it would after a crash.
    pub fn committed_copy(&self, runner: &Runner) -> Result<Self> {
        let mut history = self.history.clone();
        history.generation += 1;
        let copy = Self { folder: runner.scratch.folder()?, history };
        let target = copy.folder.path();
        let mut names = file_names(self.folder.path())?;
        names.retain(|name| !name.ends_with("-shm"));
        for name in &names {
            fs::copy(self.folder.path().join(name), target.join(name))
                .with_context(|| no_room(target))?;
        }
        let journalled = names
            .iter()
            .filter_map(|name| name.strip_suffix("-wal").or_else(|| name.strip_suffix("-journal")));
        let journalled: Vec<String> = journalled
            .filter(|database| names.iter().any(|name| name == database))
            .map(String::from)
            .collect();
        if journalled.is_empty() {
            return Ok(copy);
        }
        let mut stage = Stage::solo(runner, copy);
        if let Some(error) = stage.ask(Job::Recover(journalled))?.error {
            anyhow::bail!("cannot recover a copy of a database: {}", error.message);
        }
        stage.into_database()
    }

    /// Makes `folder` hold exactly these files, with nothing recovered. No process may have either open.
    pub fn clone_into(&self, folder: Folder) -> Result<Self> {
        let (source, target) = (self.folder.path(), folder.path());
        let names = file_names(source)?;
        let mirror = || -> Result<()> {
            for stale in file_names(target)?.iter().filter(|name| !names.contains(name)) {
                fs::remove_file(target.join(stale))?;
            }
            for name in &names {
                // Truncating first would make ext4 flush the new contents to the disk.
                let mut copy = File::options()
                    .write(true)
                    .create(true)
                    .truncate(false)
                    .open(target.join(name))?;
                let length = io::copy(&mut File::open(source.join(name))?, &mut copy)?;
                if copy.metadata()?.len() != length {
                    copy.set_len(length)?;
                }
            }
            Ok(())
        };
        mirror().with_context(|| no_room(target))?;
        Ok(Self { folder, history: self.history.clone() })
    }

    /// Equal for two databases only if a new connection could not tell them apart.
    pub fn digest(&self) -> Result<[u8; 32]> {
        let mut names = file_names(self.folder.path())?;
        names.sort();
        let mut digest = Sha256::new().chain_update(self.history.clock.as_micros().to_le_bytes());
        for name in names {
            let mut file = File::open(self.folder.path().join(&name))?;
            digest.update(format!("{name}/{}/", file.metadata()?.len()));
            let mut buffer = [0; 1 << 14];
            while let length @ 1.. = file.read(&mut buffer)? {
                digest.update(&buffer[..length]);
            }
        }
        Ok(digest.finalize().into())
    }

    /// Writes the files through to the disk, so that a benchmark does not pay for that.
    pub fn flush(&self) -> Result<()> {
        let folder = self.folder.path();
        let paths = file_names(folder)?.into_iter().map(|name| folder.join(name));
        paths
            .chain([folder.into()])
            .try_for_each(|path| File::open(path)?.sync_all())
            .with_context(|| no_room(folder))
    }
}

/// The regular files. Python may have left links or folders too, which are not part of a database.
fn file_names(folder: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in
        fs::read_dir(folder).with_context(|| format!("cannot list `{}`", folder.display()))?
    {
        let entry = entry?;
        if entry.file_type()?.is_file() {
            names.extend(entry.file_name().into_string());
        }
    }
    Ok(names)
}
