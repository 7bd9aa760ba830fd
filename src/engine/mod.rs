//! What can run a block. The rest of the program sees an engine through three small traits, and
//! asks what it can do, never which one it is.

pub mod disk;
mod error_codes;
mod on_demand;
pub mod program;
pub mod registry;
#[cfg(any(feature = "postgres", feature = "mysql"))]
mod server;
pub mod sqlite;

use std::ops::AddAssign;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use registry::{Engines, server_settings};
pub use sqlite::{CrashSite, Files, Recovered};

use crate::fingerprint::Fingerprint;
use crate::inputs::Inputs;
use crate::script::Command;
use crate::snapshot::format::random::Seed;
use crate::transcript::{Error, Held, Output, Program, Value, Version};

pub const NO_FILES: &str = "this engine does not keep its databases in plain files";

/// One of the book's engines, which is a source of databases.
pub trait Engine: Send + Sync {
    fn empty(&self) -> Result<Box<dyn Storage>, Unavailable>;
}

/// Why an engine or an interpreter cannot be used.
pub enum Unavailable {
    /// `book.toml` does not name the program.
    Off {
        title: String,
        help: String,
    },
    Missing(Program),
    /// The program is there, and would not start.
    Failed(String),
    Fatal(anyhow::Error),
}

impl From<anyhow::Error> for Unavailable {
    fn from(error: anyhow::Error) -> Self {
        Self::Fatal(error)
    }
}

/// One database on some engine. Dropping it removes it.
pub trait Storage: Send + Sync {
    fn version(&self) -> Version;

    /// Whether [`Status::held`] names the locks of a connection.
    fn reports_locks(&self) -> bool;

    fn connect(&self, profile: Profile) -> Result<Box<dyn Connection>>;

    /// A copy of what is committed, even while a transaction is open.
    fn committed_copy(&self) -> Result<Box<dyn Storage>>;

    /// A copy that no connection could tell from this one, which must have none open.
    fn exact_copy(&self) -> Result<Box<dyn Storage>>;

    /// Virtual time is passing. An engine whose clock is real must let it.
    fn sleep(&self, _real_time_left: Duration) {}

    /// Only a database in plain files can be crashed, published or handed to a program.
    fn files(&self) -> Option<&Files> {
        None
    }
}

/// A client's link to a database. Dropping it is SIGKILL: by then its locks are gone.
pub trait Connection: Send {
    /// Each job gets an answer of its own. `now_ms` is the virtual clock, from 1970.
    fn submit(&mut self, jobs: Vec<Job>, now_ms: i64);

    /// Only a connection to a database that has [`Files`] takes such a job.
    fn submit_file_job(&mut self, _: FileJob, _now_ms: i64) -> Result<()> {
        anyhow::bail!(NO_FILES)
    }

    /// Waits until the oldest unanswered job finishes, or has to wait.
    fn listen(&mut self) -> Answer;

    /// Lets a waiting job try again.
    fn wake(&mut self, now_ms: i64);

    /// For a job that is queued for a lock, and so goes on by itself: what is in its way now.
    /// `None` for one that only learns by trying again.
    fn look_again(&mut self) -> Option<Vec<Locks>> {
        None
    }

    /// How it stood at its last answer.
    fn status(&self) -> &Status;

    /// Ends it as a program does, and says how that went.
    fn close(self: Box<Self>) -> Result<Status>;
}

/// What a new connection starts with.
#[derive(Clone, Serialize, Deserialize)]
pub struct Profile {
    pub seed: Seed,
    pub watch: Watch,
    /// No other connection is open while this one is.
    pub is_alone: bool,
    /// Bound from the start, with their prefixes.
    pub parameters: Vec<(String, Value)>,
    pub inputs: Arc<Inputs>,
}

/// What a connection is watched for, besides its answers.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Watch {
    #[default]
    Nothing,
    /// A benchmark's case: sync for real, and spend no time on rows.
    Cost,
    /// Whatever it could remember: see [`Status::given`].
    Inputs,
    /// Every change to a file: see [`Status::disk`].
    Disk,
    /// As `Disk`, without the bytes of each write.
    ChangedFiles,
}

#[derive(Serialize, Deserialize)]
pub enum Job {
    Step {
        command: Arc<Command>,
        rows: usize,
        shares_line: bool,
        /// Its result will be compared with another engine's.
        compares_engines: bool,
    },
    /// A query for a value in prose. It must leave no trace.
    Value(String),
}

#[derive(Serialize, Deserialize)]
pub enum FileJob {
    /// Prints SQL that makes the main database anew, with the settings that its file holds.
    Dump,
    /// Prints SQL that makes the TEMP objects of the connection anew.
    DumpTemp,
    /// Writes a copy of the main database that holds nothing deleted. It may change the original.
    Publish,
    /// Fails if a copy made now could not be rolled back to what is committed.
    CheckCopy,
    /// Fails if one of these databases is corrupt.
    CheckIntegrity(Vec<String>),
    /// Prints the [`disk::Contents`] of these databases.
    Fingerprint(Vec<String>),
}

impl Job {
    /// A command that stands alone, of whose result this many rows are kept.
    pub fn of(command: Command, rows: usize) -> Self {
        Self::Step { command: Arc::new(command), rows, shares_line: false, compares_engines: false }
    }
}

pub enum Answer {
    Done(Box<Output>),
    /// It asks to be woken after this long.
    Waiting(Duration),
    /// The connection died, or was killed for taking too long.
    Lost(Error),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Status {
    /// What the page says that it holds.
    pub held: Held,
    pub holds: Vec<Locks>,
    /// The locks of others that would explain its latest refusal.
    pub hindered_by: Vec<Locks>,
    /// All that it has been given from outside since its last answer: pages, sizes, the time.
    pub given: Fingerprint,
    /// What it has done to its files since its last answer.
    pub disk: Vec<disk::Event>,
    /// The files that it has open, by name.
    pub open_files: Vec<String>,
    /// The files that it has removed or replaced since its last answer.
    pub removed_files: Vec<String>,
    /// By the last job.
    pub spent: Spent,
    /// The author's files that the last job looked for.
    pub inputs: Vec<PathBuf>,
}

/// Some locks on one thing. What each bit means is the engine's own affair.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Locks {
    pub resource: String,
    pub bits: u32,
}

impl Locks {
    pub fn any_in_common(these: &[Self], those: &[Self]) -> bool {
        these.iter().any(|this| {
            those.iter().any(|that| this.resource == that.resource && this.bits & that.bits != 0)
        })
    }
}

/// What some work has cost, as the process that did it measured.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Spent {
    pub time: Duration,
    pub syncs: u64,
    pub files_created: u64,
    pub bytes_written: u64,
}

impl AddAssign for Spent {
    fn add_assign(&mut self, other: Self) {
        self.time += other.time;
        self.syncs += other.syncs;
        self.files_created += other.files_created;
        self.bytes_written += other.bytes_written;
    }
}
