//! Runs a chapter as it would be with some of its examples converted.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use anyhow::Result;

use super::edited;
use super::examples::Example;
use super::tables::{Links, Uses};
use crate::chapter::{Chapter, Product, Standalone};
use crate::mdbook::project::Project;
use crate::render::text;

use crate::script::Item;
use crate::transcript::{Content, Run, Trace};

const PREFIX: &str = "adopted-";

pub struct Trial {
    chapter: Standalone,
    /// Maps the index of each example to the index of its result.
    positions: HashMap<usize, usize>,
    /// These problems, keyed by line, would fail the build however errors were declared.
    faults: BTreeMap<usize, String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    TheBooks,
    Another,
}

pub struct ExampleRun<'a> {
    pub runs: &'a [Run],
    pub trace: &'a Trace,
    /// This is the line below the fence, counted as in the places of the steps.
    pub first_line: usize,
}

/// A block or value that was live before adoption.
pub struct Live {
    pub output: String,
    pub uses: Uses,
    /// This is the index of the last example above the block or value.
    pub follows: Option<usize>,
}

fn example_index(item: &Item) -> Option<usize> {
    item.name()?.strip_prefix(PREFIX)?.parse().ok()
}

impl Trial {
    pub fn run<'a>(
        path: &Path,
        text: &str,
        examples: impl Iterator<Item = (usize, &'a Example)>,
        occasion: Occasion,
    ) -> Result<Self> {
        const ROWS_COMPARED: usize = 10_000;
        /// Nine years and some months change every field of a date and a time.
        const LATER_MS: i64 = 300_000_123_456;
        let mut settings = Project::settings_at(Project::root_of(path))?;
        if let Some(problem) = settings.problems.first() {
            anyhow::bail!("book.toml:{}: {}", problem.place.line, problem.title);
        }
        settings.run.rows = ROWS_COMPARED;
        // A floor says nothing of whether a pasted output is right.
        settings.run.shells.clear();
        if occasion == Occasion::Another {
            settings.run.now_ms += LATER_MS;
            settings.run.seed = !settings.run.seed;
        }
        let edits = examples.flat_map(|(index, example)| {
            example.edits_for_trial(format!("sql-run name={PREFIX}{index}"))
        });
        // Under the chapter's own name the text would be matched with the file in quadratic time.
        // Only the file shows that a value is escaped, so escaped values are broken up here.
        let text = edited(text, edits.collect()).replace("\\{{#sql", "\\{ {#sql");
        let text = Project::expanded(path, &text)?;
        let runner = crate::run::Runner::new(settings.run.clone(), settings.jobs)?;
        let path = path.with_added_extension("on trial");
        let scan = crate::markdown::scan_file(&path, &text, &settings.run.published);
        Ok(Self::of(
            Chapter::of_scan(path, &text, scan, &settings, &runner)
                .run_standalone(&settings, &runner)?,
        ))
    }

    fn of(chapter: Standalone) -> Self {
        let results = chapter.results.iter().enumerate();
        let positions = results.filter_map(|(at, (item, ..))| Some((example_index(item)?, at)));
        let problems = chapter.reports.iter().rev().map(|report| &report.problem);
        let mut faults: BTreeMap<_, _> = problems
            .filter(|problem| problem.place.file.is_none())
            .map(|problem| (problem.place.line, problem.title.clone()))
            .collect();
        for (.., result) in &chapter.results {
            if matches!(result.product, Product::Block(_)) {
                result.problems.iter().for_each(|raised| _ = faults.remove(&raised.place.line));
            }
        }
        Self { positions: positions.collect(), faults, chapter }
    }

    pub fn outcome(&self, index: usize) -> Result<ExampleRun<'_>, &str> {
        let found = self.positions.get(&index).map(|&at| &self.chapter.results[at]);
        let Some((Item::Block(block), _, result)) = found else {
            return Err("it would not be taken for a block");
        };
        let lines = block.place.line..=block.place.line + block.text.lines().count();
        if let Some((_, fault)) = self.faults.range(lines).next() {
            return Err(fault);
        }
        match &result.product {
            Product::Block(runs) => {
                let trace = runs.first().and_then(Run::trace).ok_or("it cannot run")?;
                Ok(ExampleRun { runs, trace, first_line: block.place.line + 1 })
            }
            _ => Err(self
                .chapter
                .reports
                .first()
                .map_or("it cannot run", |report| &report.problem.title)),
        }
    }

    pub fn links(&self) -> Links {
        let mut links = Links::default();
        for (.., result) in &self.chapter.results {
            if let Product::Block(runs) = &result.product {
                let steps = runs.iter().filter_map(Run::trace).flat_map(|trace| &trace.steps);
                steps.for_each(|step| links.add(&step.source.text));
            }
        }
        links
    }

    pub fn live(&self) -> Vec<Live> {
        let (mut live, mut follows) = (Vec::new(), None);
        for (item, _, result) in &self.chapter.results {
            if let Some(index) = example_index(item) {
                follows = Some(index);
                continue;
            }
            let output = match &result.product {
                Product::Block(runs) if !matches!(runs[0].content, Content::Bench(_)) => {
                    text::terminal(runs)
                }
                Product::Value(value) => format!("{value:?}"),
                _ => String::new(),
            };
            let uses = Uses::of_script(match item {
                Item::Block(block) => &block.text,
                Item::Query(query) => &query.sql,
            });
            live.push(Live { output, uses, follows });
        }
        live
    }
}
