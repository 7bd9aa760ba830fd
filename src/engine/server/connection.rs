//! A connection to a server, on its own thread so that a statement can wait while others go on.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use anyhow::Result;

use super::activity::Activity;
use super::jobs::ServerClient;
use super::{Link, LockWait, Server, SessionId};
use crate::engine::{Answer, Connection, Job, Locks, Status};
use crate::transcript::{Code, Error, ErrorClass, Output};

/// This wait outlasts any timeout on the virtual clock.
const NEVER: Duration = Duration::from_secs(1 << 40);

pub struct ServerConnection {
    id: SessionId,
    server: Arc<Server>,
    sessions: Arc<Activity>,
    is_alone: bool,
    jobs: Sender<Job>,
    unfinished: Arc<AtomicUsize>,
    /// The flag says whether a transaction is open after the job.
    answers: Receiver<(Output, bool)>,
    status: Status,
    wait: Option<LockWait>,
    /// The virtual clock has reached the end of the wait.
    is_due: bool,
}

/// One lock, named after the session, stands for all that the session holds.
fn locks_of(session: &SessionId) -> Locks {
    Locks { resource: session.to_string(), bits: 1 }
}

impl ServerConnection {
    pub fn new(
        link: Box<dyn Link>,
        server: &Arc<Server>,
        sessions: &Arc<Activity>,
        database: &str,
        is_alone: bool,
    ) -> Self {
        let (id, (jobs, inbox), (outbox, answers)) = (link.id(), channel(), channel());
        let (unfinished, dialect) = (sessions.add(id), server.driver.version().dialect);
        let mut session = ServerClient {
            link,
            dialect,
            limits: server.limits,
            database: database.into(),
            parameters: Default::default(),
        };
        let jobs_left = Arc::clone(&unfinished);
        std::thread::spawn(move || {
            for job in inbox {
                let output = session.perform(&job);
                // Past a limit, the server is still at work on the statement.
                let is_over = !output.error.as_ref().is_some_and(|error| error.code.is_limit());
                _ = outbox
                    .send((output, is_over && session.link.in_transaction().unwrap_or(false)));
                jobs_left.fetch_sub(1, Ordering::SeqCst);
            }
        });
        let status = Status { holds: vec![locks_of(&id)], ..Status::default() };
        Self {
            id,
            server: Arc::clone(server),
            sessions: Arc::clone(sessions),
            is_alone,
            jobs,
            unfinished,
            answers,
            status,
            wait: None,
            is_due: false,
        }
    }

    fn look(&mut self) -> Result<(), Error> {
        self.wait = self.sessions.at_rest(&self.server)?.remove(&self.id);
        if let Some(wait) = &self.wait {
            self.status.hindered_by = wait.blockers.iter().map(locks_of).collect();
        }
        Ok(())
    }

    /// Ignores a timeout beyond the time limit, which could never be seen to run out.
    fn timeout(&self, wait: &LockWait) -> Option<Duration> {
        wait.timeout.filter(|timeout| *timeout <= self.server.limits.time)
    }

    fn answer(&mut self) -> Result<Answer, Error> {
        let limits = self.server.limits;
        let mut patience = limits.time;
        if let Some(wait) = self.wait.take().filter(|_| std::mem::take(&mut self.is_due)) {
            let endless = || {
                Error::new(
                    Code::EndlessWait,
                    "this step waits for a lock, and nothing can end that wait",
                )
                .hint("end the other client's transaction first, or give this one a `.timeout`")
            };
            patience += self.timeout(&wait).ok_or_else(endless)?;
        } else if !self.is_alone {
            self.look()?;
            if let Some(wait) = &self.wait {
                return Ok(Answer::Waiting(self.timeout(wait).unwrap_or(NEVER)));
            }
        }
        let (output, in_transaction) =
            self.answers.recv_timeout(patience).map_err(|_| limits.time_error())?;
        self.status.held.in_transaction = in_transaction;
        match &output.error {
            // The session is gone, or is still sending what nobody will read.
            Some(error) if error.code == Code::Machine || error.code.is_limit() => {
                return Err(error.clone());
            }
            Some(error) if error.code.class() == ErrorClass::Lock => {}
            _ => self.status.hindered_by.clear(),
        }
        Ok(Answer::Done(Box::new(output)))
    }
}

impl Connection for ServerConnection {
    fn submit(&mut self, jobs: Vec<Job>, _: i64) {
        self.status.hindered_by.clear();
        self.unfinished.fetch_add(jobs.len(), Ordering::SeqCst);
        jobs.into_iter().for_each(|job| _ = self.jobs.send(job));
    }

    fn listen(&mut self) -> Answer {
        self.answer().unwrap_or_else(Answer::Lost)
    }

    fn wake(&mut self, _: i64) {
        self.is_due = self.wait.is_some();
    }

    fn look_again(&mut self) -> Option<Vec<Locks>> {
        // Any failure recurs when the connection is woken.
        if self.look().is_err() {
            self.wait = None;
        }
        Some(self.wait.iter().flat_map(|wait| &wait.blockers).map(locks_of).collect())
    }

    fn status(&self) -> &Status {
        &self.status
    }

    /// A server rolls back however a client leaves, so `drop` does all the work.
    fn close(self: Box<Self>) -> Result<Status> {
        Ok(Status::default())
    }
}

impl Drop for ServerConnection {
    fn drop(&mut self) {
        _ = self.server.driver.end(self.id);
        self.sessions.remove(self.id);
    }
}
