//! Groups statements and formats numbers, for both the page and the plain text.

use super::escape;
use crate::transcript::{
    Actor, CaseResult, Measurement, Source, StepResult, Trace, Value, unwrapped,
};

pub enum Segment<'a> {
    /// These statements run in a reader's shell, with no output between them.
    Code(String),
    /// The command is one of our own, or must be pasted alone.
    Command(&'a Source),
    /// The step decided something, or used a parameter that the reader's client lacks.
    Ran(&'a StepResult),
    Result(&'a StepResult),
    NotRun(String),
}

pub fn segments(trace: &Trace, actor: Actor) -> Vec<Segment<'_>> {
    let mut segments = group(trace.steps_of(actor).map(|step| (&*step.source, Some(step))), true);
    segments.extend(not_run(trace, actor).map(Segment::NotRun));
    segments
}

pub fn not_run(trace: &Trace, actor: Actor) -> Option<String> {
    let sources = trace.not_run_by(actor).filter(|source| !source.is_from_file());
    let listings: Vec<_> = sources.map(|source| source.listing.trim_start_matches('\n')).collect();
    (!listings.is_empty()).then(|| listings.join("\n"))
}

/// As in the shell, a file's statements are not echoed, but their results are shown.
pub fn group<'a>(
    steps: impl Iterator<Item = (&'a Source, Option<&'a StepResult>)>,
    shows_results: bool,
) -> Vec<Segment<'a>> {
    let mut segments = Vec::new();
    let mut separator = "\n";
    for (source, step) in steps {
        let ran = step.filter(|step| step.filled.is_some() || step.output.decision.is_some());
        match (ran, segments.last_mut()) {
            _ if source.is_from_file() => {}
            (Some(step), _) => segments.push(Segment::Ran(step)),
            _ if !source.runs_in_shell() => segments.push(Segment::Command(source)),
            (_, Some(Segment::Code(code))) => code.extend([separator, source.shown()]),
            _ => segments.push(Segment::Code(source.shown().trim_start_matches('\n').into())),
        }
        separator = if source.shares_line && !source.is_from_file() { " " } else { "\n" };
        segments
            .extend(step.filter(|step| shows_results && step.has_result()).map(Segment::Result));
    }
    segments
}

pub fn reminder(source: &Source) -> String {
    start_of_statement(source, 36)
}

/// Returns the statement on one line, cut short after this many characters.
pub fn start_of_statement(source: &Source, length: usize) -> String {
    escape::shortened(&unwrapped(&source.text), length)
}

pub fn rounded(number: f64) -> String {
    let decimals = [100.0, 10.0, 1.0].iter().take_while(|&&step| number < step).count();
    format!("{number:.decimals$}")
}

/// The cells are in the order of [`super::Words::bench_columns`].
pub fn bench_cells(case: &CaseResult, measurement: &Measurement) -> [String; 6] {
    let ratio = case.median_ms / measurement.fastest_ms();
    [
        case.name.clone(),
        rounded(case.median_ms),
        format!("{}–{}", rounded(case.min_ms), rounded(case.max_ms)),
        format!("{ratio:.*}×", usize::from(ratio < 10.0)),
        case.syncs.to_string(),
        case.files_created.to_string(),
    ]
}

/// Returns the start of an overlong value and its whole length in bytes, or `None` if it fits.
pub fn cut_short(value: &Value) -> Option<(Value, usize)> {
    const LONGEST_TEXT: usize = 500;
    const LONGEST_BLOB: usize = 64;
    match value {
        Value::Text(bytes) if bytes.len() > LONGEST_TEXT => {
            Some((Value::Text(start_of(bytes, LONGEST_TEXT / 2).into()), bytes.len()))
        }
        Value::Blob(bytes) if bytes.len() > LONGEST_BLOB => {
            Some((Value::Blob(bytes[..LONGEST_BLOB / 4].into()), bytes.len()))
        }
        _ => None,
    }
}

/// Splits printed text into lines. An overlong line is cut short, and comes with its whole length.
pub fn printed_lines(text: &[u8]) -> impl Iterator<Item = (&[u8], Option<usize>)> {
    const LONGEST_LINE: usize = 1000;
    text.strip_suffix(b"\n").unwrap_or(text).split(|&byte| byte == b'\n').map(|line| {
        match line.len() {
            ..=LONGEST_LINE => (line, None),
            length => (start_of(line, LONGEST_LINE / 4), Some(length)),
        }
    })
}

/// Returns about `length` bytes, ending between two characters.
fn start_of(text: &[u8], length: usize) -> &[u8] {
    let is_inside_character = |byte: &&u8| **byte & 0xc0 == 0x80;
    &text[..length + text[length..].iter().take(3).take_while(is_inside_character).count()]
}

/// Sums up what `finally:` gave, as in `balance = 20`, or returns `None` if that does not fit.
pub fn gist(trace: &Trace) -> Option<String> {
    const LONGEST: usize = 60;
    let mut cells = Vec::new();
    for table in trace.steps_of(Actor::Finally).flat_map(|step| step.output.tables()) {
        let ([row], 0) = (table.rows.as_slice(), table.more) else { return None };
        cells.extend(
            table.columns.iter().zip(row).map(|(name, value)| {
                format!("{} = {}", escape::line(name), escape::literal(value))
            }),
        );
    }
    Some(cells.join(", ")).filter(|gist| (1..=LONGEST).contains(&gist.len()))
}

/// Says whether a [`gist`] covers all that `finally:` gave, apart from the verdicts of its checks.
pub fn is_summed_up(trace: &Trace) -> bool {
    let is_covered = |step: &StepResult| {
        let output = &step.output;
        let has_only_table = output.table.is_some()
            || output.text.is_empty() && output.plan.is_empty() && output.parameter.is_none();
        has_only_table && output.reply.summary.is_none() && output.reply.messages.is_empty()
    };
    gist(trace).is_some() && trace.steps_of(Actor::Finally).all(is_covered)
}
