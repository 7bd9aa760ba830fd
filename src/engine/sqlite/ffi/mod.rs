//! The `unsafe` calls into SQLite: the VFS, and what rusqlite does not wrap.

#![allow(unsafe_code)]

mod disk_log;
mod file;
mod handle;
mod math;
mod name_on_disk;
mod names;
pub mod series;
pub mod state;
pub mod statement;
pub mod value;
pub mod vfs;
mod wal_index;

use std::ffi::{CString, c_int};

use rusqlite::{Connection, ffi};

use statement::Failure;

pub fn is_complete(sql: &str) -> bool {
    // SAFETY: the argument is a live, NUL-terminated string.
    CString::new(sql).is_ok_and(|sql| unsafe { ffi::sqlite3_complete(sql.as_ptr()) } != 0)
}

/// Caps SQLite's heap in this process, undoing any heap pragma of an earlier connection.
pub fn limit_heap(bytes: u64) {
    // SAFETY: both calls take a plain integer.
    unsafe {
        ffi::sqlite3_hard_heap_limit64(0);
        ffi::sqlite3_soft_heap_limit64(0);
        ffi::sqlite3_hard_heap_limit64(bytes.try_into().unwrap_or(i64::MAX));
    }
}

/// Makes SQLite reseed its own generator, which picks rowids once the largest is taken.
pub fn forget_seed() {
    // SAFETY: a null buffer is the documented way to ask for a reseed.
    unsafe { ffi::sqlite3_randomness(0, std::ptr::null_mut()) }
}

/// Sets a switch unless `wanted` is `None`, and returns its state. rusqlite lacks some switches.
pub fn switch(connection: &Connection, switch: c_int, wanted: Option<bool>) -> bool {
    const FIRST: c_int = ffi::SQLITE_DBCONFIG_ENABLE_FKEY;
    assert!((FIRST..=ffi::SQLITE_DBCONFIG_ENABLE_COMMENTS).contains(&switch));
    let (wanted, mut state): (c_int, c_int) = (wanted.map_or(-1, c_int::from), 0);
    // SAFETY: the connection is open, and every operation in that range takes an int and an int*.
    unsafe { ffi::sqlite3_db_config(connection.handle(), switch, wanted, &raw mut state) };
    state != 0
}

pub fn schemas_being_written(connection: &Connection) -> Vec<String> {
    let is_written = |name: &String| {
        CString::new(name.as_str()).is_ok_and(|name| {
            // SAFETY: the connection is open and the name is NUL-terminated.
            let state = unsafe { ffi::sqlite3_txn_state(connection.handle(), name.as_ptr()) };
            state == ffi::SQLITE_TXN_WRITE
        })
    };
    (0..).map_while(|index| connection.db_name(index).ok()).filter(is_written).collect()
}

pub fn is_reading(connection: &Connection) -> bool {
    // SAFETY: the connection is open and the name is NUL-terminated.
    unsafe { ffi::sqlite3_txn_state(connection.handle(), c"main".as_ptr()) > ffi::SQLITE_TXN_NONE }
}

pub fn is_keyword(word: &str) -> bool {
    let Ok(length) = word.len().try_into() else { return false };
    // SAFETY: the pointer is readable for `length` bytes.
    unsafe { ffi::sqlite3_keyword_check(word.as_ptr().cast(), length) != 0 }
}

pub fn copy_database(from: (&Connection, &str), to: (&Connection, &str)) -> Result<(), Failure> {
    let name =
        |name: &str| CString::new(name).map_err(|_| Failure::new("a name cannot hold a NUL"));
    let (source, target) = (name(from.1)?, name(to.1)?);
    // SAFETY: both connections are open, the names are NUL-terminated, and the backup is finished
    // exactly once, before either is used again.
    let code = unsafe {
        let backup = ffi::sqlite3_backup_init(
            to.0.handle(),
            target.as_ptr(),
            from.0.handle(),
            source.as_ptr(),
        );
        if backup.is_null() {
            return Err(Failure::latest(to.0));
        }
        let code = ffi::sqlite3_backup_step(backup, -1);
        ffi::sqlite3_backup_finish(backup);
        code
    };
    if code == ffi::SQLITE_DONE { Ok(()) } else { Err(Failure::of_code(code)) }
}
