//! The runs of a block in `run --format json`. Scripts rely on these names.

use serde_json::{Map, Value as Json, json};

use crate::transcript::{
    Bindings, Error, Outcome, Output, PlanNode, PythonRun, Step, Trace, Transcript, Value,
};

pub fn runs(transcript: &Transcript) -> Vec<Json> {
    let once = Bindings::new();
    match transcript {
        Transcript::Run(trace) => vec![run(&once, played(trace))],
        Transcript::Race(runs) => {
            runs.iter().map(|(bindings, trace)| run(bindings, played(trace))).collect()
        }
        Transcript::Explore(runs) => {
            let outcome = |Outcome { orders, trace }: &Outcome| {
                merged(json!({ "orders": orders }), played(trace))
            };
            let outcomes = |outcomes: &[Outcome]| json!({ "outcomes": outcomes.iter().map(outcome).collect::<Vec<_>>() });
            runs.iter().map(|(bindings, all)| run(bindings, outcomes(&all.outcomes))).collect()
        }
        Transcript::Bench(benchmark) => {
            vec![run(
                &once,
                merged(
                    json!({ "results": benchmark.measurement.cases }),
                    played(&benchmark.finally),
                ),
            )]
        }
        Transcript::Python(python_run) => vec![run(&once, python(python_run))],
    }
}

fn merged(mut object: Json, more: Json) -> Json {
    if let (Json::Object(fields), Json::Object(more)) = (&mut object, more) {
        fields.extend(more);
    }
    object
}

fn run(bindings: &Bindings, fields: Json) -> Json {
    let vary: Map<_, _> =
        bindings.iter().map(|(name, value)| (name.clone(), json!(value))).collect();
    merged(json!({ "vary": vary }), fields)
}

fn played(trace: &Trace) -> Json {
    let step = |step: &Step| {
        let fields = json!({
            "client": trace.label(step.actor),
            "sql": step.source.text,
            "waited_ms": step.wait.map_or(0, |wait| wait.ms),
            "finished_after": step.wait.map(|wait| wait.finished_after),
            "lock": step.held.main.name(),
            "in_transaction": step.held.in_transaction,
        });
        merged(fields, output(&step.output))
    };
    let not_run = trace
        .not_run
        .iter()
        .map(|(actor, source)| json!({ "client": trace.label(*actor), "sql": source.text }));
    json!({ "steps": trace.steps.iter().map(step).collect::<Vec<_>>(), "not_run": not_run.collect::<Vec<_>>() })
}

fn output(output: &Output) -> Json {
    let table = output.table.clone().unwrap_or_default();
    let rows: Vec<Vec<_>> =
        table.rows.iter().map(|row| row.iter().map(Value::to_text).collect()).collect();
    let text = match (output.plan.is_empty(), output.text.is_empty()) {
        (true, true) => table.printed.then(String::new),
        (true, false) => Some(String::from_utf8_lossy(&output.text).into_owned()),
        (false, _) => Some(PlanNode::draw(&output.plan) + &String::from_utf8_lossy(&output.text)),
    };
    json!({
        "columns": table.columns,
        "rows": rows,
        "more_rows": table.more,
        "text": text,
        "error": output.error.as_ref().map(|Error { code, message }| json!({ "code": code.name(), "message": message })),
        "parameter": output.parameter.as_ref().map(|(name, value)| json!({ "name": name, "value": value.to_text() })),
        "cost": output.cost,
    })
}

/// One step, with the fields of any other.
fn python(run: &PythonRun) -> Json {
    let printed = output(&Output {
        text: run.printed.clone(),
        error: run.error.clone(),
        ..Output::default()
    });
    let step = json!({ "client": null, "sql": "", "waited_ms": 0, "finished_after": null, "lock": "none", "in_transaction": false });
    json!({ "python": run.python_version, "sqlite": run.sqlite_version, "steps": [merged(step, printed)], "not_run": [] })
}
