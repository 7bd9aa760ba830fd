//! A database as files, and what a connection does to them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The bytes of each of a database's files at one moment, by name.
pub type Image = BTreeMap<String, Vec<u8>>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Event {
    Change(String, Change),
    Sync(String),
    SyncFolder,
    /// A commit has returned to its program.
    Commit,
    /// One of the author's files came into use. It counts as having been there all along.
    Found(String, Vec<u8>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Change {
    Create,
    Write { offset: usize, bytes: Vec<u8> },
    Truncate(usize),
    Delete,
}
