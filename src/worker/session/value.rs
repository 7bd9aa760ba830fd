//! The query behind a value in prose, which must leave no trace.

use super::Session;
use crate::ffi::statement::Failure;
use crate::script::lex;
use crate::transcript::{Output, Table, Value};
use crate::worker::rows::{self, Raised};

impl Session {
    pub(super) fn value(&self, sql: &str, output: &mut Output) -> Result<(), Raised> {
        let refuse = |reason: &str| Raised::from(Failure::new(reason));
        let writes = || refuse("a value in prose must come from a query that only reads");
        let _dice = self.random.lend(sql);
        let watch = self.guard.only_reading();
        let blame = |raised: Raised| if watch.has_refused() { writes() } else { raised };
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
