//! `.import` puts the rows of a file into a table, as the shell does.

mod csv_file;
mod options;

use rusqlite::ffi;
use rusqlite::types::ValueRef;

pub use options::Import;

use crate::engine::sqlite::ffi::state::vfs_state;
use crate::engine::sqlite::ffi::statement::{Failure, Statement};
use crate::engine::sqlite::worker::query::{quote_name, strings};
use crate::engine::sqlite::worker::session::Session;
use crate::inputs::unreadable;
use crate::transcript::{Code, Error};
use csv_file::{CsvFile, Row};

pub fn run(session: &Session, import: &Import) -> Result<(), Error> {
    let connection = &session.connection;
    let refuse = |message: String| Error::new(Code::Import, message).hint("nothing was imported");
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
        .map_err(refuse)?;
    drop(bytes);

    let Some(first) = file.rows().next() else {
        return if is_new {
            Err(refuse(file.at(1, "there is no header to make a table from")))
        } else {
            Ok(())
        };
    };
    // Spreadsheets pad rows with columns that hold nothing.
    let used_width = file.rows().map(|row| row.filled_width()).max().unwrap_or(0);
    let width = if is_new { first.fields.len().min(used_width) } else { existing.len() };
    if let Some(row) =
        file.rows().find(|row| row.fields.len() < width || row.filled_width() > width)
    {
        let message = format!("expected {width} columns but found {}", row.fields.len());
        return Err(refuse(file.at(
            row.line,
            &format!("{message}; mend the row, or use `--skip N` if it is above the header"),
        )));
    }
    if is_new {
        strings(
            connection,
            &format!("CREATE TABLE {table}(\n{})", column_list(&first, width)),
            &[],
        )?;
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

/// As in the shell, an empty name is `?`, a repeated name gets its position, and four fill a line.
fn column_list(header: &Row, width: usize) -> String {
    let names: Vec<&str> = header
        .fields
        .iter()
        .take(width)
        .map(|name| if name.is_empty() { "?" } else { name })
        .collect();
    let column = |(index, name): (usize, &&str)| match names
        .iter()
        .filter(|other| other.eq_ignore_ascii_case(name))
        .count()
    {
        1 => quote_name(name),
        _ => quote_name(&format!("{name}_{}", index + 1)),
    };
    let columns: Vec<_> = names.iter().enumerate().map(column).collect();
    columns.chunks(4).map(|line| line.join(", ")).collect::<Vec<_>>().join(",\n ")
}
