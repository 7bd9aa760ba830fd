//! Runs our own queries in an author's session, so that the reader, who runs none, sees the same.

use super::client::ServerClient;
use crate::script::claim::{Claim, ONE_COLUMN};
use crate::script::lex;
use crate::transcript::{Code, Dialect, Error, Output, Table, Value};

impl ServerClient {
    /// `look` must only read. On PostgreSQL its locks and settings end with it.
    pub fn unnoticed<T>(
        &mut self,
        look: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let was_in_transaction = self.link()?.in_transaction();
        let (before, after): (&[&str], &[&str]) = match (was_in_transaction, self.dialect) {
            // START TRANSACTION would undo a LOCK TABLES.
            (false, Dialect::Mysql) => {
                (&["SET TRANSACTION READ ONLY"], &["ROLLBACK AND NO CHAIN NO RELEASE"])
            }
            (false, _) => (&["START TRANSACTION READ ONLY"], &["ROLLBACK"]),
            (true, Dialect::Mysql) => (
                &["SAVEPOINT mdbook_sqlite"],
                &["ROLLBACK TO mdbook_sqlite", "RELEASE SAVEPOINT mdbook_sqlite"],
            ),
            (true, _) => (
                &["SAVEPOINT mdbook_sqlite", "SET TRANSACTION READ ONLY"],
                &["ROLLBACK TO mdbook_sqlite", "RELEASE mdbook_sqlite"],
            ),
        };
        before.iter().try_for_each(|sql| self.query(sql).map(drop))?;
        let result = look(self);
        if !result.as_ref().is_err_and(|error| error.code.is_limit()) {
            after.iter().try_for_each(|sql| self.query(sql).map(drop))?;
            self.restore_fleeting()?;
        }
        result
    }

    fn restore_fleeting(&mut self) -> Result<(), Error> {
        self.fleeting.has_lost_diagnostics = self.dialect == Dialect::Mysql;
        let settings = self.fleeting.transaction_settings.clone();
        settings.iter().try_for_each(|sql| self.query(sql).map(drop))
    }

    pub fn assert(&mut self, expression: &str) -> Result<(), Error> {
        let sql = self.bind(&Claim::new(expression).query(), None);
        self.fleeting.admit(&sql)?;
        let rows = self.query(&sql)?.rows;
        if self.link()?.in_transaction() {
            self.fleeting.transaction_settings.clear();
        }
        self.restore_fleeting()?;
        if rows.first().is_some_and(|row| row.len() > 2) {
            return Err(Error::new(Code::Input, ONE_COLUMN));
        }
        if rows.is_empty() || rows.iter().any(|row| row[0] == Value::Null) {
            return Err(Claim::failure(expression));
        }
        Ok(())
    }

    pub fn value(&mut self, sql: &str) -> Result<Output, Error> {
        let refuse = |reason: &str| Err(Error::new(Code::Input, reason));
        let words: Vec<_> = lex::code_in(self.dialect, sql).map(|(_, own)| own).collect();
        let reads =
            words.first().is_some_and(|word| lex::is_in(word, "select with values table show ("));
        if !reads || words.contains(&";") {
            return refuse("a value in prose must come from one query that only reads");
        }
        let (sql, mut results) = (self.bind(sql, None), self.results(2));
        self.unnoticed(|client| {
            client.fleeting.has_lost_diagnostics = client.dialect == Dialect::Mysql;
            client.fleeting.admit(&sql)?;
            client.link()?.run(&sql, None, &mut results)
        })?;
        match results.into_table().rows {
            rows if rows.concat().len() == 1 => {
                Ok(Output { table: Some(Table { rows, ..Table::default() }), ..Output::default() })
            }
            _ => refuse("expected one value: one row, of one column"),
        }
    }
}
