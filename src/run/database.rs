//! A database, with what it carries along from block to block besides its data.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::engine::{Files, NO_FILES, Storage};
use crate::transcript::{Error, Table, Value};

pub struct Database {
    pub storage: Box<dyn Storage>,
    pub history: History,
}

#[derive(Clone, Default)]
pub struct History {
    /// This many copies led to the database. Each generation draws other random numbers, so keys
    /// made by `randomblob()` do not collide with those already in the file.
    pub generation: u32,
    /// The database's blocks have slept and waited this long, so its time never runs backwards.
    pub clock: Duration,
    /// Making the database took a program that another machine may lack.
    pub needs_program: bool,
    /// Every connection binds these values: a benchmark's medians, or a crash's count of commits.
    pub parameters: Vec<(String, Value)>,
    /// `.diff` compares with these rows, which each table had when the block began.
    pub baselines: Arc<HashMap<String, Result<Table, Error>>>,
    pub provenance: Provenance,
}

/// The possible sources of a database's data, besides SQL that the page shows.
#[derive(Clone, Default)]
pub struct Provenance {
    /// A hidden block has written to the database, or a program has, which can read anything.
    pub has_hidden_writer: bool,
    /// Making the database looked for these files of the author's.
    pub files: BTreeSet<PathBuf>,
}

impl Database {
    pub fn new(storage: Box<dyn Storage>) -> Self {
        Self { storage, history: History::default() }
    }

    pub fn committed_copy(&self) -> Result<Self> {
        let history = History { generation: self.history.generation + 1, ..self.history.clone() };
        Ok(Self { storage: self.storage.committed_copy()?, history })
    }

    pub fn exact_copy(&self) -> Result<Self> {
        Ok(self.with_storage(self.storage.exact_copy()?))
    }

    pub fn files(&self) -> Result<&Files> {
        self.storage.files().context(NO_FILES)
    }

    pub fn with_storage(&self, storage: Box<dyn Storage>) -> Self {
        Self { storage, history: self.history.clone() }
    }
}
