//! The database servers that we start and stop. They differ only in their [`Driver`].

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

/// A database's name is this prefix and a number. Output shows [`SHOWN_NAME`] instead.
const NAME_PREFIX: &str = "mdbooksqlite";
const SHOWN_NAME: &str = "book";

pub trait Driver: Send + Sync + 'static {
    fn home(&self) -> &Home;
    fn version(&self) -> Version;

    /// `original` names a database whose committed data to copy, and says whether it is in use.
    fn create(&self, name: &str, original: Option<(&str, bool)>) -> Result<()>;
    fn remove(&self, name: &str) -> Result<()>;

    /// Connects as a user who cannot read the host's files or run programs.
    fn open(self: Arc<Self>, name: &str) -> Result<Box<dyn Link>>;
    /// Returns once the session and its locks are gone.
    fn end(&self, session: SessionId) -> Result<()>;

    fn waits(&self, sessions: &[SessionId]) -> Result<BTreeMap<SessionId, LockWait>>;
}

#[derive(Clone, PartialEq, Eq)]
pub struct LockWait {
    blockers: Vec<SessionId>,
    timeout: Option<Duration>,
}

pub trait Link: Send {
    fn id(&self) -> SessionId;
    /// Returns once the server has done all that the statement makes it do.
    fn run(&mut self, sql: &str, rows: &mut Rows) -> Result<(), Error>;
    fn in_transaction(&mut self) -> Result<bool, Error>;
    fn set_timeout(&mut self, ms: u32) -> Result<(), Error>;
    /// Returns the value of an expression, and an SQL literal for that value.
    fn evaluate(&mut self, expression: &str, limits: Limits) -> Result<(Value, String), Error>;
    /// Returns the statements to run before and after a query that must leave no trace.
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
        // If this fails, the database goes with the server's folder.
        _ = self.server.driver.remove(&self.name);
    }
}
