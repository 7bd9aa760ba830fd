//! Finds the Markdown files that a command names, and replaces them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::Document;
use crate::chapter::report::shown_path;
use crate::mdbook::project::Project;
use crate::process::os::Resolve;
use crate::process::scratch::Scratch;

pub fn is_markdown(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    ["md", "mdx", "markdown"].iter().any(|known| extension == *known)
}

/// Leaves out what Git ignores, hidden files, installed packages, and the chapters of any book.
pub fn in_folder(folder: &Path) -> Result<BTreeSet<PathBuf>> {
    let mut walk = ignore::WalkBuilder::new(folder);
    // One person's own list of ignored files must not decide what `check` covers.
    walk.git_global(false).git_exclude(false).ignore(false);
    walk.filter_entry(|entry| entry.file_name() != "node_modules");
    let mut files = BTreeSet::new();
    for entry in walk.build() {
        let path = entry?.into_path();
        if is_markdown(&path) && path.is_file() {
            files.insert(path.resolved()?);
        }
    }
    files.retain(|path| Project::book_of(path).is_none());
    Ok(files)
}

/// Returns `None` for a file that is not UTF-8, unless `matters` holds for what can be read of it.
pub fn read(path: PathBuf, matters: impl Fn(&Document) -> bool) -> Result<Option<Document>> {
    let name = shown_path(&path);
    let bytes = std::fs::read(&path).with_context(|| format!("cannot read `{name}`"))?;
    let error = match String::from_utf8(bytes) {
        Ok(text) => return Ok(Some(Document { path, text })),
        Err(error) => error,
    };
    let text = encoding_rs::UTF_8.decode(error.as_bytes()).0.into_owned();
    let line = error.as_bytes()[..error.utf8_error().valid_up_to()].split(|byte| *byte == b'\n');
    ensure!(
        !matters(&Document { path, text }),
        "{name}:{}: this file is not UTF-8; save it as UTF-8",
        line.count()
    );
    Ok(None)
}

/// Gives each file its new text, or changes none if any is read-only or was edited meanwhile.
pub fn replace(changes: &[(&Document, String)]) -> Result<()> {
    let check = |Document { path, text }: &Document| {
        Scratch::check_replaceable(path)?;
        ensure!(std::fs::read(path)? == text.as_bytes(), "it was edited while its blocks ran");
        Ok(())
    };
    for (file, _) in changes {
        check(file).with_context(|| {
            format!("no file was changed: cannot write `{}`", shown_path(&file.path))
        })?;
    }
    for (file, text) in changes {
        Scratch::replace(&file.path, text)
            .with_context(|| format!("cannot write `{}`", shown_path(&file.path)))?;
    }
    Ok(())
}
