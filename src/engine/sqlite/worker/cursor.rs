//! `.fetch` reads a query a few rows at a time, and keeps it open in between.

use rusqlite::ffi::SQLITE_MISUSE;

use super::rows::Collector;
use super::session::{Cursor, Session};
use crate::engine::Returned;
use crate::engine::sqlite::codes::code;
use crate::transcript::{Error, Output};

impl Session {
    pub fn fetch(
        &mut self,
        count: u64,
        sql: Option<&str>,
        output: &mut Output,
    ) -> Result<(), Error> {
        let misuse = |message: &str, hint| Err(Error::new(code(SQLITE_MISUSE), message).hint(hint));
        self.returned = Some(Returned::default());
        let mut statement = match (std::mem::replace(&mut self.cursor, Cursor::Ended), sql) {
            (Cursor::Open(statement), None) => statement,
            (Cursor::Ended, None) => return Ok(()),
            (Cursor::None | Cursor::Ended, Some(sql)) => {
                self.parameters.prepare(&self.connection, sql)?.keep(&self.connection)
            }
            (cursor @ Cursor::Open(_), Some(_)) => {
                self.cursor = cursor;
                return misuse(
                    "a query is open already",
                    "close it with `.finish` first: a client can have only one open query",
                );
            }
            (Cursor::None, None) => {
                self.cursor = Cursor::None;
                return misuse("no query is open", "open a query with `.fetch N STATEMENT`");
            }
        };
        let mut collector = Collector::new(&statement, Some(self.presentation.rows), &self.limits)
            .keeping(self.is_kept);
        let taken = collector.take(&mut statement, count);
        let (is_open, result) = (taken == Ok(true), taken.map(drop));
        if result.is_ok() {
            self.returned = Some(Returned { changes: 0, row: collector.row() });
        }
        if let Some(table) = collector.finish(&statement, &result) {
            self.presentation.style.present(table, statement.explain(), output);
        }
        if is_open {
            self.cursor = Cursor::Open(statement);
        }
        result
    }
}
