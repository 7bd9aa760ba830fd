//! Keeps a new server's data folder in the user's cache, because setting one up takes seconds.
//!
//! The folder is one file with checksums, so a cache that is damaged or half deleted is not used.

use std::fs::{self, File};
use std::io::{BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::folder::{FolderImage, Folders};
use crate::fingerprint::{self, Fingerprint};
use crate::process::os::stamp;
use crate::process::scratch::Scratch;

/// Each entry has its path, and its length and checksum unless it is a folder.
type Index = Vec<(PathBuf, Option<(usize, Fingerprint)>)>;

/// `recipe` must cover the program's version, and every setting and statement that `set_up` uses.
/// A cache that cannot be read or written only costs time.
pub fn folder(
    folders: &Folders,
    (program, rules): (&Path, super::Rules),
    recipe: &[String],
    set_up: impl FnOnce() -> Result<FolderImage>,
) -> Result<FolderImage> {
    // A new version of the program or the recipe replaces the old file.
    let name = fingerprint::of((program, rules.is_superuser)) as u64;
    let Some(path) = crate::cache::path(&format!("servers/{name:016x}")) else { return set_up() };
    let key = fingerprint::of((env!("CARGO_PKG_VERSION"), stamp(program), recipe));
    read(&path, key, folders).or_else(|_| set_up().inspect(|image| _ = write(&path, key, image)))
}

fn read(path: &Path, key: Fingerprint, folders: &Folders) -> Result<FolderImage> {
    let mut file = BufReader::new(File::open(path)?);
    let mut next = |length: usize| -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        file.by_ref().take(length as u64).read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    let (length, checksum): (usize, Fingerprint) = postcard::from_bytes(&next(PREFACE)?)?;
    let index = next(length)?;
    ensure!(fingerprint::of((key, &index)) == checksum, "it is outdated or damaged");
    let entry = |(name, file): (PathBuf, Option<_>)| {
        let Some((length, checksum)) = file else { return Ok((name, None)) };
        let bytes = next(length)?;
        ensure!(fingerprint::of_bytes(&bytes) == checksum, "it is damaged");
        Ok((name, Some(bytes)))
    };
    folders.image_of(postcard::from_bytes::<Index>(&index)?.into_iter().map(entry))
}

/// The file starts with this many bytes, which hold the length and the checksum of its index.
const PREFACE: usize = 32;

fn write(path: &Path, key: Fingerprint, image: &FolderImage) -> Result<()> {
    let mut index = Index::new();
    for (name, file) in image.entries() {
        let bytes = file.map(fs::read).transpose()?;
        index.push((name.into(), bytes.map(|own| (own.len(), fingerprint::of_bytes(&own)))));
    }
    let (index, mut preface) = (postcard::to_stdvec(&index)?, [0; PREFACE]);
    postcard::to_slice(&(index.len(), fingerprint::of((key, &index))), &mut preface)?;

    let folder = path.parent().context("it has no folder")?;
    fs::create_dir_all(folder)?;
    // The janitor removes a draft that a killed run leaves.
    let scratch = Scratch::new(folder)?;
    let draft = scratch.path().join("draft");
    let mut file = BufWriter::new(File::create(&draft)?);
    file.write_all(&[&preface[..], &index].concat())?;
    for original in image.entries().filter_map(|(_, file)| file) {
        std::io::copy(&mut File::open(original)?, &mut file)?;
    }
    file.flush()?;
    Ok(fs::rename(draft, path)?)
}
