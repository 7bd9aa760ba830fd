//! `.import` puts the rows of a file into a table, as the shell does.

use rusqlite::ffi;
use rusqlite::types::ValueRef;

use crate::engine::import::{CsvFile, Import, refusal};
use crate::engine::sqlite::ffi::state::vfs_state;
use crate::engine::sqlite::ffi::statement::{Failure, Statement};
use crate::engine::sqlite::worker::query::{quote_name, strings};
use crate::engine::sqlite::worker::session::Session;
use crate::inputs::unreadable;
use crate::transcript::Error;

pub fn run(session: &Session, import: &Import) -> Result<(), Error> {
    let connection = &session.connection;

    let bytes = match &import.inline {
        Some(rows) => rows.clone().into(),
        None => vfs_state()
            .read_file(&import.name, true)
            .map_err(|error| unreadable(&import.name, &error))?,
    };
    let schema = import
        .schema
        .as_deref()
        .map(|schema| format!("{}.", quote_name(schema)))
        .unwrap_or_default();
    let table = format!("{schema}{}", quote_name(&import.table));
    let described = strings(
        connection,
        &format!("PRAGMA {schema}table_info({})", quote_name(&import.table)),
        &[],
    )?;
    let existing: Vec<&str> = described.iter().map(|column| column[1].as_str()).collect();
    let is_new = existing.is_empty();
    let file = CsvFile::new(import, &bytes, session.presentation.style.import_separator, &existing)
        .map_err(refusal)?;
    drop(bytes);

    let Some(header) = file.checked_header(existing.len()).map_err(refusal)? else { return Ok(()) };
    let width = header.len();
    if is_new {
        // As in the shell, four names fill a line.
        let names: Vec<_> = header.iter().map(|name| quote_name(name)).collect();
        let lines: Vec<_> = names.chunks(4).map(|line| line.join(", ")).collect();
        strings(connection, &format!("CREATE TABLE {table}(\n{})", lines.join(",\n ")), &[])?;
    }

    let mut statement = Statement::prepare(
        connection,
        &format!("INSERT INTO {table} VALUES ({})", vec!["?"; width].join(",")),
    )?;
    let owns_transaction = connection.is_autocommit();
    if owns_transaction {
        strings(connection, "BEGIN", &[])?;
    }
    let result = insert(&mut statement, &file, is_new, width);
    if owns_transaction
        && !connection.is_autocommit()
        && let Err(failure) = strings(connection, "COMMIT", &[])
    {
        _ = strings(connection, "ROLLBACK", &[]);
        return Err(failure.into());
    }
    Ok(result?)
}

/// Goes on after a row that breaks a constraint, as the shell does, and returns the first error.
fn insert(
    statement: &mut Statement<'_>,
    file: &CsvFile<'_>,
    has_header: bool,
    width: usize,
) -> Result<(), Failure> {
    let mut first_refusal = Ok(());
    for row in file.rows().skip(has_header.into()) {
        statement.reset();
        for (index, field) in (1..).zip(row.fields.iter().take(width)) {
            statement.bind(index, ValueRef::Text(field.as_bytes()))?;
        }
        if let Err(Failure { extended_code, message }) = statement.step() {
            let failure = Err(Failure {
                extended_code,
                message: file.at(row.line, &format!("INSERT failed: {message}")),
            });
            if !matches!(extended_code & 0xff, ffi::SQLITE_CONSTRAINT | ffi::SQLITE_MISMATCH) {
                statement.reset();
                return failure;
            }
            first_refusal = first_refusal.and(failure);
        }
    }
    first_refusal
}
