//! `check` runs everything and compares it with the snapshots.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::targets::{Paths, Targets};
use super::{Exit, installed_project, summary};
use crate::adopt;
use crate::book::{Book, HOW_TO_ACCEPT, Processed, Wanted};
use crate::chapter::{ChapterText, Purpose};
use crate::document::{self, Document, Renewal};
use crate::process::os::Resolve;
use crate::settings::Settings;

#[derive(clap::Args)]
pub struct Selection {
    #[command(flatten)]
    paths: Paths,
    /// Run only this chapter of the book; may be repeated
    #[arg(long = "chapter", value_name = "PATH")]
    chapters: Vec<PathBuf>,
}

impl Selection {
    pub fn targets(&self) -> Result<Targets> {
        let mut targets = self.paths.sort(Document::is_marked, "a marked block")?;
        targets.chapters.extend(self.chapters.iter().cloned());
        if targets.book.is_none() && !self.chapters.is_empty() {
            return Err(Exit::WrongCall("`--chapter` needs a book".into()).into());
        }
        if targets.book.is_none() && targets.documents.is_empty() {
            return Err(Exit::WrongCall(format!(
                "no block is marked to run; write `<!-- sql-run -->` above a block's fence, or run `mdbook-sqlite adopt{}`",
                self.paths.typed()
            )).into());
        }
        Ok(targets)
    }
}

/// Runs the chapters in `only`, or all of them if it is empty.
pub fn process_book(
    root: &Path,
    only: &[PathBuf],
    purpose: Purpose,
    wanted: Wanted,
) -> Result<(Book, Vec<Processed>)> {
    let mut input = installed_project(root)?.input()?;
    let (settings, chapters) = (input.settings()?, input.take_chapters());
    let selected =
        only.iter().map(|path| find(path, &chapters, &settings)).collect::<Result<Vec<_>>>()?;
    let book = Book::new(settings, purpose, wanted);
    let processed =
        book.process(&chapters, Some(selected.as_slice()).filter(|selected| !selected.is_empty()))?;
    if purpose == Purpose::Check
        && selected.is_empty()
        && processed.iter().all(|chapter| chapter.item_count == 0)
        && chapters.iter().any(|chapter| adopt::has_plain_sql(&chapter.content))
    {
        anstream::eprintln!(
            "note: no block of this book runs yet; `mdbook-sqlite adopt` can convert its plain `sql` blocks"
        );
    }
    Ok((book, processed))
}

fn find(path: &Path, chapters: &[ChapterText], settings: &Settings) -> Result<PathBuf> {
    let candidates = [Path::new(""), &settings.run.root, &settings.source]
        .map(|base| base.join(path).resolved().ok());
    let chapter_at = |file: PathBuf| {
        chapters.iter().find(|chapter| {
            settings.source.join(&chapter.path).resolved().is_ok_and(|own| own == file)
        })
    };
    let chapter = candidates.into_iter().flatten().find_map(chapter_at);
    chapter.map(|chapter| chapter.path.clone()).ok_or_else(|| {
        Exit::WrongCall(format!("`{}` is not a chapter in SUMMARY.md", path.display())).into()
    })
}

pub fn run(selection: &Selection) -> Result<()> {
    let Targets { book, chapters, documents } = selection.targets()?;
    let mut processed = match &book {
        Some(root) => process_book(root, &chapters, Purpose::Check, Wanted::Reports)?.1,
        None => Vec::new(),
    };
    processed.extend(document::process(&documents, Purpose::Check, Renewal::All)?.0);
    let (noun, how_to_accept) = match book.is_some() && documents.is_empty() {
        true => ("chapter", HOW_TO_ACCEPT.into()),
        false => (
            "file",
            format!(
                "help: if this is what you meant, run `mdbook-sqlite bless{}` and commit the changes",
                selection.paths.typed()
            ),
        ),
    };
    summary::conclude(&processed, &how_to_accept)?;
    summary::done(&format!(
        "checked {}, and nothing has changed",
        summary::extent(&processed, noun)
    ));
    Ok(())
}
