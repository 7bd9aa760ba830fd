//! Waits for the sessions on one database to come to rest.
//!
//! Several sessions may run at once when a lock is freed, so nothing is reported until each has
//! finished or the server says that it is waiting.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::home::until;
use super::{LockWait, Server, SessionId};
use crate::process::lock;
use crate::transcript::Error;

/// The number of unfinished jobs in each session.
#[derive(Default)]
pub struct Activity(Mutex<BTreeMap<SessionId, Arc<AtomicUsize>>>);

pub type Waits = BTreeMap<SessionId, LockWait>;

impl Activity {
    pub fn add(&self, session: SessionId) -> Arc<AtomicUsize> {
        Arc::clone(lock(&self.0).entry(session).or_default())
    }

    pub fn remove(&self, session: SessionId) {
        lock(&self.0).remove(&session);
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.0).is_empty()
    }

    fn busy(&self) -> Vec<SessionId> {
        let sessions = lock(&self.0);
        sessions
            .iter()
            .filter(|(_, jobs)| jobs.load(Ordering::SeqCst) > 0)
            .map(|(session, _)| *session)
            .collect()
    }

    /// Waits until no session is running, and returns who waits for whom.
    pub fn at_rest(&self, server: &Server) -> Result<Waits, Error> {
        let (started, mut previous) = (Instant::now(), None);
        let poll = || {
            let busy = self.busy();
            if busy.is_empty() {
                return Ok(Some(Ok(Waits::new())));
            }
            let mut waits = server.driver.waits(&busy)?;
            waits.values_mut().for_each(|wait| {
                wait.blockers.retain(|blocker| lock(&self.0).contains_key(blocker))
            });
            // A session with a zero timeout is about to be refused.
            waits.retain(|_, wait| {
                !wait.blockers.is_empty() && wait.timeout != Some(Duration::ZERO)
            });
            // The server will soon break a cycle. A look is not atomic, so two must agree.
            let rests =
                waits.keys().eq(&busy) && !has_cycle(&waits) && previous.as_ref() == Some(&waits);
            previous = Some(waits.clone());
            Ok(match rests {
                true => Some(Ok(waits)),
                false => (started.elapsed() > server.limits.time)
                    .then(|| Err(server.limits.time_error())),
            })
        };
        until(poll).map_err(|error| server.driver.home().lost(error))?
    }
}

fn has_cycle(waits: &Waits) -> bool {
    let mut left: Vec<_> = waits.keys().collect();
    while let Some(index) = left
        .iter()
        .position(|session| !waits[session].blockers.iter().any(|blocker| left.contains(&blocker)))
    {
        left.swap_remove(index);
    }
    !left.is_empty()
}
