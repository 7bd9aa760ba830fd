//! Folders for databases, which never outlive the program.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use tempfile::TempDir;

const PREFIX: &str = ".mdbook-sqlite-";

/// A private folder. If this process is killed before it can remove it, a janitor process does.
pub struct Scratch {
    root: TempDir,
    janitor: Child,
    folders_made: AtomicU64,
}

impl Scratch {
    pub fn new(parent: &Path) -> Result<Self> {
        let root = parent
            .canonicalize()
            .and_then(|parent| tempfile::Builder::new().prefix(PREFIX).tempdir_in(parent))
            .with_context(|| no_room(parent))?;
        let janitor = start_again("janitor")?
            .arg(root.path())
            .stdout(Stdio::null())
            .spawn()
            .context("cannot start a process")?;
        Ok(Self { root, janitor, folders_made: AtomicU64::new(0) })
    }

    /// Removes what is left in `parent` if a janitor was killed too. Nobody may be using one there.
    pub fn sweep(parent: &Path) {
        for entry in std::fs::read_dir(parent).into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with(PREFIX) {
                _ = std::fs::remove_dir_all(entry.path());
            }
        }
    }

    /// Replaces a file whole, or not at all, and keeps its permissions.
    pub fn replace(path: &Path, text: &str) -> Result<()> {
        let scratch = Self::new(path.parent().context("it has no folder")?)?;
        let draft = scratch.root.path().join("draft");
        std::fs::write(&draft, text)?;
        std::fs::set_permissions(&draft, path.metadata()?.permissions())?;
        Ok(std::fs::rename(draft, path)?)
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
        _ = std::fs::remove_dir_all(self.root.path());
        _ = self.janitor.kill();
        _ = self.janitor.wait();
    }
}

/// A folder of a [`Scratch`], removed when dropped.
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

pub(super) fn no_room(folder: &Path) -> String {
    format!(
        "cannot write scratch files in `{}`; make room there (all but a benchmark's follow `TMPDIR`)",
        folder.display()
    )
}

/// This program in one of its hidden roles. Its standard input closes when we end. It has its own
/// process group, so Ctrl-C reaches only us, and killing the group takes its children too.
pub(super) fn start_again(role: &str) -> Result<Command> {
    let mut command =
        Command::new(std::env::current_exe().context("cannot find this program's own file")?);
    command.arg(format!("__{role}")).stdin(Stdio::piped()).process_group(0);
    Ok(command)
}

/// The janitor process: waits for its parent to end, and then removes the scratch folder.
pub fn janitor(root: &Path) -> io::Result<()> {
    if !root.file_name().is_some_and(|name| name.to_string_lossy().starts_with(PREFIX)) {
        return Err(io::Error::other("not a scratch folder"));
    }
    io::copy(&mut io::stdin(), &mut io::sink())?;
    // Workers are ending at the same moment, and one may still create a file.
    for _ in 0..100 {
        if std::fs::remove_dir_all(root).is_ok() || !root.exists() {
            break;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(())
}
