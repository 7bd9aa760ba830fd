//! The messages between the coordinator and a worker. Both ends are the same build.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use crate::ffi::ledger::Io;
use crate::limits::Limits;
use crate::locks::{Holding, Refusal};
use crate::script::Command;
use crate::transcript::{Output, PythonRun};

pub const DATABASE: &str = "main.db";

/// While a benchmark's `.repeat` makes progress, it says so about this often.
pub const HEARTBEAT: Duration = Duration::from_millis(50);

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Has no reply: a failure is the answer to the next job.
    Open(Opening),
    /// Each job gets its own reply, as soon as it is done.
    Work {
        jobs: Vec<Job>,
        now_ms: i64,
    },
    /// Ends a sleep.
    Wake {
        now_ms: i64,
    },
    Close,
    Python(PythonJob),
}

#[derive(Serialize, Deserialize)]
pub struct Opening {
    pub folder: PathBuf,
    pub seed: [u8; 32],
    pub limits: Limits,
    /// A benchmark's case: sync for real, and spend no time on rows.
    pub measuring: bool,
    /// Bound from the start, with their prefixes.
    pub parameters: Vec<(String, f64)>,
}

#[derive(Serialize, Deserialize)]
pub enum Job {
    Step {
        command: Arc<Command>,
        rows: usize,
        shares_line: bool,
    },
    /// A query for a value in prose. It must leave no trace.
    Value(String),
    /// Fails if a copy of the files could not be rolled back to what is committed.
    CheckCopy,
    /// Lets SQLite roll back or checkpoint these databases, which were copied while in use.
    Recover(Vec<String>),
}

#[derive(Serialize, Deserialize)]
pub struct PythonJob {
    pub interpreter: PathBuf,
    pub code: String,
    /// Where it runs.
    pub folder: PathBuf,
    /// An empty folder for files that the block should not see.
    pub private_folder: PathBuf,
    pub limits: Limits,
}

#[derive(Serialize, Deserialize)]
pub enum PythonReply {
    Ran(PythonRun),
    NoInterpreter,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Done(Box<Done>),
    /// The job goes on after a [`Request::Wake`].
    Sleeping {
        duration: Duration,
        holdings: Vec<Holding>,
        refusal: Option<Refusal>,
    },
    Heartbeat,
    Python(Box<PythonReply>),
}

#[derive(Default, Serialize, Deserialize)]
pub struct Done {
    pub output: Output,
    pub holdings: Vec<Holding>,
    /// The last lock refused since the job began or last slept.
    pub refusal: Option<Refusal>,
    pub in_transaction: bool,
    pub io: Io,
    pub elapsed: Duration,
}
