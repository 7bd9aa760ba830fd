//! Worker processes, and the idle ones kept for reuse.

use std::io::{self, ErrorKind};
use std::process::Child;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::channel::Channel;
use super::{lock, os, pin, start_again};
use crate::limits::Limits;
use crate::transcript::{Code, Error};

pub struct Pool {
    role: &'static str,
    idle: Mutex<Vec<Worker>>,
    /// A worker may stay silent for this long.
    patience: Duration,
}

impl Pool {
    pub fn new(role: &'static str, patience: Duration) -> Self {
        Self { role, idle: Mutex::default(), patience }
    }

    pub fn take(&self) -> Result<Worker> {
        let mut idle = lock(&self.idle);
        let found = idle.iter().rposition(|worker| worker.core == pin::current());
        let found = found.map(|index| idle.remove(index));
        drop(idle);
        found.map_or_else(|| self.start(), Ok)
    }

    /// The worker must have no connection open.
    pub fn give_back(&self, worker: Worker) {
        lock(&self.idle).push(worker);
    }

    pub fn start(&self) -> Result<Worker> {
        let mut command = start_again(self.role)?;
        let mut start = || -> io::Result<Worker> {
            // 'localtime' is then the same everywhere.
            command.envs([os::SQLITE_TEMPORARIES, ("TZ", "UTC")]);
            let (family, child, socket) = os::Family::start(&mut command, self.patience)?;
            Ok(Worker {
                child,
                family: Some(family),
                channel: Channel::new(socket),
                core: pin::current(),
            })
        };
        start().context("cannot start a worker process; try a lower `jobs` setting in book.toml")
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // Killing all the workers first lets them exit in parallel.
        lock(&self.idle).iter_mut().for_each(Worker::kill);
    }
}

/// Dropping a worker kills it, with any process that it started, and waits until it is gone.
pub struct Worker {
    child: Child,
    /// This is `None` once the worker has been killed.
    family: Option<os::Family>,
    channel: Channel,
    core: Option<usize>,
}

impl Worker {
    pub fn queue(&mut self, request: &impl Serialize) {
        self.channel.queue(request);
    }

    pub fn send(&mut self, request: &impl Serialize) {
        // This fails only if the worker has died, which `receive` reports.
        _ = self.channel.send(request);
    }

    /// After an error the worker is of no further use.
    pub fn receive<T: DeserializeOwned>(&mut self, limits: &Limits) -> Result<T, Error> {
        self.channel.receive().map_err(|error| match error.kind() {
            ErrorKind::WouldBlock | ErrorKind::TimedOut => limits.time_error(),
            _ => Error::new(Code::Machine, format!("the worker process died ({})", self.reap())),
        })
    }

    fn kill(&mut self) {
        self.family = None;
    }

    fn reap(&mut self) -> String {
        self.kill();
        self.child.wait().map_or_else(|error| error.to_string(), |status| status.to_string())
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.reap();
    }
}
