//! Finds the blocks of one Markdown file, runs them, and says what is wrong. No book is needed.

mod causes;
mod policy;

pub mod report;
mod result;
pub mod review;

use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::Result;

pub use policy::{Finding, Purpose};
pub use result::{ChapterResult, ItemResult, Product};

use crate::inputs::Inputs;
use crate::markdown::{self, Origin, Site};
use crate::problem::Problem;
use crate::process::lock;
use crate::reader::{Offers, Reader};
use crate::run::{ChapterRun, Context, ItemRun, Measuring, Runner};
use crate::script::{self, Item, ParseContext, Script};
use crate::settings::Settings;
use crate::snapshot::{Entry, Id};
use report::Report;

pub struct ChapterText {
    /// The path starts from the source folder.
    pub path: PathBuf,
    pub content: String,
}

pub struct Chapter<'a> {
    pub path: PathBuf,
    pub content: &'a str,
    pub sites: Vec<Site>,
    pub script: Script,
    pub inputs: Inputs,
    pub parsed_at: SystemTime,
    /// These findings are known before anything has run.
    pub findings: Vec<(Finding, Problem)>,
}

impl<'a> Chapter<'a> {
    pub fn parse(text: &'a ChapterText, settings: &Settings, runner: &Runner) -> Self {
        let (path, parsed_at) = (settings.source.join(&text.path), SystemTime::now());
        let scan = markdown::scan_file(&path, &text.content);
        let inputs = settings.inputs(&[path.parent().unwrap_or(&path)]);
        let samples: Vec<_> = settings.run.databases.keys().map(String::as_str).collect();
        let (vocabulary, limits) = (&runner.engines.catalog, &settings.run.limits);
        let context = ParseContext { samples: &samples, vocabulary, files: &inputs, limits };
        let found = scan.sites.iter().filter_map(|site| site.found.as_ref());
        let mut script = script::parse_chapter(found, context);
        let fault = |problem| (Finding::Fault, problem);
        let mut findings: Vec<_> =
            scan.problems.into_iter().chain(script.problems.drain(..)).map(fault).collect();
        findings.extend(scan.unexpanded.into_iter().map(|problem| (Finding::Unexpanded, problem)));
        // Only `serve` gets this far with a wrong setting.
        if !script.items.is_empty() {
            findings.extend(settings.problems.iter().cloned().map(fault));
        }
        Self {
            path,
            content: &text.content,
            sites: scan.sites,
            script,
            inputs,
            parsed_at,
            findings,
        }
    }

    /// The reader's pass follows each block only if there are `offers`.
    /// `recall` finds an item's entry in the snapshot, for what cannot or need not be run again.
    pub fn run<'e>(
        &self,
        runner: &Runner,
        measuring: Measuring,
        offers: Option<&Offers>,
        recall: impl Fn(&Id) -> Option<&'e Entry>,
    ) -> Result<ChapterResult> {
        let mut context = Context::new(runner, self.inputs.clone());
        context.reads_diagnostics = self.script.reads_diagnostics();
        let records = |id: &Id| recall(id)?.measured.clone();
        let mut run = ChapterRun::new(&context, &self.script, measuring, &records);
        let mut reader = offers.map(|offers| Reader::new(&context, offers, &self.script));
        let mut results = Vec::with_capacity(self.script.items.len());
        for (index, ran) in &mut run {
            let item = &self.script.items[index];
            let result = match ran {
                ItemRun::Value(value) => result::of_value(item, value, recall(item.id())),
                ItemRun::Block(block, ran) => {
                    let guidance = reader.as_mut().map(|reader| reader.follow(block, &ran));
                    let guidance = guidance.transpose()?.unwrap_or_default();
                    result::of_block(block, ran, guidance, recall(item.id()))
                }
            };
            results.push((index, result?));
        }
        run.finish()?;
        results.sort_by_key(|(index, _)| *index);
        let items = results.into_iter().map(|(_, result)| result).collect();
        Ok(ChapterResult { items, files_read: std::mem::take(&mut *lock(&context.files_read)) })
    }
}

#[derive(Default)]
pub struct Standalone {
    /// Each item comes with its line in the author's file.
    pub results: Vec<(Item, usize, ItemResult)>,
    pub reports: Vec<Report>,
}

pub fn run_standalone(text: &ChapterText, settings: &Settings) -> Result<Standalone> {
    let reports = report::of_settings(Purpose::Run, settings);
    if !reports.is_empty() {
        return Ok(Standalone { reports, ..Standalone::default() });
    }
    let runner = Runner::new(settings.run.clone(), settings.jobs)?;
    let chapter = Chapter::parse(text, settings, &runner);
    let _progress =
        runner.progress.bar("Running", 1).with_message(report::shown_path(&chapter.path));
    let run = || chapter.run(&runner, Purpose::Run.measuring(), None, |_| None);
    let results = runner.threads.install(run)?.items;
    let findings = review::findings(&chapter, &results, &settings.optional_engines, &mut ());
    let origin = Origin::new(&chapter.path, chapter.content);
    let located = |(item, result): (Item, _)| {
        let line = origin.excerpt(item.place()).line;
        (item, line, result)
    };
    let results = chapter.script.items.into_iter().zip(results).map(located).collect();
    Ok(Standalone { results, reports: report::for_terminal(Purpose::Run, &findings, &origin) })
}
