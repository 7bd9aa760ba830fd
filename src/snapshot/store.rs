//! The folder of snapshots.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::format::file::{SnapshotFile, parse, to_text};
use super::{Entry, Snapshot, Unreadable};
use crate::process::os::Resolve;
use crate::process::scratch::Scratch;

/// Only files that end like this are ever read as ours, or removed.
const SUFFIX: &str = ".snap.toml";

pub struct Store {
    folder: PathBuf,
    /// Each file names its book's source folder, which is how a book knows its own files.
    source: PathBuf,
}

/// A snapshot file that belongs to no chapter of this book.
pub enum Orphan {
    Ours(PathBuf),
    /// The file does not say which book wrote it, because it has format 1 or cannot be read.
    Unclaimed(PathBuf),
}

impl Store {
    pub fn new(folder: PathBuf, source: PathBuf) -> Self {
        Self { folder, source }
    }

    fn source_from(&self, file: &Path) -> PathBuf {
        let relative = file.parent().and_then(|folder| pathdiff::diff_paths(&self.source, folder));
        relative.unwrap_or_else(|| self.source.clone())
    }

    /// Returns a chapter's snapshot file. `chapter` starts from the book's source folder.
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
    pub fn load(&self, path: &Path) -> Result<Result<Snapshot, Unreadable>> {
        match fs::read(path) {
            Ok(bytes) => Ok(parse(&bytes).map(|contents| self.snapshot(path, contents))),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Ok(Snapshot::default())),
            Err(error) => Err(error).with_context(|| format!("cannot read `{}`", path.display())),
        }
    }

    /// Returns what can be read of a file: the snapshot, each side of a merge conflict, or nothing.
    pub fn versions(&self, path: &Path) -> Vec<Snapshot> {
        match self.load(path) {
            Ok(Ok(snapshot)) => vec![snapshot],
            Ok(Err(Unreadable::Conflicted { sides, .. })) => {
                sides.into_iter().map(|side| self.snapshot(path, side)).collect()
            }
            _ => Vec::new(),
        }
    }

    fn snapshot(&self, path: &Path, contents: SnapshotFile) -> Snapshot {
        // An owner that no longer exists is this book, before its folder was renamed.
        let other = contents.source.as_ref().filter(|source| **source != self.source_from(path));
        let other = other.and_then(|source| path.parent()?.join(source).resolved().ok());
        let other_owner = other.filter(|other| self.source.resolved().ok().as_ref() != Some(other));
        Snapshot::new(contents, other_owner)
    }

    pub fn orphans<'a>(&self, chapters: impl Iterator<Item = &'a Path>) -> Vec<Orphan> {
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
            // A file system that ignores case or accents' encoding has several names for one file.
            let owned: HashSet<_> = owned.iter().filter_map(|path| path.resolved().ok()).collect();
            orphans.retain(|path| !path.resolved().is_ok_and(|path| owned.contains(&path)));
        }
        let claim = |path: PathBuf| {
            let versions = self.versions(&path);
            let mut owners =
                versions.iter().filter_map(|version| version.contents.source.as_ref()).peekable();
            if owners.peek().is_some() {
                return owners
                    .any(|owner| *owner == self.source_from(&path))
                    .then_some(Orphan::Ours(path));
            }
            let is_foreign = matches!(self.load(&path), Ok(Err(Unreadable::Foreign)));
            (!is_foreign).then_some(Orphan::Unclaimed(path))
        };
        orphans.into_iter().filter_map(claim).collect()
    }

    /// Gives each file its entries, and removes those that have none. Every file is written in
    /// full before any is replaced, so a full disk changes nothing and a crash leaves each whole.
    pub fn save(&self, files: &[(PathBuf, Vec<Entry>)]) -> Result<()> {
        let failed = |path: &Path| {
            format!(
                "cannot write `{}`; free some disk space or fix the permissions, and run `bless` again",
                path.display()
            )
        };
        let (kept, emptied): (Vec<_>, Vec<_>) =
            files.iter().partition(|(_, entries)| !entries.is_empty());
        Scratch::sweep(&self.folder);
        if let Some((first, _)) = kept.first() {
            fs::create_dir_all(&self.folder).with_context(|| failed(first))?;
            let scratch = Scratch::new(&self.folder).with_context(|| failed(first))?;
            let drafts = scratch.folder()?;
            let draft_of = |index: usize| drafts.path().join(index.to_string());
            for (index, (path, entries)) in kept.iter().enumerate() {
                self.draft(&draft_of(index), path, entries).with_context(|| failed(path))?;
            }
            for (index, (path, _)) in kept.iter().enumerate() {
                fs::rename(draft_of(index), path).with_context(|| failed(path))?;
            }
        }
        for (path, _) in emptied {
            fs::remove_file(path).with_context(|| format!("cannot remove `{}`", path.display()))?;
            _ = path
                .ancestors()
                .skip(1)
                .take_while(|folder| *folder != self.folder)
                .try_for_each(fs::remove_dir);
        }
        Ok(())
    }

    fn draft(&self, draft: &Path, path: &Path, entries: &[Entry]) -> Result<()> {
        fs::create_dir_all(path.parent().context("it has no folder")?)?;
        let mut file = File::create(draft)?;
        file.write_all(to_text(entries, self.source_from(path))?.as_bytes())?;
        Ok(file.sync_all()?)
    }
}
