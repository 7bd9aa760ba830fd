//! A folder in which one crash after another is staged and recovered.
//!
//! Each crash writes only the chunks that differ from the last, so a large database costs no more
//! for each crash than a small one.

use std::collections::BTreeSet;
use std::fs::File;

use anyhow::{Context, Result};

use super::database::{Files, Sqlite};
use super::scratch_names::file_in;
use super::{files, originals};
use crate::engine::Storage;
use crate::engine::disk::{self, Bytes, Change, Event, Image};
use crate::fingerprint::Fingerprint;
use crate::process::os;
use crate::process::scratch::{Folder, no_room};

pub struct CrashSite {
    engine: Sqlite,
    folder: Folder,
    main: String,
    /// The folder is known to hold these files. Any other file is written anew.
    known: Image,
}

pub struct Recovered {
    /// This must be dropped before the site is used again.
    pub storage: Box<dyn Storage>,
    pub databases: Vec<String>,
    /// This covers every byte that SQLite would read as part of a database.
    pub bytes: Fingerprint,
}

impl CrashSite {
    pub fn new(database: &Files) -> Result<Self> {
        let (engine, main) = (database.engine.clone(), database.main());
        Ok(Self { folder: database.new_folder()?, engine, main, known: Image::new() })
    }

    /// Writes `image` to the folder, and recovers the main file and each `changed` database.
    pub fn recover(&mut self, image: Image, changed: &[String]) -> Result<Recovered> {
        self.stage(image).with_context(|| no_room(self.folder.path()))?;
        self.check_known();
        let main = self.main.as_str();
        // A commit in WAL mode changes only the log.
        let others = changed.iter().map(|name| name.strip_suffix("-wal").unwrap_or(name));
        let others = others.filter(|name| *name != main && !originals::is_journal(name));
        let databases = [main].into_iter().chain(others.collect::<BTreeSet<_>>());
        let databases: Vec<_> =
            databases.filter(|name| self.known.contains_key(*name)).map(String::from).collect();
        if self.known.keys().any(|name| originals::is_journal(name)) {
            for event in
                self.engine.0.workers.recover(self.folder.path(), databases.clone(), true)?
            {
                match event {
                    Event::Change(name, Change::Delete) => _ = self.known.remove(&name),
                    Event::Change(name, change) => {
                        self.known.entry(name).or_default().apply(&change)
                    }
                    _ => {}
                }
            }
            self.check_known();
        }
        // SQLite ignores a journal that is empty or starts with a zero, and leaves it in place.
        let is_read = |(name, bytes): &(&String, &Bytes)| {
            !name.ends_with("-journal") || bytes.first().is_some_and(|byte| byte != 0)
        };
        let bytes = disk::fingerprint_of(self.known.iter().filter(is_read));
        Ok(Recovered {
            storage: Box::new(self.engine.borrowing(self.folder.path(), &self.main)),
            databases,
            bytes,
        })
    }

    /// Forgets the files that connections have changed since the recovery.
    pub fn forget_changed<'a>(&mut self, events: impl Iterator<Item = &'a Event>) {
        for event in events {
            if let Event::Change(name, _) = event {
                self.known.remove(name);
            }
        }
    }

    fn stage(&mut self, image: Image) -> std::io::Result<()> {
        files::remove_all_but(self.folder.path(), |name| {
            self.known.contains_key(name) && image.contains_key(name)
        })?;
        for (name, bytes) in &image {
            let old = self.known.remove(name).unwrap_or_default();
            let file = File::options()
                .write(true)
                .create(true)
                .truncate(false)
                .open(file_in(self.folder.path(), name))?;
            bytes
                .chunks_unlike(&old)
                .try_for_each(|(offset, chunk)| os::write_at(&file, chunk, offset as u64))?;
            if old.len() > bytes.len() {
                file.set_len(bytes.len() as u64)?;
            }
        }
        self.known = image;
        Ok(())
    }

    /// A mistake in `known` would be a false proof, so debug builds check it against the files.
    fn check_known(&self) {
        let real = || files::read_image(self.folder.path()).expect("the folder can be read");
        debug_assert_eq!(disk::fingerprint_of(&self.known), disk::fingerprint_of(&real()));
    }
}
