//! Worker processes, and the idle ones kept for reuse.

use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Child;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process_group};

use super::pin;
use super::scratch::start_again;
use crate::limits::Limits;
use crate::transcript::{Code, Error};
use crate::worker::channel::Channel;
use crate::worker::protocol::{HEARTBEAT, Reply, Request};

pub struct Pool {
    idle: Mutex<Vec<Worker>>,
    time_limit: Duration,
}

impl Pool {
    pub fn new(time_limit: Duration) -> Self {
        Self { idle: Mutex::default(), time_limit }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Worker>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A worker that is pinned as this thread is.
    pub fn take(&self) -> Result<Worker> {
        let mut idle = self.idle();
        let found = idle.iter().rposition(|worker| worker.core == pin::current());
        let found = found.map(|index| idle.remove(index));
        drop(idle);
        found.map_or_else(|| self.start(), Ok)
    }

    /// The worker must have no connection open.
    pub fn give_back(&self, worker: Worker) {
        self.idle().push(worker);
    }

    /// A process that has run nothing yet.
    pub fn start(&self) -> Result<Worker> {
        let mut command = start_again("worker")?;
        let mut start = || -> io::Result<Worker> {
            let (ours, theirs) = UnixStream::pair()?;
            // The watchdog. A heartbeat can be that much older than the iteration it vouches for.
            ours.set_read_timeout(Some(self.time_limit + HEARTBEAT))?;
            // Temporary files go beside the database, and 'localtime' is the same everywhere.
            let child = command
                .envs([("SQLITE_TMPDIR", "."), ("TZ", "UTC")])
                .stdout(OwnedFd::from(theirs))
                .spawn()?;
            Ok(Worker {
                child,
                channel: Channel::new(ours),
                core: pin::current(),
                is_reaped: false,
            })
        };
        start().context("cannot start a worker process; try a lower `jobs`")
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // All at once, so that they do not take turns at exiting.
        self.idle().iter().for_each(Worker::kill);
    }
}

/// Dropping a worker kills it, with any process that it started, and waits until it is gone.
pub struct Worker {
    child: Child,
    channel: Channel,
    core: Option<usize>,
    /// After that its id may belong to someone else.
    is_reaped: bool,
}

impl Worker {
    /// Sends a request that has no reply, along with the next one.
    pub fn queue(&mut self, request: &Request) {
        self.channel.queue(request);
    }

    pub fn send(&mut self, request: &Request) {
        // This fails only if the worker has died, which `receive` reports.
        _ = self.channel.send(request);
    }

    /// Waits for the next reply. After an error the worker is of no further use.
    pub fn receive(&mut self, limits: &Limits) -> Result<Reply, Error> {
        let mut reply = self.channel.receive();
        while matches!(reply, Ok(Reply::Heartbeat)) {
            reply = self.channel.receive();
        }
        reply.map_err(|error| match error.kind() {
            ErrorKind::WouldBlock | ErrorKind::TimedOut => limits.time_error(),
            _ => Error::new(Code::Machine, format!("the worker process died ({})", self.reap())),
        })
    }

    fn kill(&self) {
        if !self.is_reaped {
            _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        }
    }

    /// Says how it ended.
    fn reap(&mut self) -> String {
        self.kill();
        self.is_reaped = true;
        self.child.wait().map_or_else(|error| error.to_string(), |status| status.to_string())
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.reap();
    }
}
