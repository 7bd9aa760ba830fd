//! The messages between the coordinator and a worker. Both ends are the same build.

use std::io::{self, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::ffi::ledger::Io;
use crate::ffi::locks::{Holding, Refusal};
use crate::limits::Limits;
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

/// One end of a socket that carries messages, each after its length.
pub struct Channel {
    socket: BufReader<UnixStream>,
    outgoing: Vec<u8>,
}

impl Channel {
    pub fn new(socket: UnixStream) -> Self {
        Self { socket: BufReader::new(socket), outgoing: Vec::new() }
    }

    /// Holds a message back until the next `send`, which saves waking the other side twice.
    pub fn queue(&mut self, message: &impl Serialize) {
        let bytes = postcard::to_stdvec(message).expect("messages are plain data");
        self.outgoing.extend(bytes.len().to_ne_bytes());
        self.outgoing.extend(bytes);
    }

    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.queue(message);
        self.socket.get_mut().write_all(&std::mem::take(&mut self.outgoing))
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut length = [0; size_of::<usize>()];
        self.socket.read_exact(&mut length)?;
        let mut bytes = vec![0; usize::from_ne_bytes(length)];
        self.socket.read_exact(&mut bytes)?;
        postcard::from_bytes(&bytes).map_err(io::Error::other)
    }
}
