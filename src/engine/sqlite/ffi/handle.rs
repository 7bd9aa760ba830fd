//! A handle is a bare `sqlite3_file` with our methods, followed by the default VFS's own file.

use std::ffi::c_int;
use std::io::{Error, ErrorKind};

use rusqlite::ffi::{self, SQLITE_OK, sqlite3_file};

use super::state::{Trouble, vfs_state};
use crate::engine::sqlite::locks::{Holding, LockRequest, Refusal};

/// Rounding up aligns the inner file on 32-bit targets too.
pub const HEADER_SIZE: usize = size_of::<sqlite3_file>().next_multiple_of(8);

pub fn inner(handle: *mut sqlite3_file) -> *mut sqlite3_file {
    handle.wrapping_byte_add(HEADER_SIZE)
}

/// A full disk is the machine's fault, and must not pass for an SQL error.
pub fn noting_full_disk(code: c_int) -> c_int {
    let is_full = || {
        matches!(Error::last_os_error().kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
    };
    if code == ffi::SQLITE_FULL || (code != SQLITE_OK && is_full()) {
        vfs_state().trouble = Some(Trouble::DiskFull);
    }
    code
}

/// Calls a method of the inner file, or gives `$absent` if there is no such method.
macro_rules! real {
    ($handle:ident.$method:ident($($argument:expr),*) else $absent:expr) => {{
        let real = inner($handle);
        // SAFETY: the inner file is open, and the arguments are passed on as they came.
        unsafe { (*(*real).pMethods).$method.map_or($absent, |method| method(real, $($argument),*)) }
    }};
    ($handle:ident.$method:ident($($argument:expr),*)) => {
        real!($handle.$method($($argument),*) else ffi::SQLITE_IOERR)
    };
}

pub(super) use real;

pub fn update(handle: *mut sqlite3_file, change: impl FnOnce(&mut Holding)) {
    vfs_state().holding(handle.addr()).map(change);
}

pub fn note_refusal(handle: *mut sqlite3_file, wanted: LockRequest) {
    let mut state = vfs_state();
    let file = state.holding(handle.addr()).map(|holding| holding.file.clone());
    state.refusal = file.map(|file| Refusal { file, wanted });
}
