//! Waits for the sessions on one server to come to rest.
//!
//! Several sessions may run at once when a lock is freed, so nothing is reported until each has
//! finished or the server says that it is waiting. Where the server allows it, waiters are held
//! back during a step, and those that the step has freed then go on one at a time.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::process::pause_after;
use super::watchdog::Watchdog;
use super::{PREPARED_TRANSACTION, Server, SessionId, Waits};
use crate::limits::Limits;
use crate::process::lock;
use crate::transcript::Error;

pub struct Activity {
    pub server: Arc<dyn Server>,
    pub limits: Limits,
    /// A new connection uses the database with this name.
    database: Mutex<String>,
    seats: Mutex<Vec<Arc<Mutex<Seat>>>>,
    jobs_given: AtomicU64,
    /// These sessions are held back, in the order in which their steps began.
    held: Mutex<VecDeque<SessionId>>,
    /// The sessions last came to rest like this, and nothing has disturbed them since.
    rest: Mutex<Option<Waits>>,
    watchdog: Mutex<Watchdog>,
}

/// What a connection and its thread both know.
#[derive(Clone, Copy, Default)]
pub struct Seat {
    pub session: Option<SessionId>,
    pub is_busy: bool,
    /// This many jobs had been given to the server before the connection's latest.
    turn: u64,
    pub is_cancelled: bool,
}

impl Activity {
    pub fn new(server: Arc<dyn Server>, database: &str, limits: Limits) -> Self {
        let (seats, jobs_given, held, rest, watchdog) = Default::default();
        Self {
            server,
            limits,
            database: Mutex::new(database.into()),
            seats,
            jobs_given,
            held,
            rest,
            watchdog,
        }
    }

    pub fn database(&self) -> String {
        lock(&self.database).clone()
    }

    pub fn use_database(&self, name: &str) {
        name.clone_into(&mut lock(&self.database));
    }

    pub fn jobs_given(&self) -> u64 {
        self.jobs_given.load(Ordering::SeqCst)
    }

    pub fn is_in_use(&self) -> bool {
        !lock(&self.seats).is_empty()
    }

    pub fn join(&self) -> Arc<Mutex<Seat>> {
        let seat = Arc::default();
        lock(&self.seats).push(Arc::clone(&seat));
        seat
    }

    /// `end` must end the seat's session. Whoever that frees then goes on in turn.
    pub fn leave(&self, seat: &Arc<Mutex<Seat>>, end: impl FnOnce()) {
        lock(&self.seats).retain(|other| !Arc::ptr_eq(other, seat));
        self.disturb();
        end();
        // Any failure recurs when a waiter is next looked at.
        _ = self.at_rest();
    }

    /// Must be called before the seat's thread gets a job.
    pub fn give(&self, seat: &Mutex<Seat>) {
        let turn = self.disturb();
        let mut seat = lock(seat);
        (seat.turn, seat.is_busy) = (turn, true);
    }

    fn disturb(&self) -> u64 {
        let waits = lock(&self.rest).take().unwrap_or_default();
        self.hold(&waits);
        self.jobs_given.fetch_add(1, Ordering::SeqCst)
    }

    /// Looks again after real time has passed, in which the server may have ended a session.
    pub fn look_anew(&self) {
        *lock(&self.rest) = None;
        // Any failure recurs when a waiter is next looked at.
        _ = self.at_rest();
    }

    /// Returns a copy of each seat, in the order in which their latest steps began.
    fn seats(&self) -> Vec<Seat> {
        let mut seats: Vec<_> = lock(&self.seats).iter().map(|seat| *lock(seat)).collect();
        seats.sort_by_key(|seat| seat.turn);
        seats
    }

    fn hold(&self, waits: &Waits) {
        let mut held = lock(&self.held);
        let is_held =
            |id: &SessionId| held.contains(id) || waits.contains_key(id) && self.server.hold(*id);
        let is_at_work =
            |seat: &Seat| seat.is_busy || seat.session.is_some_and(|id| held.contains(&id));
        *held = self
            .seats()
            .into_iter()
            .filter(is_at_work)
            .filter_map(|seat| seat.session)
            .filter(is_held)
            .collect();
    }

    /// Counts the time that a statement has just run towards the next look at disk and memory.
    pub fn watch(&self, ran: Duration) -> Result<(), Error> {
        lock(&self.watchdog).watch(ran, self.server.process(), &self.limits)
    }

    pub fn look_at_disk(&self) -> Result<(), Error> {
        lock(&self.watchdog).look_at_disk(self.server.process(), &self.limits)
    }

    /// Waits until no session is running, and returns who waits for whom.
    pub fn at_rest(&self) -> Result<Waits, Error> {
        let busy = self.seats().into_iter().filter(|seat| seat.is_busy);
        let busy: Vec<_> = busy.map(|seat| seat.session).collect();
        let still_holds = |waits: &Waits| {
            busy.len() == waits.len() && waits.keys().all(|id| busy.contains(&Some(*id)))
        };
        if let Some(waits) = lock(&self.rest).clone().filter(still_holds) {
            return Ok(waits);
        }
        let waits = self.settle();
        lock(&self.held).drain(..).for_each(|session| self.server.release(session));
        self.server.rest();
        *lock(&self.rest) = waits.as_ref().ok().cloned();
        waits
    }

    fn settle(&self) -> Result<Waits, Error> {
        let (started, mut watched, mut previous) = (Instant::now(), Instant::now(), None);
        loop {
            let now = self.look()?;
            // A look is not atomic, so two must agree.
            let is_sure = now == previous || now.as_ref().is_some_and(Waits::is_empty);
            match now {
                Some(waits) if is_sure && self.release_next(&waits) => previous = None,
                Some(waits) if is_sure && !will_end_by_itself(&waits) => return Ok(waits),
                _ if started.elapsed() > self.limits.time => return Err(self.limits.time_error()),
                _ => previous = now,
            }
            pause_after(started);
            self.watch(std::mem::replace(&mut watched, Instant::now()).elapsed())?;
        }
    }

    /// Returns the waits, unless a session that is not held back is running.
    fn look(&self) -> Result<Option<Waits>, Error> {
        let (busy, idle): (Vec<_>, Vec<_>) =
            self.seats().into_iter().partition(|seat| seat.is_busy);
        let Some(busy) = busy.iter().map(|seat| seat.session).collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        let idle: Vec<_> = idle.iter().filter_map(|seat| seat.session).collect();
        let waits =
            self.server.waits(&busy, &idle).map_err(|error| self.server.process().lost(error))?;
        let Some(mut waits) = waits else { return Ok(None) };
        // Any other blocker is a session that is ending, or work of the server's own.
        let lasts =
            |id: &SessionId| *id == PREPARED_TRANSACTION || busy.contains(id) || idle.contains(id);
        waits.retain(|_, wait| {
            wait.blockers.retain(lasts);
            !wait.blockers.is_empty() || wait.timeout == Some(Duration::ZERO)
        });
        let held = lock(&self.held);
        Ok(busy.iter().all(|id| waits.contains_key(id) || held.contains(id)).then_some(waits))
    }

    /// Lets the first session that has been freed go on, or else all. Says whether any was held.
    fn release_next(&self, waits: &Waits) -> bool {
        let freed = lock(&self.held).iter().copied().find(|session| !waits.contains_key(session));
        if freed.is_some() {
            self.hold(waits);
        }
        let mut held = lock(&self.held);
        let (released, kept): (VecDeque<_>, _) =
            held.iter().partition(|id| freed.is_none_or(|freed| freed == **id));
        *held = kept;
        released.iter().for_each(|session| self.server.release(*session));
        !released.is_empty()
    }
}

/// Says whether a wait is about to time out, or the server is about to break a deadlock.
fn will_end_by_itself(waits: &Waits) -> bool {
    let mut left: Vec<_> = waits.keys().collect();
    while let Some(index) = left
        .iter()
        .position(|session| !waits[session].blockers.iter().any(|blocker| left.contains(&blocker)))
    {
        left.swap_remove(index);
    }
    !left.is_empty() || waits.values().any(|wait| wait.timeout == Some(Duration::ZERO))
}
