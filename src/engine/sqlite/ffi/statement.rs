//! A prepared statement. rusqlite's hides how SQLite prints a float and panics on a column name
//! that is not UTF-8, and both belong in a transcript.

use std::borrow::Cow;
use std::ffi::{CStr, c_char, c_int};
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::ptr::{self, NonNull};
use std::rc::Rc;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, ffi};

#[derive(Debug)]
pub struct Failure {
    pub extended_code: c_int,
    pub message: String,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self { extended_code: ffi::SQLITE_ERROR, message: message.into() }
    }

    pub fn of_code(extended_code: c_int) -> Self {
        // SAFETY: the result is a static string.
        let message = unsafe { lossy(ffi::sqlite3_errstr(extended_code)) };
        Self { extended_code, message: message.unwrap_or_default().into_owned() }
    }

    pub(super) fn latest(connection: &Connection) -> Self {
        // SAFETY: the connection is open, and the message is copied before its next call.
        unsafe {
            let handle = connection.handle();
            Self {
                extended_code: ffi::sqlite3_extended_errcode(handle),
                message: lossy(ffi::sqlite3_errmsg(handle)).unwrap_or_default().into_owned(),
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Explain {
    No,
    Bytecode,
    QueryPlan,
}

/// Invariant, on which every `unsafe` block below rests: `raw` is a statement of `connection`
/// that has not been finalized. SQLite answers an index that is out of range with NULL or an error.
pub struct Statement<'c> {
    raw: NonNull<ffi::sqlite3_stmt>,
    connection: Owner<'c>,
}

enum Owner<'c> {
    Borrowed(&'c Connection),
    Shared(Rc<Connection>),
}

impl Deref for Owner<'_> {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        match self {
            Self::Borrowed(connection) => connection,
            Self::Shared(connection) => connection,
        }
    }
}

impl<'c> Statement<'c> {
    pub fn prepare(connection: &'c Connection, sql: &str) -> Result<Self, Failure> {
        let length = c_int::try_from(sql.len()).map_err(|_| Failure::new("statement too long"))?;
        let (mut raw, mut tail) = (ptr::null_mut(), ptr::null());
        let start = sql.as_ptr().cast();
        // SAFETY: `start` is readable for `length` bytes and the out-pointers are live.
        let code = unsafe {
            ffi::sqlite3_prepare_v2(connection.handle(), start, length, &mut raw, &mut tail)
        };
        if code != ffi::SQLITE_OK {
            return Err(Failure::latest(connection));
        }
        let raw = NonNull::new(raw).ok_or_else(|| Failure::new("no statement"))?;
        let statement = Self { raw, connection: Owner::Borrowed(connection) };
        match sql.get(tail.addr() - start.addr()..).map(str::trim) {
            Some("") => Ok(statement),
            _ => Err(Failure::new("more than one statement")),
        }
    }

    /// Makes the statement keep its connection open by itself.
    pub fn keep(self, connection: &Rc<Connection>) -> Statement<'static> {
        assert!(matches!(self.connection, Owner::Borrowed(own) if ptr::eq(own, &**connection)));
        Statement {
            raw: ManuallyDrop::new(self).raw,
            connection: Owner::Shared(Rc::clone(connection)),
        }
    }

    /// Runs to the next row. Returns false when the statement has finished.
    pub fn step(&mut self) -> Result<bool, Failure> {
        // SAFETY: see the invariant.
        match unsafe { ffi::sqlite3_step(self.raw.as_ptr()) } {
            ffi::SQLITE_ROW => Ok(true),
            ffi::SQLITE_DONE => Ok(false),
            _ => Err(Failure::latest(&self.connection)),
        }
    }

    pub fn reset(&mut self) {
        // SAFETY: see the invariant. The result repeats that of the last step.
        unsafe { ffi::sqlite3_reset(self.raw.as_ptr()) };
    }

    pub fn is_read_only(&self) -> bool {
        // SAFETY: see the invariant.
        unsafe { ffi::sqlite3_stmt_readonly(self.raw.as_ptr()) != 0 }
    }

    pub fn explain(&self) -> Explain {
        // SAFETY: see the invariant.
        match unsafe { ffi::sqlite3_stmt_isexplain(self.raw.as_ptr()) } {
            0 => Explain::No,
            1 => Explain::Bytecode,
            _ => Explain::QueryPlan,
        }
    }

    pub fn take_vm_steps(&mut self) -> u64 {
        const VM_STEP: c_int = ffi::SQLITE_STMTSTATUS_VM_STEP;
        // SAFETY: see the invariant.
        let steps = unsafe { ffi::sqlite3_stmt_status(self.raw.as_ptr(), VM_STEP, 1) };
        u64::from(steps.cast_unsigned())
    }

    /// A bare `?` is named by its position, as in the shell.
    pub fn parameters(&self) -> Vec<(c_int, String)> {
        let raw = self.raw.as_ptr();
        // SAFETY: see the invariant.
        let count = unsafe { ffi::sqlite3_bind_parameter_count(raw) };
        let name = |index| {
            // SAFETY: see the invariant. The name is copied at once.
            let name = unsafe { lossy(ffi::sqlite3_bind_parameter_name(raw, index)) };
            (index, name.map_or_else(|| format!("?{index}"), Cow::into_owned))
        };
        (1..=count).map(name).collect()
    }

    pub fn bind(&mut self, index: c_int, value: ValueRef<'_>) -> Result<(), Failure> {
        let (raw, copy) = (self.raw.as_ptr(), ffi::SQLITE_TRANSIENT());
        // SAFETY: see the invariant. SQLite copies the bytes before it returns.
        let code = unsafe {
            match value {
                ValueRef::Null => ffi::sqlite3_bind_null(raw, index),
                ValueRef::Integer(number) => ffi::sqlite3_bind_int64(raw, index, number),
                ValueRef::Real(number) => ffi::sqlite3_bind_double(raw, index, number),
                ValueRef::Text(text) => {
                    let (start, length) = (text.as_ptr().cast(), text.len() as u64);
                    ffi::sqlite3_bind_text64(
                        raw,
                        index,
                        start,
                        length,
                        copy,
                        ffi::SQLITE_UTF8 as u8,
                    )
                }
                ValueRef::Blob(blob) => ffi::sqlite3_bind_blob64(
                    raw,
                    index,
                    blob.as_ptr().cast(),
                    blob.len() as u64,
                    copy,
                ),
            }
        };
        if code == ffi::SQLITE_OK { Ok(()) } else { Err(Failure::latest(&self.connection)) }
    }

    pub fn column_count(&self) -> c_int {
        // SAFETY: see the invariant.
        unsafe { ffi::sqlite3_column_count(self.raw.as_ptr()) }
    }

    /// Read these after the first step, which may recompile against a changed schema.
    pub fn column_names(&self) -> Vec<String> {
        let name = |index| {
            // SAFETY: see the invariant. The name is copied at once.
            let name = unsafe { lossy(ffi::sqlite3_column_name(self.raw.as_ptr(), index)) };
            name.unwrap_or_default().into_owned()
        };
        (0..self.column_count()).map(name).collect()
    }

    pub fn cell(&mut self, index: c_int) -> Result<ValueRef<'_>, Failure> {
        let raw = self.raw.as_ptr();
        // SAFETY: see the invariant. The pointer given to `bytes` is this column's.
        unsafe {
            Ok(match ffi::sqlite3_column_type(raw, index) {
                ffi::SQLITE_NULL => ValueRef::Null,
                ffi::SQLITE_INTEGER => ValueRef::Integer(ffi::sqlite3_column_int64(raw, index)),
                ffi::SQLITE_FLOAT => ValueRef::Real(ffi::sqlite3_column_double(raw, index)),
                ffi::SQLITE_TEXT => ValueRef::Text(self.text(index)?),
                _ => {
                    ValueRef::Blob(self.bytes(ffi::sqlite3_column_blob(raw, index).cast(), index)?)
                }
            })
        }
    }

    pub fn text(&mut self, index: c_int) -> Result<&[u8], Failure> {
        // SAFETY: see the invariant. The pointer is this column's.
        unsafe { self.bytes(ffi::sqlite3_column_text(self.raw.as_ptr(), index), index) }
    }

    /// # Safety
    /// `start` is what SQLite has just returned for column `index`.
    unsafe fn bytes(&mut self, start: *const u8, index: c_int) -> Result<&[u8], Failure> {
        if start.is_null() {
            // An empty blob has no address either.
            let failure = Failure::latest(&self.connection);
            return if failure.extended_code == ffi::SQLITE_NOMEM { Err(failure) } else { Ok(&[]) };
        }
        // SAFETY: the bytes stay until the next call on the statement, which the borrow rules out.
        unsafe {
            let length = ffi::sqlite3_column_bytes(self.raw.as_ptr(), index);
            Ok(std::slice::from_raw_parts(start, length as usize))
        }
    }
}

impl Drop for Statement<'_> {
    fn drop(&mut self) {
        // SAFETY: see the invariant. This is the statement's last use.
        unsafe { ffi::sqlite3_finalize(self.raw.as_ptr()) };
    }
}

/// # Safety
/// `text` is null, or NUL-terminated and valid for `'a`.
unsafe fn lossy<'a>(text: *const c_char) -> Option<Cow<'a, str>> {
    // SAFETY: promised by the caller.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy())
}
