//! Helpers for our own queries, such as those about the schema.

use rusqlite::Connection;
use rusqlite::types::ValueRef;

use crate::engine::sqlite::ffi::is_keyword;
use crate::engine::sqlite::ffi::statement::{Failure, Statement};

pub use crate::script::lex::quote_name;

pub fn string(statement: &mut Statement<'_>, column: i32) -> Result<String, Failure> {
    Ok(String::from_utf8_lossy(statement.text(column)?).into_owned())
}

pub fn remaining_strings(statement: &mut Statement<'_>) -> Result<Vec<Vec<String>>, Failure> {
    let mut rows = Vec::new();
    while statement.step()? {
        let row = (0..statement.column_count()).map(|column| string(statement, column));
        rows.push(row.collect::<Result<_, _>>()?);
    }
    Ok(rows)
}

/// Returns every cell as text. NULL becomes an empty string.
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

pub fn quote_if_needed(name: &str) -> String {
    let is_plain = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_plain && !is_keyword(name) { name.into() } else { quote_name(name) }
}
