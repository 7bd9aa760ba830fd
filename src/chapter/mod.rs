//! Finds the blocks of one Markdown file, runs them, and says what is wrong. No book is needed.

mod causes;
mod lineage;
mod memory;
mod part_run;
mod pass;
mod policy;
pub mod report;
mod result;
pub mod review;
mod slips;

use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::Result;

pub use memory::Remembered;
pub use pass::Occasion;
pub use policy::{Finding, Purpose};
pub use result::{ItemResult, Product, RunsOrigin};

use crate::inputs::{Inputs, refuse_unportable};
use crate::markdown::{self, Origin, Scan, Site};
use crate::problem::{Place, Problem};
use crate::run::Runner;
use crate::script::{self, Item, ParseContext, Script};
use crate::settings::Settings;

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
        let path = settings.source.join(&text.path);
        let mut scan = markdown::scan_file(&path, &text.content, &settings.run.published);
        // A path that mdBook or a preprocessor has built may have a `\` that nobody typed.
        let is_typed = |_: &_| {
            let summary = std::fs::read_to_string(settings.source.join("SUMMARY.md"));
            summary.is_ok_and(|summary| summary.contains(&*text.path.to_string_lossy()))
        };
        if let Some(reason) = refuse_unportable(&settings.source, &text.path).err().filter(is_typed)
        {
            let title = format!("this chapter's path in SUMMARY.md would fail on Linux: {reason}");
            scan.problems.push(Problem::new(&Place::in_chapter(1), title));
        }
        Self::of_scan(path, &text.content, scan, settings, runner)
    }

    pub fn of_scan(
        path: PathBuf,
        content: &'a str,
        scan: Scan,
        settings: &Settings,
        runner: &Runner,
    ) -> Self {
        let parsed_at = SystemTime::now();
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
        Self { path, content, sites: scan.sites, script, inputs, parsed_at, findings }
    }

    /// Runs the chapter with no snapshot, no cache and no reader.
    pub fn run_unrecorded(&self, runner: &Runner, purpose: Purpose) -> Result<Vec<ItemResult>> {
        let occasion = Occasion { runner, purpose, offers: None, recorded: &|_| None };
        runner.threads.install(|| self.run(occasion, None))
    }

    pub fn run_standalone(self, settings: &Settings, runner: &Runner) -> Result<Standalone> {
        let results = self.run_unrecorded(runner, Purpose::Run)?;
        let findings = review::findings(&self, &results, &settings.optional_engines, &mut ());
        let origin = Origin::new(&self.path, self.content);
        let located = |(item, result): (Item, _)| {
            let line = origin.excerpt(item.place()).line;
            (item, line, result)
        };
        let results = self.script.items.into_iter().zip(results).map(located).collect();
        Ok(Standalone { results, reports: report::for_terminal(Purpose::Run, &findings, &origin) })
    }
}

#[derive(Default)]
pub struct Standalone {
    /// Each item comes with its line in the author's file.
    pub results: Vec<(Item, usize, ItemResult)>,
    pub reports: Vec<Report>,
}
