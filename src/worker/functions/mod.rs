//! What a reader's `sqlite3` has and the bundled build lacks, and a `random()` that repeats.
//! Where SQLite's versions differ, these follow the 3.53 shell.

mod math;
mod percentile;
mod random;
mod regexp;

use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Error, Result, ffi};

pub use random::Random;

use crate::limits::Limits;

/// Usable in indexes, generated columns and CHECK constraints, like the real ones.
const PURE: FunctionFlags = FunctionFlags::SQLITE_UTF8
    .union(FunctionFlags::SQLITE_DETERMINISTIC)
    .union(FunctionFlags::SQLITE_INNOCUOUS);

pub fn register(connection: &Connection, random: &Random, limits: &Limits) -> Result<()> {
    math::register(connection)?;
    percentile::register(connection, limits)?;
    random.register(connection, limits)?;
    regexp::register(connection)?;
    crate::ffi::series::register(connection)
}

/// An argument, with text that looks like a number turned into one.
fn numeric<'a>(context: &'a mut Context<'_>, index: usize) -> ValueRef<'a> {
    context[index].numeric_type();
    context.get_raw(index)
}

fn real(value: ValueRef<'_>) -> Option<f64> {
    match value {
        ValueRef::Integer(number) => Some(number as f64),
        ValueRef::Real(number) => Some(number),
        _ => None,
    }
}

/// An error with the code `SQLITE_ERROR`.
fn failure(message: impl Into<String>) -> Error {
    Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_ERROR), Some(message.into()))
}

/// An error with SQLite's own message for the code.
fn plain_failure(code: i32) -> Error {
    Error::SqliteFailure(ffi::Error::new(code), None)
}
