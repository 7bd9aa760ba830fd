//! Plain text: for the terminal, for renderers other than HTML, and for snapshots.

use unicode_width::UnicodeWidthStr;

use super::listing::{self, Segment};
use super::{Words, escape};
use crate::transcript::{
    Actor, Benchmark, Bindings, Error, Exploration, Output, Phase, PlanNode, PythonRun, Source,
    Step, Table, Trace, Transcript, Value, describe,
};

/// What a snapshot holds of a block. Snapshot format 1: a change here would read as drift.
pub fn snapshot(transcript: &Transcript) -> String {
    Text { words: Words::english(), is_exact: true, shows_source: true }.transcript(transcript)
}

pub fn terminal(transcript: &Transcript) -> String {
    Text { words: Words::english(), is_exact: false, shows_source: true }.transcript(transcript)
}

pub(super) struct Text<'a> {
    pub words: &'a Words,
    /// Show every type and digest, and nothing that differs between runs.
    pub is_exact: bool,
    pub shows_source: bool,
}

/// `text` with `first` before its first line and `rest` before the others.
fn prefixed(text: &str, first: &str, rest: &str) -> String {
    let prefixes = [first].into_iter().chain(std::iter::repeat(rest));
    let mut prefixed = String::with_capacity(2 * text.len());
    for (line, prefix) in text.lines().map(str::trim_end).zip(prefixes) {
        prefixed.extend([if line.is_empty() { prefix.trim_end() } else { prefix }, line, "\n"]);
    }
    prefixed
}

fn indented(text: &str) -> String {
    prefixed(text, "  ", "  ")
}

impl Text<'_> {
    pub fn transcript(&self, transcript: &Transcript) -> String {
        match transcript {
            Transcript::Run(trace) => self.script(trace, Actor::Chapter),
            Transcript::Race(runs) => variants(runs, |trace| self.race(trace)),
            Transcript::Explore(runs) => {
                variants(runs, |exploration| self.exploration(exploration))
            }
            Transcript::Bench(benchmark) => self.benchmark(benchmark),
            Transcript::Python(run) if self.is_exact => indented(&self.python(run)),
            Transcript::Python(run) => self.python(run),
        }
    }

    fn source(&self, code: &str) -> String {
        if self.shows_source {
            prefixed(&escape::lines(code.trim_start_matches('\n')), "> ", "> ")
        } else {
            String::new()
        }
    }

    fn script(&self, trace: &Trace, actor: Actor) -> String {
        let segment = |segment: Segment<'_>| match segment {
            Segment::Code(code) => self.source(&code),
            Segment::Own(source) => self.source(&source.listing),
            Segment::Result(step) => indented(&self.result(trace, step)),
            Segment::NotRun(code) => self.not_run(&code),
        };
        listing::segments(trace, actor).into_iter().map(segment).collect()
    }

    pub fn not_run(&self, code: &str) -> String {
        let prefix = format!("  [{}] ", self.words.not_run);
        if self.shows_source {
            prefixed(&escape::lines(code), &prefix, &prefix)
        } else {
            String::new()
        }
    }

    /// One line after another, each client's name in the margin. Unlike columns, this stays
    /// readable with any number of clients, and a change shows as a small diff.
    fn race(&self, trace: &Trace) -> String {
        let has_steps = |actor: &Actor| trace.steps_of(*actor).next().is_some();
        let actors = (0..trace.clients.len())
            .map(Actor::Client)
            .chain([Actor::Setup, Actor::Finally].into_iter().filter(has_steps));
        let label = |actor| escape::line(trace.label(actor).unwrap_or_default());
        let margin = actors.map(|actor| self.width(&label(actor))).max().unwrap_or(0);
        let under = |actor, text: &str| {
            prefixed(
                text,
                &format!("{} | ", self.padded(&label(actor), margin, false)),
                &format!("{:margin$} | ", ""),
            )
        };

        let mut text = under(Actor::Setup, &self.script(trace, Actor::Setup));
        for (index, moment, step) in listing::rows(trace) {
            let lane = &moment.lanes[moment.client];
            let mut notes = match &lane.waits_for {
                Some(blockers) => note(&self.words.wait(trace, blockers)),
                None => self.result(trace, step),
            };
            notes.extend(trace.held_before(index).map(|_| note(&self.words.state(&lane.held))));
            text +=
                &under(step.actor, &(self.heading(&step.source, moment.phase) + &indented(&notes)));
        }
        for actor in (0..trace.clients.len()).map(Actor::Client) {
            text.extend(
                listing::not_run(trace, actor).map(|code| under(actor, &self.not_run(&code))),
            );
        }
        text += &under(Actor::Finally, &self.script(trace, Actor::Finally));
        text.extend(
            (trace.contested && !self.is_exact).then(|| format!("{}\n", self.words.contested)),
        );
        text
    }

    fn heading(&self, source: &Source, phase: Phase) -> String {
        match phase {
            Phase::Advanced | Phase::Resumed if self.shows_source => {
                format!("… {}\n", escape::line(listing::reminder(source)))
            }
            // A comment in a file is no part of the block, and must not make it drift.
            _ if source.is_from_file() => self.source(&source.text),
            _ => self.source(&source.listing),
        }
    }

    fn exploration(&self, exploration: &Exploration) -> String {
        let mut text = format!("{}\n", self.words.summary(exploration));
        if self.is_exact {
            text += &format!("Digest of them all: {}\n", exploration.digest);
        } else {
            text.extend(
                self.words.assumed(exploration).map(|assumption| format!("{assumption}\n")),
            );
        }
        for outcome in &exploration.outcomes {
            let share = self.words.share_of(outcome.orders, exploration);
            text += &format!("\n{share}. {}:\n{}", self.words.example, self.race(&outcome.trace));
        }
        text
    }

    fn benchmark(&self, benchmark: &Benchmark) -> String {
        let measurement = &benchmark.measurement;
        let (header, rows): (Vec<&str>, Vec<Vec<String>>) = if self.is_exact {
            let counts = |case: &crate::transcript::CaseResult| {
                vec![
                    case.name.clone(),
                    case.syncs.to_string(),
                    case.files_created.to_string(),
                    case.bytes_written.to_string(),
                ]
            };
            (
                vec!["case", "syncs", "files_created", "bytes_written"],
                measurement.cases.iter().map(counts).collect(),
            )
        } else {
            (
                self.words.bench_columns().into(),
                measurement
                    .cases
                    .iter()
                    .map(|case| listing::bench_cells(case, measurement).into())
                    .collect(),
            )
        };
        let rows = rows.iter().map(|row| row.iter().map(escape::line).collect()).collect();
        indented(
            &self.grid(Some(header.iter().map(escape::line).collect()), rows, |column| column > 0),
        ) + &self.script(&benchmark.finally, Actor::Finally)
    }

    fn python(&self, run: &PythonRun) -> String {
        self.printed(&run.printed)
            + &run.error.as_ref().map(|error| self.error(error)).unwrap_or_default()
    }

    pub fn result(&self, trace: &Trace, step: &Step) -> String {
        let verdict = self
            .words
            .verdict(step)
            .into_iter()
            .chain(self.words.cause(trace, step))
            .collect::<Vec<_>>();
        let mut text = if verdict.is_empty() { String::new() } else { note(&verdict.join(": ")) };
        text += &self.output(&step.output);
        text.extend(step.is_true_assertion().then(|| note(self.words.holds_true)));
        text.extend(step.ending.map(|ending| note(&self.words.ending(ending))));
        text
    }

    fn output(&self, output: &Output) -> String {
        let mut text = String::new();
        // Text loses the types, so a snapshot holds the table as well.
        let table = output.table.as_ref().filter(|table| self.is_exact || !table.printed);
        text.extend(table.map(|table| self.table(table)));
        if !output.plan.is_empty() {
            text += &escape::lines(PlanNode::draw(&output.plan));
        }
        text += &self.printed(&output.text);
        if let Some(table) = output.table.as_ref().filter(|_| table.is_none()) {
            text += &self.table_end(table);
        }
        text.extend(
            output.parameter.as_ref().map(|(name, value)| {
                format!("{} = {}\n", escape::line(name), escape::literal(value))
            }),
        );
        text.extend(output.error.as_ref().map(|error| self.error(error)));
        text.extend(output.cost.map(|cost| note(&self.words.costs(cost))));
        text
    }

    fn printed(&self, bytes: &[u8]) -> String {
        let mut bytes = if self.is_exact { bytes.into() } else { escape::without_crlf(bytes) };
        if bytes.last().is_some_and(|last| *last != b'\n') {
            bytes.push(b'\n');
        }
        if self.is_exact { escape::exact_lines(&bytes) } else { escape::lines(bytes) }
    }

    fn error(&self, error: &Error) -> String {
        format!(
            "{}: {} ({})\n",
            self.words.error,
            escape::line(&error.message),
            escape::line(&*error.code.name())
        )
    }

    fn table(&self, table: &Table) -> String {
        let cell = |value: &Value| match (value, &table.null_text) {
            _ if self.is_exact => escape::literal(value),
            (Value::Null, Some(text)) => escape::line(text),
            _ => escape::cell(value),
        };
        let header = (self.is_exact || !table.hide_header)
            .then(|| table.columns.iter().map(escape::line).collect());
        let rows = table.rows.iter().map(|row| row.iter().map(cell).collect()).collect();
        self.grid(header, rows, |column| table.is_numeric(column)) + &self.table_end(table)
    }

    fn table_end(&self, table: &Table) -> String {
        match &table.more_digest {
            Some(digest) if self.is_exact => {
                note(&format!("{}, with the digest {digest}", self.words.more(table.more)))
            }
            Some(_) => note(&self.words.more(table.more)),
            None if table.rows.is_empty() => note(self.words.no_rows),
            None => String::new(),
        }
    }

    fn grid(
        &self,
        header: Option<Vec<String>>,
        rows: Vec<Vec<String>>,
        aligns_right: impl Fn(usize) -> bool,
    ) -> String {
        // One long value should not pad every other row.
        const WIDEST: usize = 60;
        let all = || header.iter().chain(&rows);
        let columns = 0..all().next().map_or(0, Vec::len);
        let layout: Vec<_> = columns
            .map(|column| {
                (
                    all().map(|row| self.width(&row[column])).max().unwrap_or(0).min(WIDEST),
                    aligns_right(column),
                )
            })
            .collect();
        let line = |row: &Vec<String>| {
            let cells: Vec<_> = row
                .iter()
                .zip(&layout)
                .map(|(cell, (width, right))| self.padded(cell, *width, *right))
                .collect();
            format!("{}\n", cells.join(" | ").trim_end())
        };
        let rule: Vec<_> = layout.iter().map(|(width, _)| "-".repeat(*width)).collect();
        header
            .iter()
            .map(|names| format!("{}{}\n", line(names), rule.join("-+-")))
            .chain(rows.iter().map(line))
            .collect()
    }

    /// Display widths change with Unicode's tables, and a snapshot must not.
    fn width(&self, text: &str) -> usize {
        if self.is_exact { text.chars().count() } else { text.width() }
    }

    fn padded(&self, text: &str, width: usize, aligns_right: bool) -> String {
        let padding = " ".repeat(width.saturating_sub(self.width(text)));
        if aligns_right { padding + text } else { format!("{text}{padding}") }
    }
}

fn note(text: &str) -> String {
    format!("[{}]\n", escape::line(text))
}

fn variants<T>(runs: &[(Bindings, T)], render: impl Fn(&T) -> String) -> String {
    let variant = |(bindings, run): &(Bindings, T)| match bindings.is_empty() {
        true => render(run),
        false => format!("=== {}\n{}", escape::line(describe(bindings)), render(run)),
    };
    runs.iter().map(variant).collect::<Vec<_>>().join("\n")
}
