//! The folder of snapshots.

use std::collections::HashSet;
use std::fs::{self, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempPath;
use walkdir::WalkDir;

use super::{Entry, Snapshot, Unreadable, to_text};

/// Only files that end like this are ever read as ours, or removed.
const SUFFIX: &str = ".snap.toml";

pub struct Store {
    folder: PathBuf,
}

impl Store {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    /// The file for a chapter, given its path in the book's source folder.
    pub fn path_of(&self, chapter: &Path) -> PathBuf {
        let inside = chapter.components().filter_map(|component| match component {
            Component::Normal(name) => Some(name),
            Component::ParentDir => Some("__".as_ref()),
            _ => None,
        });
        let mut path = self.folder.join(inside.collect::<PathBuf>()).into_os_string();
        path.push(SUFFIX);
        path.into()
    }

    /// A file that does not exist is an empty snapshot.
    pub fn load(path: &Path) -> Result<Result<Snapshot, Unreadable>> {
        match fs::read(path) {
            Ok(bytes) => Ok(Snapshot::parse(&bytes)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Ok(Snapshot::default())),
            Err(error) => Err(error).with_context(|| format!("cannot read `{}`", path.display())),
        }
    }

    /// The snapshot files that belong to none of these chapters.
    pub fn orphans<'a>(&self, chapters: impl Iterator<Item = &'a Path>) -> Vec<PathBuf> {
        let owned: HashSet<_> = chapters.map(|chapter| self.path_of(chapter)).collect();
        let files = WalkDir::new(&self.folder)
            .sort_by_file_name()
            .into_iter()
            .flatten()
            .map(walkdir::DirEntry::into_path);
        let mut orphans: Vec<_> = files
            .filter(|path| path.to_string_lossy().ends_with(SUFFIX) && !owned.contains(path))
            .collect();
        if !orphans.is_empty() {
            // A file system that ignores case or accents' encoding has other names for the same file.
            let owned: HashSet<_> =
                owned.iter().filter_map(|path| path.canonicalize().ok()).collect();
            orphans.retain(|path| !path.canonicalize().is_ok_and(|path| owned.contains(&path)));
        }
        orphans
    }

    /// Gives each file its entries, and removes those that have none. Every file is written in
    /// full before any is replaced, so a full disk changes nothing and a crash leaves each whole.
    pub fn save(&self, files: &[(PathBuf, Vec<Entry>)]) -> Result<()> {
        let failed = |path: &Path| {
            format!(
                "cannot write `{}`; make room on its disk or mend its permissions, and bless again",
                path.display()
            )
        };
        let (kept, emptied): (Vec<_>, Vec<_>) =
            files.iter().partition(|(_, entries)| !entries.is_empty());
        let drafts =
            kept.iter().map(|(path, entries)| draft(path, entries).with_context(|| failed(path)));
        for (draft, (path, _)) in drafts.collect::<Result<Vec<_>>>()?.into_iter().zip(&kept) {
            draft.persist(path).with_context(|| failed(path))?;
        }
        for (path, _) in emptied {
            fs::remove_file(path).with_context(|| format!("cannot remove `{}`", path.display()))?;
            // Folders go too once they are empty.
            _ = path
                .ancestors()
                .skip(1)
                .take_while(|folder| *folder != self.folder)
                .try_for_each(fs::remove_dir);
        }
        Ok(())
    }
}

fn draft(path: &Path, entries: &[Entry]) -> Result<TempPath> {
    let folder = path.parent().context("it has no folder")?;
    fs::create_dir_all(folder)?;
    let mut file =
        tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    file.write_all(to_text(entries).as_bytes())?;
    file.as_file().sync_all()?;
    Ok(file.into_temp_path())
}
