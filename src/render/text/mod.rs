//! Renders plain text, for the terminal and for renderers other than HTML.

mod result;

use unicode_width::UnicodeWidthStr;

use super::aftermaths::Aftermaths;
use super::listing::{self, Segment};
use super::programs::Program;
use super::shells::{Dissent, DissentingStep};
use super::{ShellView, Words, escape};
use crate::snapshot::format::layout::{Layout, indented, prefixed};
use crate::transcript::{
    Actor, Benchmark, Content, Exploration, Form, Passage, Phase, ProgramRun, Run, ShellRun,
    Source, Trace, describe, trace_on_sqlite,
};

const LAYOUT: Layout = Layout(UnicodeWidthStr::width);

pub fn terminal(runs: &[Run]) -> String {
    Text { words: Words::english(), shows_source: true }.runs(runs)
}

/// Says which shells agree with a script, and what the others give.
pub fn shells_for_terminal(runs: &[Run], shells: &[ShellRun]) -> String {
    let (words, shells) = (Words::english(), ShellView { runs: shells, are_recorded: false });
    let dissents = trace_on_sqlite(runs).map(|trace| shells.dissents(trace, true, words));
    let agreement = shells.agreement(words).map(|agreement| note(&agreement));
    Text { words, shows_source: true }.dissents(&dissents.unwrap_or_default())
        + &agreement.unwrap_or_default()
}

pub(super) struct Text<'a> {
    pub words: &'a Words,
    pub shows_source: bool,
}

impl Text<'_> {
    pub fn runs(&self, runs: &[Run]) -> String {
        let mut aftermaths = Aftermaths::of(runs).into_iter();
        let variant = |run: &Run| {
            let content = match &run.content {
                Content::Script(trace) => self.script(trace, Actor::Main),
                Content::Race(trace) => self.race(trace),
                Content::Explore(exploration) => self.exploration(exploration),
                Content::Crash(_) => {
                    aftermaths.next().map(|own| self.crashes(&own)).unwrap_or_default()
                }
                Content::Bench(benchmark) => self.benchmark(benchmark),
                Content::Program(run) => self.program(run),
            };
            headed(run, content)
        };
        runs.iter().map(variant).collect::<Vec<_>>().join("\n")
    }

    /// Leaves out the listing of a script, for a reader who has that in sight.
    pub fn results(&self, runs: &[Run]) -> String {
        let variant = |run: &Run| match &run.content {
            Content::Script(trace) => Some(headed(run, self.script_results(trace))),
            _ => None,
        };
        match runs.iter().map(variant).collect::<Option<Vec<_>>>() {
            Some(variants) => variants.join("\n"),
            None => self.runs(runs),
        }
    }

    /// Each result is headed by its statement, unless only the last statement has a result.
    fn script_results(&self, trace: &Trace) -> String {
        let steps = Vec::from_iter(trace.steps.iter().filter(|step| step.has_result()));
        let is_last = |step| trace.steps.last().is_some_and(|last| std::ptr::eq(last, step));
        let mut parts = match steps[..] {
            [step] if is_last(step) => vec![self.result(trace, step)],
            _ => Vec::from_iter(steps.iter().map(|step| {
                let statement = escape::line(listing::start_of_statement(&step.source, 72));
                format!("> {statement}\n{}", self.result(trace, step))
            })),
        };
        parts.extend(listing::not_run(trace, Actor::Main).map(|code| self.not_run(&code)));
        parts.join("\n")
    }

    pub fn dissents(&self, dissents: &[Dissent<'_>]) -> String {
        let step = |DissentingStep { source, output }: &DissentingStep<'_>| {
            let result = match output {
                None => note(self.words.other_result),
                Some(output) if output.is_empty() => note(self.words.no_error_there),
                Some(output) => self.output(output),
            };
            source.map(|source| escape::lines(&source.text) + "\n").unwrap_or_default() + &result
        };
        let dissent = |Dissent { heading, steps }: &Dissent<'_>| {
            format!("{heading}:\n{}", indented(&steps.iter().map(step).collect::<String>()))
        };
        dissents.iter().map(dissent).collect()
    }

    /// Lists each program as it is written, with the names of its clients in the margin.
    pub fn programs(&self, programs: &[Program<'_>]) -> String {
        let listing = |program: &Program<'_>| {
            let part = |passage: &Passage| {
                let lines = passage.steps.iter().map(|(depth, source)| {
                    let indent = "  ".repeat(*depth);
                    self.source(&prefixed(
                        source.listing.trim_start_matches('\n'),
                        &indent,
                        &indent,
                    ))
                });
                (escape::line(program.label(passage)), lines.collect::<String>())
            };
            let variants = program.runs.iter().filter(|_| programs.len() > 1);
            let headings =
                variants.map(|run| format!("=== {}\n", escape::line(describe(&run.bindings))));
            let listing = match &Vec::from_iter(program.passages.iter().map(part))[..] {
                [(label, lines)] if label.is_empty() => lines.clone(),
                parts => LAYOUT.labelled(parts),
            };
            format!("{}{listing}\n", headings.collect::<String>())
        };
        let listings: String = programs.iter().filter(|_| self.shows_source).map(listing).collect();
        if listings.is_empty() { listings } else { format!("{listings}{}:\n", self.words.what_ran) }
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
            Segment::Command(source) => self.source(&source.listing),
            Segment::Ran(step) => self.heading(&step.source, Phase::Ran),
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

    /// Lists a race line by line, with each client's name in the margin. Unlike columns, this stays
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
                trace.held_before(index).map(|_| note(&self.words.state(trace, &lane.held))),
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
        text.extend(trace.contested.then(|| format!("{}\n", self.words.contested(trace))));
        text
    }

    fn heading(&self, source: &Source, phase: Phase) -> String {
        match phase {
            Phase::Advanced | Phase::Resumed if self.shows_source => {
                format!("… {}\n", escape::line(listing::reminder(source)))
            }
            // The result says which attempt this is.
            _ if matches!(source.form, Form::Retry(_)) => String::new(),
            _ if source.is_from_file() => self.source(&source.text),
            _ => self.source(&source.listing),
        }
    }

    fn exploration(&self, exploration: &Exploration) -> String {
        let mut text = format!("{}\n", self.words.summary(exploration));
        text += &format!("{}\n", self.words.assumed(exploration));
        for statement in exploration.never_run.iter().filter(|_| self.shows_source) {
            text += &format!("[{}] {}\n", self.words.never_run, escape::line(statement));
        }
        for outcome in &exploration.outcomes {
            let share = self.words.share_of(&outcome.orders, exploration);
            let fates: String = self
                .words
                .fates(&outcome.trace)
                .map(|fate| format!(" {}.", escape::line(fate)))
                .collect();
            text += &format!(
                "\n{share}.{fates} {}:\n{}",
                self.words.example,
                self.race(&outcome.trace)
            );
        }
        text
    }

    fn crashes(&self, aftermaths: &Aftermaths<'_>) -> String {
        let (words, crashes) = (self.words, aftermaths.crashes);
        let mut text = format!(
            "{}\n{}\n{} {}\n",
            self.race(&crashes.run),
            words.crash_summary(aftermaths),
            words.disk_model(crashes.disaster),
            words.images(crashes)
        );
        for aftermath in &aftermaths.all {
            let (fate, account) = (
                words.fate(aftermath.share.fate),
                escape::line(words.crash_account(aftermath, crashes)),
            );
            text += &format!("\n({}) {fate}: {account}\n", aftermath.letter);
            text.extend(
                aftermath.outcome.corruption.as_ref().map(|error| indented(&self.error(error))),
            );
            text += &self.script(&aftermath.outcome.finally, Actor::Finally);
        }
        let rows = crashes.rows.iter().enumerate().map(|(index, row)| {
            let leaves: Vec<_> = aftermaths
                .at_row(index)
                .iter()
                .map(|aftermath| aftermath.letter.as_str())
                .collect();
            vec![
                index.to_string(),
                words.operations(&row.operations),
                escape::line(&row.operations.file),
                leaves.join(" "),
            ]
        });
        let header = ["", words.on_disk, "", words.leaves(crashes.disaster)].map(String::from);
        format!(
            "{text}\n{}",
            LAYOUT.grid(Some(header.into()), rows.collect(), |column| column == 0)
        )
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

    fn program(&self, run: &ProgramRun) -> String {
        self.printed(&run.printed)
            + &run.error.as_ref().map(|error| self.error(error)).unwrap_or_default()
    }
}

fn headed(run: &Run, content: String) -> String {
    match run.bindings.is_empty() {
        true => content,
        false => format!("=== {}\n{content}", escape::line(describe(&run.bindings))),
    }
}

fn note(text: &str) -> String {
    format!("[{}]\n", escape::line(text))
}
