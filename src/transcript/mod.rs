//! What happened when a chapter ran: plain data, between the code that runs and the code that shows.

mod crashes;
mod engine;
mod error;
mod measurement;
mod output;

mod source;
mod trace;
mod value;

use std::sync::Arc;

use num_bigint::BigUint;
use serde::{Deserialize, Serialize};

pub use crashes::{
    CrashOutcome, CrashShare, Crashes, Disaster, DiskOperation, DiskRow, Fate, RepeatedOperation,
};
pub use engine::{Dialect, Program, Version};
pub use error::{Code, EngineCode, Error, ErrorClass};
pub use measurement::{CaseResult, Measurement};
pub use output::{Cost, Output, PlanNode, RowChange, Table};
pub use source::{Form, Place, Repeat, Source};
pub use trace::{
    Actor, Contention, Ending, Held, Lane, Lock, Moment, Phase, ProcessEnd, Skipped, StepResult,
    Trace, Wait,
};
pub use value::{Cell, Value};

/// The values that `.vary` gave one run of a race, as name and value.
pub type Bindings = Vec<(String, String)>;

/// What one block did: a run for each variant, or else one.
pub type Transcript = Vec<Run>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    pub bindings: Bindings,
    pub engine: Version,
    pub content: Content,
}

impl Run {
    /// Every trace that it holds.
    pub fn traces(&self) -> Vec<&Trace> {
        match &self.content {
            Content::Script(trace) | Content::Race(trace) => vec![trace],
            Content::Explore(all) => all.outcomes.iter().map(|outcome| &outcome.trace).collect(),
            Content::Crash(all) => {
                all.outcomes.iter().map(|outcome| &outcome.finally).chain([&all.run]).collect()
            }
            Content::Bench(benchmark) => vec![&benchmark.finally],
            Content::Program(_) => Vec::new(),
        }
    }

    /// Its steps, if it is a script or a race in the order written.
    pub fn trace(&self) -> Option<&Trace> {
        match &self.content {
            Content::Script(trace) | Content::Race(trace) => Some(trace),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Content {
    Script(Trace),
    Race(Trace),
    Explore(Exploration),
    Crash(Box<Crashes>),
    Bench(Box<Benchmark>),
    Program(ProgramRun),
}

/// Every order of a race.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Exploration {
    pub outcomes: Vec<Outcome>,
    /// Covers every step of every order, shown or not.
    pub digest: String,
    /// Whether any client waited in any order.
    pub waited: bool,
    pub timing: Timing,
    /// How many distinct states the orders pass through. `None` where each order was run whole.
    pub states: Option<usize>,
}

/// What an exploration assumes about time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Timing {
    /// Steps take no time; only `.sleep` does.
    Instant,
    /// Any wait may also time out at any point.
    AnyTimeout,
}

impl Exploration {
    pub fn orders(&self) -> BigUint {
        self.outcomes.iter().map(|outcome| &outcome.orders).sum()
    }
}

/// The orders that end alike, and one of them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    pub orders: BigUint,
    pub trace: Trace,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Benchmark {
    pub setup: Vec<Arc<Source>>,
    /// The steps of each case, in the order of the measurement's.
    pub cases: Vec<Vec<Arc<Source>>>,
    pub measurement: Measurement,
    pub finally: Trace,
}

/// What an interpreter made of a block's text.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProgramRun {
    /// Standard output and standard error are interleaved here.
    #[serde(with = "value")]
    pub printed: Vec<u8>,
    pub error: Option<Error>,
    /// An exception was raised at this line of the block, counted from 1.
    pub error_line: Option<usize>,
    pub product: String,
    /// The version is empty if the interpreter never got as far as reporting it.
    pub version: String,
}

/// Why a block or a value in prose has no result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum NotRun {
    /// It, or a block that it needs, has a problem that is reported.
    Broken,
    /// It needs a benchmark that has no record, where measuring would stall the author.
    Unmeasured,
    /// It needs a program that this machine lacks.
    Missing(Program),
}

/// SQL on one line, however its author wrapped it.
pub fn unwrapped(sql: &str) -> String {
    sql.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Bindings as a reader sees them: `mode = WAL`.
pub fn describe(bindings: &[(String, String)]) -> String {
    let binding = |(name, value): &(String, String)| {
        format!("{name} = {}", if value.is_empty() { "\"\"" } else { value })
    };
    bindings.iter().map(binding).collect::<Vec<_>>().join(", ")
}
