//! The queries that an author's claims rest on: `.assert`, and a value in prose.

use rusqlite::types::ValueRef;

use super::rows;
use super::session::Session;
use crate::engine::sqlite::ffi::statement::Failure;
use crate::script::claim::{Claim, ONE_COLUMN};
use crate::script::lex;
use crate::transcript::{Code, Error, ErrorClass, Output, Table, Value};

impl Session {
    pub fn assert(&self, expression: &str) -> Result<(), Error> {
        let claim = Claim::new(expression);
        let prepared = self.parameters.prepare_strictly(&self.connection, &claim.query());
        let mut statement = prepared.map_err(|failure| {
            match failure.message.starts_with("table claimed has ") {
                true => Failure::new(ONE_COLUMN),
                false => failure,
            }
        })?;
        let (mut rows, mut holds) = (0, true);
        while holds && statement.step()? {
            holds = statement.cell(0)? != ValueRef::Null;
            rows += 1;
        }
        drop(statement);
        self.refuse_ignored_rows(&claim)?;
        if holds && rows > 0 {
            return Ok(());
        }
        Err(Claim::failure(expression))
    }

    /// SQLite silently takes the first row of a scalar subquery, where other engines fail. A
    /// subquery may be correlated, so the whole claim runs again with a guard round each.
    fn refuse_ignored_rows(&self, claim: &Claim<'_>) -> Result<(), Error> {
        const MARK: &str = "rows ignored in subquery ";
        let subqueries = claim.scalar_subqueries();
        if subqueries.is_empty() {
            return Ok(());
        }
        // A bad JSON path is the only way for plain SQL to raise an error with its own text.
        let guarded = claim.with_wrapped(&subqueries, |number| {
            let guard =
                format!("json_type('0', iif(count(*) > 1, '{MARK}{number}', '$')) NOT NULL");
            [
                "SELECT * FROM (SELECT * FROM (".into(),
                format!("\n) LIMIT 2) GROUP BY NULL HAVING {guard}"),
            ]
        });
        let _own_stream = self.random.lend(&guarded);
        let mut statement =
            self.parameters.prepare(&self.connection, &Claim::new(&guarded).query())?;
        let blame = |failure: Failure| {
            let number =
                failure.message.split_once(MARK).map(|(_, rest)| rest.trim_end_matches('\''));
            match number.and_then(|number| subqueries.get(number.parse::<usize>().ok()?)) {
                Some(subquery) => Failure::new(claim.too_many_rows(subquery.clone())),
                None => failure,
            }
        };
        while statement.step().map_err(blame)? {}
        Ok(())
    }

    /// Runs the query for a value in prose, which must leave no trace.
    pub fn value(&self, sql: &str, output: &mut Output) -> Result<(), Error> {
        let refuse = |reason: &str| Error::from(Failure::new(reason));
        let writes = || refuse("a value in prose must come from a query that only reads");
        let _own_stream = self.random.lend(sql);
        let scope = self.guard.only_reading();
        let blame = |error: Error| if scope.has_refused() { writes() } else { error };
        let mut statement = self
            .parameters
            .prepare_strictly(&self.connection, sql)
            .map_err(|failure| blame(failure.into()))?;
        // SQLite counts even a bare `PRAGMA journal_mode` as a write, so the guard judges pragmas.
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
            let mut error = refuse("expected one value, and the query returned no rows");
            if let Code::Engine(code) = &mut error.code {
                code.class = ErrorClass::NoRow;
            }
            return Err(error);
        }
        let value: Value = rows::shown_value(&mut statement, 0, &self.limits)?;
        if statement.step()? {
            return Err(refuse("expected one value, and the query returned more than one row"));
        }
        output.table = Some(Table { rows: vec![vec![value]], ..Table::default() });
        Ok(())
    }
}
