//! Folders for databases, which never outlive the program.

use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::janitor::{self, PREFIX};
use super::{os, start_again};
use crate::process::os::Resolve;

/// A private folder. If this process is killed before it can remove it, a janitor process does.
pub struct Scratch {
    root: TempDir,
    janitor: Child,
    folders_made: AtomicU64,
}

impl Scratch {
    pub fn new(parent: &Path) -> Result<Self> {
        let root = parent
            .resolved()
            .and_then(|parent| {
                let mut builder = tempfile::Builder::new();
                os::owner_only().map(|permissions| builder.permissions(permissions));
                builder.prefix(PREFIX).tempdir_in(parent)
            })
            .with_context(|| no_room(parent))?;
        let janitor = os::detached(&mut start_again(janitor::ROLE)?)
            .arg(root.path())
            .stdout(Stdio::null())
            .spawn()
            .context("cannot start a process")?;
        Ok(Self { root, janitor, folders_made: AtomicU64::new(0) })
    }

    /// Uses `TMPDIR` if that is set, or else memory if there is room. On a disk, creating and
    /// deleting a commit's journal costs more than its SQL.
    pub fn temporary(bytes_needed: u64) -> Result<Self> {
        Self::in_memory_or(bytes_needed, &std::env::temp_dir())
    }

    pub fn in_memory_or(bytes_needed: u64, on_disk: &Path) -> Result<Self> {
        let memory =
            os::folder_in_memory(bytes_needed).filter(|_| std::env::var_os("TMPDIR").is_none());
        memory.and_then(|folder| Self::new(folder).ok()).map_or_else(|| Self::new(on_disk), Ok)
    }

    /// Removes the folders that killed janitors left. No scratch folder in `parent` may be in use.
    pub fn sweep(parent: &Path) {
        for entry in std::fs::read_dir(parent).into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with(PREFIX) {
                _ = std::fs::remove_dir_all(entry.path());
            }
        }
    }

    /// A rename needs only the folder's permission, so it would replace a read-only file.
    pub fn check_replaceable(path: &Path) -> Result<()> {
        anyhow::ensure!(os::may_write(path), "the file is read-only");
        anyhow::ensure!(path.parent().is_some_and(os::may_write), "its folder is read-only");
        Ok(())
    }

    /// Replaces a file whole, or not at all, and keeps its permissions.
    pub fn replace(path: &Path, text: &str) -> Result<()> {
        Self::check_replaceable(path)?;
        let scratch = Self::new(path.parent().context("it has no folder")?)?;
        let draft = scratch.path().join("draft");
        std::fs::write(&draft, text)?;
        std::fs::set_permissions(&draft, path.metadata()?.permissions())?;
        Ok(std::fs::rename(draft, path)?)
    }

    pub fn path(&self) -> &Path {
        self.root.path()
    }

    pub fn folder(&self) -> Result<Folder> {
        let path =
            self.root.path().join(self.folders_made.fetch_add(1, Ordering::Relaxed).to_string());
        std::fs::create_dir(&path).with_context(|| no_room(&path))?;
        Ok(Folder(path))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        janitor::remove(self.root.path());
        _ = self.janitor.kill();
        _ = self.janitor.wait();
    }
}

pub struct Folder(PathBuf);

impl Folder {
    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        _ = std::fs::remove_dir_all(&self.0);
    }
}

pub fn no_room(folder: &Path) -> String {
    format!(
        "cannot write scratch files in `{}`; free some space there, or set `{}` to another folder \
         (a benchmark always runs beside book.toml)",
        folder.display(),
        if cfg!(windows) { "TMP" } else { "TMPDIR" }
    )
}
