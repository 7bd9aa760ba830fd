//! Finds out which of PostgreSQL's sessions wait, and for whom.
//!
//! An author's `pg_stat_activity` and `pg_locks` would show our connection. So it is opened only
//! when every session sleeps, and is closed before the next step.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::log::Log;
use super::wire::Wire;
use crate::engine::server::{LockWait, SessionId, Waits};
use crate::process::usage::{self, State};

/// The log tells of most waits at once. Any other is looked for after this long.
const GRACE: Duration = Duration::from_millis(10);

/// A shorter timeout might or might not outlast the next steps, so we always let it run out first.
const SHORTEST_TIMEOUT: Duration = Duration::from_millis(100);

pub struct Monitor {
    log: Log,
    statements: BTreeMap<SessionId, Sent>,
    connection: Option<Wire>,
}

/// A statement that a session is at work on. A waiting session cannot be asked for its settings.
#[derive(Clone, Copy)]
pub struct Sent {
    pub at: Instant,
    pub lock_timeout: Option<Duration>,
    pub statement_timeout: Option<Duration>,
    /// The deadlock check comes soon enough to be waited for.
    pub is_checked_soon: bool,
}

impl Monitor {
    pub fn new(log: &Path) -> Result<Self> {
        Ok(Self { log: Log::open(log)?, statements: BTreeMap::new(), connection: None })
    }

    pub fn before_statement(&mut self, session: SessionId) -> Result<()> {
        self.log.forget(session)
    }

    pub fn note(&mut self, session: SessionId, statement: Option<Sent>) {
        self.statements.remove(&session);
        self.statements.extend(statement.map(|statement| (session, statement)));
    }

    pub fn disconnect(&mut self) {
        self.connection = None;
    }

    pub fn waits(
        &mut self,
        busy: &[SessionId],
        idle: &[SessionId],
        connect: impl FnOnce() -> Result<Wire>,
    ) -> Result<Option<Waits>> {
        self.log.catch_up()?;
        let may_wait = |session: &SessionId| {
            let is_due = |sent: &Sent| self.log.has_checked(*session) || sent.at.elapsed() > GRACE;
            match usage::state(*session) {
                State::Paused => true,
                State::Asleep => self.statements.get(session).is_some_and(is_due),
                // A session that was just sent a signal runs, though it may still seem to wait.
                State::Running | State::Gone => false,
            }
        };
        if !busy.iter().all(may_wait)
            || idle.iter().any(|session| usage::state(*session) == State::Running)
        {
            return Ok(None);
        }
        if busy.is_empty() {
            return Ok(Some(Waits::new()));
        }
        let connection = match &mut self.connection {
            Some(connection) => connection,
            none => none.insert(connect()?),
        };
        let rows =
            connection.texts(&include_str!("sql/waits.sql").replace("{}", &format!("{busy:?}")))?;
        self.log.catch_up()?;
        let mut waits = Waits::new();
        for row in rows {
            let (session, kind) = (row[0].parse()?, row[1].as_str());
            let Some(sent) = self.statements.get(&session) else { continue };
            let timeout = match kind {
                "lock" if sent.is_checked_soon && !self.log.has_checked(session) => continue,
                "lock" | "workers" => {
                    sent.lock_timeout.into_iter().chain(sent.statement_timeout).min()
                }
                "signal" => Some(Duration::ZERO),
                _ => sent.statement_timeout,
            };
            let timeout =
                timeout.map(|own| if own < SHORTEST_TIMEOUT { Duration::ZERO } else { own });
            let blockers =
                row[2].split_terminator(' ').map(str::parse).collect::<Result<_, _>>()?;
            waits.insert(session, LockWait { blockers, timeout, ..LockWait::default() });
        }
        Ok(Some(waits))
    }
}
