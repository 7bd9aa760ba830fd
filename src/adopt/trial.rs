//! Runs a page as it would be with some of its examples converted.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;

use super::examples::Example;
use super::page::{Form, Page};
use super::remark::{Detail, Reason};
use super::tables::{Links, Uses};
use crate::chapter::{Chapter, ItemResult, Product, Standalone};
use crate::markdown::{self, edited, marked};
use crate::mdbook::project::Project;
use crate::render::text;
use crate::run::Runner;
use crate::script::{Item, Vocabulary};
use crate::settings::Settings;
use crate::transcript::{Content, Dialect, NotRun, Run, Trace};

const PREFIX: &str = "adopted-";

/// Every trial shares these runners, so that each server starts once and each sample is built once.
pub struct Laboratory {
    pub settings: Settings,
    /// There is a runner for each [`Occasion`].
    runners: [Runner; 2],
}

impl Laboratory {
    pub fn new(mut settings: Settings) -> Result<Self> {
        const ROWS_COMPARED: usize = 10_000;
        /// Nine years and some months change every field of a date and a time.
        const LATER_MS: i64 = 300_000_123_456;
        if let Some(problem) = settings.problems.first() {
            anyhow::bail!("book.toml:{}: {}", problem.place.line, problem.title);
        }
        settings.run.rows = ROWS_COMPARED;
        // A floor says nothing of whether a pasted output is right.
        settings.run.shells.clear();
        let mut other = settings.run.clone();
        (other.now_ms, other.seed) = (other.now_ms + LATER_MS, !other.seed);
        let runners =
            [Runner::new(settings.run.clone(), settings.jobs)?, Runner::new(other, settings.jobs)?];
        Ok(Self { settings, runners })
    }

    pub fn runner(&self) -> &Runner {
        &self.runners[Occasion::TheBooks as usize]
    }

    pub fn default_dialect(&self) -> Dialect {
        self.runner().engines.catalog.default_engine().dialect
    }
}

pub struct Trial {
    default: Dialect,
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
    /// These words make the example run on its engine.
    pub opening: String,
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

fn opening(dialect: Dialect, default: Dialect) -> String {
    if dialect == default { "sql-run".into() } else { format!("sql-run engine={}", dialect.name()) }
}

impl Trial {
    pub fn run<'a>(
        laboratory: &Laboratory,
        page: &Page,
        examples: impl Iterator<Item = (usize, &'a Example)>,
        occasion: Occasion,
    ) -> Result<Self> {
        let (settings, runner) = (&laboratory.settings, &laboratory.runners[occasion as usize]);
        let default = laboratory.default_dialect();
        let edits = examples.flat_map(|(index, example)| {
            example.edits_for_trial(format!(
                "{} name={PREFIX}{index}",
                opening(example.dialect(), default)
            ))
        });
        let mut text = edited(&page.text, edits.collect());
        // Under the page's own name the text would be matched with the file in quadratic time.
        let mut path = page.path.clone();
        path.as_mut_os_string().push(" on trial");
        let scan = if page.form == Form::Chapter {
            // Only the file shows that a value is escaped, so escaped values are broken up here.
            text = Project::expanded(&page.path, &text.replace("\\{{#sql", "\\{ {#sql"))?;
            markdown::scan_file(&path, &text, &settings.run.published)
        } else {
            marked::find(&text).scan
        };
        let chapter = Chapter::of_scan(path, &text, scan, settings, runner);
        Ok(Self::of(chapter.run_standalone(settings, runner)?, default))
    }

    fn of(chapter: Standalone, default: Dialect) -> Self {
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
        Self { positions: positions.collect(), faults, chapter, default }
    }

    pub fn outcome(&self, index: usize) -> Result<ExampleRun<'_>, Reason> {
        const CANNOT_RUN: &str = "it cannot run";
        let found = self.positions.get(&index).map(|&at| &self.chapter.results[at]);
        let Some((Item::Block(block), _, result)) = found else {
            return Err("it would not be recognised as a block once converted".into());
        };
        if let Product::NotRun(NotRun::Missing(program), _) = &result.product {
            return Err(Reason::detailed("its server was not found", &program.product));
        }
        let lines = block.place.line..=block.place.line + block.text.lines().count();
        if let Some((_, fault)) = self.faults.range(lines).next() {
            return Err(Reason::detailed(CANNOT_RUN, fault));
        }
        let Product::Block(runs) = &result.product else {
            // A sample's fault lies in another file.
            let mut problems = self.chapter.reports.iter().map(|report| &report.problem);
            let cause =
                problems.clone().find(|problem| problem.place.file.is_some()).or(problems.next());
            return Err(Reason {
                detail: cause.map(|problem| Detail::Text(problem.title.clone())),
                ..CANNOT_RUN.into()
            });
        };
        let trace = runs.first().and_then(Run::trace).ok_or(CANNOT_RUN)?;
        let opening = opening(trace.dialect, self.default);
        Ok(ExampleRun { opening, runs, trace, first_line: block.place.line + 1 })
    }

    /// Says whether the example had no chance, as a block above it broke the database or the transaction.
    pub fn is_shut_out(&self, index: usize) -> bool {
        let is_aborted = |trace: &Trace| {
            trace.errors().next().is_some_and(|(_, error)| error.code.name() == "25P02")
        };
        self.positions.get(&index).is_some_and(|&at| match &self.chapter.results[at] {
            (_, _, ItemResult { product: Product::Block(runs), .. }) => {
                runs.iter().filter_map(Run::trace).any(is_aborted)
            }
            (Item::Block(block), _, result) => {
                !block.is_broken && result.problems.is_empty() && result.missing.is_empty()
            }
            _ => false,
        })
    }

    pub fn links(&self) -> Links {
        let mut links = Links::default();
        for (.., result) in &self.chapter.results {
            if let Product::Block(runs) = &result.product {
                for trace in runs.iter().filter_map(Run::trace) {
                    trace.steps.iter().for_each(|step| links.add(&step.source.text, trace.dialect));
                }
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
            let uses = match item {
                Item::Block(block) => {
                    Uses::of_script(&block.text, block.options.engines[0].dialect)
                }
                Item::Query(query) => Uses::of_script(&query.sql, query.engine.dialect),
            };
            live.push(Live { output, uses, follows });
        }
        live
    }
}
