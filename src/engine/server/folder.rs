//! The folders in which servers run, and the images of their data.
//!
//! Most of a data folder never changes. Each stored file has a date of its own, which its copies
//! get as their mtime and lose when the server writes to them. So only changed files are copied.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use crate::limits::Limits;
use crate::process::scratch::{Scratch, no_room};
use crate::process::{lock, os};

pub const DATA: &str = "data";

pub struct Folders {
    scratch: Scratch,
    names_taken: AtomicU64,
    /// A stopped server leaves its folder here, because the next one needs most of the same files.
    spare: Mutex<Vec<PathBuf>>,
    /// A server makes the files under these paths anew whenever it starts.
    transient: &'static [&'static str],
    /// A server keeps its write-ahead log in the folder with this name, and bounds its size.
    log_folder: &'static str,
}

/// Each path starts from the server's folder. `None` is a folder.
#[derive(Clone, Default)]
pub struct FolderImage(Arc<BTreeMap<PathBuf, Option<Arc<StoredFile>>>>);

struct StoredFile {
    path: PathBuf,
    date: SystemTime,
}

pub struct ServerFolder {
    folders: Arc<Folders>,
    path: PathBuf,
    latest: Mutex<FolderImage>,
}

impl Drop for StoredFile {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
    }
}

impl FolderImage {
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.keys().map(PathBuf::as_path)
    }

    /// Yields each path with the file that holds its bytes, unless it is a folder.
    pub fn entries(&self) -> impl Iterator<Item = (&Path, Option<&Path>)> {
        self.0.iter().map(|(name, file)| (&**name, file.as_ref().map(|file| &*file.path)))
    }

    /// Adds up the sizes of the files, without those in a folder of this name.
    pub fn bytes_outside(&self, folder: &str) -> u64 {
        let entries = self.entries().filter(|(name, _)| name.iter().all(|part| part != folder));
        entries.filter_map(|(_, file)| Some(file?.metadata().ok()?.len())).sum()
    }
}

fn set_date(path: &Path, date: SystemTime) -> io::Result<()> {
    File::options().write(true).open(path)?.set_modified(date)
}

fn make_folder(path: &Path) -> io::Result<()> {
    fs::create_dir(path)?;
    os::make_private(path)?;
    os::give_to_server_user(path)
}

impl Folders {
    pub fn new(
        transient: &'static [&'static str],
        log_folder: &'static str,
        limits: &Limits,
    ) -> Result<Arc<Self>> {
        /// There may be this many servers and images, each with its log and its empty data.
        const FOLDERS_AT_ONCE: u64 = 12;
        const OWN_BYTES: u64 = 256 << 20;
        let bytes = FOLDERS_AT_ONCE * (limits.disk_bytes() + OWN_BYTES);
        let scratch = Scratch::in_memory_or(bytes, &os::folder_for_servers()?)?;
        os::give_to_server_user(scratch.path())?;
        Ok(Arc::new(Self {
            scratch,
            names_taken: 0.into(),
            spare: Mutex::default(),
            transient,
            log_folder,
        }))
    }

    /// Returns a folder that holds the image, and nothing else.
    pub fn fill(self: &Arc<Self>, image: &FolderImage) -> Result<ServerFolder> {
        let spare = lock(&self.spare).pop();
        let path = spare.unwrap_or_else(|| self.new_file().path.clone());
        let folder = ServerFolder { folders: Arc::clone(self), path, latest: image.clone().into() };
        folder.restore(image).with_context(|| no_room(self.scratch.path()))?;
        Ok(folder)
    }

    pub fn short_lived(&self) -> Result<crate::process::scratch::Folder> {
        self.scratch.folder()
    }

    fn new_file(&self) -> StoredFile {
        let number = self.names_taken.fetch_add(1, Ordering::Relaxed);
        let date = SystemTime::UNIX_EPOCH + Duration::from_secs(number);
        StoredFile { path: self.scratch.path().join(format!("_{number:x}")), date }
    }

    /// Each entry is a path with its bytes, unless it is a folder.
    pub fn image_of(
        &self,
        entries: impl Iterator<Item = Result<(PathBuf, Option<Vec<u8>>)>>,
    ) -> Result<FolderImage> {
        let store = |bytes| {
            let stored = self.new_file();
            fs::write(&stored.path, bytes).map(|()| Arc::new(stored))
        };
        let entries = entries
            .map(|entry| entry.and_then(|(name, bytes)| Ok((name, bytes.map(store).transpose()?))));
        Ok(FolderImage(entries.collect::<Result<BTreeMap<_, _>>>()?.into()))
    }

    /// The date is set first, so a write during the copy takes it away again.
    fn store(&self, original: &Path) -> io::Result<StoredFile> {
        let stored = self.new_file();
        set_date(original, stored.date)?;
        fs::copy(original, &stored.path)?;
        Ok(stored)
    }
}

impl ServerFolder {
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Adds up the sizes of the files, without the write-ahead log.
    pub fn bytes(&self) -> u64 {
        let entries = WalkDir::new(&self.path).into_iter();
        let entries = entries.filter_entry(|entry| entry.file_name() != self.folders.log_folder);
        let files =
            entries.filter_map(|entry| entry.ok()?.metadata().ok().filter(|own| own.is_file()));
        files.map(|file| file.len()).sum()
    }

    fn own_name<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.path).unwrap_or(path)
    }

    fn restore(&self, FolderImage(entries): &FolderImage) -> io::Result<()> {
        if !self.path.exists() {
            make_folder(&self.path)?;
        }
        let mut present = HashSet::new();
        for entry in WalkDir::new(&self.path).min_depth(1).contents_first(true) {
            let (entry, is_folder) =
                entry.map(|entry| (entry.clone(), entry.file_type().is_dir()))?;
            match entries.get_key_value(self.own_name(entry.path())) {
                Some((name, None)) if is_folder => _ = present.insert(name),
                Some((name, Some(file))) if entry.metadata()?.modified()? == file.date => {
                    _ = present.insert(name)
                }
                _ if is_folder => fs::remove_dir(entry.path())?,
                _ => fs::remove_file(entry.path())?,
            }
        }
        for (name, file) in entries.iter().filter(|(name, _)| !present.contains(name)) {
            let path = self.path.join(name);
            let Some(file) = file else {
                make_folder(&path)?;
                continue;
            };
            fs::copy(&file.path, &path)?;
            set_date(&path, file.date)?;
            os::give_to_server_user(&path)?;
        }
        Ok(())
    }

    /// Copies the data as it is at one moment, even while the server goes on writing it.
    pub fn image(&self) -> Result<FolderImage> {
        let mut latest = lock(&self.latest);
        super::process::until(|| match self.update(&mut latest) {
            Ok(has_changed) => Ok((!has_changed).then(|| latest.clone())),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error).with_context(|| no_room(&self.path)),
        })
    }

    /// Stores what differs from the image, and says whether anything did.
    fn update(&self, image: &mut FolderImage) -> io::Result<bool> {
        let (mut entries, mut has_changed) = (BTreeMap::new(), false);
        for entry in WalkDir::new(self.path.join(DATA)) {
            let entry = entry?;
            let name = self.own_name(entry.path());
            let file = match image.0.get(name) {
                _ if entry.file_type().is_dir() => None,
                _ if self.folders.transient.iter().any(|own| name.starts_with(own)) => continue,
                _ if !entry.file_type().is_file() => {
                    return Err(io::Error::other(
                        "a tablespace outside the data folder cannot be copied",
                    ));
                }
                Some(Some(file)) if entry.metadata()?.modified()? == file.date => {
                    Some(Arc::clone(file))
                }
                _ => {
                    has_changed = true;
                    Some(Arc::new(self.folders.store(entry.path())?))
                }
            };
            entries.insert(name.to_owned(), file);
        }
        has_changed |= !entries.keys().eq(image.0.keys());
        *image = FolderImage(entries.into());
        Ok(has_changed)
    }
}

impl Drop for ServerFolder {
    fn drop(&mut self) {
        lock(&self.folders.spare).push(std::mem::take(&mut self.path));
    }
}
