//! Sorts the paths of a command into a book and plain Markdown files.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;

use super::Exit;
use crate::document::{Document, files};
use crate::mdbook::project::{MANIFEST, Project};
use crate::process::os::Resolve;

#[derive(clap::Args)]
pub struct Paths {
    /// A book's folder, or Markdown files and folders outside a book [default: the book in this folder]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

#[derive(Default)]
pub struct Targets {
    /// This folder holds the book's `book.toml`.
    pub book: Option<PathBuf>,
    /// Only these chapters of the book were named, unless there are none.
    pub chapters: Vec<PathBuf>,
    pub documents: Vec<Document>,
}

fn wrong_call(message: String) -> anyhow::Error {
    Exit::WrongCall(message).into()
}

impl Paths {
    /// Keeps the documents that are `wanted`. A folder without any is taken for a wrong path, and
    /// `wanted_name` then says what it lacks.
    pub fn sort(&self, wanted: fn(&Document) -> bool, wanted_name: &str) -> Result<Targets> {
        if self.paths.is_empty() && !PathBuf::from(MANIFEST).is_file() {
            return Err(wrong_call(format!(
                "there is no {MANIFEST} in `.`; name a book's folder, or Markdown files"
            )));
        }
        let (mut targets, mut books, mut is_whole) = (Targets::default(), BTreeSet::new(), false);
        for typed in self.paths.iter().chain(self.paths.is_empty().then_some(&".".into())) {
            let name = typed.display();
            let path = typed.resolved();
            let path =
                path.map_err(|_| wrong_call(format!("there is no file or folder `{name}`")))?;
            if Project::is_book(&path) {
                is_whole = true;
                books.insert(path);
            } else if let Some(root) = Project::book_of(&path) {
                if path.is_dir() {
                    let message = format!(
                        "`{name}` holds a book's chapters; pass the folder that holds the book's {MANIFEST} instead"
                    );
                    return Err(wrong_call(message));
                }
                books.insert(root);
                targets.chapters.push(path);
            } else if path.is_dir() {
                let before = targets.documents.len();
                for file in files::in_folder(&path)? {
                    targets.documents.extend(files::read(file, wanted)?.filter(wanted));
                }
                if targets.documents.len() == before {
                    return Err(wrong_call(format!(
                        "`{name}` holds no book ({MANIFEST} and SUMMARY.md), and no Markdown file with {wanted_name}"
                    )));
                }
            } else {
                targets.documents.extend(files::read(path, wanted)?.filter(wanted));
            }
        }
        if books.len() > 1 {
            return Err(wrong_call(
                "these paths are in several books; pass one book at a time".into(),
            ));
        }
        targets.book = books.pop_first();
        targets.chapters.retain(|_| !is_whole);
        targets.documents.sort_by(|one, other| one.path.cmp(&other.path));
        targets.documents.dedup_by(|one, other| one.path == other.path);
        Ok(targets)
    }

    /// Returns the paths as they were typed, each after a blank.
    pub fn typed(&self) -> String {
        self.paths.iter().map(|path| format!(" {}", path.display())).collect()
    }
}
