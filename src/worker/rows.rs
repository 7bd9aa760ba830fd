//! Reads results out of statements.

use rusqlite::Connection;
use rusqlite::types::ValueRef;
use sha2::{Digest, Sha256};

use crate::ffi::statement::{Failure, Statement};
use crate::limits::Limits;
use crate::transcript::{Code, Error, PlanNode, Table, Value, short_digest};

const ANY_ADDRESS: &[u8] = b"vtab:ADDRESS";

/// A step's error, on its way up.
pub struct Raised(pub Error);

impl From<Error> for Raised {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<Failure> for Raised {
    fn from(failure: Failure) -> Self {
        Self(Error::new(Code::Sqlite(failure.extended_code), failure.message))
    }
}

impl From<rusqlite::Error> for Raised {
    fn from(error: rusqlite::Error) -> Self {
        Failure::new(error.to_string()).into()
    }
}

/// Keeps the first rows of a result and only a digest of the rest, so memory stays flat.
pub struct Collector<'a> {
    /// `None` to step through the rows without looking at them.
    keep: Option<usize>,
    limits: &'a Limits,
    /// The column in which bytecode names a virtual table by its address, which never repeats.
    operand_column: Option<i32>,
    table: Table,
    kept_bytes: u64,
    rest: Sha256,
}

impl<'a> Collector<'a> {
    pub fn new(statement: &Statement<'_>, keep: Option<usize>, limits: &'a Limits) -> Self {
        let operand_column = (0..).zip(statement.column_names()).find(|(_, name)| name == "p4");
        Self {
            keep,
            operand_column: operand_column.map(|(index, _)| index),
            limits,
            table: Table::default(),
            kept_bytes: 0,
            rest: Sha256::new(),
        }
    }

    pub fn drain(&mut self, statement: &mut Statement<'_>) -> Result<(), Raised> {
        while statement.step()? {
            let columns = 0..statement.column_count();
            match self.keep {
                None => {}
                Some(keep) if self.table.rows.len() < keep => {
                    let row = columns.map(|column| self.keep_cell(statement, column));
                    let row = row.collect::<Result<_, _>>()?;
                    self.table.rows.push(row);
                }
                Some(_) => {
                    self.table.more += 1;
                    for column in columns {
                        let cell = if self.is_address(statement, column)? {
                            ValueRef::Text(ANY_ADDRESS)
                        } else {
                            statement.cell(column)?
                        };
                        digest_cell(&mut self.rest, cell);
                    }
                }
            }
        }
        Ok(())
    }

    fn is_address(&self, statement: &mut Statement<'_>, column: i32) -> Result<bool, Failure> {
        let is_address = |text: &[u8]| {
            text.strip_prefix(b"vtab:")
                .is_some_and(|digits| digits.len() >= 6 && digits.iter().all(u8::is_ascii_hexdigit))
        };
        Ok(self.operand_column == Some(column)
            && matches!(statement.cell(column)?, ValueRef::Text(text) if is_address(text)))
    }

    fn keep_cell(&mut self, statement: &mut Statement<'_>, column: i32) -> Result<Value, Raised> {
        // A kept cell is copied several times on its way to the page, and grows when escaped.
        const COPIES: u64 = 8;
        if self.is_address(statement, column)? {
            return Ok(Value::Text(ANY_ADDRESS.into()));
        }
        let value = shown_value(statement, column, self.limits)?;
        self.kept_bytes +=
            (size_of::<Value>() + value.as_bytes().map_or(0, |bytes| bytes.len())) as u64;
        if self.kept_bytes * COPIES > self.limits.memory_bytes() {
            return Err(self.limits.memory_error().into());
        }
        Ok(value)
    }

    /// The table to show. An error leaves one only if rows came before it, and a limit leaves none.
    pub fn finish(
        mut self,
        statement: &Statement<'_>,
        result: &Result<(), Raised>,
    ) -> Option<Table> {
        let is_shown = match result {
            Ok(()) => statement.column_count() > 0,
            Err(Raised(error)) => {
                !error.code.is_limit() && (self.table.more > 0 || !self.table.rows.is_empty())
            }
        };
        is_shown.then(|| {
            self.table.columns = statement.column_names();
            self.table.more_digest =
                (self.table.more > 0).then(|| short_digest(&self.rest.finalize()));
            self.table
        })
    }
}

/// Digests are stored in snapshots, so this encoding is part of the snapshot format.
fn digest_cell(digest: &mut Sha256, cell: ValueRef<'_>) {
    let (tag, word, bytes): (u8, u64, &[u8]) = match cell {
        ValueRef::Null => (0, 0, &[]),
        ValueRef::Integer(number) => (1, number.cast_unsigned(), &[]),
        ValueRef::Real(number) => (2, number.to_bits(), &[]),
        ValueRef::Text(bytes) => (3, bytes.len() as u64, bytes),
        ValueRef::Blob(bytes) => (4, bytes.len() as u64, bytes),
    };
    digest.update([tag]);
    digest.update(word.to_le_bytes());
    digest.update(bytes);
}

/// A cell of the current row, unless it is too large for a page.
pub fn shown_value(
    statement: &mut Statement<'_>,
    column: i32,
    limits: &Limits,
) -> Result<Value, Raised> {
    Ok(match statement.cell(column)? {
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) if bytes.len() > limits.value_bytes => {
            return Err(limits.value_error(&format!("a value of {} bytes", bytes.len())).into());
        }
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => Value::Integer(number),
        ValueRef::Real(number) => Value::Real(number, string(statement, column)?),
        ValueRef::Text(bytes) => Value::Text(bytes.into()),
        ValueRef::Blob(bytes) => Value::Blob(bytes.into()),
    })
}

fn string(statement: &mut Statement<'_>, column: i32) -> Result<String, Failure> {
    Ok(String::from_utf8_lossy(statement.text(column)?).into_owned())
}

fn remaining_strings(statement: &mut Statement<'_>) -> Result<Vec<Vec<String>>, Failure> {
    let mut rows = Vec::new();
    while statement.step()? {
        let row = (0..statement.column_count()).map(|column| string(statement, column));
        rows.push(row.collect::<Result<_, _>>()?);
    }
    Ok(rows)
}

/// Runs one of our own statements. Every cell is text, and NULL is empty.
pub fn strings(
    connection: &Connection,
    sql: &str,
    arguments: &[&str],
) -> Result<Vec<Vec<String>>, Failure> {
    let mut statement = Statement::prepare(connection, sql)?;
    for (index, argument) in (1..).zip(arguments) {
        statement.bind(index, ValueRef::Text(argument.as_bytes()))?;
    }
    remaining_strings(&mut statement)
}

/// The rows of `EXPLAIN QUERY PLAN`, as a tree. Their ids vary between versions, and are dropped.
pub fn plan(statement: &mut Statement<'_>) -> Result<Vec<PlanNode>, Failure> {
    fn children(parent: &str, rows: &[Vec<String>]) -> Vec<PlanNode> {
        let node = |(index, row): (usize, &Vec<String>)| PlanNode {
            detail: row[3].clone(),
            children: children(&row[0], &rows[index + 1..]),
        };
        rows.iter().enumerate().filter(|(_, row)| row[1] == parent).map(node).collect()
    }
    Ok(children("0", &remaining_strings(statement)?))
}

pub fn quote_name(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
