//! Tells when an order has left InnoDB no background work that a step could notice.
//!
//! Asking the server after each step would take longer than the order itself.

use anyhow::Result;
use regex::regex;

use super::wire::Wire;
use crate::script::lex::{self, is_in};
use crate::transcript::Dialect;

/// InnoDB keeps a table's statistics until more rows than this have been written.
const WRITES_BEFORE_ESTIMATE: u64 = 16;

pub struct Chores {
    /// The names are in lower case. They are `None` if a statement can write what it does not name.
    indexed_columns: Option<Vec<String>>,
    /// Only a deleted row, or an index's old entry, bounds a gap until it is purged.
    may_have_deleted: bool,
    rows_written: u64,
}

impl Chores {
    /// `has_code` says whether the race can reach a view or a routine. It must reach no trigger.
    pub fn new(monitor: &mut Wire, has_code: bool) -> Result<Self> {
        let columns = monitor.texts(
            "SELECT LOWER(column_name), extra LIKE '%on update%' FROM information_schema.statistics
             JOIN information_schema.columns USING (table_schema, table_name, column_name)
             WHERE table_schema NOT IN ('mysql', 'sys', 'performance_schema')",
        )?;
        let is_plain = |column: &Vec<String>| {
            regex!(r"^[a-z0-9_$ ]+$").is_match(&column[0]) && column[1] == "0"
        };
        let names = columns.iter().map(|column| is_plain(column).then(|| column[0].clone()));
        let indexed_columns = names.collect::<Option<_>>().filter(|_| !has_code);
        Ok(Self { indexed_columns, may_have_deleted: false, rows_written: 0 })
    }

    /// Says whether a statement may delete a row, or assign to a column that an index has.
    pub fn may_delete(&self, sql: &str) -> bool {
        let Some(indexed) = &self.indexed_columns else { return true };
        let code = Vec::from_iter(lex::code_in(Dialect::Mysql, sql).map(|(_, token)| token));
        let assigns_to_index = |(index, token): (usize, &&str)| {
            // An assignment's column follows one of these words, and then any qualifiers.
            let mut before = code[..index].iter().rev().step_by(2).skip_while(|own| **own == ".");
            before.next().is_some_and(|word| is_in(word, "set update ,"))
                && code.get(index + 1).is_some_and(|next| is_in(next, "= :"))
                && (!token.is_ascii() || indexed.contains(&lex::unquoted(token)))
        };
        // The server runs the text of a comment that starts with `/*!`.
        regex!(r"(?i)\b(delete|replace)\b|/\*!").is_match(sql)
            || code.iter().enumerate().any(assigns_to_index)
    }

    pub fn before_statement(&mut self, sql: &str) {
        self.may_have_deleted = self.may_have_deleted || self.may_delete(sql);
    }

    /// A statement that fails does not say how many rows it wrote.
    pub fn after_statement(&mut self, rows_written: Option<u64>) {
        self.rows_written += rows_written.unwrap_or(WRITES_BEFORE_ESTIMATE + 1);
    }

    pub fn may_need_purge(&self) -> bool {
        self.may_have_deleted
    }

    /// A cascade writes rows that no statement counts, and only where something is deleted.
    pub fn may_need_statistics(&self) -> bool {
        self.may_have_deleted || self.rows_written > WRITES_BEFORE_ESTIMATE
    }

    pub fn forget(&mut self) {
        (self.may_have_deleted, self.rows_written) = (false, 0);
    }
}
