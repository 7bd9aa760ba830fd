//! The file methods for a WAL index. The safety contract in `file.rs` applies here too.

use std::ffi::{c_int, c_void};

use rusqlite::ffi::{self, SQLITE_BUSY, SQLITE_OK, sqlite3_file};

use super::handle::{inner, note_refusal, noting_full_disk, real, update};
use super::state::vfs_state;
use crate::engine::sqlite::locks::{LockRequest, Slots, WAL_INDEX_HEADER};

pub unsafe extern "C" fn shm_map(
    handle: *mut sqlite3_file,
    region: c_int,
    size: c_int,
    extend: c_int,
    memory: *mut *mut c_void,
) -> c_int {
    update(handle, |holding| _ = holding.wal.get_or_insert_default());
    let code = noting_full_disk(real!(handle.xShmMap(region, size, extend, memory)));
    if code == SQLITE_OK && region == 0 {
        // SAFETY: the default VFS has just written it.
        let start = unsafe { *memory };
        vfs_state()
            .indexes
            .extend((!start.is_null()).then(|| (handle.addr(), start.expose_provenance())));
    }
    code
}

pub unsafe extern "C" fn shm_lock(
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
        SQLITE_BUSY => note_refusal(handle, LockRequest::Wal(asked)),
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
    observe_header(
        handle,
        asked.reads() && code == SQLITE_OK && flags & ffi::SQLITE_SHM_LOCK != 0,
        (mask, code),
    );
    code
}

/// Records what SQLite may read from the mapped index. A reader keeps its snapshot's header and how
/// much is checkpointed. A checkpointer also uses the read marks and the locks that it gets.
fn observe_header(handle: *mut sqlite3_file, takes_snapshot: bool, attempt: (u8, c_int)) {
    let mut state = vfs_state();
    let checkpoints = state
        .holding(handle.addr())
        .and_then(|holding| holding.wal)
        .is_some_and(Slots::checkpoints);
    let Some(&(_, start)) = state.indexes.iter().find(|(key, _)| *key == handle.addr()) else {
        return;
    };
    // SAFETY: the first region is far longer than this, and stays mapped until `shm_unmap`.
    let header = || unsafe {
        std::ptr::with_exposed_provenance::<[u8; WAL_INDEX_HEADER]>(start).read_volatile()
    };
    if checkpoints {
        state.observe_file(handle.addr(), || (header(), attempt));
    } else if takes_snapshot {
        const UP_TO_READ_MARKS: usize = 100;
        state.observe_file(handle.addr(), || header()[..UP_TO_READ_MARKS].to_vec());
    }
}

pub unsafe extern "C" fn shm_barrier(handle: *mut sqlite3_file) {
    real!(handle.xShmBarrier() else ())
}

pub unsafe extern "C" fn shm_unmap(handle: *mut sqlite3_file, delete: c_int) -> c_int {
    update(handle, |holding| holding.wal = None);
    vfs_state().indexes.retain(|(key, _)| *key != handle.addr());
    real!(handle.xShmUnmap(delete))
}
