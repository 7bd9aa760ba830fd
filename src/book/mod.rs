//! Takes each chapter of a book from Markdown to its results, its snapshot and its page.

mod cache;
mod changes;
mod moves;
mod page;
mod recorded;

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;
use rayon::iter::Either;
use rayon::prelude::*;

use crate::chapter::report::{self, Report};
use crate::chapter::{
    Chapter, ChapterText, Finding, ItemResult, Occasion, Purpose, Remembered, review,
};
use crate::markdown::Origin;
use crate::problem::{Place, Problem};
use crate::reader::Offers;
use crate::run::Runner;
use crate::settings::Settings;
use crate::snapshot::{Entry, Orphan, Store};
use changes::Changes;
use moves::Moves;
use recorded::Recorded;

pub const HOW_TO_ACCEPT: &str =
    "help: if this is what you meant, run `mdbook-sqlite bless` and commit the snapshots";

pub struct Book {
    settings: Settings,
    purpose: Purpose,
    store: Store,
    wanted: Wanted,
    /// The reader's pass runs only if there are offers.
    offers: Option<Offers>,
}

pub enum Wanted {
    Reports,
    Pages { renderer: String },
    Snapshots,
}

/// The outcome of a chapter, or of the book's own files.
#[derive(Default)]
pub struct Processed {
    pub page: Option<String>,
    pub reports: Vec<Report>,
    pub updates: Vec<(PathBuf, Vec<Entry>)>,
    pub item_count: usize,
}

impl Book {
    pub fn new(settings: Settings, purpose: Purpose, wanted: Wanted) -> Self {
        // `check` must find what would fail a build, and that includes an unfair exercise.
        // `bless` leaves all that `serve` needs in the cache.
        let has_reader = purpose == Purpose::Check && settings.playground.is_some()
            || matches!(purpose, Purpose::Bless { .. })
            || matches!(&wanted, Wanted::Pages { renderer } if renderer == "html");
        let store = Store::new(settings.snapshots.clone(), settings.source.clone());
        Self { offers: has_reader.then(|| settings.offers()), store, settings, purpose, wanted }
    }

    /// Returns a result for each chapter, or each in `only`, and then one for the rest of the book.
    pub fn process(
        &self,
        chapters: &[ChapterText],
        only: Option<&[PathBuf]>,
    ) -> Result<Vec<Processed>> {
        let reports = report::of_settings(self.purpose, &self.settings);
        let mut rest = Processed { reports, ..Processed::default() };
        if !rest.reports.is_empty() {
            return Ok(vec![rest]);
        }
        let mut processed = self.run_all(chapters, only)?;
        let mut told = HashSet::new();
        for chapter in &mut processed {
            chapter.reports.retain(|report| {
                !matches!(report.finding, Finding::Unshared | Finding::Replayed)
                    || told.insert(report.problem.title.clone())
            });
        }
        if only.is_none() {
            let orphans = self.store.orphans(chapters.iter().map(|chapter| chapter.path.as_path()));
            let mut findings = Vec::new();
            for orphan in orphans {
                let (path, finding, title) = match orphan {
                    Orphan::Ours(path) => {
                        rest.updates.push((path.clone(), Vec::new()));
                        (path, Finding::Stale, "this snapshot's chapter no longer exists")
                    }
                    Orphan::Unclaimed(path) => (
                        path,
                        Finding::Remark,
                        "this snapshot matches no chapter of this book; delete it, unless it belongs to another book",
                    ),
                };
                findings.push((
                    finding,
                    Problem::new(&Place { file: Some(path), line: 1, line_count: 0 }, title),
                ));
            }
            let origin = Origin::new(&self.settings.source, "");
            rest.reports = report::for_terminal(self.purpose, &findings, &origin);
        }
        processed.push(rest);
        Ok(processed)
    }

    pub fn save(&self, processed: Vec<Processed>) -> Result<usize> {
        let updates: Vec<_> = processed.into_iter().flat_map(|chapter| chapter.updates).collect();
        self.store.save(&updates).map(|()| updates.len())
    }

    /// Chapters run in parallel. Those that measure then run one by one, on an idle machine.
    fn run_all(&self, all: &[ChapterText], only: Option<&[PathBuf]>) -> Result<Vec<Processed>> {
        let chapters: Vec<_> = all
            .iter()
            .filter(|chapter| only.is_none_or(|only| only.contains(&chapter.path)))
            .collect();
        let moves = std::sync::OnceLock::new();
        let find_moves =
            || moves.get_or_init(|| Moves::find(&self.store, &self.settings.source, all));
        let runner = Runner::new(self.settings.run.clone(), self.settings.jobs)?;
        let progress = runner.progress.bar("Running", chapters.len() as u64);
        let run = |(chapter, recorded): (Chapter<'_>, Recorded<'_>)| {
            progress.set_message(report::shown_path(&chapter.path));
            self.run(&chapter, &recorded, &runner).inspect(|_| progress.inc(1))
        };
        let run_unless_measuring = |text| {
            let mut chapter = Chapter::parse(text, &self.settings, &runner);
            let path = self.store.path_of(&text.path);
            let recorded =
                Recorded::load(&self.store, path, self.purpose, &mut chapter, find_moves)?;
            match recorded.will_measure(&chapter.script, self.purpose.measuring()) {
                true => Ok(Either::Right((chapter, recorded))),
                false => run((chapter, recorded)).map(Either::Left),
            }
        };
        runner.threads.install(|| {
            let first_pass = chapters.into_par_iter().with_max_len(1).map(run_unless_measuring);
            let first_pass = first_pass.collect::<Result<Vec<_>>>()?;
            first_pass.into_iter().map(|chapter| chapter.either(Ok, run)).collect()
        })
    }

    /// `serve` starts from what it or `bless` last remembered. `bless` itself starts from nothing.
    fn results(
        &self,
        chapter: &Chapter<'_>,
        recorded: &Recorded<'_>,
        runner: &Runner,
    ) -> Result<Vec<ItemResult>> {
        let (purpose, offers) = (self.purpose, self.offers.as_ref());
        let occasion = Occasion { runner, purpose, offers, recorded: &|id| recorded.entry(id) };
        let remembers = matches!(purpose, Purpose::Serve | Purpose::Bless { .. })
            && !chapter.script.items.is_empty();
        let Some(path) =
            remembers.then(|| cache::path_for(&chapter.path, offers.is_some())).flatten()
        else {
            return chapter.run(occasion, None);
        };
        let mut remembered =
            if purpose == Purpose::Serve { cache::load(&path) } else { Remembered::default() };
        let results = chapter.run(occasion, Some(&mut remembered))?;
        if remembered.has_changed {
            cache::store(&path, &remembered);
        }
        Ok(results)
    }

    fn run(
        &self,
        chapter: &Chapter<'_>,
        recorded: &Recorded<'_>,
        runner: &Runner,
    ) -> Result<Processed> {
        let (settings, results) = (&self.settings, self.results(chapter, recorded, runner)?);
        let mut changes = Changes::new(chapter, recorded);
        let findings =
            review::findings(chapter, &results, &settings.optional_engines, &mut changes);
        let origin = Origin::new(&chapter.path, chapter.content);
        let reports = report::for_terminal(self.purpose, &findings, &origin);
        let mut processed =
            Processed { item_count: results.len(), reports, ..Processed::default() };
        match &self.wanted {
            Wanted::Reports => {}
            Wanted::Pages { renderer } => {
                let shown = report::for_page(self.purpose, &findings, &origin);
                processed.page = Some(page::render(
                    chapter,
                    recorded,
                    &results,
                    shown.iter().collect(),
                    renderer,
                    settings,
                ));
            }
            Wanted::Snapshots => {
                processed.updates.extend(recorded.update(&chapter.script, &results))
            }
        }
        Ok(processed)
    }
}
