//! Plain text: for the terminal, and for renderers other than HTML.

mod result;

use unicode_width::UnicodeWidthStr;

use super::listing::{self, Segment};
use super::{Words, escape};
use crate::snapshot::format::layout::{Layout, indented, prefixed};
use crate::transcript::{
    Actor, Benchmark, Content, Crashes, Exploration, Phase, PythonRun, Run, Source, Trace, describe,
};

const LAYOUT: Layout = Layout(UnicodeWidthStr::width);

pub fn terminal(runs: &[Run]) -> String {
    Text { words: Words::english(), shows_source: true }.runs(runs)
}

pub(super) struct Text<'a> {
    pub words: &'a Words,
    pub shows_source: bool,
}

impl Text<'_> {
    pub fn runs(&self, runs: &[Run]) -> String {
        let variant = |run: &Run| match run.bindings.is_empty() {
            true => self.content(&run.content),
            false => format!(
                "=== {}\n{}",
                escape::line(describe(&run.bindings)),
                self.content(&run.content)
            ),
        };
        runs.iter().map(variant).collect::<Vec<_>>().join("\n")
    }

    fn content(&self, content: &Content) -> String {
        match content {
            Content::Script(trace) => self.script(trace, Actor::Main),
            Content::Race(trace) => self.race(trace),
            Content::Explore(exploration) => self.exploration(exploration),
            Content::Crash(crashes) => self.crashes(crashes),
            Content::Bench(benchmark) => self.benchmark(benchmark),
            Content::Python(run) => self.python(run),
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
        let label = |actor| escape::line(trace.label(actor).unwrap_or_default());
        let section =
            |actor| trace.steps_of(actor).next().map(|_| (label(actor), self.script(trace, actor)));
        let mut parts = Vec::from_iter(section(Actor::Setup));
        for (index, moment, step) in trace.rows() {
            let lane = &moment.lanes[moment.client];
            let mut notes = match &lane.waits_for {
                Some(blockers) => note(&self.words.wait(trace, blockers)),
                None => self.result(trace, step),
            };
            notes.extend(
                trace.held_before(index).map(|_| note(&self.words.state(trace.engine, &lane.held))),
            );
            parts.push((
                label(step.actor),
                self.heading(&step.source, moment.phase) + &indented(&notes),
            ));
        }
        for actor in (0..trace.clients.len()).map(Actor::Client) {
            parts.extend(
                listing::not_run(trace, actor).map(|code| (label(actor), self.not_run(&code))),
            );
        }
        parts.extend(section(Actor::Finally));
        let mut text = LAYOUT.labelled(&parts);
        text.extend(trace.contested.then(|| format!("{}\n", self.words.contested)));
        text
    }

    fn heading(&self, source: &Source, phase: Phase) -> String {
        match phase {
            Phase::Advanced | Phase::Resumed if self.shows_source => {
                format!("… {}\n", escape::line(listing::reminder(source)))
            }
            _ if source.is_from_file() => self.source(&source.text),
            _ => self.source(&source.listing),
        }
    }

    fn exploration(&self, exploration: &Exploration) -> String {
        let mut text = format!("{}\n", self.words.summary(exploration));
        text += &format!("{}\n", self.words.assumed(exploration));
        for outcome in &exploration.outcomes {
            let share = self.words.share_of(&outcome.orders, exploration);
            text += &format!("\n{share}. {}:\n{}", self.words.example, self.race(&outcome.trace));
        }
        text
    }

    fn crashes(&self, crashes: &Crashes) -> String {
        let words = self.words;
        let mut text = format!(
            "{}\n{}\n{}\n\n",
            self.race(&crashes.run),
            words.crash_summary(crashes),
            words.crash_method(crashes)
        );
        let rows = crashes.rows.iter().enumerate().map(|(index, row)| {
            let leaves: Vec<_> = row.leaves.iter().copied().map(listing::letter).collect();
            vec![
                index.to_string(),
                words.deeds(&row.deeds),
                escape::line(&row.deeds.file),
                leaves.join(" "),
            ]
        });
        let header = ["", words.on_disk, "", words.leaves].map(String::from);
        text += &LAYOUT.grid(Some(header.into()), rows.collect(), |column| column == 0);
        for (index, outcome) in crashes.outcomes.iter().enumerate() {
            let (share, example) =
                (words.share_of_crashes(outcome, crashes), escape::line(words.crash(outcome)));
            text += &format!("\n({}) {share}. {example}\n", listing::letter(index));
            text.extend(outcome.corruption.as_ref().map(|error| indented(&self.error(error))));
            text += &self.script(&outcome.finally, Actor::Finally);
        }
        text
    }

    fn benchmark(&self, benchmark: &Benchmark) -> String {
        let measurement = &benchmark.measurement;
        let header = self.words.bench_columns().map(escape::line).into();
        let rows = measurement
            .cases
            .iter()
            .map(|case| listing::bench_cells(case, measurement).map(escape::line).into());
        indented(&LAYOUT.grid(Some(header), rows.collect(), |column| column > 0))
            + &self.script(&benchmark.finally, Actor::Finally)
    }

    fn python(&self, run: &PythonRun) -> String {
        self.printed(&run.printed)
            + &run.error.as_ref().map(|error| self.error(error)).unwrap_or_default()
    }
}

fn note(text: &str) -> String {
    format!("[{}]\n", escape::line(text))
}
