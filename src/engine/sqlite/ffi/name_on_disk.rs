//! A file's escaped name, in the form that the default VFS expects.

use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr::NonNull;

use rusqlite::ffi;

use crate::process::os::names::escaped;

pub fn c_name(scratch_name: &str) -> CString {
    CString::new(&*escaped(scratch_name)).expect("an escaped name has no NUL")
}

/// The default VFS reads URI parameters from the memory round a name, so SQLite must allocate it.
pub struct NameOnDisk(NonNull<c_char>);

// SAFETY: the allocation is never changed, and SQLite's allocator may be called from any thread.
unsafe impl Send for NameOnDisk {}

impl NameOnDisk {
    /// Returns `None` if there is no memory.
    ///
    /// # Safety
    /// `opened` is null, or the name that SQLite gave to `xOpen` for a database.
    pub unsafe fn new(scratch_name: &str, opened: *const c_char) -> Option<Self> {
        let name = c_name(scratch_name);
        // SAFETY: the caller vouches for `opened`, and every pointer passed on is a live string.
        unsafe {
            let keys = (0..).map(|index| ffi::sqlite3_uri_key(opened, index));
            let mut parameters: Vec<_> = keys
                .take_while(|key| !key.is_null())
                // Only Unix knows `modeof`, which names any file. Only Windows knows `exclusive`.
                .filter(|key| ![c"modeof", c"exclusive"].contains(&CStr::from_ptr(*key)))
                .flat_map(|key| [key, ffi::sqlite3_uri_parameter(opened, key)])
                .collect();
            let (pairs, list) = ((parameters.len() / 2) as c_int, parameters.as_mut_ptr());
            let none = c"".as_ptr();
            let made = ffi::sqlite3_create_filename(name.as_ptr(), none, none, pairs, list);
            NonNull::new(made.cast_mut()).map(Self)
        }
    }

    pub fn as_ptr(&self) -> *const c_char {
        self.0.as_ptr()
    }
}

impl Drop for NameOnDisk {
    fn drop(&mut self) {
        // SAFETY: `sqlite3_create_filename` made it, and its file is closed.
        unsafe { ffi::sqlite3_free_filename(self.as_ptr()) }
    }
}
