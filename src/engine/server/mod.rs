//! The database servers that we start and stop.
//!
//! Roles, transaction ids and named locks belong to a whole server. So each database of a chapter
//! is a server of its own, and a copy of the database is a copy of the server's data folder.

mod activity;
mod catalog;
mod client;
mod connection;
mod fleeting;
mod folder;
mod import;
#[cfg(mysql)]
pub mod mysql;
mod own_queries;
#[cfg(postgres)]
pub mod postgres;
mod pristine;
mod process;
mod resets;
mod results;
mod storage;
mod watchdog;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use crate::engine::Obstacle;
use crate::engine::program::Access;
use crate::limits::Limits;
use crate::script::Binding;
use crate::transcript::{Code, Error, Value, Version};
use process::Process;
use results::Results;
pub use storage::engine;

/// The server's own number for a connection.
type SessionId = u32;

/// This stands for a prepared transaction, which holds locks and has no session.
const PREPARED_TRANSACTION: SessionId = 0;

const FIRST_DATABASE: &str = "book";
/// We do our own work as this user, and an author never does.
const ADMIN: &str = "mdbook_sqlite";

/// A new server that is set up, and has not yet been used.
pub struct Installation {
    image: Arc<dyn Image>,
    version: Version,
    /// An exploration runs no more servers than this at once, because each takes memory.
    most_copies: usize,
    /// A server with resets may be kept on one core. MySQL sizes itself by the cores that it sees.
    may_pin: bool,
    /// The server's threads compete when one step frees several of them.
    chooses_among_waiters: bool,
}

/// All that a server held at some moment.
trait Image: Send + Sync {
    fn start(&self) -> Result<Arc<dyn Server>>;
}

/// A running server. Dropping it stops the server.
trait Server: Send + Sync {
    fn process(&self) -> &Process;

    /// Copies what is committed. `in_use` names the database of any open connection. If there is
    /// none, the server may stop.
    fn image(&self, in_use: Option<&str>) -> Result<Arc<dyn Image>>;

    /// Saves what [`Self::reset`] will put back, unless these statements could tell a reset server
    /// from a new one. No session may have been opened yet.
    fn prepare_resets(&self, database: &str, statements: &[String]) -> Result<Option<Obstacle>>;

    /// Says whether resets are prepared. No statement then looks at other sessions, or ends them.
    fn has_resets(&self) -> bool;

    /// Undoes all that has happened since resets were prepared, if it is sure to. Says whether it did.
    fn reset(&self) -> bool;

    fn open(self: Arc<Self>, login: &Login) -> Result<Box<dyn Link>, Error>;

    /// Says how a client in another program logs in as the author.
    fn access(&self, database: &str) -> Access;

    /// Ends a session in the middle of a statement.
    fn interrupt(&self, session: SessionId);

    /// Says which of the `busy` sessions wait, or `None` while it is plain that some session runs.
    fn waits(&self, busy: &[SessionId], idle: &[SessionId]) -> Result<Option<Waits>>;

    /// Finishes any work that the server does in the background and that a statement could notice.
    fn catch_up(&self) -> Result<(), Error> {
        Ok(())
    }

    /// Keeps a waiting session from going on, even once it gets its lock. Says whether it could.
    fn hold(&self, _: SessionId) -> bool {
        false
    }

    fn release(&self, _: SessionId) {}

    /// Is called once no session runs, so that the next step sees nothing of our own.
    fn rest(&self) {}
}

#[derive(Clone)]
struct Login {
    database: String,
    /// `None` is the author's own user.
    user: Option<String>,
    /// The page knows the session by this name.
    client: String,
    is_alone: bool,
    reads_diagnostics: bool,
}

type Waits = BTreeMap<SessionId, LockWait>;

#[derive(Clone, Default, PartialEq, Eq)]
struct LockWait {
    blockers: Vec<SessionId>,
    /// Zero means that the wait is about to end by itself.
    timeout: Option<Duration>,
    /// When the timeout runs out, the statement goes on without the lock and without an error.
    gives_up_quietly: bool,
}

/// A session of the author's. Dropping it returns once the session and its locks are gone.
trait Link: Send {
    fn id(&self) -> SessionId;

    /// `rows` are for a `COPY … FROM STDIN`. Returns once the server has done all its work.
    fn run(&mut self, sql: &str, rows: Option<&[u8]>, results: &mut Results) -> Result<(), Error>;

    /// Runs a statement of a file, which may be a dump that takes its own machine for granted.
    fn load(&mut self, sql: &str, results: &mut Results) -> Result<(), Error>;

    fn is_open(&self) -> bool;

    fn in_transaction(&self) -> bool;

    /// Says how long the latest statement has waited, if its error is a timeout's.
    fn wait_before(&self, _: &Error) -> Option<Duration> {
        None
    }

    /// Returns the name of the database that the session uses now.
    fn database(&self) -> &str;

    fn set_timeout(&mut self, ms: u32) -> Result<(), Error>;

    fn quote(&self, text: &str) -> String;

    /// Returns the value of an expression as the page shows it, and as a parameter.
    fn evaluate(&mut self, expression: &str) -> Result<(Value, Binding), Error>;

    /// Makes a parameter of a cell, whose column has the type with this number.
    fn binding(&self, cell: Value, type_number: u32) -> Result<Binding, Error>;

    /// Returns what `psql` prints for `\d` or one of its kin.
    fn describe(
        &mut self,
        _command: &str,
        _pattern: Option<&str>,
        _is_expanded: bool,
        _: &mut Results,
    ) -> Result<Vec<u8>, Error> {
        Err(Error::new(Code::Machine, "only PostgreSQL has this command"))
    }
}

/// What `book.toml` says about a server.
#[derive(Clone, Copy)]
pub struct Rules {
    pub limits: Limits,
    pub is_superuser: bool,
}
