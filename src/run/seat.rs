//! One client's place at a database: its process, if it has one now, and what that holds.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::Runner;
use super::database::Database;
use super::pool::Worker;
use crate::limits::Limits;
use crate::locks::{Holding, Level, Refusal};
use crate::transcript::{Actor, Code, Error, Held, Lock, Output};
use crate::worker::protocol::{DATABASE, Done, Io, Job, Opening, Reply, Request};

pub struct Seat {
    pub actor: Actor,
    /// Names its stream of random numbers.
    stream: String,
    /// A benchmark's case, which gets a process of its own and real syncs.
    pub measuring: bool,
    worker: Option<Worker>,
    processes_started: u32,
    unanswered: usize,
    pub holdings: Vec<Holding>,
    pub in_transaction: bool,
    pub bails: bool,
    /// Its script is over, and the rest of its steps do not run.
    pub is_stopped: bool,
    pub waiting: Option<Waiting>,
    /// On the virtual clock: when its last step ended.
    pub idle_since: Duration,
    /// Real time that the current step has taken, over all its retries.
    step_time: Duration,
    pub spent: Spent,
}

/// A step that is asleep in SQLite's busy handler.
pub struct Waiting {
    pub step: usize,
    /// On the virtual clock: when it began, and when it retries.
    pub since: Duration,
    pub due: Duration,
    pub refusal: Option<Refusal>,
}

/// What a seat's work has cost, as its worker measured it.
#[derive(Clone, Copy, Default)]
pub struct Spent {
    pub time: Duration,
    pub io: Io,
}

pub enum Answer {
    Done(Box<Output>, Option<Refusal>),
    Sleeping(Duration, Option<Refusal>),
    /// The process died, or was killed for taking too long.
    Lost(Error),
}

impl Seat {
    pub fn new(actor: Actor, stream: &str, now: Duration) -> Self {
        Self {
            idle_since: now,
            actor,
            stream: stream.into(),
            measuring: false,
            worker: None,
            processes_started: 0,
            unanswered: 0,
            holdings: Vec::new(),
            in_transaction: false,
            bails: false,
            is_stopped: false,
            waiting: None,
            step_time: Duration::ZERO,
            spent: Spent::default(),
        }
    }

    /// Hands over jobs, first starting a process with a new connection if there is none.
    pub fn submit(
        &mut self,
        jobs: Vec<Job>,
        now_ms: i64,
        runner: &Runner,
        database: &Database,
    ) -> Result<()> {
        if self.worker.is_none() {
            let mut worker =
                if self.measuring { runner.pool.start()? } else { runner.pool.take()? };
            worker.queue(&Request::Open(Opening {
                folder: database.folder.path().into(),
                seed: database.history.seed(
                    runner.config.seed,
                    &self.stream,
                    self.processes_started,
                ),
                limits: runner.config.limits,
                measuring: self.measuring,
                parameters: database.history.parameters.clone(),
            }));
            self.processes_started += 1;
            self.worker = Some(worker);
        }
        self.unanswered += jobs.len();
        self.send(&Request::Work { jobs, now_ms });
        Ok(())
    }

    pub fn wake(&mut self, now_ms: i64) {
        self.send(&Request::Wake { now_ms });
    }

    fn send(&mut self, request: &Request) {
        self.worker.iter_mut().for_each(|worker| worker.send(request));
    }

    /// Whether every job that was handed over has been answered.
    pub fn is_idle(&self) -> bool {
        self.unanswered == 0
    }

    /// Waits until the oldest unanswered job finishes or sleeps.
    pub fn listen(&mut self, limits: &Limits) -> Answer {
        let worker = self.worker.as_mut().expect("a job was submitted");
        let asked = Instant::now();
        let reply = worker.receive(limits);
        self.step_time += asked.elapsed();
        let error = match reply {
            Ok(Reply::Done(done)) => {
                let Done { output, holdings, refusal, in_transaction, io, elapsed } = *done;
                (self.holdings, self.in_transaction) = (holdings, in_transaction);
                self.spent.time += elapsed;
                self.spent.io += io;
                self.unanswered -= 1;
                self.step_time = Duration::ZERO;
                return Answer::Done(Box::new(output), refusal);
            }
            Ok(Reply::Sleeping { duration, holdings, refusal })
                if self.step_time <= limits.time =>
            {
                self.holdings = holdings;
                return Answer::Sleeping(duration, refusal);
            }
            Ok(Reply::Sleeping { .. }) => limits.time_error(),
            Ok(Reply::Heartbeat | Reply::Python(_)) => {
                Error::new(Code::Machine, "the worker answered out of turn")
            }
            Err(error) => error,
        };
        self.kill();
        Answer::Lost(error)
    }

    /// SIGKILL. By the time this returns, the kernel has let go of the process's locks.
    pub fn kill(&mut self) {
        (self.worker, self.unanswered, self.step_time) = (None, 0, Duration::ZERO);
        self.holdings.clear();
        (self.in_transaction, self.bails) = (false, false);
    }

    /// Closes the connection, as a program does when it ends. The process can then serve another.
    pub fn close(&mut self, runner: &Runner) -> Result<()> {
        if self.worker.is_some() {
            self.unanswered += 1;
            self.send(&Request::Close);
            match self.listen(&runner.config.limits) {
                Answer::Done(..) => {}
                Answer::Sleeping(..) => anyhow::bail!("a connection waited while closing"),
                Answer::Lost(error) => {
                    anyhow::bail!("while closing a connection, {}", error.message)
                }
            }
        }
        if let Some(worker) = self.worker.take().filter(|_| !self.measuring) {
            runner.pool.give_back(worker);
        }
        self.kill();
        Ok(())
    }

    pub fn blocks(&self, refusal: &Refusal) -> bool {
        self.holdings.iter().any(|holding| holding.blocks(refusal))
    }

    pub fn held(&self) -> Held {
        let mut held = Held { in_transaction: self.in_transaction, ..Held::default() };
        for holding in &self.holdings {
            match lock_in(holding) {
                Lock::None => {}
                lock if holding.file == DATABASE => held.main = held.main.max(lock),
                lock => held.attached.push((holding.file.clone(), lock)),
            }
        }
        held
    }
}

/// In WAL mode every connection keeps SHARED on the file, and the locks that matter are the index's.
fn lock_in(holding: &Holding) -> Lock {
    match (holding.level, holding.wal) {
        (Level::Exclusive, _) | (Level::Pending, Some(_)) => Lock::Exclusive,
        (_, Some(slots)) if slots.writes() => Lock::WalWrite,
        (_, Some(slots)) if slots.reads() => Lock::WalRead,
        (_, Some(_)) | (Level::None, None) => Lock::None,
        (Level::Shared, None) => Lock::Shared,
        (Level::Reserved, None) => Lock::Reserved,
        (Level::Pending, None) => Lock::Pending,
    }
}
