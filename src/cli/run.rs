//! `run` prints one chapter's results on standard output, whether or not the chapter fails.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Exit, summary};
use crate::book::{HOW_TO_ACCEPT, Processed};
use crate::chapter::report::{self, shown_path};
use crate::chapter::{Chapter, ItemResult, Product, Purpose, Standalone};
use crate::engine::sqlite;
use crate::markdown::{self, marked};
use crate::mdbook::project::Project;
use crate::process::os::Resolve;
use crate::render::{escape, json, text};
use crate::run::Runner;
use crate::script::Item;
use crate::settings::Settings;
use crate::transcript::{Content, Run};

/// A script wants more rows than a page shows, but memory must stay bounded.
const JSON_ROWS: usize = 10_000;

#[derive(clap::Args)]
pub struct Arguments {
    /// The chapter or Markdown file. The settings of the nearest book.toml apply
    #[arg(value_name = "FILE.md")]
    file: PathBuf,
    /// How to print the results
    #[arg(long, value_enum, default_value_t = OutputFormat::Text)]
    format: OutputFormat,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum OutputFormat {
    Text,
    Json,
}

type Results = [(Item, usize, ItemResult)];

pub fn run(arguments: &Arguments) -> Result<()> {
    let path = arguments.file.resolved().ok().filter(|path| path.is_file());
    let path = path.ok_or_else(|| {
        Exit::WrongCall(format!("there is no file `{}`", arguments.file.display()))
    })?;
    let mut settings = Project::settings_at(Project::root_of(&path))?;
    if arguments.format == OutputFormat::Json {
        settings.run.rows = JSON_ROWS;
    }
    let Standalone { results, reports } = run_file(&path, &settings)?;
    let mut output = Vec::new();
    match arguments.format {
        OutputFormat::Text => write_text(&mut output, &results, &shown_path(&path))?,
        OutputFormat::Json => write_json(&mut output, &results)?,
    }
    let output = String::from_utf8(output)?;
    let output = match arguments.format {
        OutputFormat::Text => escape::for_log(&output),
        // `##` can only be inside a JSON string, where the escape means the same.
        OutputFormat::Json => output.replace("##", r"#\u0023"),
    };
    io::stdout().write_all(output.as_bytes())?;
    summary::conclude(&[Processed { reports, ..Processed::default() }], HOW_TO_ACCEPT)
}

fn run_file(path: &Path, settings: &Settings) -> Result<Standalone> {
    let reports = report::of_settings(Purpose::Run, settings);
    if !reports.is_empty() {
        return Ok(Standalone { reports, ..Standalone::default() });
    }
    let name = shown_path(path);
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read `{name}`"))?;
    let marked = marked::find(&text);
    let (content, scan) = if marked.blocks.is_empty() || Project::book_of(path).is_some() {
        let expanded = Project::expanded(path, &text)?;
        let scan = markdown::scan_file(path, &expanded, &settings.run.published);
        (expanded, scan)
    } else {
        (text, marked.scan)
    };
    let runner = Runner::new(settings.run.clone(), settings.jobs)?;
    let _progress = runner.progress.bar("Running", 1).with_message(name);
    Chapter::of_scan(path.into(), &content, scan, settings, &runner)
        .run_standalone(settings, &runner)
}

fn write_text(output: &mut impl Write, results: &Results, name: &str) -> io::Result<()> {
    let is_on_sqlite = |(item, ..): &(Item, _, _)| match item {
        Item::Block(block) => block.options.engines.iter().any(|engine| engine.has_files),
        Item::Query(query) => query.engine.has_files,
    };
    match results.iter().any(is_on_sqlite) {
        true => writeln!(output, "{name}, on SQLite {}", sqlite::version())?,
        false => writeln!(output, "{name}")?,
    }
    for (item, line, result) in results {
        match item {
            Item::Block(block) => writeln!(output, "\n── line {line}: {}", block.kind.name())?,
            Item::Query(query) => {
                writeln!(output, "\n── line {line}: {}", escape::line(&query.sql))?
            }
        }
        match &result.product {
            Product::Block(runs) => {
                // The heading names the bundled version, and a program prints no version of ours.
                let is_named = |run: &&Run| {
                    run.engine.number == sqlite::version()
                        || matches!(run.content, Content::Program(_))
                };
                let mut servers: Vec<_> =
                    runs.iter().filter(|run| !is_named(run)).map(|run| &run.engine).collect();
                servers.dedup();
                servers.iter().try_for_each(|server| writeln!(output, "on {server}"))?;
                write!(output, "{}", text::terminal(runs))?;
                write!(output, "{}", text::shells_for_terminal(runs, &result.shells.runs))?;
            }
            Product::Value(value) => writeln!(output, "  {}", escape::cell(value))?,
            Product::NotRun(..) => writeln!(output, "  [no result]")?,
        }
    }
    Ok(())
}

fn write_json(output: &mut impl Write, results: &Results) -> io::Result<()> {
    let mut chapter =
        json::Chapter { sqlite: sqlite::version(), blocks: Vec::new(), values: Vec::new() };
    for (item, line, result) in results {
        match (item, &result.product) {
            (Item::Block(block), product) => {
                let runs = if let Product::Block(runs) = product {
                    runs.iter().map(json::run).collect()
                } else {
                    Vec::new()
                };
                chapter.blocks.push(json::Block {
                    kind: block.kind.short_name(),
                    line: *line,
                    name: item.name(),
                    runs,
                    shells: result.shells.runs.iter().map(json::shell).collect(),
                });
            }
            (Item::Query(query), Product::Value(value)) => chapter.values.push(json::ProseValue {
                line: *line,
                sql: &query.sql,
                value: value.to_text(),
            }),
            (Item::Query(_), _) => {}
        }
    }
    serde_json::to_writer(&mut *output, &chapter)?;
    writeln!(output)
}
