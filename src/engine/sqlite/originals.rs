//! Private copies of the author's databases.
//!
//! A copy starts as a *placeholder*: a sparse file of the right length, beside a note of the
//! original's path. The VFS reads the original until the first write fills the file in. So a
//! chapter that only reads a large sample never copies it, yet still locks a file of its own.

use std::fs::{self, File};
use std::io::{Error, Read, Result};
use std::path::{Path, PathBuf};

use crate::inputs::{self, Inputs};
use crate::limits::Limits;
use crate::process::os::{Resolve, names::OWN_MARK};

pub const JOURNAL_SUFFIXES: [&str; 2] = ["-wal", "-journal"];

pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Only some users of Windows may make symbolic links, so the note is a plain file.
fn note_of(file: &Path) -> PathBuf {
    with_suffix(file, &format!("{OWN_MARK}original"))
}

/// Returns `None` unless `file` is a placeholder.
pub fn original_of(file: &Path) -> Option<PathBuf> {
    fs::read_to_string(note_of(file)).ok().map(PathBuf::from)
}

pub fn make_placeholder(original: &Path, file: &Path) -> Result<()> {
    let Some(path) = original.to_str() else { return copy(original, file) };
    File::create(file)?.set_len(original.metadata()?.len())?;
    fs::write(note_of(file), path)
}

pub fn forget_original(file: &Path) {
    _ = fs::remove_file(note_of(file));
}

/// Leaves the copy writable, whatever the original's permissions.
pub fn copy(original: &Path, file: &Path) -> Result<()> {
    std::io::copy(&mut File::open(original)?, &mut File::create(file)?).map(drop)
}

/// Makes `file` a private copy of the author's database at `path`, with any journal or log.
pub fn adopt(path: &Path, file: &Path, inputs: &Inputs, limits: &Limits) -> Result<()> {
    let size = inputs.admit(path)?;
    if size > limits.disk_bytes() {
        return Err(Error::other(limits.disk_error().message));
    }
    let original = path.resolved()?;
    let journals = JOURNAL_SUFFIXES.map(|suffix| (suffix, with_suffix(&original, suffix)));
    let journals: Vec<_> = journals.into_iter().filter(|(_, journal)| journal.exists()).collect();
    let mut header = Vec::new();
    File::open(&original)?.take(100).read_to_end(&mut header)?;
    check(&header, size, journals.is_empty())?;
    if journals.is_empty() {
        return make_placeholder(&original, file);
    }
    // A journal means that another program may write at any time, so the copy is made now.
    copy(&original, file)?;
    journals.iter().try_for_each(|(suffix, journal)| {
        inputs.admit(journal)?;
        copy(journal, &with_suffix(file, suffix))
    })
}

/// Explains faults that SQLite would only call "not a database" or "malformed".
fn check(header: &[u8], size: u64, is_whole: bool) -> Result<()> {
    inputs::refuse_pointer(header)?;
    if header.is_empty() {
        return Ok(());
    }
    if !header.starts_with(inputs::DATABASE_HEADER) {
        return Err(Error::other(
            "it is not a SQLite database; for SQL use `.read`, and for CSV `.import`",
        ));
    }
    let number = |start: usize, length: usize| {
        header.iter().skip(start).take(length).fold(0, |sum, &byte| sum << 8 | u64::from(byte))
    };
    let page_size = if number(16, 2) == 1 { 65_536 } else { number(16, 2) };
    // Old versions of SQLite left the page count stale, and then these two counters differ.
    let pages = if is_whole && number(24, 4) == number(92, 4) { number(28, 4) } else { 1 };
    if !page_size.is_power_of_two() || page_size < 512 {
        return Err(Error::other("it is corrupt: its header is damaged"));
    }
    if size < pages * page_size {
        return Err(Error::other(format!(
            "it is corrupt: it should have {} bytes, and has only {size}",
            pages * page_size
        )));
    }
    Ok(())
}

pub fn is_journal(name: &str) -> bool {
    let is_super_journal = name.rsplit_once("-mj").is_some_and(|(_, digits)| {
        digits.len() == 9 && digits.bytes().all(|digit| digit.is_ascii_hexdigit())
    });
    is_super_journal || JOURNAL_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
}

pub fn contents(file: PathBuf) -> PathBuf {
    original_of(&file).unwrap_or(file)
}
