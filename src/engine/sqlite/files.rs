//! Copies the files of a database.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::locks::{WAL_INDEX_HEADER, WAL_INDEX_LOCKS};
use super::originals::{self, JOURNAL_SUFFIXES, contents, make_placeholder, original_of};
use super::scratch_names::{self, file_in, shown_name};
use crate::engine::disk::{Bytes, Image};
use crate::fingerprint::{self, Fingerprint};
use crate::inputs::DATABASE_HEADER;
use crate::process::os::{self, names::unescaped};
use crate::process::scratch::no_room;

/// Copies files that may be in use, and returns the databases that had a journal or a log.
pub fn copy_live(source: &Path, target: &Path) -> Result<Vec<String>> {
    let mut names = names_in(source)?;
    names.retain(|name| !name.ends_with("-shm"));
    for name in &names {
        let (file, copy) = (file_in(source, name), file_in(target, name));
        match original_of(&file) {
            Some(original) => make_placeholder(&original, &copy),
            None => originals::copy(&file, &copy),
        }
        .with_context(|| no_room(target))?;
    }
    let journalled = names
        .iter()
        .filter_map(|name| JOURNAL_SUFFIXES.iter().find_map(|suffix| name.strip_suffix(suffix)));
    Ok(journalled
        .filter(|database| names.iter().any(|name| name == database))
        .map(String::from)
        .collect())
}

/// Fills `target` with placeholders for the databases of `source`, which must never change again.
pub fn lend(source: &Path, target: &Path) -> Result<()> {
    let lend = |name: &String| {
        let (file, copy) = (contents(file_in(source, name)), file_in(target, name));
        let mut header = [0; DATABASE_HEADER.len()];
        let is_database =
            File::open(&file)?.read_exact(&mut header).is_ok() && header == DATABASE_HEADER;
        if is_database { make_placeholder(&file, &copy) } else { originals::copy(&file, &copy) }
    };
    names_in(source)?.iter().try_for_each(lend).with_context(|| no_room(target))
}

/// Copies each file to the path that the author's SQL knows it by. Says whether `admits` took them all.
pub fn unpack(source: &Path, target: &Path, admits: impl Fn(&str) -> bool) -> Result<bool> {
    let mut is_whole = true;
    for name in names_in(source)? {
        let path = shown_name(&name);
        if admits(&path) {
            let copy = target.join(path);
            fs::create_dir_all(copy.parent().unwrap_or(target))?;
            originals::copy(&contents(file_in(source, &name)), &copy)
                .with_context(|| no_room(target))?;
        } else {
            is_whole = false;
        }
    }
    Ok(is_whole)
}

/// Makes `target` match `source`, with placeholders filled in. No process may have either open.
pub fn mirror(source: &Path, target: &Path) -> Result<()> {
    let names = names_in(source)?;
    let refill = || -> io::Result<()> {
        remove_all_but(target, |own| names.iter().any(|name| name == own))?;
        for name in &names {
            // Truncating first would make ext4 flush the new contents to the disk.
            let mut copy = File::options()
                .write(true)
                .create(true)
                .truncate(false)
                .open(file_in(target, name))?;
            let length = io::copy(&mut File::open(contents(file_in(source, name)))?, &mut copy)?;
            if copy.metadata()?.len() != length {
                copy.set_len(length)?;
            }
        }
        Ok(())
    };
    refill().with_context(|| no_room(target))
}

pub fn read_image(folder: &Path) -> Result<Image> {
    let names = names_in(folder)?.into_iter().filter(|name| !name.ends_with("-shm"));
    names
        .map(|name| Ok((name.clone(), Bytes::new(&fs::read(contents(file_in(folder, &name)))?))))
        .collect()
}

pub fn read_at_most(file: PathBuf, most: u64) -> Result<Option<Vec<u8>>> {
    let file = contents(file);
    Ok(match file.metadata() {
        Ok(metadata) if metadata.len() > most => None,
        Ok(_) => Some(fs::read(file)?),
        // SQLite makes the file when it first needs it.
        Err(_) => Some(Vec::new()),
    })
}

pub fn remove_all_but(folder: &Path, stays: impl Fn(&str) -> bool) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if !entry.file_name().to_str().is_some_and(|name| stays(&unescaped(name))) {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

/// Covers every byte except the hash tables of a WAL index, which follow from its log.
pub fn fingerprint(folder: &Path) -> Result<Fingerprint> {
    let mut names = names_in(folder)?;
    names.sort();
    let mut bytes = Vec::with_capacity(1 << 16);
    let mut of_file = |name: &String| -> Result<Fingerprint> {
        let mut file = File::open(file_in(folder, name))?;
        bytes.clear();
        if name.ends_with("-shm") {
            // The lock bytes hold no data, and Windows refuses to read one that is locked.
            (&file).take(WAL_INDEX_LOCKS.start).read_to_end(&mut bytes)?;
            file.seek(SeekFrom::Start(WAL_INDEX_LOCKS.end))?;
            file.take(WAL_INDEX_HEADER as u64 - WAL_INDEX_LOCKS.end).read_to_end(&mut bytes)?;
        } else {
            file.read_to_end(&mut bytes)?;
        }
        Ok(fingerprint::of((name, fingerprint::of_bytes(&bytes))))
    };
    Ok(fingerprint::of(names.iter().map(&mut of_file).collect::<Result<Vec<_>>>()?))
}

pub fn flush(folder: &Path) -> Result<()> {
    let paths = names_in(folder)?.into_iter().map(|name| file_in(folder, &name));
    paths
        .chain([folder.into()])
        .try_for_each(|path| os::sync(&path))
        .with_context(|| no_room(folder))
}

fn names_in(folder: &Path) -> Result<Vec<String>> {
    scratch_names::names_in(folder).with_context(|| format!("cannot list `{}`", folder.display()))
}
