//! `check` runs everything and compares it with the snapshots.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{BookFolder, Exit, summary};
use crate::adopt;
use crate::book::{Book, Processed, Wanted};
use crate::chapter::{ChapterText, Purpose};
use crate::settings::Settings;

#[derive(clap::Args)]
pub struct Selection {
    #[command(flatten)]
    pub folder: BookFolder,
    /// Only this chapter's file; may be repeated
    #[arg(long = "chapter", value_name = "PATH")]
    chapters: Vec<PathBuf>,
}

impl Selection {
    pub fn process(&self, purpose: Purpose, wanted: Wanted) -> Result<(Book, Vec<Processed>)> {
        let mut input = self.folder.project()?.input()?;
        let (settings, chapters) = (input.settings()?, input.take_chapters());
        let selected = self
            .chapters
            .iter()
            .map(|path| find(path, &chapters, &settings))
            .collect::<Result<Vec<_>>>()?;
        let book = Book::new(settings, purpose, wanted);
        let processed = book.process(
            &chapters,
            Some(selected.as_slice()).filter(|selected| !selected.is_empty()),
        )?;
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
}

fn find(path: &Path, chapters: &[ChapterText], settings: &Settings) -> Result<PathBuf> {
    let candidates = [Path::new(""), &settings.run.root, &settings.source]
        .map(|base| base.join(path).canonicalize().ok());
    let chapter_at = |file: PathBuf| {
        chapters.iter().find(|chapter| {
            settings.source.join(&chapter.path).canonicalize().is_ok_and(|own| own == file)
        })
    };
    let chapter = candidates.into_iter().flatten().find_map(chapter_at);
    chapter.map(|chapter| chapter.path.clone()).ok_or_else(|| {
        Exit::WrongCall(format!("`{}` is not a chapter in SUMMARY.md", path.display())).into()
    })
}

pub fn run(selection: &Selection) -> Result<()> {
    let (_, processed) = selection.process(Purpose::Check, Wanted::Reports)?;
    summary::conclude(&processed)?;
    summary::done(&format!("checked {}, and nothing has changed", summary::extent(&processed)));
    Ok(())
}
