//! Holds the errors that a block raised against those that it declared.

use std::collections::HashSet;

use crate::problem::{Detail, Place, Problem};
use crate::script::{Block, Expectation, Kind, quote_label};
use crate::snapshot::format::text;
use crate::transcript::{
    Actor, Code, Content, Contention, CrashOutcome, Crashes, Error, Form, PythonRun, Run,
    StepResult, Trace, describe,
};

pub fn judge(block: &Block, runs: &[Run]) -> Vec<Problem> {
    if let [Run { content: Content::Python(run), .. }] = runs {
        return judge_python(block, run);
    }
    let mut problems = Vec::new();
    let mut reported = HashSet::new();
    for Run { bindings, content, .. } in runs {
        for Raised { error, step, cause, .. } in
            errors_in(content).into_iter().filter(|raised| !raised.is_expected)
        {
            let place = step.map_or(&block.place, |step| &step.source.place);
            let key = (&place.file, place.line, step.map(|step| (&step.source.text, error)));
            if !is_allowed(block, step, &error.code) && reported.insert(key) {
                let mut problem = raised(place, error).help(advice(error));
                problem.title += &in_variant(bindings);
                problem.detail = cause.map(|cause| Box::new(cause.explain()));
                problems.push(problem);
            }
        }
    }
    if problems.is_empty() {
        problems.extend(unmet_expectation(block, runs));
    }
    problems
}

struct Raised<'a> {
    error: &'a Error,
    /// `None` for corruption, which is no step's error.
    step: Option<&'a StepResult>,
    cause: Option<Cause<'a>>,
    /// An `.expect` declares it.
    is_expected: bool,
}

/// What a search did to bring an error about.
#[derive(Clone, Copy)]
enum Cause<'a> {
    Order(&'a Trace),
    Crash(&'a Crashes, &'a CrashOutcome),
}

impl Cause<'_> {
    fn explain(self) -> Detail {
        match self {
            Self::Order(trace) => as_script(trace),
            Self::Crash(crashes, outcome) => {
                Detail::Script("after this crash".into(), text::crash_in_context(crashes, outcome))
            }
        }
    }
}

fn errors_in(content: &Content) -> Vec<Raised<'_>> {
    fn of<'a>(trace: &'a Trace, cause: Option<Cause<'a>>) -> impl Iterator<Item = Raised<'a>> {
        trace.errors().map(move |(step, error)| Raised {
            error,
            step: Some(step),
            cause,
            is_expected: error.code.can_be_declared() && trace.expects(step),
        })
    }
    match content {
        Content::Script(trace) | Content::Race(trace) => of(trace, None).collect(),
        Content::Explore(all) => all
            .outcomes
            .iter()
            .flat_map(|outcome| of(&outcome.trace, Some(Cause::Order(&outcome.trace))))
            .collect(),
        Content::Crash(all) => {
            let after_crashes = all.outcomes.iter().flat_map(|outcome| {
                let cause = Some(Cause::Crash(all, outcome));
                let corruption = outcome.corruption.iter().map(move |error| Raised {
                    error,
                    step: None,
                    cause,
                    is_expected: false,
                });
                corruption.chain(of(&outcome.finally, cause))
            });
            of(&all.run, None).chain(after_crashes).collect()
        }
        Content::Bench(benchmark) => of(&benchmark.finally, None).collect(),
        Content::Python(_) => Vec::new(),
    }
}

fn declares(block: &Block, code: &Code) -> bool {
    match &block.options.error {
        Expectation::NoError => false,
        Expectation::AnyError => {
            code.can_be_declared() && !code.is_limit() && *code != Code::Assert
        }
        Expectation::Codes(names) => names.iter().any(|name| code.is_declared_by(name)),
    }
}

fn is_allowed(block: &Block, step: Option<&StepResult>, code: &Code) -> bool {
    // An assertion that could not be evaluated has proved nothing, so only its exact code excuses it.
    // The same goes for corruption.
    if step.is_none_or(|step| matches!(step.source.form, Form::Assert(_))) {
        return block.options.error != Expectation::AnyError && declares(block, code);
    }
    declares(block, code) || (block.kind == Kind::Race && code.is_contention())
}

fn unmet_expectation(block: &Block, variants: &[Run]) -> Option<Problem> {
    let raises = |variant: &Run, is_wanted: &dyn Fn(&Code) -> bool| {
        errors_in(&variant.content).iter().any(|raised| is_wanted(&raised.error.code))
    };
    if declares(block, &Code::Assert)
        && let Some(held) =
            variants.iter().find(|variant| !raises(variant, &|code| *code == Code::Assert))
    {
        let title = format!(
            "this block says `error=ASSERT`, but every assertion held{}",
            in_variant(&held.bindings)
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
            Some(raised(&place, error).help(advice(error)))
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
    let errors = trace.errors().filter(|(_, error)| error.code.stops_search());
    errors
        .map(|(step, error)| {
            raised(&step.source.place, error).detail(as_script(trace)).help(advice(error))
        })
        .collect()
}

fn in_variant(bindings: &[(String, String)]) -> String {
    if bindings.is_empty() { String::new() } else { format!(", with {}", describe(bindings)) }
}

pub fn advice(Error { code, hint, .. }: &Error) -> String {
    if let Some(hint) = hint {
        return hint.clone();
    }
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

/// An order, as the text of a plain race that runs it again.
fn as_script(trace: &Trace) -> Detail {
    let label = |step: &StepResult| {
        let name = trace.label(step.actor).filter(|_| step.actor != Actor::Setup);
        name.map(|name| format!("{}: ", quote_label(name))).unwrap_or_default()
    };
    let line = |step: &StepResult| {
        let label = label(step);
        let source = &step.source;
        let is_unfinished = source.form.ends_in_statement() && !source.text.ends_with(';');
        let counter = match source.form {
            Form::Turn(number) => format!("{label}.parameter set :i {number}\n"),
            _ => String::new(),
        };
        format!("{counter}{label}{}{}\n", source.text, if is_unfinished { ";" } else { "" })
    };
    let mut script = String::new();
    for (index, step) in trace.steps.iter().enumerate() {
        script.extend((step.source.form != Form::Read).then(|| line(step)));
        // Any step of a waiting client has its wait run out first.
        let times_out_here = |waiter: &&StepResult| {
            waiter.contention == Contention::TimedOut
                && waiter.wait.is_some_and(|wait| wait.finished_after == index)
        };
        script.extend(
            trace
                .steps
                .iter()
                .filter(times_out_here)
                .map(|waiter| format!("{}.sleep 0\n", label(waiter))),
        );
    }
    Detail::Script(
        "in this order, which you can paste into a plain `sql-race` block".into(),
        script,
    )
}
