//! The driver for PostgreSQL.

mod client;
mod log;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};

use super::home::{Home, until};
use super::rows::Rows;
use super::{Driver, Link, LockWait, SessionId};
use crate::limits::Limits;
use crate::process::keeper::Stop;
use crate::process::lock;
use crate::transcript::{Dialect, Error, Value, Version};
use client::BlockingClient;
use log::Log;

const ADMIN: &str = "admin";
const READER: &str = "reader";

const SETTINGS: [&str; 13] = [
    "listen_addresses=",
    "fsync=off",
    "full_page_writes=off",
    "autovacuum=off",
    "timezone=UTC",
    "max_connections=300",
    "shared_buffers=32MB",
    // Other kinds of shared memory would outlast a server that is killed.
    "dynamic_shared_memory_type=mmap",
    // `log.rs` relies on the remaining settings.
    "deadlock_timeout=1ms",
    "log_lock_waits=on",
    "log_line_prefix=",
    "log_error_verbosity=terse",
    "log_min_error_statement=panic",
];

pub struct Postgres {
    monitor: Mutex<BlockingClient>,
    log: Mutex<Log>,
    /// A waiting session cannot be asked for its lock timeout, so that is kept here.
    timeouts: Mutex<BTreeMap<SessionId, Duration>>,
    program: PathBuf,
    version: String,
    home: Home,
}

pub fn start(program: &Path) -> Result<Postgres> {
    let home = Home::new(Dialect::Postgres, Stop::Quit)?;
    let words = |text: &str| text.split(' ').map(String::from).collect::<Vec<_>>();
    let options = format!(
        "--pgdata=data --no-sync --username={ADMIN} --auth=trust --encoding=UTF8 --locale=C"
    );
    home.run(&program.with_file_name("initdb"), &words(&options))?;
    let mut arguments = words("-D data -k");
    arguments.push(home.path("").display().to_string());
    arguments.extend(SETTINGS.iter().flat_map(|setting| words(&format!("-c {setting}"))));
    let mut monitor =
        home.start(program, &arguments, || BlockingClient::connect(&home, ADMIN, "postgres"))?;
    monitor.texts(&format!("CREATE ROLE {READER} LOGIN"))?;
    let version = monitor.texts("SHOW server_version")?.concat().concat();
    let version = version.split(' ').next().unwrap_or_default().into();
    let log = Log::open(&home.path("log"))?.into();
    Ok(Postgres {
        monitor: monitor.into(),
        log,
        timeouts: Mutex::default(),
        program: program.into(),
        version,
        home,
    })
}

impl Postgres {
    /// Uses a new connection, because the statement can take a while.
    fn administer(&self, sql: &str) -> Result<()> {
        BlockingClient::connect(&self.home, ADMIN, "postgres")?.texts(sql).map(drop)
    }

    /// Copies a database that is in use, and so cannot be a template. Restoring as the reader gives
    /// the author's functions no extra rights.
    fn dump_and_restore(&self, original: &str, copy: &str) -> Result<()> {
        let (host, file) =
            (format!("--host={}", self.home.path("").display()), format!("{copy}.dump"));
        let run = |program, arguments: &[&str]| {
            let common = [&host, "--username", READER];
            let arguments: Vec<_> =
                common.iter().chain(arguments).map(|&argument| argument.into()).collect();
            self.home.run(&self.program.with_file_name(program), &arguments)
        };
        run(
            "pg_dump",
            &[
                "--format=custom",
                "--compress=0",
                "--no-sync",
                "--lock-wait-timeout=1000",
                "--file",
                &file,
                original,
            ],
        )
        .context("an open transaction may hold a lock that keeps readers out")?;
        run("pg_restore", &["--exit-on-error", "--no-owner", "--dbname", copy, &file])?;
        Ok(std::fs::remove_file(self.home.path(&file))?)
    }
}

impl Driver for Postgres {
    fn home(&self) -> &Home {
        &self.home
    }

    fn version(&self) -> Version {
        Version { dialect: Dialect::Postgres, number: self.version.clone() }
    }

    fn create(&self, name: &str, original: Option<(&str, bool)>) -> Result<()> {
        let template = original
            .filter(|(_, is_in_use)| !is_in_use)
            .map_or("template0", |(original, _)| original);
        self.administer(&format!("CREATE DATABASE {name} OWNER {READER} TEMPLATE {template}"))?;
        match original {
            Some((original, true)) => self.dump_and_restore(original, name),
            _ => Ok(()),
        }
    }

    fn remove(&self, name: &str) -> Result<()> {
        self.administer(&format!("DROP DATABASE {name} WITH (FORCE)"))
    }

    fn open(self: Arc<Self>, name: &str) -> Result<Box<dyn Link>> {
        let mut client = BlockingClient::connect(&self.home, READER, name)?;
        let id = client.texts("SELECT pg_backend_pid()")?.concat().concat().parse()?;
        Ok(Box::new(PostgresLink { client, id, server: Arc::downgrade(&self) }))
    }

    fn end(&self, session: SessionId) -> Result<()> {
        lock(&self.timeouts).remove(&session);
        let end =
            format!("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid = {session}");
        until(|| Ok(lock(&self.monitor).texts(&end)?.is_empty().then_some(())))
    }

    fn waits(&self, sessions: &[SessionId]) -> Result<BTreeMap<SessionId, LockWait>> {
        let rows = lock(&self.monitor).texts(&format!(
            "SELECT pid, blocker, blocker = ANY (pg_safe_snapshot_blocking_pids(pid)) FROM unnest(ARRAY{sessions:?}) AS pid,
             unnest(pg_blocking_pids(pid) || pg_safe_snapshot_blocking_pids(pid)) AS blocker GROUP BY 1, 2 ORDER BY 1, 2"
        ))?;
        let (mut log, mut waits) = (lock(&self.log), BTreeMap::<_, LockWait>::new());
        log.catch_up()?;
        for row in rows {
            let (session, is_for_snapshot) = (row[0].parse()?, row[2] == "t");
            if is_for_snapshot || log.has_checked(session) {
                let timeout = lock(&self.timeouts).get(&session).copied();
                waits
                    .entry(session)
                    .or_insert(LockWait { blockers: Vec::new(), timeout })
                    .blockers
                    .push(row[1].parse()?);
            }
        }
        Ok(waits)
    }
}

struct PostgresLink {
    client: BlockingClient,
    id: SessionId,
    /// A slow thread must not keep the server running, so the reference is weak.
    server: std::sync::Weak<Postgres>,
}

impl PostgresLink {
    fn with_server<T>(&self, work: impl FnOnce(&Postgres) -> Result<T>) -> Result<T, Error> {
        let server = self.server.upgrade().ok_or_else(|| {
            Error::new(crate::transcript::Code::Machine, "the server has been stopped")
        })?;
        work(&server).map_err(|error| server.home.lost(error))
    }
}

impl Link for PostgresLink {
    fn id(&self) -> SessionId {
        self.id
    }

    fn run(&mut self, sql: &str, rows: &mut Rows) -> Result<(), Error> {
        self.with_server(|server| lock(&server.log).forget(self.id))?;
        let result = self.client.run(sql, rows);
        let result = self.with_server(|_| result)?;
        if result.as_ref().is_err_and(|error| error.code.is_limit()) {
            return result;
        }
        // The server sends an error before it frees the locks, so this query also waits for that.
        // SHOW takes no snapshot, and merely fails in an aborted transaction.
        if let Ok(settings) = self.client.texts("SHOW lock_timeout; SHOW statement_timeout") {
            let timeout =
                settings.concat().iter().filter_map(|setting| parse_timeout(setting)).min();
            self.with_server(|server| {
                let mut timeouts = lock(&server.timeouts);
                timeouts.remove(&self.id);
                timeouts.extend(timeout.map(|timeout| (self.id, timeout)));
                Ok(())
            })?;
        }
        result
    }

    fn in_transaction(&mut self) -> Result<bool, Error> {
        let sql = format!("SELECT state FROM pg_stat_activity WHERE pid = {}", self.id);
        self.with_server(|server| {
            // A session stays active for a moment after an error.
            let settled = || {
                Ok(Some(lock(&server.monitor).texts(&sql)?.concat().concat())
                    .filter(|state| state != "active"))
            };
            Ok(until(settled)?.starts_with("idle in transaction"))
        })
    }

    fn set_timeout(&mut self, ms: u32) -> Result<(), Error> {
        self.run(
            &format!("SET lock_timeout = {}", ms.max(1)),
            &mut Rows::new(0, Limits::default(), ""),
        )
    }

    fn evaluate(&mut self, expression: &str, limits: Limits) -> Result<(Value, String), Error> {
        let mut rows = Rows::new(1, limits, "");
        let sql = format!(
            "WITH p(v) AS MATERIALIZED (SELECT {expression}\n) SELECT v, format('(%L::%s)', v, pg_typeof(v)) FROM p"
        );
        self.run(&sql, &mut rows)?;
        let mut row = rows.into_rows().concat().into_iter();
        Ok((
            row.next().unwrap_or(Value::Null),
            row.next().and_then(|literal| literal.to_text()).unwrap_or_else(|| "NULL".into()),
        ))
    }

    fn read_only(&self, in_transaction: bool) -> [&'static [&'static str]; 2] {
        match in_transaction {
            true => [
                &["SAVEPOINT prose", "SET TRANSACTION READ ONLY"],
                &["ROLLBACK TO prose", "RELEASE prose"],
            ],
            false => [&["BEGIN READ ONLY"], &["ROLLBACK"]],
        }
    }
}

/// Returns `None` for 0, which means no timeout. The minimum, 1 ms, stands for no wait.
fn parse_timeout(setting: &str) -> Option<Duration> {
    let (number, unit) = setting.split_at(setting.find(char::is_alphabetic)?);
    let units = [("ms", 1), ("s", 1_000), ("min", 60_000), ("h", 3_600_000), ("d", 86_400_000)];
    let ms = number.parse::<u64>().ok()? * units.iter().find(|(name, _)| *name == unit)?.1;
    Some(Duration::from_millis(if ms == 1 { 0 } else { ms }))
}
