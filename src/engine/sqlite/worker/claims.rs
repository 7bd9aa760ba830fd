//! The queries that an author's claims rest on: `.assert`, and a value in prose.

use rusqlite::types::ValueRef;

use super::rows;
use super::session::Session;
use crate::engine::sqlite::ffi::statement::Failure;
use crate::script::claim::Claim;
use crate::script::lex;
use crate::transcript::{Error, Output, Table, Value};

impl Session {
    pub fn assert(&self, expression: &str) -> Result<(), Error> {
        let claim = Claim::new(expression);
        let mut statement = self.parameters.prepare_bound(&self.connection, &claim.query())?;
        let (mut rows, mut holds) = (0, true);
        while holds && statement.step()? {
            holds = statement.cell(0)? != ValueRef::Null;
            rows += 1;
        }
        drop(statement);
        for operand in claim.operands() {
            let _dice = self.random.lend(operand);
            let mut statement = self.parameters.prepare(&self.connection, operand)?;
            if statement.step()? && statement.step()? {
                return Err(Failure::new(Claim::too_many_rows(operand)).into());
            }
        }
        if holds && rows > 0 {
            return Ok(());
        }
        Err(Claim::failure(expression))
    }

    /// It must leave no trace.
    pub fn value(&self, sql: &str, output: &mut Output) -> Result<(), Error> {
        let refuse = |reason: &str| Error::from(Failure::new(reason));
        let writes = || refuse("a value in prose must come from a query that only reads");
        let _dice = self.random.lend(sql);
        let watch = self.guard.only_reading();
        let blame = |error: Error| if watch.has_refused() { writes() } else { error };
        let mut statement = self
            .parameters
            .prepare_bound(&self.connection, sql)
            .map_err(|failure| blame(failure.into()))?;
        // SQLite counts even the question `PRAGMA journal_mode` as a write. The guard knows better.
        if !statement.is_read_only() && !lex::is_pragma(sql) {
            return Err(writes());
        }
        if statement.column_count() != 1 {
            return Err(refuse(&format!(
                "expected one value, and the query has {} columns",
                statement.column_count()
            )));
        }
        if !statement.step().map_err(|failure| blame(failure.into()))? {
            return Err(refuse("expected one value, and the query returned no rows"));
        }
        let value: Value = rows::shown_value(&mut statement, 0, &self.limits)?;
        if statement.step()? {
            return Err(refuse("expected one value, and the query returned more than one row"));
        }
        output.table = Some(Table { rows: vec![vec![value]], ..Table::default() });
        Ok(())
    }
}
