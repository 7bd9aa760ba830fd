//! SQLite's own conversions of a function's arguments.

use rusqlite::ffi;
use rusqlite::types::RawValue;

/// `RawValue` is a transparent wrapper of the protected value that SQLite passed in.
fn raw(value: &RawValue) -> *mut ffi::sqlite3_value {
    std::ptr::from_ref(value).cast_mut().cast()
}

pub fn integer(value: &RawValue) -> i64 {
    // SAFETY: the value is protected for as long as it is borrowed, and this call only reads it.
    unsafe { ffi::sqlite3_value_int64(raw(value)) }
}

/// Returns the text up to its first NUL, as C code sees it, or `None` for NULL.
pub fn text(value: &mut RawValue) -> Option<std::borrow::Cow<'_, str>> {
    // SAFETY: the result is NUL-terminated and stays valid until the value is next converted,
    // which the exclusive borrow rules out.
    unsafe {
        let text = ffi::sqlite3_value_text(raw(value));
        (!text.is_null()).then(|| std::ffi::CStr::from_ptr(text.cast()).to_string_lossy())
    }
}
