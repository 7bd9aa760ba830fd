//! Plain text: for the terminal, for renderers other than HTML, and for snapshots.

mod grid;
mod result;

use super::listing::{self, Segment};
use super::{Words, escape};
use crate::transcript::{
    Actor, Benchmark, Bindings, CaseResult, Exploration, Phase, PythonRun, Source, Trace,
    Transcript, describe,
};

/// What a snapshot holds of a block. Snapshot format 1: a change here would read as drift.
pub fn snapshot(transcript: &Transcript, format: crate::snapshot::Format) -> String {
    Text {
        notes_style: format != crate::snapshot::Format::One,
        words: Words::english(),
        is_exact: true,
        shows_source: true,
    }
    .transcript(transcript)
}

pub fn terminal(transcript: &Transcript) -> String {
    Text { notes_style: false, words: Words::english(), is_exact: false, shows_source: true }
        .transcript(transcript)
}

pub(super) struct Text<'a> {
    pub words: &'a Words,
    /// Show every type and digest, and nothing that differs between runs.
    pub is_exact: bool,
    pub shows_source: bool,
    pub notes_style: bool,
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
            let counts = |case: &CaseResult| {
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
