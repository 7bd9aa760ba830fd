//! The engines and the interpreters of one run.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};

use super::on_demand::{OnDemand, find, program_of};
use super::program::Interpreter;
use super::shell::{Shell, ShellPath};
use super::sqlite::{Sqlite, worker::shell::commands};
use super::{Engine, Storage, Unavailable, error_codes};
use crate::limits::Limits;
use crate::process::scratch::Scratch;
use crate::script::{Arguments, Effect, EngineInfo, Mistake, Usage, Vocabulary};
use crate::transcript::{Dialect, Program};

const SERVERS: [Dialect; 2] = [Dialect::Postgres, Dialect::Mysql];

pub fn server_settings() -> [&'static str; SERVERS.len()] {
    SERVERS.map(Dialect::name)
}

pub struct Catalog {
    engines: Vec<Arc<EngineInfo>>,
    default: usize,
}

impl Catalog {
    /// Blocks run on the `default` engine unless they name one, or else on SQLite.
    pub fn new(default: Option<&str>) -> Self {
        let engine = |dialect: Dialect, program: Option<Program>| {
            let is_bundled = program.is_none();
            Arc::new(EngineInfo {
                name: dialect.name().into(),
                dialect,
                program,
                has_files: is_bundled,
                has_virtual_clock: is_bundled,
                has_shell: is_bundled,
            })
        };
        let servers = SERVERS.map(|dialect| engine(dialect, Some(program_of(dialect))));
        let engines: Vec<_> = [engine(Dialect::Sqlite, None)].into_iter().chain(servers).collect();
        let default = engines.iter().position(|engine| Some(engine.name.as_str()) == default);
        Self { engines, default: default.unwrap_or(0) }
    }
}

impl Vocabulary for Catalog {
    fn version(&self) -> &'static str {
        rusqlite::version()
    }

    fn engines(&self) -> &[Arc<EngineInfo>] {
        &self.engines
    }

    fn default_engine(&self) -> &Arc<EngineInfo> {
        &self.engines[self.default]
    }

    fn error_codes(&self, dialect: Dialect) -> Vec<&'static str> {
        match dialect {
            Dialect::Sqlite => super::sqlite::CODES.iter().map(|(name, _)| *name).collect(),
            _ => error_codes::known(dialect).iter().map(|(_, name, _)| *name).collect(),
        }
    }

    fn usages(&self) -> Vec<Usage> {
        commands::COMMANDS.iter().map(|(usage, ..)| *usage).collect()
    }

    fn check(&self, index: usize, arguments: &Arguments<'_>) -> Result<Effect, Mistake> {
        let (_, effect, parse) = commands::COMMANDS[index];
        parse(arguments).map(|_| effect)
    }

    fn check_condition(&self, expression: &str) -> Result<(), Mistake> {
        super::sqlite::condition::check(expression)
    }
}

/// Dropping this ends every worker and every server, and removes every file.
pub struct Engines {
    pub catalog: Catalog,
    by_name: BTreeMap<String, Box<dyn Engine>>,
    programs: BTreeMap<String, PathBuf>,
    pub shells: Vec<Shell>,
}

impl Engines {
    /// `programs` maps each setting of `book.toml` to the path that it gives.
    pub fn new(
        catalog: Catalog,
        programs: &BTreeMap<String, PathBuf>,
        shells: &[ShellPath],
        limits: Limits,
        is_superuser: bool,
    ) -> Result<Self> {
        /// Each chapter that is running has a database, and perhaps a copy or two.
        const DATABASES_AT_ONCE: u64 = 12;
        let scratch = Scratch::temporary(DATABASES_AT_ONCE * limits.disk_bytes())?;
        let mut by_name = BTreeMap::<String, Box<dyn Engine>>::new();
        by_name.insert(Dialect::Sqlite.name().into(), Box::new(Sqlite::new(limits, scratch)));
        for dialect in SERVERS {
            let path = programs.get(dialect.name()).cloned();
            let server = OnDemand { dialect, path, limits, is_superuser, started: OnceLock::new() };
            by_name.insert(dialect.name().into(), Box::new(server));
        }
        let shells = shells.iter().map(|named| Shell::new(named.clone(), limits)).collect();
        Ok(Self { catalog, by_name, programs: programs.clone(), shells })
    }

    pub fn empty(&self, engine: &EngineInfo) -> Result<Box<dyn Storage>, Unavailable> {
        self.by_name.get(&engine.name).context("the engine is not this book's")?.empty()
    }

    /// Returns the file of each program that is there.
    pub fn program_files(&self) -> impl Iterator<Item = PathBuf> {
        let shells = self.shells.iter().filter_map(|shell| shell.file.clone());
        self.programs.values().filter_map(|program| find(program)).chain(shells)
    }

    pub fn interpreter(&self, setting: &str) -> Result<Interpreter<'_>, Unavailable> {
        Interpreter::named(setting, self.programs.get(setting), self.shells.first())
    }
}
