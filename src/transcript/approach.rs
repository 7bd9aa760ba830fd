//! How a reader comes to the database on which a block ran: in their own shell, or in the browser.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// The file on which a race is replayed by hand.
pub const RACE_FILE: &str = "race.db";

#[derive(Default, Serialize, Deserialize)]
pub struct Approach {
    /// What takes their shell to where the block starts. A race has one if it can be replayed.
    pub reset: Option<Reset>,
    /// The published files that it reads.
    pub files: Vec<PathBuf>,
    /// The name under which they keep the database that it leaves.
    pub kept_as: Option<String>,
    pub sandbox: Option<Sandbox>,
    /// Its database is needed, and too large for the page.
    pub is_too_large: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Reset {
    pub reason: Reason,
    pub script: String,
    /// The file that the script needs: its name and its bytes.
    pub download: Option<(String, Vec<u8>)>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reason {
    Fresh,
    From(String),
    /// Hidden blocks have run.
    Unseen,
    /// The process ended.
    NewConnection,
}

/// All that the browser needs to run a block.
#[derive(Serialize, Deserialize)]
pub struct Sandbox {
    /// A database file, gzipped.
    pub image: Arc<Vec<u8>>,
    /// The statements that take a new connection on it to where the block starts.
    pub prelude: Vec<String>,
    pub sql: String,
    pub rows: usize,
    /// `.nullvalue`
    pub null_text: Option<String>,
    /// If its last query has an ORDER BY: `sql` with the ties that that leaves broken each way.
    pub orderings: Vec<String>,
}

/// The file in which a reader keeps a named database.
pub fn kept_file(name: &str) -> String {
    format!("saved-{}.db", name.replace(|c: char| !c.is_alphanumeric() && c != '-', "_"))
}
