//! Checks the errors that a block raised against those that it declared.

use std::collections::HashSet;
use std::sync::Arc;

use super::order_script::as_script;
use crate::problem::{Detail, Place, Problem};
use crate::script::{Block, Body, DeclaredErrors, Kind, Sections};
use crate::snapshot::format::text;
use crate::transcript::{
    Actor, Code, Content, CrashOutcome, Crashes, Dialect, Error, Form, ProgramRun, Run, Skipped,
    Source, StepResult, Trace, Version, describe, unwrapped,
};

pub fn judge(block: &Block, runs: &[Run]) -> Vec<Problem> {
    if let [Run { content: Content::Program(run), engine, .. }] = runs {
        return judge_program(block, run, engine);
    }
    let raised = runs.iter().map(|run| (run.bindings.as_slice(), errors_in(block, run)));
    let mut problems = undeclared(block, raised);
    if problems.is_empty() {
        problems.extend(unmet_expectation(block, runs));
    }
    if problems.is_empty() {
        problems.extend(skipped_check(runs));
    }
    if problems.is_empty() && !block.options.allows_sample {
        problems.extend(runs.iter().find_map(|run| unproved_by_sample(block, run)));
    }
    problems
}

/// Reports each undeclared error once, however many variants raise it.
fn undeclared<'a>(
    block: &Block,
    variants: impl Iterator<Item = (&'a [(String, String)], Vec<Raised<'a>>)>,
) -> Vec<Problem> {
    let (mut problems, mut reported) = (Vec::new(), HashSet::new());
    // A true `.expect` declares the error before it. A false one reports that error itself.
    let speaks_for_step = |expectation: &StepResult| {
        expectation.output.error.is_none() || !declares(block, &Code::Assert)
    };
    for (bindings, errors) in variants {
        for Raised { error, step, scenario, .. } in errors.into_iter().filter(|raised| {
            !raised.expectation.is_some_and(speaks_for_step)
                && !raised.step.is_some_and(|step| step.is_caught)
        }) {
            let place = step.map_or(&block.place, |step| &step.source.place);
            let key = (&place.file, place.line, step.map(|step| (&step.source.text, error)));
            if !is_allowed(block, step, &error.code) && reported.insert(key) {
                let mut problem = Problem::raised(place, error).help(advice(error));
                problem.step = step.map(|step| Arc::clone(&step.source));
                problem.title += &in_variant(bindings);
                problem.detail = scenario.map(|scenario| Box::new(scenario.explain()));
                problems.push(problem);
            }
        }
    }
    problems
}

const WHY_RUNS_DIFFER: &str = "when one step unblocks several clients, the server may choose \
    which goes first, so let only one client wait at a time\na server's times, ids and random \
    numbers differ in each run, so do not show them";

/// Reports that `replay` differed from its order's first run. The errors in `found` still count.
pub fn unrepeatable(
    block: &Block,
    sections: &Sections,
    found: &[Trace],
    replay: &Trace,
) -> Vec<Problem> {
    let errors =
        found.iter().flat_map(|trace| raised_in(trace, Some(Scenario::Order(sections, trace))));
    let mut problems = undeclared(block, [(&[][..], errors.collect())].into_iter());
    let title = format!(
        "one order gave two different results on {}, so this race proves nothing about every order",
        replay.dialect.product()
    );
    let problem =
        Problem::new(&block.place, title).focus("explore").detail(as_script(sections, replay));
    problems.push(problem.help(WHY_RUNS_DIFFER).accidental());
    problems
}

/// Reports the first step at which two runs of a plain race part, if they do.
pub fn parting(first: &Trace, again: &Trace) -> Option<Problem> {
    let fate = |step: &'_ StepResult| (step.output.clone(), step.wait, step.contention);
    let (step, _) =
        first.steps.iter().zip(&again.steps).find(|(own, other)| fate(own) != fate(other))?;
    let title = format!(
        "this step does not give the same result each time that the race runs on {}",
        first.dialect.product()
    );
    Some(Problem::new(&step.source.place, title).help(WHY_RUNS_DIFFER).accidental())
}

/// A check that `.bail` or `.quit` keeps from running proves nothing. A client's check may be
/// skipped in some orders or variants, but a check in `finally:` is a claim about all of them.
fn skipped_check(runs: &[Run]) -> Option<Problem> {
    let traces: Vec<_> = runs.iter().flat_map(Run::traces).collect();
    let has_run = |actor: Actor, check: &Source| {
        let mut steps = traces.iter().flat_map(|trace| trace.steps_of(actor));
        // A step that the run adds, such as a kill, borrows the place of another.
        steps.any(|step| step.source.place == check.place && step.source.form.is_check())
    };
    let mut skipped = traces.iter().flat_map(|trace| &trace.not_run);
    let Skipped { source: check, .. } =
        skipped.find(|Skipped { actor, source, is_conditional }| {
            source.form.is_check()
                && !is_conditional
                && (*actor == Actor::Finally || !has_run(*actor, source))
        })?;
    let problem = Problem::new(
        &check.place,
        "this check does not run, because its process stops at an earlier step",
    );
    Some(problem.help("move it above the step that stops the process, or into a later block"))
}

/// A sample of the crashes can show that something goes wrong, and never that nothing does.
fn unproved_by_sample(block: &Block, run: &Run) -> Option<Problem> {
    let crashes = match &run.content {
        Content::Crash(crashes) if crashes.is_sample() => crashes,
        _ => return None,
    };
    let checks = || {
        let steps = crashes.outcomes.iter().flat_map(|outcome| &outcome.finally.steps);
        steps.filter(|step| step.source.form.is_check())
    };
    let never_fails = |own: &&StepResult| {
        checks().all(|check| check.source.place != own.source.place || check.is_true_assertion())
    };
    let claim = match checks().find(never_fails) {
        Some(check) => format!("`{}` holds", unwrapped(&check.source.text)),
        None if crashes.outcomes.iter().any(|outcome| outcome.corruption.is_some()) => return None,
        None => "no power cut corrupts the database".into(),
    };
    let title = format!(
        "this race has too many power cuts to try them all, and a sample of {} cannot prove that {claim}{}",
        crashes.tried,
        in_variant(&run.bindings)
    );
    Some(Problem::new(&block.place, title).focus("crash").help(
        "write fewer pages between syncs, or add the option `sample`; the page will then say that only a sample was tried",
    ))
}

struct Raised<'a> {
    error: &'a Error,
    /// Corruption has no step.
    step: Option<&'a StepResult>,
    scenario: Option<Scenario<'a>>,
    expectation: Option<&'a StepResult>,
}

#[derive(Clone, Copy)]
enum Scenario<'a> {
    Order(&'a Sections, &'a Trace),
    Crash(&'a Crashes, &'a CrashOutcome),
}

impl Scenario<'_> {
    fn explain(self) -> Detail {
        match self {
            Self::Order(sections, trace) => as_script(sections, trace),
            Self::Crash(crashes, outcome) => {
                Detail::Script("after this crash".into(), text::crash_in_context(crashes, outcome))
            }
        }
    }
}

fn raised_in<'a>(
    trace: &'a Trace,
    scenario: Option<Scenario<'a>>,
) -> impl Iterator<Item = Raised<'a>> {
    trace.errors().map(move |(step, error)| Raised {
        error,
        step: Some(step),
        scenario,
        expectation: trace.expectation_of(step).filter(|_| error.code.can_be_declared()),
    })
}

fn errors_in<'a>(block: &'a Block, run: &'a Run) -> Vec<Raised<'a>> {
    match &run.content {
        Content::Script(trace) | Content::Race(trace) => raised_in(trace, None).collect(),
        Content::Explore(all) => {
            let variants = if let Body::Race(variants) = &block.body { &variants[..] } else { &[] };
            let sections =
                variants.iter().find(|own| own.bindings == run.bindings).map(|own| &own.script);
            let traces = all.outcomes.iter().map(|outcome| &outcome.trace);
            traces
                .flat_map(|trace| raised_in(trace, sections.map(|own| Scenario::Order(own, trace))))
                .collect()
        }
        Content::Crash(all) => {
            let after_crashes = all.outcomes.iter().flat_map(|outcome| {
                let scenario = Some(Scenario::Crash(all, outcome));
                let corruption = outcome.corruption.iter().map(move |error| Raised {
                    error,
                    step: None,
                    scenario,
                    expectation: None,
                });
                corruption.chain(raised_in(&outcome.finally, scenario))
            });
            raised_in(&all.run, None).chain(after_crashes).collect()
        }
        Content::Bench(benchmark) => raised_in(&benchmark.finally, None).collect(),
        Content::Program(_) => Vec::new(),
    }
}

fn declares(block: &Block, code: &Code) -> bool {
    match &block.options.error {
        DeclaredErrors::NoError => false,
        DeclaredErrors::AnyError => {
            code.can_be_declared() && !code.is_limit() && *code != Code::Assert
        }
        DeclaredErrors::Codes(names) => names.iter().any(|name| code.is_declared_by(name)),
    }
}

fn is_allowed(block: &Block, step: Option<&StepResult>, code: &Code) -> bool {
    // An assertion that could not be evaluated has proved nothing, so only its exact code excuses
    // it. The same goes for corruption.
    if step.is_none_or(|step| matches!(step.source.form, Form::Assert(_))) {
        return block.options.error != DeclaredErrors::AnyError && declares(block, code);
    }
    declares(block, code) || (block.kind == Kind::Race && code.is_contention())
}

fn unmet_expectation(block: &Block, variants: &[Run]) -> Option<Problem> {
    let raises = |variant: &Run, is_wanted: &dyn Fn(&Code) -> bool| {
        errors_in(block, variant).iter().any(|raised| is_wanted(&raised.error.code))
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
    (block.options.error != DeclaredErrors::NoError && !is_met).then(|| nothing_raised(block))
}

fn judge_program(block: &Block, run: &ProgramRun, engine: &Version) -> Vec<Problem> {
    const LINES_RECALLED: usize = 10;
    let problem = match &run.error {
        None if block.options.error != DeclaredErrors::NoError => Some(nothing_raised(block)),
        Some(error) if !declares(block, &error.code) => {
            let place = Place::in_chapter(block.place.line + run.error_line.unwrap_or(0));
            let mut problem = Problem::raised(&place, error).help(advice(error));
            // An exception says what went wrong, and a status does not.
            if error.code == Code::Exit && !run.printed.is_empty() {
                let printed = String::from_utf8_lossy(&run.printed);
                let lines = Vec::from_iter(printed.lines().map(|line| format!("  {line}\n")));
                let end = lines[lines.len().saturating_sub(LINES_RECALLED)..].concat();
                problem = problem.detail(Detail::Script("the end of its output".into(), end));
            }
            Some(problem)
        }
        _ if engine.number.is_empty() || engine.dialect != Dialect::Sqlite => None,
        _ => block.options.check_version(&engine.number, &block.place).map(|problem| {
            match block.kind {
                Kind::Sh => problem.help(
                    "a script's `sqlite3` is the first program in `shells`, so \
                start that list with a version that meets `sqlite=`",
                ),
                _ => problem,
            }
        }),
    };
    problem.into_iter().collect()
}

fn nothing_raised(block: &Block) -> Problem {
    Problem::new(&block.place, "this block declares an error that it did not raise")
        .focus("error")
        .help("remove or change the `error` option")
}

pub fn stopped_exploring(sections: &Sections, trace: &Trace) -> Vec<Problem> {
    let errors = trace.errors().filter(|(_, error)| error.code.stops_search());
    errors
        .map(|(step, error)| {
            Problem::in_step(&step.source, error)
                .detail(as_script(sections, trace))
                .help(advice(error))
        })
        .collect()
}

fn in_variant(bindings: &[(String, String)]) -> String {
    if bindings.is_empty() { String::new() } else { format!(", with {}", describe(bindings)) }
}

pub fn advice(error: &Error) -> String {
    error.explanation_lines() + &error.hint.clone().unwrap_or_else(|| usual_advice(&error.code))
}

fn usual_advice(code: &Code) -> String {
    match code {
        Code::Machine => "this is a problem with the machine, not the book; fix it and run again \
            (`TMPDIR` sets where temporary files go)"
            .into(),
        _ if code.is_limit() => "make the block do less, or raise that limit under \
             `[preprocessor.sqlite]` in book.toml"
            .into(),
        _ => {
            format!(
                "if the block is meant to show this, add `error={}` to its options",
                code.name()
            )
        }
    }
}
