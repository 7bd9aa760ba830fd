//! The three names of a file in a scratch folder.
//!
//! The author's SQL says `data/Aux.db`. SQLite knows the file by its *scratch name*, which has no
//! folder: `data%2FAux.db`. On disk that name is escaped, so that every system stores it alike.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::process::os::names::{OWN_MARK, escaped, unescaped};

pub fn scratch_name(path: &str) -> String {
    path.split('/').filter(|part| *part != ".").collect::<Vec<_>>().join("%2F")
}

pub fn shown_name(scratch_name: &str) -> String {
    scratch_name.replace("%2F", "/")
}

pub fn file_in(folder: &Path, scratch_name: &str) -> PathBuf {
    folder.join(&*escaped(scratch_name))
}

/// A worker works in its scratch folder.
pub fn file_here(scratch_name: &str) -> PathBuf {
    file_in(Path::new(""), scratch_name)
}

/// Returns scratch names. Skips any links and folders that a program left, and our own notes.
pub fn names_in(folder: &Path) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_file()
            && let Some(name) = entry.file_name().to_str().filter(|name| !name.contains(OWN_MARK))
        {
            names.push(unescaped(name).into());
        }
    }
    Ok(names)
}

/// Asks each file for its size, because on Windows a listing has stale sizes for open files.
pub fn sizes_here() -> impl Iterator<Item = (String, u64)> {
    let names = names_in(Path::new(".")).unwrap_or_default().into_iter();
    names.filter_map(|name| file_here(&name).metadata().ok().map(|file| (name, file.len())))
}
