//! What a block means, on any engine. It says what to run and when, and never runs SQL itself.

mod bench;
mod chapter;
mod crash;
mod database;
mod databases;
mod explore;
mod judge;
mod progress;
mod race;
mod reader;
mod samples;
mod scheduler;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use serde::{Deserialize, Serialize};

pub use bench::Measuring;
pub use progress::Progress;
pub use reader::Offers;
pub use samples::Recipe;

use crate::engine::servers::Servers;
use crate::engine::sqlite::Sqlite;
use crate::inputs::Inputs;
use crate::limits::Limits;
use crate::problem::{Place, Problem};
use crate::process::scratch::Scratch;
use crate::transcript::{Approach, Engine, NotRun, Program, Transcript, Value};

/// The settings that decide what a chapter's blocks give.
#[derive(Clone, Debug, Serialize)]
pub struct Config {
    pub limits: Limits,
    /// What `'now'` is when a chapter starts, in milliseconds since 1970.
    pub now_ms: i64,
    pub seed: i64,
    pub python: Option<PathBuf>,
    pub servers: BTreeMap<Engine, PathBuf>,
    /// How many rows of a result to keep, where a block does not say.
    pub rows: usize,
    /// The folder that holds `book.toml`. Benchmarks run on its file system.
    pub root: PathBuf,
    /// The folders whose files a book may read.
    pub readable: Vec<PathBuf>,
    pub databases: BTreeMap<String, Recipe>,
    /// The one of those that every chapter starts from.
    pub from: Option<String>,
    /// `None` unless pages are being made for readers.
    pub offers: Option<Offers>,
}

/// Runs chapters, any number at once. Dropping it ends every worker and removes every file.
pub struct Runner {
    config: Config,
    samples: BTreeMap<String, OnceLock<samples::Sample>>,
    servers: Servers,
    sqlite: Sqlite,
    scratch: Arc<Scratch>,
    pub progress: Progress,
}

impl Runner {
    pub fn new(config: Config) -> anyhow::Result<Self> {
        /// Each chapter that is running has a database, and perhaps a copy or two.
        const DATABASES_AT_ONCE: u64 = 12;
        let scratch = Arc::new(Scratch::temporary(DATABASES_AT_ONCE * config.limits.disk_bytes())?);
        Ok(Self {
            samples: config.databases.keys().map(|name| (name.clone(), OnceLock::new())).collect(),
            servers: Servers::new(&config.servers, config.limits),
            sqlite: Sqlite::new(config.limits, Arc::clone(&scratch)),
            scratch,
            config,
            progress: Progress::default(),
        })
    }
}

/// What all the blocks of one chapter run with.
struct Context<'a> {
    runner: &'a Runner,
    inputs: Arc<Inputs>,
    /// The author's files that its SQL has looked for so far.
    files_read: Mutex<BTreeSet<PathBuf>>,
}

impl<'a> Context<'a> {
    fn new(runner: &'a Runner, inputs: Inputs) -> Self {
        Self { runner, inputs: inputs.into(), files_read: Mutex::default() }
    }
}

#[derive(Serialize, Deserialize)]
pub struct ChapterResult {
    /// One for each of the chapter's items.
    pub items: Vec<ItemResult>,
    pub files_read: BTreeSet<PathBuf>,
}

/// What came of one item of a chapter.
#[derive(Serialize, Deserialize)]
pub struct ItemResult {
    pub product: Product,
    /// Errors that were not declared, and the like. The product is still there to look at.
    pub problems: Vec<Problem>,
    /// The programs that it needs and this machine lacks. What they would give is from the snapshot.
    pub missing: BTreeSet<Program>,
    /// For its snapshot, where another machine may be in that position: one for each run.
    pub recordings: Vec<String>,
    pub approach: Approach,
}

impl From<Product> for ItemResult {
    fn from(product: Product) -> Self {
        Self {
            product,
            problems: Vec::new(),
            missing: BTreeSet::new(),
            recordings: Vec::new(),
            approach: Approach::default(),
        }
    }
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

impl Halt {
    /// A server that fails costs only the items that are on it.
    fn on(self, engine: Engine, place: &Place) -> Self {
        match self {
            Self::Fatal(error) if engine != Engine::Sqlite => {
                Problem { is_accidental: true, ..Problem::new(place, format!("{error:#}")) }.into()
            }
            other => other,
        }
    }

    /// What the items that needed this one are told.
    fn consequence(&self) -> NotRun {
        match self {
            Self::NotRun(reason) => *reason,
            Self::Problems(_) | Self::Fatal(_) => NotRun::Broken,
        }
    }
}
