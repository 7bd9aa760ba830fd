//! Holds the errors that a block raised against those that it declared.

use std::collections::HashSet;

use rusqlite::ffi;

use crate::problem::{Detail, Place, Problem};
use crate::script::{Block, Expectation, Kind, quote_label};
use crate::transcript::{Actor, Code, Error, Form, PythonRun, Step, Trace, Transcript, describe};

/// One run of a block, or all the orders of one variant.
struct Variant<'a> {
    bindings: &'a [(String, String)],
    traces: Vec<&'a Trace>,
}

pub fn judge(block: &Block, transcript: &Transcript) -> Vec<Problem> {
    let variant = |bindings, traces| Variant { bindings, traces };
    let variants: Vec<Variant<'_>> = match transcript {
        Transcript::Python(run) => return judge_python(block, run),
        Transcript::Run(trace) => vec![variant(&[][..], vec![trace])],
        Transcript::Bench(benchmark) => vec![variant(&[], vec![&benchmark.finally])],
        Transcript::Race(runs) => {
            runs.iter().map(|(bindings, trace)| variant(bindings, vec![trace])).collect()
        }
        Transcript::Explore(runs) => (runs.iter())
            .map(|(bindings, all)| {
                variant(bindings, all.outcomes.iter().map(|outcome| &outcome.trace).collect())
            })
            .collect(),
    };
    let mut problems = Vec::new();
    let mut reported = HashSet::new();
    for Variant { bindings, traces } in &variants {
        for (trace, (step, error)) in
            traces.iter().flat_map(|trace| trace.errors().map(move |error| (trace, error)))
        {
            let Place { file, line, .. } = &step.source.place;
            if !is_allowed(block, step, &error.code)
                && reported.insert((file, line, &step.source.text, error))
            {
                let mut problem = raised(&step.source.place, error).help(advice(step, error));
                problem.title += &in_variant(bindings);
                problems.push(if block.options.explore {
                    problem.detail(as_script(trace))
                } else {
                    problem
                });
            }
        }
    }
    if problems.is_empty() {
        problems.extend(unmet_expectation(block, &variants));
    }
    problems
}

fn declares(block: &Block, code: &Code) -> bool {
    match &block.options.error {
        Expectation::NoError => false,
        Expectation::AnyError => !code.is_limit() && !matches!(code, Code::Assert | Code::Machine),
        Expectation::Codes(codes) => codes
            .iter()
            .any(|known| known == code || code.primary().map(Code::Sqlite).as_ref() == Some(known)),
    }
}

fn is_allowed(block: &Block, step: &Step, code: &Code) -> bool {
    // An assertion that could not be evaluated has proved nothing, so only its exact code excuses it.
    if matches!(step.source.form, Form::Assert(_)) {
        return block.options.error != Expectation::AnyError && declares(block, code);
    }
    declares(block, code) || (block.kind == Kind::Race && code.is_contention())
}

fn unmet_expectation(block: &Block, variants: &[Variant<'_>]) -> Option<Problem> {
    let raises = |variant: &Variant<'_>, is_wanted: &dyn Fn(&Code) -> bool| {
        variant
            .traces
            .iter()
            .flat_map(|trace| trace.errors())
            .any(|(_, error)| is_wanted(&error.code))
    };
    if declares(block, &Code::Assert)
        && let Some(held) =
            variants.iter().find(|variant| !raises(variant, &|code| *code == Code::Assert))
    {
        let title = format!(
            "this block says `error=ASSERT`, but every assertion held{}",
            in_variant(held.bindings)
        );
        return Some(Problem::new(&block.place, title).focus("error"));
    }
    let is_met = variants.iter().any(|variant| raises(variant, &|code| declares(block, code)));
    (block.options.error != Expectation::NoError && !is_met).then(|| nothing_raised(block))
}

fn judge_python(block: &Block, run: &PythonRun) -> Vec<Problem> {
    let problem = match &run.error {
        None if block.options.error != Expectation::NoError => Some(nothing_raised(block)),
        Some(error) if !declares(block, &error.code) => {
            let place = Place::in_chapter(block.place.line + run.error_line.unwrap_or(0));
            Some(raised(&place, error).help(advice_for_code(&error.code)))
        }
        _ if run.sqlite_version.is_empty() => None,
        _ => block.options.check_version(&run.sqlite_version, &block.place),
    };
    problem.into_iter().collect()
}

fn nothing_raised(block: &Block) -> Problem {
    Problem::new(&block.place, "this block declares an error that it did not raise")
        .focus("error")
        .help("remove or change the `error` option")
}

pub fn raised(place: &Place, error: &Error) -> Problem {
    let problem = Problem::new(place, format!("{} ({})", error.message, error.code.name()));
    Problem { is_accidental: error.code.is_accidental(), ..problem }
}

/// The problems of the order that made exploration stop.
pub fn stopped_exploring(trace: &Trace) -> Vec<Problem> {
    let errors = trace.errors().filter(|(_, error)| error.code.stops_exploration());
    errors
        .map(|(step, error)| {
            raised(&step.source.place, error).detail(as_script(trace)).help(advice(step, error))
        })
        .collect()
}

fn in_variant(bindings: &[(String, String)]) -> String {
    if bindings.is_empty() { String::new() } else { format!(", with {}", describe(bindings)) }
}

fn advice(step: &Step, error: &Error) -> String {
    let is_confinement = match error.code.primary() {
        Some(ffi::SQLITE_CANTOPEN | ffi::SQLITE_AUTH) => true,
        _ => ["no such vfs", "not authorized"].iter().any(|start| error.message.starts_with(start)),
    };
    if is_confinement {
        "SQL can only open files beside `main.db`, by a plain name such as 'side.db', \
         and cannot load code"
            .into()
    } else if error.code == Code::Import {
        format!("nothing was imported by `{}`", step.source.text.lines().next().unwrap_or_default())
    } else {
        advice_for_code(&error.code)
    }
}

pub fn advice_for_code(code: &Code) -> String {
    match code {
        Code::Machine => "the machine is at fault, not the book: mend that (scratch files \
             follow `TMPDIR`) and run again"
            .into(),
        _ if code.is_limit() => "do less, or raise that setting under \
             `[preprocessor.sqlite]` in book.toml"
            .into(),
        _ => {
            format!("if the block is meant to show this, add `error={}` to its fence", code.name())
        }
    }
}

/// An order, as the text of a plain race that plays it again.
fn as_script(trace: &Trace) -> Detail {
    let line = |step: &Step| {
        let label = trace.label(step.actor).filter(|_| step.actor != Actor::Setup);
        let label = label.map(|name| format!("{}: ", quote_label(name))).unwrap_or_default();
        let source = &step.source;
        let is_unfinished = matches!(source.form, Form::Sql | Form::Repeat(..) | Form::Turn(_))
            && !source.text.ends_with(';');
        let counter = match source.form {
            Form::Turn(number) => format!("{label}.parameter set :i {number}\n"),
            _ => String::new(),
        };
        format!("{counter}{label}{}{}\n", source.text, if is_unfinished { ";" } else { "" })
    };
    let script =
        trace.steps.iter().filter(|step| step.source.form != Form::Read).map(line).collect();
    Detail::Script(
        "in this order, which you can paste into a plain `sql-race` block".into(),
        script,
    )
}
