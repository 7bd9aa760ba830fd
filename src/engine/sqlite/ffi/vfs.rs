//! A thin VFS over SQLite's default one. It keeps SQLite inside the working folder, and takes
//! time, sleep and randomness out of the operating system's hands.
//!
//! SQLite calls each function here with valid arguments, as the `sqlite3_vfs` contract describes
//! them. Every `unsafe` block relies on that, and on the default VFS having all its methods.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::OnceLock;
use std::time::Duration;
use std::{ptr, slice};

use rusqlite::ffi::{self, sqlite3_file, sqlite3_vfs};

use super::file;
use super::handle::{HEADER_SIZE, inner, noting_full_disk};
use super::name_on_disk::{NameOnDisk, c_name};
use super::state::vfs_state;
use crate::engine::Watch;
use crate::engine::disk::{Change, Event};
use crate::engine::sqlite::scratch_names::file_here;

static ON_SLEEP: OnceLock<fn(Duration)> = OnceLock::new();

/// Makes ours the only VFS that can reach a file. `on_sleep` replaces every sleep.
pub fn install(on_sleep: fn(Duration)) {
    if ON_SLEEP.set(on_sleep).is_err() {
        return;
    }
    // SAFETY: no connection exists yet, so nothing else walks the list. SQLite's own VFS objects
    // are statics that outlive their registration, and ours is leaked.
    unsafe {
        let real = ffi::sqlite3_vfs_find(ptr::null());
        let mut next = real;
        while let Some(vfs) = next.as_ref() {
            let current = std::mem::replace(&mut next, vfs.pNext);
            // A `vfs=` in a URI could name any VFS. `memdb` touches no file.
            if CStr::from_ptr(vfs.zName) != c"memdb" {
                ffi::sqlite3_vfs_unregister(current);
            }
        }
        let ours = sqlite3_vfs {
            iVersion: 2,
            szOsFile: HEADER_SIZE as c_int + (*real).szOsFile,
            pNext: ptr::null_mut(),
            zName: c"mdbook-sqlite".as_ptr(),
            pAppData: real.cast(),
            xOpen: Some(open),
            xDelete: Some(delete),
            xAccess: Some(access),
            xFullPathname: Some(full_pathname),
            xDlOpen: Some(dl_open),
            xRandomness: Some(randomness),
            xSleep: Some(sleep),
            xCurrentTimeInt64: Some(current_time),
            ..*real
        };
        ffi::sqlite3_vfs_register(Box::leak(Box::new(ours)), 1);
    }
}

/// Returns `None` unless the path names a file directly in the working folder.
unsafe fn confined<'a>(path: *const c_char) -> Option<&'a str> {
    // SAFETY: SQLite passes a NUL-terminated path that outlives the call.
    let path = unsafe { CStr::from_ptr(path) }.to_str().ok()?;
    let name = path.trim_start_matches("./");
    (!name.contains('/') && !matches!(name, "" | "." | "..")).then_some(name)
}

macro_rules! real {
    ($vfs:ident.$method:ident($($argument:expr),*)) => {{
        let real = (*$vfs).pAppData.cast::<sqlite3_vfs>();
        (*real).$method.unwrap_unchecked()(real, $($argument),*)
    }};
}

unsafe extern "C" fn open(
    vfs: *mut sqlite3_vfs,
    path: *const c_char,
    handle: *mut sqlite3_file,
    flags: c_int,
    granted: *mut c_int,
) -> c_int {
    // SAFETY: `handle` has room for our header and the default VFS's file, and a null `path`
    // asks for a temporary file.
    unsafe {
        (*handle).pMethods = ptr::null();
        let name = match (!path.is_null()).then(|| confined(path)) {
            Some(None) => return ffi::SQLITE_CANTOPEN,
            name => name.flatten(),
        };
        let is_database = flags & ffi::SQLITE_OPEN_MAIN_DB != 0;
        if name.is_some_and(|name| is_database && vfs_state().before_opening(name).is_err()) {
            return noting_full_disk(ffi::SQLITE_CANTOPEN);
        }
        let is_new = matches!(vfs_state().watch, Watch::Cost | Watch::Disk | Watch::ChangedFiles)
            && name.is_none_or(|name| !file_here(name).exists());
        let with_parameters = if is_database { path } else { ptr::null() };
        let on_disk = match name.map(|name| NameOnDisk::new(name, with_parameters)) {
            Some(None) => return ffi::SQLITE_NOMEM,
            on_disk => on_disk.flatten(),
        };
        let path = on_disk.as_ref().map_or(path, NameOnDisk::as_ptr);
        let code = noting_full_disk(real!(vfs.xOpen(path, inner(handle), flags, granted)));
        if code == ffi::SQLITE_OK {
            vfs_state().names_on_disk.extend(on_disk.map(|name| (handle.addr(), name)));
            vfs_state().spent.files_created += u64::from(is_new);
            file::adopt(handle, name, flags);
            if is_new {
                vfs_state().log_change(handle.addr(), || Change::Create);
            }
        }
        code
    }
}

unsafe extern "C" fn delete(vfs: *mut sqlite3_vfs, path: *const c_char, sync: c_int) -> c_int {
    let really_syncs = sync != 0 && file::count_sync();
    // SAFETY: SQLite passes a NUL-terminated path.
    let Some(name) = (unsafe { confined(path) }) else { return ffi::SQLITE_IOERR_DELETE };
    // SAFETY: the name is NUL-terminated, and outlives the call.
    let code = unsafe { real!(vfs.xDelete(c_name(name).as_ptr(), really_syncs.into())) };
    if code == ffi::SQLITE_OK {
        vfs_state().note_removal(name);
        vfs_state().log(|_| (sync & 1 != 0).then_some(Event::SyncFolder));
    }
    code
}

unsafe extern "C" fn access(
    vfs: *mut sqlite3_vfs,
    path: *const c_char,
    flags: c_int,
    answer: *mut c_int,
) -> c_int {
    // SAFETY: `answer` is writable, and both names are NUL-terminated.
    unsafe {
        *answer = 0;
        match confined(path) {
            Some(name) => real!(vfs.xAccess(c_name(name).as_ptr(), flags, answer)),
            None => ffi::SQLITE_OK,
        }
    }
}

/// Names stay relative, so SQLite never learns the scratch path and cannot print it.
unsafe extern "C" fn full_pathname(
    _: *mut sqlite3_vfs,
    path: *const c_char,
    capacity: c_int,
    full: *mut c_char,
) -> c_int {
    // SAFETY: `path` is NUL-terminated, and the name and its NUL fit in `full`'s `capacity` bytes.
    unsafe {
        match CStr::from_ptr(path).to_str().ok().and_then(|path| vfs_state().database_named(path)) {
            Some(name) if name.len() < capacity as usize => {
                ptr::copy(name.as_ptr().cast(), full, name.len());
                *full.add(name.len()) = 0;
                ffi::SQLITE_OK
            }
            _ => ffi::SQLITE_CANTOPEN,
        }
    }
}

extern "C" fn dl_open(_: *mut sqlite3_vfs, _: *const c_char) -> *mut c_void {
    ptr::null_mut()
}

unsafe extern "C" fn randomness(_: *mut sqlite3_vfs, length: c_int, buffer: *mut c_char) -> c_int {
    // SAFETY: `buffer` is SQLite's initialised generator state, `length` bytes of it.
    let buffer = unsafe { slice::from_raw_parts_mut(buffer.cast::<u8>(), length as usize) };
    let entropy = vfs_state().entropy;
    buffer.iter_mut().zip(entropy.iter().cycle()).for_each(|(byte, seed)| *byte = *seed);
    length
}

extern "C" fn sleep(_: *mut sqlite3_vfs, microseconds: c_int) -> c_int {
    if let Some(on_sleep) = ON_SLEEP.get() {
        on_sleep(Duration::from_micros(microseconds.unsigned_abs().into()));
    }
    microseconds
}

unsafe extern "C" fn current_time(_: *mut sqlite3_vfs, julian_ms: *mut i64) -> c_int {
    const UNIX_EPOCH_JULIAN_MS: i64 = 210_866_760_000_000;
    let now_ms = vfs_state().now_ms;
    vfs_state().observe(|| now_ms);
    vfs_state().used_time_or_chance = true;
    // SAFETY: `julian_ms` is writable.
    unsafe { *julian_ms = UNIX_EPOCH_JULIAN_MS.saturating_add(now_ms) };
    ffi::SQLITE_OK
}
