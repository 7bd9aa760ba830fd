//! A real database server that we start and stop. All but the [`Driver`] is the same for each.

mod activity;
mod connection;
mod home;
mod jobs;
#[cfg(feature = "mysql")]
pub mod mysql;
#[cfg(feature = "postgres")]
pub mod postgres;
mod rows;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use anyhow::Result;

use super::{Connection, Engine, Profile, Storage, Unavailable};
use crate::limits::Limits;
use crate::transcript::{Error, Value, Version};
use activity::Activity;
use connection::ServerConnection;
use home::Home;
use rows::Rows;

/// The server's own number for a connection.
type SessionId = u64;

/// Every database's name is this and a number. Blocks are shown [`SHOWN_NAME`] in its place.
const NAME_PREFIX: &str = "mdbooksqlite";
const SHOWN_NAME: &str = "book";

pub trait Driver: Send + Sync + 'static {
    fn home(&self) -> &Home;
    fn version(&self) -> Version;

    /// Makes a database: empty, or a copy of what is committed in another, which may be in use.
    fn create(&self, name: &str, original: Option<(&str, bool)>) -> Result<()>;
    fn remove(&self, name: &str) -> Result<()>;

    /// Connects as a user who cannot read the host's files or run programs.
    fn open(self: Arc<Self>, name: &str) -> Result<Box<dyn Link>>;
    /// Returns once the session is gone, and its locks with it.
    fn end(&self, session: SessionId) -> Result<()>;

    /// Those of these sessions that the server says are waiting for a lock.
    fn waits(&self, sessions: &[SessionId]) -> Result<BTreeMap<SessionId, LockWait>>;
}

#[derive(Clone, PartialEq, Eq)]
pub struct LockWait {
    blockers: Vec<SessionId>,
    timeout: Option<Duration>,
}

/// One session, as its driver has it.
pub trait Link: Send {
    fn id(&self) -> SessionId;
    /// Returns once the server has done all that the statement makes it do.
    fn run(&mut self, sql: &str, rows: &mut Rows) -> Result<(), Error>;
    fn in_transaction(&mut self) -> Result<bool, Error>;
    fn set_timeout(&mut self, ms: u32) -> Result<(), Error>;
    /// The value of an expression, and a literal that stands for it.
    fn evaluate(&mut self, expression: &str, limits: Limits) -> Result<(Value, String), Error>;
    /// The statements before and after a query that must leave no trace.
    fn read_only(&self, in_transaction: bool) -> [&'static [&'static str]; 2];
}

struct Server {
    driver: Arc<dyn Driver>,
    limits: Limits,
    databases_made: AtomicU32,
}

pub fn engine(driver: impl Driver, limits: Limits) -> Box<dyn Engine> {
    Box::new(Arc::new(Server {
        driver: Arc::new(driver),
        limits,
        databases_made: AtomicU32::new(0),
    }))
}

impl Engine for Arc<Server> {
    fn empty(&self) -> Result<Box<dyn Storage>, Unavailable> {
        Ok(self.database(None)?)
    }
}

impl Server {
    fn database(self: &Arc<Self>, original: Option<(&str, bool)>) -> Result<Box<dyn Storage>> {
        let name =
            format!("{NAME_PREFIX}{:07}", self.databases_made.fetch_add(1, Ordering::Relaxed));
        let database = ServerDatabase { server: Arc::clone(self), name, sessions: Arc::default() };
        self.driver
            .create(&database.name, original)
            .map_err(|error| self.driver.home().explain(error))?;
        Ok(Box::new(database))
    }
}

struct ServerDatabase {
    server: Arc<Server>,
    name: String,
    sessions: Arc<Activity>,
}

impl Storage for ServerDatabase {
    fn version(&self) -> Version {
        self.server.driver.version()
    }

    fn connect(&self, profile: Profile) -> Result<Box<dyn Connection>> {
        let driver = &self.server.driver;
        let link =
            Arc::clone(driver).open(&self.name).map_err(|error| driver.home().explain(error))?;
        Ok(Box::new(ServerConnection::new(
            link,
            &self.server,
            &self.sessions,
            &self.name,
            profile.is_alone,
        )))
    }

    fn committed_copy(&self) -> Result<Box<dyn Storage>> {
        self.server.database(Some((&self.name, !self.sessions.is_empty())))
    }

    fn exact_copy(&self) -> Result<Box<dyn Storage>> {
        self.committed_copy()
    }

    fn reports_locks(&self) -> bool {
        false
    }

    fn sleep(&self, real_time_left: Duration) {
        std::thread::sleep(real_time_left);
    }
}

impl Drop for ServerDatabase {
    fn drop(&mut self) {
        // Failing that, it goes with the server's folder.
        _ = self.server.driver.remove(&self.name);
    }
}
