//! Decides which of the author's files a book may read.

use std::ffi::OsStr;
use std::io::{Error, ErrorKind, Read, Result};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::limits::Limits;
use crate::process::os::{self, Resolve, names};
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
        let mut paths = self.bases.iter().map(|base| names::join(base, name));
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
        self.refuse_other_case(path)?;
        let real = path.resolved()?;
        if !self.allowed.iter().any(|folder| os::is_within(&real, folder)) {
            let reason = "it is outside the book's folder; to allow that, add its folder to `input-dirs` in book.toml";
            return Err(Error::new(ErrorKind::PermissionDenied, reason));
        }
        let metadata = real.metadata()?;
        metadata
            .is_file()
            .then_some(metadata.len())
            .ok_or_else(|| Error::other("it is not a regular file"))
    }

    /// Gives the same answer on every system. [`Self::admit`] then refuses the wrong case.
    pub fn has_any_case_of(&self, path: &Path) -> bool {
        path.exists() || self.refuse_other_case(path).is_err()
    }

    /// `Shop.db` opens `shop.db` on Windows and macOS, and a new database on Linux.
    fn refuse_other_case(&self, path: &Path) -> Result<()> {
        if os::NAMES_HAVE_CASE && path.exists() {
            return Ok(());
        }
        let is_allowed = |folder: &Path| {
            let is_inside =
                |real: PathBuf| self.allowed.iter().any(|own| os::is_within(&real, own));
            folder.resolved().is_ok_and(is_inside)
        };
        let below_allowed =
            path.ancestors().take_while(|own| !self.allowed.iter().any(|allowed| allowed == own));
        let mut listable = below_allowed.filter(|own| own.parent().is_some_and(is_allowed));
        listable.try_for_each(refuse_case_of_last_name)
    }
}

fn refuse_case_of_last_name(path: &Path) -> Result<()> {
    let Some((folder, name)) = path.parent().zip(path.file_name()) else { return Ok(()) };
    let present = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
    let folded = |name: &OsStr| name.to_string_lossy().to_lowercase();
    let alike = Vec::from_iter(present.filter(|own| folded(own) == folded(name)));
    match alike.iter().min().filter(|_| !alike.iter().any(|own| own == name)) {
        None => Ok(()),
        Some(real) => Err(Error::other(format!(
            "the name on disk is `{}`, and upper and lower case must match",
            real.display()
        ))),
    }
}

/// Refuses a path that mdBook has found here, and would not find on Linux.
pub fn refuse_unportable(folder: &Path, path: &Path) -> Result<()> {
    if os::NAMES_HAVE_CASE || path.is_absolute() {
        return Ok(());
    }
    refuse_backslash(&path.to_string_lossy())?;
    let mut named = path.ancestors().filter(|own| own.file_name().is_some());
    named.try_for_each(|own| refuse_case_of_last_name(&folder.join(own)))
}

pub fn unreadable(name: &str, reason: &Error) -> transcript::Error {
    let hint = match reason.kind() {
        _ if name.contains('\\') => "write `/` between folders, which works on every system",
        ErrorKind::NotFound => "paths are relative to the chapter's file",
        _ => "fix the file, or the command that names it",
    };
    transcript::Error::new(Code::Input, format!("cannot read `{name}`: {reason}")).hint(hint)
}

/// A path with `\` would find a file on Windows, and nothing on other systems.
pub fn refuse_backslash(name: &str) -> Result<()> {
    match name.contains('\\') {
        true => Err(Error::other("a `\\` in a path works only on Windows")),
        false => Ok(()),
    }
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
