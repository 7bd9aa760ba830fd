//! An author's session on MySQL.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use mysql_common::constants::{ColumnType, StatusFlags};
use regex::regex;

use super::background::Statistics;
use super::server::{Mysql, UNTIL_INNODB_TRX_IS_FRESH};
use super::waits::Sent;
use super::wire::{Conclusion, Wire};
use super::{AUTHOR, DATABASE_RIGHTS};
use crate::engine::server::process::needing_superuser;
use crate::engine::server::results::{Results, as_number};
use crate::engine::server::{ADMIN, Link, Login, Server, SessionId};
use crate::process::lock;
use crate::script::Binding;
use crate::script::lex::{self, is_in};
use crate::script::server::{bytes, mysql_assignment, timeout};
use crate::transcript::{Code, Dialect, Error, Message, Value};

/// Statements that start with these words count the rows that they change.
const WRITES: &str = "insert update delete replace with load";

pub struct MysqlLink {
    pub wire: Wire,
    pub login: Login,
    pub timeout: Option<Duration>,
    /// The session has run this much SQL from files.
    pub bytes_loaded: usize,
    pub server: Arc<Mysql>,
}

fn word(sql: &str, index: usize) -> &str {
    let code = lex::code_in(Dialect::Mysql, sql).map(|(_, own)| own);
    code.filter(|own| !own.starts_with("/*!")).nth(index).unwrap_or_default()
}

/// Says whether a statement seemed to go on only because a backslash was taken for an escape.
fn has_swallowed_statement(sql: &str) -> bool {
    // SQLite's strings have no escapes.
    let has_several =
        |dialect| lex::code_in(dialect, sql).skip_while(|(_, own)| *own != ";").count() > 1;
    regex!(r#"\\['"]"#).is_match(sql)
        && has_several(Dialect::Sqlite)
        && !has_several(Dialect::Mysql)
}

fn counted(count: impl Into<u64>, noun: &str) -> String {
    let count = count.into();
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl MysqlLink {
    fn has_no_escapes(&self) -> bool {
        self.wire.status.contains(StatusFlags::SERVER_STATUS_NO_BACKSLASH_ESCAPES)
    }

    fn execute(&mut self, sql: &str, results: &mut Results) -> Result<Conclusion, Error> {
        let (server, session, first) = (Arc::clone(&self.server), self.id(), word(sql, 0));
        let lost = |error| server.process.lost(error);
        if !is_in(first, "insert") && regex!(r"(?i)innodb_trx|innodb_lock_waits").is_match(sql) {
            std::thread::sleep(UNTIL_INNODB_TRX_IS_FRESH);
        }
        if self.has_no_escapes() && has_swallowed_statement(sql) {
            let message = "cannot tell where this statement ends under NO_BACKSLASH_ESCAPES";
            return Err(Error::new(Code::Input, message).hint(
                "if a string ends in a backslash, make its statement the last in the block",
            ));
        }
        server.with_stash(|stash| stash.chores.before_statement(sql));
        self.wire.ask(&bytes::from_text(sql));
        lock(&server.statements)
            .extend((!self.login.is_alone).then(|| (session, Sent::new(sql, self.timeout))));
        let result = self.wire.answer(results);
        let rows_written = result.as_ref().ok().map(|end| end.affected_rows.unwrap_or(0));
        server.with_stash(|stash| stash.chores.after_statement(rows_written));
        server.has_caught_up.store(false, Ordering::SeqCst);
        if is_in(first, "alter analyze create optimize rename") {
            *lock(&server.statistics) = Statistics::default();
        }
        lock(&server.statements).remove(&session);
        match &result {
            Ok(_) if is_in(first, "use") => {
                self.login.database = word(sql, 1).trim_matches('`').into()
            }
            Ok(_) => {}
            // An error does not say whether the transaction has survived it.
            Err(_) if self.wire.is_ready => {
                let is_open =
                    server.has_transaction(&format!("processlist_id = {session}")).map_err(lost)?;
                self.wire.status.set(StatusFlags::SERVER_STATUS_IN_TRANS, is_open);
            }
            // A session that was ended may still be rolling back. If the server is gone, this fails.
            Err(error) if !error.code.is_limit() => {
                server
                    .wait_until_no_thread(&format!("processlist_id = {session}"))
                    .map_err(lost)?;
            }
            Err(_) => {}
        }
        let conclusion = result.map_err(|error| match error.code.name() {
            "13" | "1045" | "1290" | "3948" if is_in(first, "load") => {
                error.hint("for a file beside the chapter, use `.import` instead")
            }
            "1045" | "1227" | "3879" if !server.setup.rules.is_superuser => {
                needing_superuser(error)
            }
            _ => error,
        })?;
        results.reply.changed = conclusion.affected_rows;
        results.changes = conclusion.affected_rows.filter(|_| is_in(first, WRITES)).unwrap_or(0);
        Ok(conclusion)
    }

    /// Returns the warnings as `mysql --show-warnings` prints them, or else only their number.
    fn warnings(&mut self, count: u16) -> Result<Vec<String>, Error> {
        if self.login.reads_diagnostics {
            return Ok(vec![counted(count, "warning")]);
        }
        let rows =
            self.wire.texts("SHOW WARNINGS").map_err(|error| self.server.process.lost(error))?;
        Ok(rows.iter().map(|row| format!("{} (Code {}): {}", row[0], row[1], row[2])).collect())
    }

    /// Makes a user whom a dump names as a definer. As the author makes it, it gets no more rights.
    fn make_user(&self, user: &str) -> Result<(), Error> {
        let mut wire = Wire::connect(&self.server.process, AUTHOR, self.server.setup.rules.limits)?;
        // This fails if the user exists.
        _ = wire.texts(&format!(
            "CREATE USER {user} ACCOUNT LOCK; GRANT {DATABASE_RIGHTS} ON *.* TO {user}"
        ));
        wire.close();
        Ok(())
    }
}

impl Link for MysqlLink {
    fn id(&self) -> SessionId {
        self.wire.session
    }

    fn run(&mut self, sql: &str, _: Option<&[u8]>, results: &mut Results) -> Result<(), Error> {
        let Conclusion { affected_rows, warnings, info } = self.execute(sql, results)?;
        let changes_rows = is_in(word(sql, 0), WRITES);
        results.reply.summary = affected_rows.filter(|_| changes_rows).map(|rows| {
            let warnings = if warnings > 0 {
                format!(", {}", counted(warnings, "warning"))
            } else {
                String::new()
            };
            format!("Query OK, {} affected{warnings}\n{info}", counted(rows, "row"))
                .trim_end()
                .into()
        });
        let asks_for_warnings = is_in(word(sql, 0), "get")
            || is_in(word(sql, 0), "show") && is_in(word(sql, 1), "warnings errors count");
        let is_counted = self.login.reads_diagnostics && results.reply.summary.is_some();
        if warnings > 0 && !asks_for_warnings && !is_counted {
            self.warnings(warnings)?
                .into_iter()
                .try_for_each(|line| results.add(Message::Remark(line)))?;
        }
        Ok(())
    }

    /// As the client does with a file, this shows no warnings.
    fn load(&mut self, sql: &str, results: &mut Results) -> Result<(), Error> {
        const LARGE_DUMP: usize = 2 << 20;
        self.bytes_loaded += sql.len();
        if self.login.is_alone && self.bytes_loaded > LARGE_DUMP {
            self.server.stop_logging();
        }
        if self.login.is_alone && is_in(word(sql, 0), "select with explain") {
            self.server.catch_up()?;
        }
        if !is_in(word(sql, 0), "insert") {
            // The server has no binary log whose history could be set.
            if regex!(r"(?i)^SET\s+@@GLOBAL\.GTID_PURGED").is_match(sql) {
                return Ok(());
            }
            let definer = regex!(
                r"(?is)^[^(]*?\bDEFINER\s*=\s*((?:`[^`]*`|'[^']*'|\w+)@(?:`[^`]*`|'[^']*'|[\w.]+))"
            );
            definer.captures(sql).iter().try_for_each(|found| self.make_user(&found[1]))?;
        }
        self.execute(sql, results).map(drop)
    }

    fn is_open(&self) -> bool {
        self.wire.is_ready
    }

    fn in_transaction(&self) -> bool {
        self.wire.status.contains(StatusFlags::SERVER_STATUS_IN_TRANS)
    }

    fn database(&self) -> &str {
        &self.login.database
    }

    fn set_timeout(&mut self, ms: u32) -> Result<(), Error> {
        self.timeout = Some(Duration::from_millis(ms.into()));
        self.execute(
            &timeout(Dialect::Mysql, ms),
            &mut Results::new(0, self.server.setup.rules.limits),
        )
        .map(drop)
    }

    fn quote(&self, text: &str) -> String {
        mysql_common::Value::from(text).as_sql(self.has_no_escapes())
    }

    fn evaluate(&mut self, expression: &str) -> Result<(Value, Binding), Error> {
        let mut results = Results::new(1, self.server.setup.rules.limits);
        // The reader's value passes through a variable too, which has its own precision and types.
        self.execute(
            &format!("{} SELECT @{ADMIN}", mysql_assignment(ADMIN, expression)),
            &mut results,
        )?;
        let (value, type_number) = results.latest.first_cell();
        Ok((value.clone(), self.binding(value, type_number)?))
    }

    fn binding(&self, cell: Value, type_number: u32) -> Result<Binding, Error> {
        let is_double = [ColumnType::MYSQL_TYPE_DOUBLE, ColumnType::MYSQL_TYPE_FLOAT]
            .iter()
            .any(|own| *own as u32 == type_number);
        let is_number = u8::try_from(type_number).is_ok_and(|number| {
            ColumnType::try_from(number).is_ok_and(|own| own.is_numeric_type())
        });
        let literal = match (&cell, cell.to_text()) {
            (_, None) => "NULL".into(),
            (Value::Blob(bytes), _) => format!("x'{}'", hex::encode(bytes)),
            (_, Some(digits)) if is_double && !digits.contains('e') => digits + "e0",
            (_, Some(digits)) if is_number => digits,
            (_, Some(text)) => self.quote(&text),
        };
        Ok(Binding::new(if is_number { as_number(cell) } else { cell }, literal))
    }
}

impl Drop for MysqlLink {
    fn drop(&mut self) {
        let is_kept = self.wire.is_ready
            && self.server.with_stash(|stash| stash.keeps_sessions) == Some(true);
        if let Some(wire) = is_kept.then(|| self.wire.renewed()).flatten() {
            lock(&self.server.idle_sessions).push(wire);
        } else {
            if !self.wire.is_ready {
                self.server.interrupt(self.id());
            }
            self.wire.close();
            // The server closes the socket before it rolls back.
            _ = self.server.wait_until_no_thread(&format!("processlist_id = {}", self.id()));
        }
        self.server.has_caught_up.store(false, Ordering::SeqCst);
    }
}
