//! Copies the files of a database.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use anyhow::{Context, Result};

use crate::process::scratch::no_room;

/// Copies files that may be in use, and names the databases that came with a journal or a log.
pub fn copy_live(source: &Path, target: &Path) -> Result<Vec<String>> {
    let mut names = names_in(source)?;
    names.retain(|name| !name.ends_with("-shm"));
    for name in &names {
        fs::copy(source.join(name), target.join(name)).with_context(|| no_room(target))?;
    }
    let journalled = names
        .iter()
        .filter_map(|name| name.strip_suffix("-wal").or_else(|| name.strip_suffix("-journal")));
    Ok(journalled
        .filter(|database| names.iter().any(|name| name == database))
        .map(String::from)
        .collect())
}

/// Makes `target` hold exactly the files of `source`. No process may have either open.
pub fn mirror(source: &Path, target: &Path) -> Result<()> {
    let names = names_in(source)?;
    let mirror = || -> Result<()> {
        for stale in names_in(target)?.iter().filter(|name| !names.contains(name)) {
            fs::remove_file(target.join(stale))?;
        }
        for name in &names {
            // Truncating first would make ext4 flush the new contents to the disk.
            let mut copy =
                File::options().write(true).create(true).truncate(false).open(target.join(name))?;
            let length = io::copy(&mut File::open(source.join(name))?, &mut copy)?;
            if copy.metadata()?.len() != length {
                copy.set_len(length)?;
            }
        }
        Ok(())
    };

    mirror().with_context(|| no_room(target))
}

/// Writes the files through to the disk.
pub fn flush(folder: &Path) -> Result<()> {
    let paths = names_in(folder)?.into_iter().map(|name| folder.join(name));
    paths
        .chain([folder.into()])
        .try_for_each(|path| File::open(path)?.sync_all())
        .with_context(|| no_room(folder))
}

/// The regular files. Python may have left links or folders too, which are not part of a database.
fn names_in(folder: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in
        fs::read_dir(folder).with_context(|| format!("cannot list `{}`", folder.display()))?
    {
        let entry = entry?;
        if entry.file_type()?.is_file() {
            names.extend(entry.file_name().into_string());
        }
    }
    Ok(names)
}
