//! The file methods of our VFS, which call the default ones and record locks and I/O.
//!
//! SQLite calls these only on a handle that [`adopt`] has set up, with arguments as the
//! `sqlite3_io_methods` contract describes them. Every `unsafe` block relies on that.

use std::ffi::{c_int, c_void};

use std::slice;

use rusqlite::ffi::{self, SQLITE_BUSY, SQLITE_OK, sqlite3_file, sqlite3_io_methods};

use super::handle::{inner, note_refusal, noting_full_disk, real, update};
use super::state::vfs_state;
use super::wal_index::{shm_barrier, shm_lock, shm_map, shm_unmap};
use crate::engine::Watch;
use crate::engine::disk::Change;
use crate::engine::sqlite::locks::{Holding, Level, LockRequest};
use crate::engine::sqlite::originals::forget_original;
use crate::engine::sqlite::scratch_names::file_here;
use crate::fingerprint;
use crate::process::os;

/// Takes over a handle. `name` is `None` for a temporary file.
///
/// # Safety
/// The default VFS has opened `inner(handle)`.
pub unsafe fn adopt(handle: *mut sqlite3_file, name: Option<&str>, flags: c_int) {
    const JOURNALS: c_int =
        ffi::SQLITE_OPEN_MAIN_JOURNAL | ffi::SQLITE_OPEN_SUPER_JOURNAL | ffi::SQLITE_OPEN_WAL;
    vfs_state().names.extend(name.map(|name| (handle.addr(), name.into())));
    match name {
        None => vfs_state().temporaries.push((handle.addr(), 0)),
        Some(name) if flags & ffi::SQLITE_OPEN_MAIN_DB != 0 => {
            let holding = Holding { file: name.into(), level: Level::None, wal: None };
            vfs_state().databases.push((handle.addr(), holding));
        }
        Some(_) if flags & ffi::SQLITE_OPEN_CREATE != 0 && flags & JOURNALS != 0 => {
            vfs_state().disk.new_journals.push(handle.addr())
        }
        Some(_) => {}
    }
    // SAFETY: promised by the caller.
    unsafe { (*handle).pMethods = &METHODS };
}

/// Counts a sync, and says whether to perform it. Only a benchmark could tell.
pub fn count_sync() -> bool {
    let mut state = vfs_state();
    state.spent.syncs += 1;
    state.watch == Watch::Cost
}

macro_rules! forward {
    ($method:ident($($argument:ident: $type:ty),*)) => {{
        unsafe extern "C" fn forward(handle: *mut sqlite3_file, $($argument: $type),*) -> c_int {
            real!(handle.$method($($argument),*))
        }
        Some(forward)
    }};
}

static METHODS: sqlite3_io_methods = sqlite3_io_methods {
    iVersion: 3,
    xClose: Some(close),
    xRead: Some(read),
    xWrite: Some(write),
    xTruncate: Some(truncate),
    xSync: Some(sync),
    xFileSize: Some(file_size),
    xLock: Some(lock),
    xUnlock: Some(unlock),
    xCheckReservedLock: forward!(xCheckReservedLock(answer: *mut c_int)),
    xFileControl: forward!(xFileControl(operation: c_int, argument: *mut c_void)),
    xSectorSize: forward!(xSectorSize()),
    xDeviceCharacteristics: Some(device_characteristics),
    xShmMap: Some(shm_map),
    xShmLock: Some(shm_lock),
    xShmBarrier: Some(shm_barrier),
    xShmUnmap: Some(shm_unmap),
    xFetch: Some(fetch),
    xUnfetch: forward!(xUnfetch(offset: i64, page: *mut c_void)),
};

unsafe extern "C" fn close(handle: *mut sqlite3_file) -> c_int {
    vfs_state().forget(handle.addr());
    let code = real!(handle.xClose());
    vfs_state().names_on_disk.retain(|(key, _)| *key != handle.addr());
    code
}

/// On Windows SQLite would keep a journal open between transactions, and nobody could delete it.
unsafe extern "C" fn device_characteristics(handle: *mut sqlite3_file) -> c_int {
    real!(handle.xDeviceCharacteristics()) & !ffi::SQLITE_IOCAP_UNDELETABLE_WHEN_OPEN
}

unsafe extern "C" fn read(
    handle: *mut sqlite3_file,
    buffer: *mut c_void,
    length: c_int,
    offset: i64,
) -> c_int {
    let code = real!(handle.xRead(buffer, length, offset));
    if code != SQLITE_OK && code != ffi::SQLITE_IOERR_SHORT_READ {
        return code;
    }
    // SAFETY: the buffer has `length` bytes, and after either of those codes all are initialised.
    let bytes = unsafe { slice::from_raw_parts_mut(buffer.cast::<u8>(), length as usize) };
    let mut state = vfs_state();
    if state
        .original(handle.addr())
        .is_some_and(|(_, original)| os::read_at(&original, bytes, offset as u64).is_err())
    {
        return ffi::SQLITE_IOERR_READ;
    }
    state.observe_file(handle.addr(), || ("read", offset, fingerprint::of_bytes(bytes)));
    code
}

unsafe extern "C" fn file_size(handle: *mut sqlite3_file, size: *mut i64) -> c_int {
    let code = real!(handle.xFileSize(size));
    let mut state = vfs_state();
    // A journal's size only decides how much is read, and reads are recorded anyway.
    if code == SQLITE_OK && state.holding(handle.addr()).is_some() {
        // SAFETY: the default VFS has just written it.
        state.observe_file(handle.addr(), || ("size", unsafe { *size }));
    }
    code
}

/// Refuses to map a placeholder or a file whose reads are watched, so SQLite reads instead.
unsafe extern "C" fn fetch(
    handle: *mut sqlite3_file,
    offset: i64,
    length: c_int,
    page: *mut *mut c_void,
) -> c_int {
    let state = vfs_state();
    // Windows silently fails to truncate a file that another client has mapped.
    let may_map =
        if cfg!(windows) { state.watch == Watch::Cost } else { state.watch != Watch::Inputs };
    if may_map && state.original(handle.addr()).is_none() {
        drop(state);
        return real!(handle.xFetch(offset, length, page));
    }
    // SAFETY: `page` is writable.
    unsafe { *page = std::ptr::null_mut() };
    SQLITE_OK
}

/// Fills a placeholder in through SQLite's descriptor, as closing another would drop its locks.
fn fill(handle: *mut sqlite3_file) -> Result<(), c_int> {
    let Some((name, original)) = vfs_state().original(handle.addr()) else { return Ok(()) };
    let (mut buffer, mut offset) = (vec![0_u8; 1 << 16], 0);
    while let length @ 1.. =
        os::read_at(&original, &mut buffer, offset).map_err(|_| ffi::SQLITE_IOERR_READ)?
    {
        match noting_full_disk(real!(handle.xWrite(
            buffer.as_ptr().cast(),
            length as c_int,
            offset as i64
        ))) {
            SQLITE_OK => offset += length as u64,
            code => return Err(code),
        }
    }
    vfs_state().originals.remove(&name);
    forget_original(&file_here(&name));
    Ok(())
}

unsafe extern "C" fn truncate(handle: *mut sqlite3_file, size: i64) -> c_int {
    if let Err(code) = fill(handle) {
        return code;
    }
    vfs_state().log_change(handle.addr(), || Change::Truncate(size as usize));
    real!(handle.xTruncate(size))
}

unsafe extern "C" fn write(
    handle: *mut sqlite3_file,
    bytes: *const c_void,
    length: c_int,
    offset: i64,
) -> c_int {
    if !vfs_state().admit_write(handle.addr(), offset as u64, length as u64) {
        return ffi::SQLITE_FULL;
    }
    if let Err(code) = fill(handle) {
        return code;
    }
    // SAFETY: SQLite passes `length` readable bytes.
    let written = unsafe { slice::from_raw_parts(bytes.cast::<u8>(), length as usize) };
    vfs_state().log_change(handle.addr(), || Change::Write {
        offset: offset as usize,
        bytes: written.into(),
    });
    // The offset shows whether a log was begun anew.
    vfs_state().observe_file(handle.addr(), || ("write", offset));
    noting_full_disk(real!(handle.xWrite(bytes, length, offset)))
}

unsafe extern "C" fn sync(handle: *mut sqlite3_file, flags: c_int) -> c_int {
    vfs_state().log_sync(handle.addr());
    if count_sync() { noting_full_disk(real!(handle.xSync(flags))) } else { SQLITE_OK }
}

/// Asks for the lock level, because a refused EXCLUSIVE silently leaves PENDING behind.
unsafe fn note_level(handle: *mut sqlite3_file) {
    let mut code: c_int = 0;
    _ = real!(handle.xFileControl(ffi::SQLITE_FCNTL_LOCKSTATE, (&raw mut code).cast()));
    update(handle, |holding| {
        // Only RESERVED leads to PENDING. On Windows SQLite reports it from SHARED too, unheld.
        if (holding.level, Level::from_code(code)) != (Level::Shared, Level::Pending) {
            holding.level = Level::from_code(code);
        }
    });
}

unsafe extern "C" fn lock(handle: *mut sqlite3_file, level: c_int) -> c_int {
    let code = real!(handle.xLock(level));
    if code == SQLITE_BUSY {
        note_refusal(handle, LockRequest::File(Level::from_code(level)));
    }
    // SAFETY: the handle is open.
    unsafe { note_level(handle) };
    code
}

unsafe extern "C" fn unlock(handle: *mut sqlite3_file, level: c_int) -> c_int {
    let code = real!(handle.xUnlock(level));
    // SAFETY: the handle is open.
    unsafe { note_level(handle) };
    code
}
