//! The coordinator. It tells workers what to run and when, and never runs SQL itself.

mod bench;
mod chapter;
mod database;
mod explore;
mod fingerprint;
mod machine;
mod order;
mod pin;
mod pool;
mod progress;
mod python;
mod race;
pub mod scratch;
mod seat;
mod stage;
mod stopwatch;
mod verdict;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use bench::Measuring;
pub use progress::Progress;

use crate::limits::Limits;
use crate::problem::Problem;
use crate::transcript::{NotRun, Transcript, Value};
use pool::Pool;
use scratch::Scratch;

/// The settings that decide what a chapter's blocks give.
#[derive(Clone, Debug, Serialize)]
pub struct Config {
    pub limits: Limits,
    /// What `'now'` is when a chapter starts, in milliseconds since 1970.
    pub now_ms: i64,
    pub seed: i64,
    pub python: Option<PathBuf>,
    /// How many rows of a result to keep, where a block does not say.
    pub rows: usize,
    /// The folder on whose file system benchmarks run.
    pub root: PathBuf,
}

/// Runs chapters, any number at once. Dropping it ends every worker and removes every file.
pub struct Runner {
    config: Config,
    // Declared before `scratch`, so that workers end before their folders go.
    pool: Pool,
    scratch: Scratch,
    pub progress: Progress,
}

impl Runner {
    pub fn new(config: Config) -> anyhow::Result<Self> {
        let scratch = Scratch::new(&std::env::temp_dir())?;
        Ok(Self {
            pool: Pool::new(config.limits.time),
            scratch,
            config,
            progress: Progress::default(),
        })
    }
}

/// What came of one item of a chapter.
#[derive(Serialize, Deserialize)]
pub struct Played {
    pub product: Product,
    /// Errors that were not declared, and the like. The product is still there to look at.
    pub problems: Vec<Problem>,
}

#[derive(Serialize, Deserialize)]
pub enum Product {
    Block(Transcript),
    Value(Value),
    NotRun(NotRun),
}

/// Why an item has no product.
enum Halt {
    NotRun(NotRun),
    Problems(Vec<Problem>),
    /// The machine failed us, and the whole command ends.
    Fatal(anyhow::Error),
}

impl From<NotRun> for Halt {
    fn from(reason: NotRun) -> Self {
        Self::NotRun(reason)
    }
}

impl From<Problem> for Halt {
    fn from(problem: Problem) -> Self {
        Self::Problems(vec![problem])
    }
}

impl From<anyhow::Error> for Halt {
    fn from(error: anyhow::Error) -> Self {
        Self::Fatal(error)
    }
}
