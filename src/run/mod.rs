//! Decides what a block means on any engine: what to run and when. It never runs SQL itself.

mod bench;
mod chapter;
mod checkpoint;
mod crash;
mod database;
mod databases;
mod explore;
pub mod judge;
mod lookahead;
mod order_script;
pub mod parts;
mod progress;
mod race;
mod samples;
mod scheduler;
pub mod shells;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::Context as _;
use serde::{Deserialize, Serialize};

pub use bench::Measuring;
pub use chapter::{BlockRun, ChapterRun, Produced};
pub use checkpoint::{Checkpoint, Checkpoints};
pub use database::{Database, Provenance};
pub use progress::Progress;
pub use samples::Recipe;
pub use scheduler::Scheduler;

use crate::engine::registry::Catalog;
use crate::engine::shell::ShellPath;
use crate::engine::{Engines, Unavailable};
use crate::inputs::Inputs;
use crate::limits::Limits;
use crate::problem::{Place, Problem};
use crate::script::{EngineInfo, Vocabulary};
use crate::transcript::NotRun;

/// The settings that decide how a chapter runs. They are the same for every command and renderer.
#[derive(Clone, Debug)]
pub struct Config {
    pub limits: Limits,
    /// `'now'` is this many milliseconds after 1970 when a chapter starts.
    pub now_ms: i64,
    pub seed: i64,
    /// Each server and interpreter has its path here, under the name of its setting.
    pub programs: BTreeMap<String, PathBuf>,
    pub shells: Vec<ShellPath>,
    pub place_of_shells: Place,
    pub rows: usize,
    pub root: PathBuf,
    /// mdBook publishes the files in this folder, whose links are resolved.
    pub published: PathBuf,
    /// A book may read only the files in these folders.
    pub readable: Vec<PathBuf>,
    pub databases: BTreeMap<String, Recipe>,
    pub from: Option<String>,
    /// Blocks and values run on this engine unless they name one. `None` leaves that to SQLite.
    pub engine: Option<String>,
    /// On a server, blocks have every right, and can reach the host's files and programs.
    pub is_superuser: bool,
    pub checkpoints: Checkpoints,
    /// Data from hidden blocks, and from files outside the source folder, may be published.
    pub shares_data: bool,
}

impl Config {
    /// Returns the name of the database that a chapter starts from on this engine.
    pub fn first_database(&self, engine: &EngineInfo) -> Option<&String> {
        // In a book without `engine`, the samples were written for SQLite.
        let is_for_servers = |name: &&String| {
            self.engine.is_some()
                && self.databases.get(*name).is_some_and(|recipe| recipe.database.is_none())
        };
        self.from.as_ref().filter(|name| engine.has_files || is_for_servers(name))
    }
}

/// Runs chapters, any number at once. Dropping the runner ends every worker and removes every file.
pub struct Runner {
    pub config: Config,
    /// The key is the name of a database, and then that of an engine.
    samples: BTreeMap<(String, String), OnceLock<samples::Sample>>,
    pub engines: Engines,
    /// Chapters, and the orders of a race, share these threads.
    pub threads: rayon::ThreadPool,
    pub progress: Progress,
}

impl Runner {
    pub fn new(config: Config, jobs: usize) -> anyhow::Result<Self> {
        let threads = rayon::ThreadPoolBuilder::new().num_threads(jobs).build();
        let catalog = Catalog::new(config.engine.as_deref());
        let engines = || catalog.engines().iter().map(|engine| engine.name.clone());
        let samples =
            config.databases.keys().flat_map(|name| engines().map(|engine| (name.clone(), engine)));
        Ok(Self {
            samples: samples.map(|key| (key, OnceLock::new())).collect(),
            engines: Engines::new(
                catalog,
                &config.programs,
                &config.shells,
                config.limits,
                config.is_superuser,
            )?,
            threads: threads
                .context("cannot start threads; try a lower `jobs` setting in book.toml")?,
            config,
            progress: Progress::default(),
        })
    }

    fn empty(&self, engine: &EngineInfo, place: &Place) -> Result<Database, Halt> {
        let storage = self.engines.empty(engine).map_err(|why| Halt::unavailable(why, place))?;
        let mut database = Database::new(storage);
        database.history.needs_program = engine.program.is_some();
        Ok(database)
    }
}

pub struct Context<'a> {
    pub runner: &'a Runner,
    inputs: Arc<Inputs>,
    /// The chapter asks MySQL about its last statement.
    pub reads_diagnostics: bool,
    /// The SQL has looked for these files of the author's since the set was last taken.
    pub files_read: Mutex<BTreeSet<PathBuf>>,
}

impl<'a> Context<'a> {
    pub fn new(runner: &'a Runner, inputs: Inputs) -> Self {
        Self {
            runner,
            inputs: inputs.into(),
            reads_diagnostics: false,
            files_read: Mutex::default(),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub enum Halt {
    NotRun(NotRun),
    Problems(Vec<Problem>),
    /// The machine has failed, and the whole command ends.
    #[serde(skip)]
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
    fn unavailable(why: Unavailable, place: &Place) -> Self {
        match why {
            Unavailable::Off { title, help } => Problem::new(place, title).help(help).into(),
            Unavailable::Missing(program) => NotRun::Missing(program).into(),
            Unavailable::Failed(title) => Problem::new(place, title).accidental().into(),
            Unavailable::Fatal(error) => error.into(),
        }
    }

    /// Turns a server's fatal error into a problem, so that only the items on that server fail.
    fn on(self, engine: &EngineInfo, place: &Place) -> Self {
        match self {
            Self::Fatal(error) if engine.program.is_some() => {
                Problem::new(place, format!("{error:#}")).accidental().into()
            }
            other => other,
        }
    }

    /// Returns the reason that is given to the items that needed the halted item.
    pub fn consequence(&self) -> NotRun {
        match self {
            Self::NotRun(reason) => reason.clone(),
            Self::Problems(_) | Self::Fatal(_) => NotRun::Broken,
        }
    }
}
