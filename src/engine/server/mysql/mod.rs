//! The driver for MySQL.

mod copy;
mod waits;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use mysql::prelude::Queryable;
use mysql::{Conn, OptsBuilder};

use super::home::{Home, until};
use super::rows::Rows;
use super::{Driver, Link, LockWait, NAME_PREFIX, SessionId};
use crate::engine::error_codes;
use crate::limits::Limits;
use crate::process::keeper::Stop;
use crate::process::lock;
use crate::transcript::{Code, Dialect, Error, Value, Version};

const READER: &str = "reader";

const SETTINGS: &str = "--no-defaults --skip-networking --loose-mysqlx=OFF --skip-log-bin \
    --secure-file-priv=NULL --local-infile=OFF --default-time-zone=+00:00 --max-connections=300 \
    --innodb-flush-method=nosync --innodb-flush-log-at-trx-commit=0 --innodb-doublewrite=OFF \
    --innodb-use-native-aio=OFF --loose-innodb-redo-log-capacity=32M --innodb-stats-persistent=OFF";

pub struct Mysql {
    monitor: Mutex<Conn>,
    /// This keeps the exact `.timeout`, because the server counts in whole seconds.
    timeouts: Mutex<BTreeMap<SessionId, Duration>>,
    version: String,
    home: Home,
}

pub fn start(program: &Path) -> Result<Mysql> {
    let about = Command::new(program)
        .args(["--no-defaults", "--version"])
        .output()
        .with_context(|| format!("cannot run `{}`", program.display()))?;
    let about = String::from_utf8_lossy(&about.stdout);
    ensure!(
        !about.contains("MariaDB"),
        "this is MariaDB, whose locks and errors are not MySQL's: {}",
        about.trim()
    );
    let home = Home::new(Dialect::Mysql, Stop::Kill)?;
    let places = [("datadir", "data"), ("tmpdir", ""), ("socket", "socket"), ("pid-file", "pid")];
    let places = places.map(|(setting, name)| format!("--{setting}={}", home.path(name).display()));
    let arguments: Vec<_> = SETTINGS.split_whitespace().map(String::from).chain(places).collect();
    home.run(program, &[&arguments[..], &["--initialize-insecure".into()]].concat())?;
    let mut monitor = home.start(program, &arguments, || connect(&home, "root", None))?;
    monitor.query_drop(format!("CREATE USER {READER}@localhost"))?;
    monitor.query_drop(format!("GRANT ALL ON `{NAME_PREFIX}%`.* TO {READER}@localhost"))?;
    let (major, minor, patch) = monitor.server_version();
    Ok(Mysql {
        monitor: monitor.into(),
        timeouts: Mutex::default(),
        version: format!("{major}.{minor}.{patch}"),
        home,
    })
}

fn connect(home: &Home, user: &str, database: Option<&str>) -> Result<Conn> {
    let socket = home.path("socket").display().to_string();
    Ok(Conn::new(OptsBuilder::new().socket(Some(socket)).user(Some(user)).db_name(database))?)
}

impl Driver for Mysql {
    fn home(&self) -> &Home {
        &self.home
    }

    fn version(&self) -> Version {
        Version { dialect: Dialect::Mysql, number: self.version.clone() }
    }

    fn create(&self, name: &str, original: Option<(&str, bool)>) -> Result<()> {
        let mut connection = connect(&self.home, READER, None)?;
        connection.query_drop(format!("CREATE DATABASE {name}"))?;
        original.map_or(Ok(()), |(original, _)| copy::run(&mut connection, original, name))
    }

    fn remove(&self, name: &str) -> Result<()> {
        Ok(connect(&self.home, "root", None)?.query_drop(format!("DROP DATABASE {name}"))?)
    }

    fn open(self: Arc<Self>, name: &str) -> Result<Box<dyn Link>> {
        Ok(Box::new(MysqlLink {
            connection: connect(&self.home, READER, Some(name))?,
            server: Arc::downgrade(&self),
        }))
    }

    fn end(&self, session: SessionId) -> Result<()> {
        lock(&self.timeouts).remove(&session);
        // KILL fails if the session has gone already.
        _ = lock(&self.monitor).query_drop(format!("KILL {session}"));
        let find =
            format!("SELECT 1 FROM performance_schema.threads WHERE processlist_id = {session}");
        until(|| Ok(lock(&self.monitor).query_first::<u8, _>(&find)?.is_none().then_some(())))
    }

    fn waits(&self, sessions: &[SessionId]) -> Result<BTreeMap<SessionId, LockWait>> {
        let mut waits = waits::read(&mut lock(&self.monitor), sessions)?;
        for (session, wait) in &mut waits {
            let asked = lock(&self.timeouts).get(session).copied();
            wait.timeout = asked
                .filter(|asked| Some(Duration::from_secs(whole_seconds(*asked))) == wait.timeout)
                .or(wait.timeout);
        }
        Ok(waits)
    }
}

fn whole_seconds(timeout: Duration) -> u64 {
    (timeout.as_millis() as u64).div_ceil(1000).max(1)
}

struct MysqlLink {
    connection: Conn,
    /// A slow thread must not keep the server running, so the reference is weak.
    server: Weak<Mysql>,
}

impl MysqlLink {
    fn server(&self) -> Result<Arc<Mysql>, Error> {
        self.server
            .upgrade()
            .ok_or_else(|| Error::new(Code::Machine, "the server has been stopped"))
    }

    /// The inner error means that one of our limits was reached.
    fn stream(&mut self, sql: &str, rows: &mut Rows) -> mysql::Result<Result<(), Error>> {
        let mut results = self.connection.query_iter(sql)?;
        while let Some(result) = results.iter() {
            let columns = result.columns().as_ref().to_vec();
            if !columns.is_empty() {
                rows.begin(
                    columns
                        .iter()
                        .map(|column| column.name_str())
                        .collect::<Vec<_>>()
                        .iter()
                        .map(AsRef::as_ref),
                );
            }
            for row in result {
                let cell = |(value, column): (mysql::Value, &mysql::Column)| match value {
                    mysql::Value::Bytes(bytes) => match String::from_utf8(bytes) {
                        Ok(text) => rows.value(&text, column.column_type().is_numeric_type()),
                        Err(error) => Value::Blob(error.into_bytes()),
                    },
                    _ => Value::Null,
                };
                let row = row?.unwrap().into_iter().zip(&columns).map(cell).collect();
                if let Err(limit) = rows.push(row) {
                    return Ok(Err(limit));
                }
            }
        }
        Ok(Ok(()))
    }
}

impl Link for MysqlLink {
    fn id(&self) -> SessionId {
        self.connection.connection_id().into()
    }

    fn run(&mut self, sql: &str, rows: &mut Rows) -> Result<(), Error> {
        match self.stream(sql, rows) {
            Ok(result) => result,
            Err(mysql::Error::MySqlError(refusal)) => Err(Error::new(
                error_codes::code(Dialect::Mysql, &refusal.code.to_string()),
                refusal.message,
            )),
            Err(error) => Err(self.server()?.home.lost(error)),
        }
    }

    /// Asking on the session itself would change its `ROW_COUNT()` and its warnings.
    fn in_transaction(&mut self) -> Result<bool, Error> {
        let (server, id) = (self.server()?, self.id());
        let found = lock(&server.monitor).query_first::<u8, _>(format!(
            "SELECT 1 FROM performance_schema.events_transactions_current JOIN performance_schema.threads USING (thread_id)
             WHERE processlist_id = {id} AND state = 'ACTIVE'"
        ));
        found.map(|found| found.is_some()).map_err(|error| server.home.lost(error))
    }

    fn set_timeout(&mut self, ms: u32) -> Result<(), Error> {
        let timeout = Duration::from_millis(ms.into());
        lock(&self.server()?.timeouts).insert(self.id(), timeout);
        let seconds = whole_seconds(timeout);
        self.run(
            &format!("SET innodb_lock_wait_timeout = {seconds}, lock_wait_timeout = {seconds}"),
            &mut Rows::new(0, Limits::default(), ""),
        )
    }

    fn evaluate(&mut self, expression: &str, limits: Limits) -> Result<(Value, String), Error> {
        let mut rows = Rows::new(1, limits, "");
        self.run(&format!("SELECT {expression}"), &mut rows)?;
        let value = rows.into_rows().concat().into_iter().next().unwrap_or(Value::Null);
        let literal = match value.as_bytes() {
            None => "NULL".into(),
            Some(digits) if value.is_number() => String::from_utf8_lossy(&digits).into_owned(),
            Some(bytes) => {
                mysql::Value::Bytes(bytes.into()).as_sql(self.connection.no_backslash_escape())
            }
        };
        Ok((value, literal))
    }

    fn read_only(&self, in_transaction: bool) -> [&'static [&'static str]; 2] {
        match in_transaction {
            true => [&["SAVEPOINT prose"], &["ROLLBACK TO prose", "RELEASE SAVEPOINT prose"]],
            false => [&["START TRANSACTION READ ONLY"], &["ROLLBACK"]],
        }
    }
}
