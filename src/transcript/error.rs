//! The errors that a step can raise, and their names.

use std::borrow::Cow;

use rusqlite::ffi;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Error {
    pub code: Code,
    pub message: String,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Code {
    /// An extended result code.
    Sqlite(i32),
    Assert,
    Import,
    TimeLimit,
    MemoryLimit,
    DiskLimit,
    ValueLimit,
    /// An uncaught Python exception, by its class.
    Exception(String),
    /// Python's exit status was not zero.
    Exit,
    /// A worker died or a disk filled up. It says nothing about the SQL, so it cannot be declared.
    Machine,
}

macro_rules! named {
    ($($name:ident)*) => { &[$((stringify!($name), Code::Sqlite(ffi::$name))),*] };
}

const SQLITE_CODES: &[(&str, Code)] = named! {
    SQLITE_ERROR SQLITE_INTERNAL SQLITE_PERM SQLITE_ABORT SQLITE_BUSY SQLITE_LOCKED SQLITE_NOMEM
    SQLITE_READONLY SQLITE_INTERRUPT SQLITE_IOERR SQLITE_CORRUPT SQLITE_NOTFOUND SQLITE_FULL
    SQLITE_CANTOPEN SQLITE_PROTOCOL SQLITE_SCHEMA SQLITE_TOOBIG SQLITE_CONSTRAINT SQLITE_MISMATCH
    SQLITE_MISUSE SQLITE_NOLFS SQLITE_AUTH SQLITE_RANGE SQLITE_NOTADB
    SQLITE_ERROR_MISSING_COLLSEQ SQLITE_ERROR_RETRY SQLITE_ERROR_SNAPSHOT SQLITE_ABORT_ROLLBACK
    SQLITE_BUSY_RECOVERY SQLITE_BUSY_SNAPSHOT SQLITE_BUSY_TIMEOUT
    SQLITE_LOCKED_SHAREDCACHE SQLITE_LOCKED_VTAB
    SQLITE_READONLY_RECOVERY SQLITE_READONLY_CANTLOCK SQLITE_READONLY_ROLLBACK
    SQLITE_READONLY_DBMOVED SQLITE_READONLY_CANTINIT SQLITE_READONLY_DIRECTORY
    SQLITE_IOERR_READ SQLITE_IOERR_SHORT_READ SQLITE_IOERR_WRITE SQLITE_IOERR_FSYNC
    SQLITE_IOERR_DIR_FSYNC SQLITE_IOERR_TRUNCATE SQLITE_IOERR_FSTAT SQLITE_IOERR_UNLOCK
    SQLITE_IOERR_RDLOCK SQLITE_IOERR_DELETE SQLITE_IOERR_NOMEM SQLITE_IOERR_ACCESS
    SQLITE_IOERR_CHECKRESERVEDLOCK SQLITE_IOERR_LOCK SQLITE_IOERR_CLOSE SQLITE_IOERR_SHMOPEN
    SQLITE_IOERR_SHMSIZE SQLITE_IOERR_SHMLOCK SQLITE_IOERR_SHMMAP SQLITE_IOERR_SEEK
    SQLITE_IOERR_DELETE_NOENT SQLITE_IOERR_MMAP SQLITE_IOERR_GETTEMPPATH SQLITE_IOERR_CORRUPTFS
    SQLITE_CORRUPT_VTAB SQLITE_CORRUPT_SEQUENCE SQLITE_CORRUPT_INDEX
    SQLITE_CANTOPEN_ISDIR SQLITE_CANTOPEN_FULLPATH SQLITE_CANTOPEN_SYMLINK
    SQLITE_CONSTRAINT_CHECK SQLITE_CONSTRAINT_COMMITHOOK SQLITE_CONSTRAINT_FOREIGNKEY
    SQLITE_CONSTRAINT_FUNCTION SQLITE_CONSTRAINT_NOTNULL SQLITE_CONSTRAINT_PRIMARYKEY
    SQLITE_CONSTRAINT_TRIGGER SQLITE_CONSTRAINT_UNIQUE SQLITE_CONSTRAINT_VTAB
    SQLITE_CONSTRAINT_ROWID SQLITE_CONSTRAINT_PINNED SQLITE_CONSTRAINT_DATATYPE
};

const OWN_CODES: &[(&str, Code)] = &[
    ("ASSERT", Code::Assert),
    ("IMPORT", Code::Import),
    ("TIME_LIMIT", Code::TimeLimit),
    ("MEMORY_LIMIT", Code::MemoryLimit),
    ("DISK_LIMIT", Code::DiskLimit),
    ("VALUE_LIMIT", Code::ValueLimit),
    ("EXIT", Code::Exit),
];

impl Code {
    /// Every code that `error=` can name, Python's exceptions aside.
    pub fn declarable() -> impl Iterator<Item = &'static (&'static str, Code)> {
        SQLITE_CODES.iter().chain(OWN_CODES)
    }

    pub fn name(&self) -> Cow<'_, str> {
        match (Self::declarable().find(|(_, code)| code == self), self) {
            (Some((name, _)), _) => (*name).into(),
            (None, Self::Exception(class)) => class.into(),
            (None, Self::Sqlite(number)) => format!("SQLITE_{number}").into(),
            (None, _) => "MACHINE".into(),
        }
    }

    /// SQLite's primary result code, for its own errors.
    pub fn primary(&self) -> Option<i32> {
        match self {
            Self::Sqlite(extended) => Some(extended & 0xff),
            _ => None,
        }
    }

    pub fn is_busy(&self) -> bool {
        self.primary() == Some(ffi::SQLITE_BUSY)
    }

    pub fn is_stale_snapshot(&self) -> bool {
        *self == Self::Sqlite(ffi::SQLITE_BUSY_SNAPSHOT)
    }

    /// The errors that races exist to show.
    pub fn is_contention(&self) -> bool {
        self.is_busy() || self.primary() == Some(ffi::SQLITE_LOCKED)
    }

    pub fn is_limit(&self) -> bool {
        matches!(self, Self::TimeLimit | Self::MemoryLimit | Self::DiskLimit | Self::ValueLimit)
    }

    /// Going on could take the whole limit again for every order.
    pub fn stops_exploration(&self) -> bool {
        self.is_limit() || self.is_accidental()
    }

    /// Whether another run of the same book might not raise it.
    pub fn is_accidental(&self) -> bool {
        matches!(self, Self::TimeLimit | Self::Machine)
    }
}
