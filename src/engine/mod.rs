//! The engines that run blocks. Other code asks what an engine can do, never which one it is.

pub mod disk;
mod error_codes;
mod import;
mod listing;
mod on_demand;
pub mod program;
pub mod registry;
#[cfg(servers)]
mod server;
pub mod shell;
pub mod sqlite;

use std::ops::AddAssign;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use on_demand::usual_program;
pub use registry::{Engines, server_settings};
pub use sqlite::{CrashSite, Files, Recovered};

use crate::fingerprint::Fingerprint;
use crate::inputs::Inputs;
use crate::script::{Binding, Command, ParameterValues};
use crate::snapshot::format::random::Seed;
use crate::transcript::{Error, Held, Output, Program, Version};

pub const NO_FILES: &str = "this engine does not keep its databases in plain files";

pub trait Engine: Send + Sync {
    fn empty(&self) -> Result<Box<dyn Storage>, Unavailable>;
}

pub enum Unavailable {
    /// `book.toml` does not name the program.
    Off {
        title: String,
        help: String,
    },
    Missing(Program),
    /// The program exists but would not start.
    Failed(String),
    Fatal(anyhow::Error),
}

impl From<anyhow::Error> for Unavailable {
    fn from(error: anyhow::Error) -> Self {
        Self::Fatal(error)
    }
}

/// One database on some engine. Dropping this removes the database.
pub trait Storage: Send + Sync {
    fn version(&self) -> Version;

    fn reports_locks(&self) -> bool;

    fn waiters(&self) -> Waiters {
        Waiters::Retry
    }

    fn connect(&self, profile: Profile) -> Result<Box<dyn Connection>>;

    /// Copies what is committed, even while a transaction is open.
    fn committed_copy(&self) -> Result<Box<dyn Storage>>;

    /// Makes a copy that no connection could tell apart. No connection may be open.
    fn exact_copy(&self) -> Result<Box<dyn Storage>>;

    /// Promises that exact copies will run only these statements. They may then take turns on one
    /// server, which is reset in between, unless an obstacle is returned.
    fn allow_resets(&self, _statements: Vec<String>) -> Result<Option<Obstacle>> {
        Ok(None)
    }

    /// Gives up whatever only a database in use needs, such as a server. No connection may be open.
    fn set_aside(&self) -> Result<()> {
        Ok(())
    }

    /// Lets real time pass along with virtual time, if the engine's clock is real.
    fn sleep(&self, _real_time_left: Duration) {}

    /// Starts the database's server, if it has one, and says how another program gets in.
    fn access(&self) -> Result<Option<program::Access>> {
        Ok(None)
    }

    /// Only a database in plain files can be crashed or published.
    fn files(&self) -> Option<&Files> {
        None
    }
}

/// A reason why each copy needs a new server, such as "it uses `xmin`".
pub struct Obstacle(pub String);

/// How several waiters go on when one step frees them all.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Waiters {
    /// Each retries when the virtual clock says so.
    Retry,
    /// The first to wait goes first, unless the step ends a session or is a timeout.
    GoInTurn,
    Compete,
}

/// A client's link to a database. Dropping it acts like SIGKILL, and frees its locks at once.
pub trait Connection: Send {
    /// Each job gets its own answer. `now_ms` is the virtual clock, counted from 1970.
    fn submit(&mut self, jobs: Vec<Job>, parameters: Parameters, now_ms: i64);

    fn submit_file_job(&mut self, _: FileJob, _now_ms: i64) -> Result<()> {
        anyhow::bail!(NO_FILES)
    }

    /// Waits until the oldest unanswered job finishes, or has to wait.
    fn listen(&mut self) -> Answer;

    /// Lets a waiting job try again.
    fn wake(&mut self, now_ms: i64);

    /// Returns the locks that now block a queued job, or `None` if only a retry can tell.
    fn look_again(&mut self) -> Option<Vec<Locks>> {
        None
    }

    /// Returns the status as of the last answer.
    fn status(&self) -> &Status;

    /// Closes the connection cleanly, as a program would.
    fn close(self: Box<Self>) -> Result<Status>;
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Profile {
    /// A race's client has a name.
    pub client: String,
    pub seed: Seed,
    pub watch: Watch,
    /// No other connection is open while this one is.
    pub is_alone: bool,
    /// The chapter asks MySQL about its last statement, so no query of ours may come between.
    pub reads_diagnostics: bool,
    pub inputs: Arc<Inputs>,
}

/// The scheduler holds each client's parameters, and sends them along with its jobs.
#[derive(Clone, Default, Hash, Serialize, Deserialize)]
pub struct Parameters {
    /// The script has set or kept these.
    pub own: ParameterValues,
    /// We supply these, such as `:client`. One of the script's own hides one of the same name.
    pub supplied: ParameterValues,
}

impl Parameters {
    pub fn get(&self, name: &str) -> Option<&Binding> {
        self.own.get(name).or_else(|| self.supplied.get(name))
    }
}

/// What `:changes` and `.keep` take from a statement.
#[derive(Clone, Default, Hash, Serialize, Deserialize)]
pub struct Returned {
    pub changes: u64,
    pub row: Row,
}

#[derive(Clone, Default, Hash, Serialize, Deserialize)]
pub enum Row {
    /// The statement failed, or no `.keep` wants its row.
    #[default]
    Unknown,
    /// A result with no row counts as one row of NULLs.
    One(Vec<Binding>),
    Several,
}

/// What a connection records besides its answers.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Watch {
    #[default]
    Nothing,
    /// A benchmark's case really syncs, and spends no time on rows.
    Cost,
    /// All that the connection could remember goes into [`Status::observed`].
    Inputs,
    /// Every change to a file goes into [`Status::disk`].
    Disk,
    /// Changes go into [`Status::disk`] without the bytes that were written.
    ChangedFiles,
}

#[derive(Serialize, Deserialize)]
pub enum Job {
    Step {
        command: Arc<Command>,
        rows: usize,
        shares_line: bool,
        is_from_file: bool,
        /// The result will be compared with another engine's.
        compares_engines: bool,
        /// A `.keep` may want the statement's row.
        is_kept: bool,
    },
    /// Runs a query for a value in prose, and must leave no trace.
    Value(String),
}

#[derive(Serialize, Deserialize)]
pub enum FileJob {
    /// Prints SQL that recreates the main database and its stored settings.
    Dump,
    DumpTemp,
    /// Writes a copy of the main database with no deleted data. The original may change.
    Publish,
    /// Fails if a copy made now could not be rolled back to what is committed.
    CheckCopy,
    CheckIntegrity(Vec<String>),
    Fingerprint(Vec<String>),
}

impl Job {
    pub fn of(command: Command, rows: usize) -> Self {
        let (shares_line, is_from_file, compares_engines, is_kept) = Default::default();
        let command = Arc::new(command);
        Self::Step { command, rows, shares_line, is_from_file, compares_engines, is_kept }
    }
}

pub enum Answer {
    Done(Box<Output>),
    /// The job asks to be woken after this long.
    Waiting(Duration),
    /// The connection died, or was killed for taking too long.
    Lost(Error),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Status {
    /// The page shows these locks.
    pub held: Held,
    pub holds: Vec<Locks>,
    /// The job waited this long in vain, even if that was too short for it to be seen waiting.
    pub timed_out_after: Option<Duration>,
    /// Any of these locks, held by another connection, would explain the latest refusal.
    pub hindered_by: Vec<Locks>,
    /// This covers the pages, sizes and times that were read since the last answer.
    pub observed: Fingerprint,
    /// These events happened since the last answer.
    pub disk: Vec<disk::Event>,
    pub open_files: Vec<String>,
    /// These files were removed or replaced since the last answer.
    pub removed_files: Vec<String>,
    /// This counts only the last job.
    pub spent: Spent,
    /// The last job looked for these files of the author's.
    pub inputs: Vec<PathBuf>,
    /// The last job read the clock, or drew a random number.
    pub used_time_or_chance: bool,
    /// The last job was a statement, and returned this.
    pub returned: Option<Returned>,
    /// The last job was a `.parameter set`, and worked out this value for this name.
    pub assigned: Option<(String, Binding)>,
}

/// Some locks on one resource. Each engine decides what the bits mean.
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
