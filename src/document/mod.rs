//! Runs Markdown files that belong to no book. Such a document holds its own output, so it has no
//! snapshot and no page.

pub mod files;
mod outputs;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rayon::prelude::*;

use crate::book::Processed;
use crate::chapter::report;
use crate::chapter::{Chapter, Finding, Purpose, review};
use crate::markdown::{Edit, Origin, marked};
use crate::mdbook::project::Project;
use crate::problem::Problem;
use crate::run::Runner;
use crate::script::{Block, Kind};
use crate::settings::Settings;
use outputs::Outputs;

#[derive(Clone)]
pub struct Document {
    /// Links in the path are resolved.
    pub path: PathBuf,
    pub text: String,
}

/// Says which outputs the new text of a document gets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Renewal {
    All,
    OnlyEmpty,
}

/// Groups documents by the folder whose settings apply to them.
pub fn by_root(documents: &[Document]) -> BTreeMap<&Path, Vec<&Document>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for document in documents {
        groups.entry(Project::root_of(&document.path)).or_default().push(document);
    }
    groups
}

/// A document whose outputs are out of date comes with the edits that renew them.
pub type Change<'a> = (&'a Document, Vec<Edit>);

pub fn process<'a>(
    documents: &'a [Document],
    purpose: Purpose,
    renewal: Renewal,
) -> Result<(Vec<Processed>, Vec<Change<'a>>)> {
    let (mut processed, mut changes) = (Vec::new(), Vec::new());
    for (root, documents) in by_root(documents) {
        let settings = Project::settings_at(root)?;
        let reports = report::of_settings(purpose, &settings);
        if !reports.is_empty() {
            processed.push(Processed { reports, ..Processed::default() });
            continue;
        }
        let runner = Runner::new(settings.run.clone(), settings.jobs)?;
        let progress = runner.progress.bar("Running", documents.len() as u64);
        let run = |document: &'a Document| {
            progress.set_message(report::shown_path(&document.path));
            let own = document.run(&settings, &runner, purpose, renewal)?;
            progress.inc(1);
            Ok((document, own))
        };
        let all = documents.into_par_iter().with_max_len(1).map(run);
        for (document, (own, edits)) in
            runner.threads.install(|| all.collect::<Result<Vec<_>>>())?
        {
            processed.push(own);
            changes.extend((!edits.is_empty()).then_some((document, edits)));
        }
    }
    Ok((processed, changes))
}

impl Document {
    pub fn is_marked(&self) -> bool {
        let marked = marked::find(&self.text);
        !marked.blocks.is_empty() || !marked.scan.problems.is_empty()
    }

    fn run(
        &self,
        settings: &Settings,
        runner: &Runner,
        purpose: Purpose,
        renewal: Renewal,
    ) -> Result<(Processed, Vec<Edit>)> {
        let marked::Marked { blocks, scan, .. } = marked::find(&self.text);
        let mut chapter = Chapter::of_scan(self.path.clone(), &self.text, scan, settings, runner);
        let refusals = Vec::from_iter(chapter.script.blocks().filter_map(needs_book));
        if !refusals.is_empty() {
            chapter.findings.extend(refusals.into_iter().map(|own| (Finding::Fault, own)));
            chapter.script.items.clear();
        }
        let results = chapter.run_unrecorded(runner, purpose)?;
        let mut outputs = Outputs::new(&blocks, settings.words);
        let mut findings =
            review::findings(&chapter, &results, &settings.optional_engines, &mut outputs);
        // A block's kind and options are in its comment.
        for (_, Problem { place, .. }) in &mut findings {
            let block = outputs.block_at(place.line).filter(|_| place.file.is_none());
            place.line = block.map_or(place.line, |block| block.comment_line);
        }
        let reports =
            report::for_terminal(purpose, &findings, &Origin::new(&self.path, &self.text));
        let processed = Processed { reports, item_count: results.len(), ..Processed::default() };
        Ok((processed, outputs.edits(&self.text, renewal)))
    }
}

fn needs_book(block: &Block) -> Option<Problem> {
    let options = &block.options;
    let (word, help) = [
        (block.kind == Kind::Bench, "sql-bench", "a benchmark's times differ in each run, so they can be kept only in a book's snapshots"),
        (options.hide_sql, "hide", "outside a book, the SQL cannot be hidden; write `hide=output` to hide only the output, or move the setup into one of the `databases` in book.toml"),
        (options.reveal, "reveal", "to collapse the output, put a `<details>` element around it and its two `sql-output` comments"),
        (options.exercise, "exercise", "readers can run SQL only in the pages of a book"),
    ]
    .into_iter()
    .find_map(|(is_used, word, help)| is_used.then_some((word, help)))?;
    Some(
        Problem::new(&block.place, format!("`{word}` works only in a book")).focus(word).help(help),
    )
}
