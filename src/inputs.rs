//! Which of the author's files a book may read.

use std::io::{Error, ErrorKind, Result};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Inputs {
    /// Where a relative name is looked for, in turn: as a rule, just the chapter's folder.
    pub bases: Vec<PathBuf>,
    /// The folders that may be read, with their links resolved.
    pub allowed: Vec<PathBuf>,
}

impl Inputs {
    /// Where the named file is, or else where it would be.
    pub fn path_of(&self, name: &str) -> PathBuf {
        let mut paths = self.bases.iter().map(|base| base.join(name));
        paths.clone().find(|path| path.exists()).or_else(|| paths.next()).unwrap_or_default()
    }

    /// The size of a regular file that lies, once links are resolved, in an allowed folder.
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
