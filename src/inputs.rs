//! Decides which of the author's files a book may read.

use std::io::{Error, ErrorKind, Read, Result};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::limits::Limits;
use crate::transcript::{self, Code};

pub const DATABASE_HEADER: &[u8] = b"SQLite format 3\0";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Inputs {
    /// A relative name is looked for in each of these folders in turn.
    pub bases: Vec<PathBuf>,
    /// Symbolic links in these folders' paths are already resolved.
    pub allowed: Vec<PathBuf>,
}

impl Inputs {
    pub fn path_of(&self, name: &str) -> PathBuf {
        let mut paths = self.bases.iter().map(|base| base.join(name));
        paths.clone().find(|path| path.exists()).or_else(|| paths.next()).unwrap_or_default()
    }

    pub fn read(&self, path: &Path, limits: &Limits) -> Result<Vec<u8>> {
        if self.admit(path)? > limits.memory_bytes() {
            return Err(Error::other(limits.memory_error().message));
        }
        let bytes = std::fs::read(path)?;
        refuse_pointer(&bytes).map(|()| bytes)
    }

    pub fn read_text(&self, path: &Path, limits: &Limits) -> Result<Vec<u8>> {
        let mut header = Vec::new();
        self.admit(path)?;
        std::fs::File::open(path)?.take(DATABASE_HEADER.len() as u64).read_to_end(&mut header)?;
        refuse_database(&header)?;
        self.read(path, limits)
    }

    /// Returns the size of a regular file that lies, once links are resolved, in an allowed folder.
    pub fn admit(&self, path: &Path) -> Result<u64> {
        let real = path.canonicalize()?;
        if !self.allowed.iter().any(|folder| real.starts_with(folder)) {
            let reason = "it is outside the book's folder; to allow that, add its folder to `input-dirs` in book.toml";
            return Err(Error::new(ErrorKind::PermissionDenied, reason));
        }
        let metadata = real.metadata()?;
        metadata
            .is_file()
            .then_some(metadata.len())
            .ok_or_else(|| Error::other("it is not a regular file"))
    }
}

pub fn unreadable(name: &str, reason: &Error) -> transcript::Error {
    let hint = match reason.kind() {
        ErrorKind::NotFound => "paths are relative to the chapter's file",
        _ => "mend the file, or the command that names it",
    };
    transcript::Error::new(Code::Input, format!("cannot read `{name}`: {reason}")).hint(hint)
}

pub fn refuse_pointer(start: &[u8]) -> Result<()> {
    if start.starts_with(b"version https://git-lfs") {
        return Err(Error::other(
            "it is a Git LFS pointer, not the file itself; run `git lfs pull`",
        ));
    }
    Ok(())
}

pub fn refuse_database(start: &[u8]) -> Result<()> {
    if start.starts_with(DATABASE_HEADER) {
        return Err(Error::other("it is a SQLite database; use `.open` or ATTACH"));
    }
    Ok(())
}
