//! The functions that the `sqlite3` 3.53 shell adds to SQLite, and a `random()` that repeats.

mod random;
mod regexp;

use std::io::ErrorKind;

use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::{Connection, Error, Result, ffi};

pub use random::Random;

use crate::engine::sqlite::ffi::state::{Trouble, vfs_state};
use crate::engine::sqlite::ffi::value::text;
use crate::inputs::unreadable;
use crate::limits::Limits;

/// These flags allow a function in indexes, generated columns and CHECK constraints.
const PURE: FunctionFlags = FunctionFlags::SQLITE_UTF8
    .union(FunctionFlags::SQLITE_DETERMINISTIC)
    .union(FunctionFlags::SQLITE_INNOCUOUS);

pub fn register(connection: &Connection, random: &Random, limits: &Limits) -> Result<()> {
    random.register(connection, limits)?;
    regexp::register(connection)?;
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DIRECTONLY;
    connection.create_scalar_function(c"readfile", 1, flags, read_file)?;
    crate::engine::sqlite::ffi::series::register(connection)
}

/// We lack these functions and virtual tables of the shell's. The manual lists them too.
const LACKING: &str = "base64 base85 completion decimal decimal_add decimal_cmp decimal_exp \
    decimal_mul decimal_pow2 decimal_sub decimal_sum dtostr edit fsdir ieee754 ieee754_exponent \
    ieee754_from_blob ieee754_from_int ieee754_inc ieee754_mantissa ieee754_to_blob \
    ieee754_to_int is_base85 lsmode realpath sha1 sha1_query sha1b sha3 sha3_agg sha3_query \
    sqlar_compress sqlar_uncompress sqlite_dbdata sqlite_dbptr stmtrand strtod uint usleep \
    writefile zipfile zipfile_cds";

pub fn is_only_in_the_shell(name: &str) -> bool {
    let is_shape =
        name.get(.."geopoly".len()).is_some_and(|start| start.eq_ignore_ascii_case("geopoly"));
    is_shape || crate::script::lex::is_in(name, LACKING)
}

/// As in the shell, a file that does not exist is NULL.
fn read_file(context: &mut Context<'_>) -> Result<Option<Vec<u8>>> {
    let Some(name) = text(&mut context[0]) else { return Ok(None) };
    let mut state = vfs_state();
    match state.read_file(&name, false) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => {
            state.trouble = Some(Trouble::Input(unreadable(&name, &error)));
            Err(plain_failure(ffi::SQLITE_IOERR))
        }
    }
}

fn failure(message: impl Into<String>) -> Error {
    Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_ERROR), Some(message.into()))
}

fn plain_failure(code: i32) -> Error {
    Error::SqliteFailure(ffi::Error::new(code), None)
}
