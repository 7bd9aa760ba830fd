//! Lends a database's files to another program, under the paths that the author's SQL has for them.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::originals::JOURNAL_SUFFIXES;
use super::scratch_names::{file_in, names_in, scratch_name, shown_name};
use crate::process::os::names::is_misread;

pub struct HandedOver {
    folder: PathBuf,
    /// These files were moved to their paths.
    moved: Vec<String>,
    /// These files have no such path here, and are still under their names on disk.
    unmoved: BTreeSet<PathBuf>,
}

impl HandedOver {
    /// Makes the `main` file if SQLite has not needed it yet.
    pub(super) fn new(folder: PathBuf, main: &str) -> io::Result<Self> {
        File::options().append(true).create(true).open(file_in(&folder, main))?;
        let (mut moved, mut unmoved) = (Vec::new(), BTreeSet::new());
        for name in names_in(&folder)? {
            let (file, path) = (file_in(&folder, &name), shown_name(&name));
            let is_plain = |part: &str| !matches!(part, "" | "..") && !is_misread(part);
            let target = folder.join(&path);
            if path.split('/').all(is_plain) && !target.exists() {
                fs::create_dir_all(target.parent().unwrap_or(&folder))?;
                fs::rename(file, target)?;
                moved.push(path);
            } else {
                unmoved.insert(file);
            }
        }
        Ok(Self { folder, moved, unmoved })
    }

    /// Takes back the moved files with their journals, and any new file that is not in a subfolder.
    pub fn take_back(self) -> Result<()> {
        let Self { folder, moved, unmoved } = self;
        let listing = fs::read_dir(&folder).into_iter().flatten().flatten();
        let others = listing.filter(|entry| !unmoved.contains(&entry.path()));
        let suffixes = || JOURNAL_SUFFIXES.into_iter().chain(["", "-shm"]);
        let paths: BTreeSet<_> = (moved.iter().filter(|path| path.contains('/')))
            .flat_map(|path| suffixes().map(move |suffix| format!("{path}{suffix}")))
            .chain(others.filter_map(|entry| entry.file_name().into_string().ok()))
            .collect();
        let is_file = |path: &Path| path.symlink_metadata().is_ok_and(|own| own.is_file());
        for path in paths {
            let (now, file) = (folder.join(&path), file_in(&folder, &scratch_name(&path)));
            if now != file && is_file(&now) {
                fs::rename(now, file)
                    .with_context(|| format!("cannot keep `{path}`, which the program left"))?;
            }
        }
        Ok(())
    }
}
