//! The database servers of one run. Each is started when a block first needs it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::Result;

use super::Storage;
use crate::limits::Limits;
use crate::transcript::Engine;

/// A running server, which gives empty databases.
pub type Host = Box<dyn Fn() -> Result<Box<dyn Storage>> + Send + Sync>;

pub enum Unavailable {
    /// `book.toml` does not name its program.
    Off,
    Missing,
    Failed(String),
}

pub struct Servers {
    programs: BTreeMap<Engine, (PathBuf, OnceLock<Result<Host, String>>)>,
    limits: Limits,
}

impl Servers {
    pub fn new(programs: &BTreeMap<Engine, PathBuf>, limits: Limits) -> Self {
        Self {
            programs: programs
                .iter()
                .map(|(engine, program)| (*engine, (program.clone(), OnceLock::new())))
                .collect(),
            limits,
        }
    }

    pub fn empty(&self, engine: Engine) -> Result<Box<dyn Storage>, Unavailable> {
        let (program, host) = self.programs.get(&engine).ok_or(Unavailable::Off)?;
        let program = find(program).ok_or(Unavailable::Missing)?;
        let host = host.get_or_init(|| {
            start(engine, &program, self.limits).map_err(|error| format!("{error:#}"))
        });
        let host = host.as_ref().map_err(|reason| Unavailable::Failed(reason.clone()))?;
        host().map_err(|error| Unavailable::Failed(format!("{error:#}")))
    }
}

/// With its links resolved, because the server's other programs lie beside the real one.
fn find(program: &Path) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    // An absolute path stays as it is, whatever it is joined to.
    std::env::split_paths(&path)
        .find_map(|folder| folder.join(program).canonicalize().ok().filter(|path| path.is_file()))
}

#[cfg_attr(not(any(feature = "postgres", feature = "mysql")), expect(unused_variables))]
fn start(engine: Engine, program: &Path, limits: Limits) -> Result<Host> {
    match engine {
        #[cfg(feature = "postgres")]
        Engine::Postgres => super::server::host(super::server::postgres::start(program)?, limits),
        #[cfg(feature = "mysql")]
        Engine::Mysql => super::server::host(super::server::mysql::start(program)?, limits),
        _ => anyhow::bail!("this mdbook-sqlite was built without its `{}` feature", engine.name()),
    }
}
