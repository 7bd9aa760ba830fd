//! Turns plain SQL into blocks that run. Text is removed only if it agrees with the real output
//! or, on request, can only be stale output. In any doubt the block stays as it is.

mod below;
mod elements;
mod examples;
mod finder;
mod grid;
mod lines;
mod page;
mod passage;
mod pasted;
mod products;
mod remark;
mod replies;
mod rounds;
mod sessions;
mod tables;
mod trial;
mod verdict;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use rayon::prelude::*;

pub use grid::Contrast;
pub use remark::{Detail, Note, Reason, Remark};

use crate::chapter::report::shown_path;
use crate::document::Document;
use crate::markdown::Edit;
use crate::markdown::plain::Syntax;
use crate::settings::Settings;
use examples::Example;
use page::{Form, Page, Source, Sources};
use rounds::{Fate, Rounds};
use trial::Laboratory;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stale {
    Keep,
    Replace,
}

#[derive(Default)]
pub struct Adoption {
    /// Each file that changes comes with its edits.
    pub changes: Vec<(Document, Vec<Edit>)>,
    /// The notes are in the order of the pages, and of the blocks in each.
    pub notes: Vec<Note>,
    pub converted: usize,
}

pub fn has_plain_sql(chapter: &str) -> bool {
    finder::has_any(chapter, Form::Chapter)
}

pub fn has_sql(document: &Document) -> bool {
    finder::has_any(&document.text.replace('\r', "\n"), Form::Document(Syntax::Html))
        || document.is_marked()
}

/// Only the blocks of the chapters in `only` are converted, unless that is empty.
pub fn adopt_book(
    chapters: Vec<PathBuf>,
    only: &[PathBuf],
    settings: Settings,
    stale: Stale,
) -> Result<Adoption> {
    let (laboratory, mut sources) = (Laboratory::new(settings)?, Sources::default());
    let read = |path: PathBuf| {
        let failure = format!("cannot read `{}`", shown_path(&path));
        Ok(Work::new(Page::of_chapter(path, &mut sources).context(failure)?, &laboratory))
    };
    let mut works = chapters.into_iter().map(read).collect::<Result<Vec<_>>>()?;
    if let Some(path) = only.iter().find(|path| !sources.has(path)) {
        anyhow::bail!(
            "`{}` is not a chapter of this book, and no chapter includes it",
            shown_path(path)
        );
    }
    let is_named = |path: &Path| only.is_empty() || only.iter().any(|named| named == path);
    let named_keys = |work: &Work| {
        Vec::from_iter(
            work.keys().filter(|(file, _)| is_named(work.page.own_file()) || is_named(file)),
        )
    };
    let wanted: HashSet<_> = works.iter().flat_map(named_keys).collect();
    works.retain(|work| {
        is_named(work.page.own_file()) || work.keys().any(|key| wanted.contains(&key))
    });
    let config = &laboratory.settings.run;
    for work in &mut works {
        let (keys, own_file) = (Vec::from_iter(work.keys()), work.page.own_file());
        for (example, key @ (file, _)) in work.examples.iter_mut().zip(&keys) {
            let is_readme =
                file.file_stem().is_some_and(|name| name.eq_ignore_ascii_case("readme"));
            let is_outside = !file.starts_with(&config.published)
                && (is_readme || !file.starts_with(&config.root));
            if sources.numbered.contains(file) {
                example.obstacle = Some(
                    "its file is included by line numbers, which converting would shift".into(),
                );
            } else if is_outside && file != own_file || !wanted.contains(key) {
                example.obstacle = Some(Reason {
                    help: Some(
                        "run `mdbook-sqlite adopt FILE` on that file, to mark its blocks \
                        with comments instead"
                            .into(),
                    ),
                    ..Reason::from("its file is also read outside the book")
                });
            }
        }
    }
    adopt(works, &laboratory, stale, |key| wanted.contains(key))
}

/// The edits leave an empty pair of output comments where output was pasted below a block.
pub fn adopt_documents(
    documents: Vec<Document>,
    settings: Settings,
    stale: Stale,
) -> Result<Adoption> {
    let laboratory = Laboratory::new(settings)?;
    let works = documents.into_iter().map(|own| Work::new(Page::of_document(own), &laboratory));
    adopt(works.collect(), &laboratory, stale, |_| true)
}

/// An example is known by its file and its offset there, since several pages may include it.
type Key = (PathBuf, usize);

struct Work {
    page: Page,
    examples: Vec<Example>,
    /// Once the page is settled, each example has a fate.
    fates: Option<Vec<Fate>>,
}

impl Work {
    fn new(page: Page, laboratory: &Laboratory) -> Self {
        let examples = finder::find(&page, &laboratory.settings.run, laboratory.default_dialect());
        Self { page, examples, fates: None }
    }

    fn keys(&self) -> impl Iterator<Item = Key> {
        let origins = self.examples.iter().map(|example| self.page.origin(example.start));
        origins.map(|(file, offset)| (file.path().into(), offset))
    }

    fn fates(&self) -> impl Iterator<Item = (Key, &Fate)> {
        self.keys().zip(self.fates.iter().flatten())
    }
}

const DISPUTED: &str = "it is included in several places, and behaves differently between them";

fn settle(works: &mut [Work], laboratory: &Laboratory, stale: Stale) -> Result<()> {
    while works.iter().any(|work| work.fates.is_none()) {
        let open = Vec::from_iter(works.iter_mut().filter(|work| work.fates.is_none()));
        let progress = laboratory.runner().progress.bar("Running", open.len() as u64);
        let settle = |work: &mut Work| {
            progress.set_message(shown_path(&work.page.path));
            work.fates = Some(Rounds::settle(laboratory, &work.page, &work.examples, stale)?);
            progress.inc(1);
            anyhow::Ok(())
        };
        laboratory
            .runner()
            .threads
            .install(|| open.into_par_iter().with_max_len(1).try_for_each(settle))?;

        let (mut first, mut disputed) = (BTreeMap::new(), HashSet::new());
        for (key, Fate { edits, .. }) in works.iter().flat_map(Work::fates) {
            disputed.extend((*first.entry(key.clone()).or_insert(edits) != edits).then_some(key));
        }
        for work in &mut *works {
            let is_held =
                |(key, fate): (Key, &Fate)| !fate.edits.is_empty() && disputed.contains(&key);
            let held = Vec::from_iter(work.fates().map(is_held));
            for (example, _) in work.examples.iter_mut().zip(held).filter(|(_, is_held)| *is_held) {
                (example.obstacle, work.fates) = (Some(DISPUTED.into()), None);
            }
        }
    }
    Ok(())
}

fn adopt(
    mut works: Vec<Work>,
    laboratory: &Laboratory,
    stale: Stale,
    is_wanted: impl Fn(&Key) -> bool,
) -> Result<Adoption> {
    settle(&mut works, laboratory, stale)?;
    let (mut adoption, mut seen) = (Adoption::default(), HashSet::new());
    let mut edits = BTreeMap::<&Path, (&Arc<Source>, Vec<Edit>)>::new();
    for work @ Work { page, examples, .. } in &works {
        if !page.text.contains('\n') && finder::has_any(&page.text.replace('\r', "\n"), page.form) {
            let remark = Remark::Left(
                "the file's lines end in a bare CR; save it with LF or CRLF line endings".into(),
            );
            adoption.notes.push(Note { path: page.path.clone(), line: 1, remark });
        }
        let fates = work.fates().zip(examples);
        for ((_, fate), example) in
            fates.filter(|((key, _), _)| is_wanted(key) && seen.insert(key.clone()))
        {
            adoption.notes.extend(fate.remarks.iter().map(|(line, remark)| {
                let (path, line) = page.origin_of_line(*line);
                Note { path: path.into(), line, remark: remark.clone() }
            }));
            if !fate.edits.is_empty() {
                let file = page.origin(example.start).0;
                edits.entry(file.path()).or_insert((file, Vec::new())).1.extend(fate.edits.clone());
                adoption.converted += 1;
            }
        }
    }
    let change = |(file, edits): (&Arc<Source>, _)| (file.document.clone(), edits);
    Ok(Adoption { changes: edits.into_values().map(change).collect(), ..adoption })
}
