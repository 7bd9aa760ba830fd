//! One database of a chapter: an image, which becomes a running server when something connects.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;

use super::activity::Activity;
use super::connection::ServerConnection;
use super::{FIRST_DATABASE, Image, Installation, Server};
use crate::engine::{Connection, Engine, Profile, Storage, Unavailable, Waiters};
use crate::limits::Limits;
use crate::process::lock;
use crate::transcript::Version;

struct ServerEngine {
    installation: Installation,
    limits: Limits,
    exact_copies: Mutex<usize>,
    copy_dropped: Condvar,
}

pub fn engine(installation: Installation, limits: Limits) -> Box<dyn Engine> {
    let (exact_copies, copy_dropped) = Default::default();
    Box::new(Arc::new(ServerEngine { installation, limits, exact_copies, copy_dropped }))
}

impl Engine for Arc<ServerEngine> {
    fn empty(&self) -> Result<Box<dyn Storage>, Unavailable> {
        let image = Arc::clone(&self.installation.image);
        let state = State::Stopped(Stopped {
            image,
            database: FIRST_DATABASE.into(),
            spares: Spares::default(),
        });
        Ok(Box::new(ServerStorage { engine: Arc::clone(self), state: state.into(), lender: None }))
    }
}

/// Running servers that have been reset to one image.
type Spares = Arc<Mutex<Vec<Arc<dyn Server>>>>;

#[derive(Clone)]
struct Stopped {
    image: Arc<dyn Image>,
    /// A new connection uses the database with this name.
    database: String,
    spares: Spares,
}

enum State {
    Stopped(Stopped),
    /// The latest copy serves again until more jobs have been given than the number beside it.
    Running(Arc<Activity>, Option<(u64, Arc<dyn Image>)>),
}

struct ServerStorage {
    engine: Arc<ServerEngine>,
    state: Mutex<State>,
    /// An exact copy takes its server from these spares if it can, and gives it back.
    lender: Option<Spares>,
}

impl ServerStorage {
    /// Returns what is committed. A server that nothing is connected to stops.
    fn stopped(&self) -> Result<Stopped> {
        let mut state = lock(&self.state);
        let (activity, latest) = match &mut *state {
            State::Stopped(stopped) => return Ok(stopped.clone()),
            State::Running(activity, latest) => (activity, latest),
        };
        let (database, jobs, is_in_use) =
            (activity.database(), activity.jobs_given(), activity.is_in_use());
        let image = match latest.take().filter(|(then, _)| is_in_use && *then == jobs) {
            Some((_, image)) => image,
            None => (activity.server.image(is_in_use.then_some(&database)))
                .map_err(|error| activity.server.process().explain(error))?,
        };
        *latest = Some((jobs, Arc::clone(&image)));
        let stopped = Stopped { image, database, spares: Spares::default() };
        if !is_in_use {
            *state = State::Stopped(stopped.clone());
        }
        Ok(stopped)
    }

    fn copy(&self, original: Stopped, lender: Option<Spares>) -> Box<dyn Storage> {
        let state = State::Stopped(Stopped { spares: Spares::default(), ..original }).into();
        Box::new(Self { engine: Arc::clone(&self.engine), state, lender })
    }
}

impl Storage for ServerStorage {
    fn version(&self) -> Version {
        self.engine.installation.version.clone()
    }

    fn reports_locks(&self) -> bool {
        false
    }

    fn waiters(&self) -> Waiters {
        if self.engine.installation.chooses_among_waiters {
            Waiters::Compete
        } else {
            Waiters::GoInTurn
        }
    }

    fn connect(&self, profile: Profile) -> Result<Box<dyn Connection>> {
        let mut state = lock(&self.state);
        let activity = match &*state {
            State::Running(activity, _) => Arc::clone(activity),
            State::Stopped(Stopped { image, database, .. }) => {
                let spare = self.lender.as_ref().and_then(|spares| lock(spares).pop());
                let server = spare.map_or_else(|| image.start(self.lender.is_some()), Ok)?;
                let activity = Arc::new(Activity::new(server, database, self.engine.limits));
                *state = State::Running(Arc::clone(&activity), None);
                activity
            }
        };
        Ok(Box::new(ServerConnection::new(activity, self.version().dialect, profile)))
    }

    fn committed_copy(&self) -> Result<Box<dyn Storage>> {
        Ok(self.copy(self.stopped()?, None))
    }

    fn exact_copy(&self) -> Result<Box<dyn Storage>> {
        let (original, engine) = (self.stopped()?, &self.engine);
        let is_full = |copies: &mut usize| *copies >= engine.installation.most_copies;
        let copies = engine.copy_dropped.wait_while(lock(&engine.exact_copies), is_full);
        *copies.unwrap_or_else(PoisonError::into_inner) += 1;
        let lender = Arc::clone(&original.spares);
        Ok(self.copy(original, Some(lender)))
    }

    fn set_aside(&self) -> Result<()> {
        self.stopped().map(drop)
    }

    fn sleep(&self, real_time_left: Duration) {
        std::thread::sleep(real_time_left);
        if let State::Running(activity, _) = &*lock(&self.state) {
            activity.look_anew();
        }
    }
}

impl Drop for ServerStorage {
    fn drop(&mut self) {
        let Some(spares) = &self.lender else { return };
        if let State::Running(activity, _) = &*lock(&self.state)
            && activity.server.reset()
        {
            lock(spares).push(Arc::clone(&activity.server));
        }
        *lock(&self.engine.exact_copies) -= 1;
        self.engine.copy_dropped.notify_one();
    }
}
