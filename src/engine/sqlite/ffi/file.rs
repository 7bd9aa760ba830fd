//! The file methods of our VFS: the default ones, with locks and I/O written in the state.
//!
//! A handle is a bare `sqlite3_file` that points to [`METHODS`], followed by the default VFS's
//! own file. SQLite calls these methods only on a handle that [`adopt`] has set up, with arguments
//! as the `sqlite3_io_methods` contract describes them. Every `unsafe` block relies on that.

use std::ffi::{c_int, c_void};
use std::io::{Error, ErrorKind};
use std::os::unix::fs::FileExt;
use std::slice;

use rusqlite::ffi::{self, SQLITE_BUSY, SQLITE_OK, sqlite3_file, sqlite3_io_methods};

use super::state::{Trouble, vfs_state};
use crate::engine::sqlite::locks::{Holding, Level, Refusal, Slots, Wanted};
use crate::engine::sqlite::originals::forget_original;

/// A multiple of 8, so that the inner file is aligned on 32-bit targets too.
pub const HEADER_SIZE: usize = size_of::<sqlite3_file>().next_multiple_of(8);

pub fn inner(handle: *mut sqlite3_file) -> *mut sqlite3_file {
    handle.wrapping_byte_add(HEADER_SIZE)
}

/// Takes over a handle. `name` is `None` for a temporary file.
///
/// # Safety
/// The default VFS has opened `inner(handle)`.
pub unsafe fn adopt(handle: *mut sqlite3_file, name: Option<&str>, flags: c_int) {
    match name {
        None => vfs_state().temporaries.push((handle.addr(), 0)),
        Some(name) if flags & ffi::SQLITE_OPEN_MAIN_DB != 0 => {
            let holding = Holding { file: name.into(), level: Level::None, wal: None };
            vfs_state().databases.push((handle.addr(), holding));
        }
        Some(_) => {}
    }
    // SAFETY: promised by the caller.
    unsafe { (*handle).pMethods = &METHODS };
}

/// Counts a sync, and says whether to perform it. Only a benchmark could tell the difference.
pub fn count_sync() -> bool {
    let mut state = vfs_state();
    state.spent.syncs += 1;
    state.measuring
}

/// Passes a result on. A full disk is the machine's fault, and must not pass for an SQL error.
pub fn noting_full_disk(code: c_int) -> c_int {
    let is_full = || {
        matches!(Error::last_os_error().kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
    };
    if code == ffi::SQLITE_FULL || (code != SQLITE_OK && is_full()) {
        vfs_state().trouble = Some(Trouble::DiskFull);
    }
    code
}

/// Calls a method of the inner file, or gives `$absent` where it has none.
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

/// A method that we have nothing to add to.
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
    xFileSize: forward!(xFileSize(size: *mut i64)),
    xLock: Some(lock),
    xUnlock: Some(unlock),
    xCheckReservedLock: forward!(xCheckReservedLock(answer: *mut c_int)),
    xFileControl: forward!(xFileControl(operation: c_int, argument: *mut c_void)),
    xSectorSize: forward!(xSectorSize()),
    xDeviceCharacteristics: forward!(xDeviceCharacteristics()),
    xShmMap: Some(shm_map),
    xShmLock: Some(shm_lock),
    xShmBarrier: Some(shm_barrier),
    xShmUnmap: Some(shm_unmap),
    xFetch: Some(fetch),
    xUnfetch: forward!(xUnfetch(offset: i64, page: *mut c_void)),
};

fn update(handle: *mut sqlite3_file, change: impl FnOnce(&mut Holding)) {
    vfs_state().holding(handle.addr()).map(change);
}

fn note_refusal(handle: *mut sqlite3_file, wanted: Wanted) {
    let mut state = vfs_state();
    let file = state.holding(handle.addr()).map(|holding| holding.file.clone());
    state.refusal = file.map(|file| Refusal { file, wanted });
}

unsafe extern "C" fn close(handle: *mut sqlite3_file) -> c_int {
    vfs_state().forget(handle.addr());
    real!(handle.xClose())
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
    match vfs_state().original(handle.addr()) {
        Some((_, original)) if original.read_at(bytes, offset as u64).is_err() => {
            ffi::SQLITE_IOERR_READ
        }
        _ => code,
    }
}

/// Maps nothing of a placeholder, and SQLite then reads instead.
unsafe extern "C" fn fetch(
    handle: *mut sqlite3_file,
    offset: i64,
    length: c_int,
    page: *mut *mut c_void,
) -> c_int {
    if vfs_state().original(handle.addr()).is_none() {
        return real!(handle.xFetch(offset, length, page));
    }
    // SAFETY: `page` is writable.
    unsafe { *page = std::ptr::null_mut() };
    SQLITE_OK
}

/// Fills a placeholder in before its first change. That goes through SQLite's own descriptor,
/// because closing another would drop its locks.
fn fill(handle: *mut sqlite3_file) -> Result<(), c_int> {
    let Some((name, original)) = vfs_state().original(handle.addr()) else { return Ok(()) };
    let (mut buffer, mut offset) = (vec![0_u8; 1 << 16], 0);
    while let length @ 1.. =
        original.read_at(&mut buffer, offset).map_err(|_| ffi::SQLITE_IOERR_READ)?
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
    forget_original(name.as_ref());
    Ok(())
}

unsafe extern "C" fn truncate(handle: *mut sqlite3_file, size: i64) -> c_int {
    if let Err(code) = fill(handle) {
        return code;
    }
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
    noting_full_disk(real!(handle.xWrite(bytes, length, offset)))
}

unsafe extern "C" fn sync(handle: *mut sqlite3_file, flags: c_int) -> c_int {
    if count_sync() { noting_full_disk(real!(handle.xSync(flags))) } else { SQLITE_OK }
}

/// Asks for the level, because a refused EXCLUSIVE leaves PENDING behind without `xLock` seeing it.
unsafe fn note_level(handle: *mut sqlite3_file) {
    let mut code: c_int = 0;
    _ = real!(handle.xFileControl(ffi::SQLITE_FCNTL_LOCKSTATE, (&raw mut code).cast()));
    update(handle, |holding| holding.level = Level::from_code(code));
}

unsafe extern "C" fn lock(handle: *mut sqlite3_file, level: c_int) -> c_int {
    let code = real!(handle.xLock(level));
    if code == SQLITE_BUSY {
        note_refusal(handle, Wanted::File(Level::from_code(level)));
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

unsafe extern "C" fn shm_map(
    handle: *mut sqlite3_file,
    region: c_int,
    size: c_int,
    extend: c_int,
    memory: *mut *mut c_void,
) -> c_int {
    update(handle, |holding| _ = holding.wal.get_or_insert_default());
    noting_full_disk(real!(handle.xShmMap(region, size, extend, memory)))
}

unsafe extern "C" fn shm_lock(
    handle: *mut sqlite3_file,
    first: c_int,
    count: c_int,
    flags: c_int,
) -> c_int {
    let code = real!(handle.xShmLock(first, count, flags));
    let mask = (((1_u32 << count) - 1) << first) as u8;
    let asked = match flags & ffi::SQLITE_SHM_SHARED {
        0 => Slots { shared: 0, exclusive: mask },
        _ => Slots { shared: mask, exclusive: 0 },
    };
    match code {
        SQLITE_BUSY => note_refusal(handle, Wanted::Wal(asked)),
        SQLITE_OK => update(handle, |holding| {
            let held = holding.wal.get_or_insert_default();
            if flags & ffi::SQLITE_SHM_LOCK == 0 {
                held.shared &= !mask;
                held.exclusive &= !mask;
            } else {
                held.shared |= asked.shared;
                held.exclusive |= asked.exclusive;
            }
        }),
        _ => {}
    }
    code
}

unsafe extern "C" fn shm_barrier(handle: *mut sqlite3_file) {
    real!(handle.xShmBarrier() else ())
}

unsafe extern "C" fn shm_unmap(handle: *mut sqlite3_file, delete: c_int) -> c_int {
    update(handle, |holding| holding.wal = None);
    real!(handle.xShmUnmap(delete))
}
