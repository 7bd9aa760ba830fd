//! A connection to a server, on its own thread so that a statement can wait while others go on.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::activity::{Activity, Seat};
use super::client::{Finished, ServerClient};
use super::watchdog::TICK;
use super::{LockWait, SessionId};
use crate::engine::{Answer, Connection, Job, Locks, Parameters, Profile, Status};
use crate::process::lock;
use crate::transcript::{Code, Dialect, Error, ErrorClass};

/// This wait outlasts any timeout on the virtual clock.
const NEVER: Duration = Duration::from_secs(1 << 40);

/// Most statements end this soon, and a server says nothing of a wait before.
const MOMENT: Duration = Duration::from_millis(1);

type Errand = (Job, Parameters);

pub struct ServerConnection {
    activity: Arc<Activity>,
    seat: Arc<Mutex<Seat>>,
    is_alone: bool,
    /// The thread ends once its jobs have no sender.
    thread: Option<(Sender<Errand>, JoinHandle<()>)>,
    /// Each job is sent once the last has been answered, so that a limit stops the job at fault.
    unsent: VecDeque<Errand>,
    answers: Receiver<Finished>,
    /// This answer has come, and is held until every session is at rest.
    early_answer: Option<Finished>,
    status: Status,
    wait: Option<LockWait>,
    /// The virtual clock has reached the end of the wait.
    is_due: bool,
}

/// One lock, named after the session, stands for all that the session holds.
fn locks_of(session: &SessionId) -> Locks {
    Locks { resource: session.to_string(), bits: 1 }
}

/// After these errors the session is gone, or is still sending what nobody will read.
fn is_final(error: &Error) -> bool {
    error.code == Code::Machine || error.code.is_limit()
}

impl ServerConnection {
    pub fn new(activity: Arc<Activity>, dialect: Dialect, profile: Profile) -> Self {
        let ((jobs, inbox), (outbox, answers)) = (channel(), channel());
        let (seat, is_alone) = (activity.join(), profile.is_alone);
        let mut client = ServerClient::new(&activity, &seat, dialect, profile);
        let own_seat = Arc::clone(&seat);
        let thread = std::thread::spawn(move || {
            for (job, parameters) in inbox {
                let finished = client.perform(&job, parameters);
                let is_last = finished.output.error.as_ref().is_some_and(is_final);
                // Under the lock, a job is finished exactly when its answer can be had.
                let mut seat = lock(&own_seat);
                seat.is_busy = false;
                _ = outbox.send(finished);
                if is_last || seat.is_cancelled {
                    break;
                }
            }
        });
        let (thread, (unsent, status)) = (Some((jobs, thread)), Default::default());
        Self {
            activity,
            seat,
            is_alone,
            thread,
            unsent,
            answers,
            early_answer: None,
            status,
            wait: None,
            is_due: false,
        }
    }

    fn look(&mut self) -> Result<(), Error> {
        let mut waits = self.activity.at_rest()?;
        let session = lock(&self.seat).session;
        self.status.holds = session.iter().map(locks_of).collect();
        self.wait = session.and_then(|session| waits.remove(&session));
        if let Some(wait) = &self.wait {
            self.status.hindered_by = wait.blockers.iter().map(locks_of).collect();
        }
        Ok(())
    }

    /// Ignores a timeout beyond the time limit, which could never be seen to run out.
    fn timeout(&self, wait: &LockWait) -> Option<Duration> {
        wait.timeout.filter(|timeout| *timeout <= self.activity.limits.time)
    }

    fn receive(&mut self, patience: Duration) -> Result<Finished, Error> {
        let started = Instant::now();
        loop {
            let since = Instant::now();
            let received =
                self.early_answer.take().map_or_else(|| self.answers.recv_timeout(TICK), Ok);
            self.activity.watch(since.elapsed())?;
            match received {
                Ok(finished) => return Ok(finished),
                Err(RecvTimeoutError::Timeout) if started.elapsed() < patience => {}
                Err(_) => return Err(self.activity.limits.time_error()),
            }
        }
    }

    fn answer(&mut self) -> Result<Answer, Error> {
        if let (Some(job), Some((sender, _))) = (self.unsent.pop_front(), &self.thread) {
            self.activity.give(&self.seat);
            _ = sender.send(job);
            let sent = Instant::now();
            self.early_answer = self.answers.recv_timeout(MOMENT).ok();
            if self.is_alone {
                self.activity.watch(sent.elapsed())?;
            }
        }
        let mut patience = self.activity.limits.time;
        let expiring = self.wait.take().filter(|_| std::mem::take(&mut self.is_due));
        if let Some(wait) = &expiring {
            let endless = || {
                Error::new(
                    Code::EndlessWait,
                    "this step waits for a lock, and nothing can end that wait",
                )
                .hint(
                    "end the other client's transaction first, or give this client a \
                    `.timeout` (mdbook-sqlite cannot see a timeout that is set inside a \
                    function)",
                )
            };
            patience += self.timeout(wait).ok_or_else(endless)?;
        } else if !self.is_alone {
            self.look()?;
            if let Some(wait) = &self.wait {
                return Ok(Answer::Waiting(self.timeout(wait).unwrap_or(NEVER)));
            }
        }
        let Finished { output, in_transaction, timed_out_after, inputs, returned, assigned } =
            self.receive(patience)?;
        self.status.timed_out_after = timed_out_after;
        (self.status.returned, self.status.assigned) = (returned, assigned);
        (self.status.held.in_transaction, self.status.inputs) = (in_transaction, inputs);
        match &output.error {
            Some(error) if is_final(error) => return Err(error.clone()),
            Some(error) if error.code.class() == ErrorClass::Lock => {}
            // `GET_LOCK` gives up without an error.
            None if expiring.is_some_and(|wait| wait.gives_up_quietly) => {}
            _ => self.status.hindered_by.clear(),
        }
        Ok(Answer::Done(Box::new(output)))
    }
}

impl Connection for ServerConnection {
    fn submit(&mut self, jobs: Vec<Job>, parameters: Parameters, _: i64) {
        self.status.hindered_by.clear();
        self.unsent.extend(jobs.into_iter().map(|job| (job, parameters.clone())));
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
        let Some((jobs, thread)) = self.thread.take() else { return };
        self.activity.leave(&self.seat, || {
            let mut seat = lock(&self.seat);
            seat.is_cancelled = true;
            let busy = seat.session.filter(|_| seat.is_busy);
            drop((seat, jobs));
            busy.into_iter().for_each(|session| self.activity.server.interrupt(session));
            _ = thread.join();
        });
    }
}
