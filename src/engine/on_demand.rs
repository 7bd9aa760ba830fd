//! A database server, which is started when a block first needs it.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::Result;

#[cfg(any(feature = "postgres", feature = "mysql"))]
use super::server;
use super::{Engine, Storage, Unavailable};
use crate::limits::Limits;
use crate::transcript::{Dialect, Program};

pub struct OnDemand {
    pub dialect: Dialect,
    /// The server is off if `book.toml` gives no path.
    pub path: Option<PathBuf>,
    pub limits: Limits,
    pub is_superuser: bool,
    pub started: OnceLock<Result<Box<dyn Engine>, String>>,
}

pub fn usual_program(server: Dialect) -> &'static str {
    if server == Dialect::Mysql { "mysqld" } else { server.name() }
}

pub fn program_of(dialect: Dialect) -> Program {
    Program { setting: dialect.name().into(), product: dialect.product().into(), listed_as: None }
}

impl Engine for OnDemand {
    fn empty(&self) -> Result<Box<dyn Storage>, Unavailable> {
        let (setting, product, usual) =
            (self.dialect.name(), self.dialect.product(), usual_program(self.dialect));
        let path = self.path.as_ref().ok_or_else(|| Unavailable::Off {
            title: format!("{product} is off until book.toml names its server program"),
            help: format!(
                "add `{setting} = \"{usual}\"` under `[preprocessor.sqlite]` in book.toml"
            ),
        })?;
        let path = find(path).ok_or_else(|| Unavailable::Missing(program_of(self.dialect)))?;
        let failure = |error| format!("cannot use {product}: {error:#}");
        match self.started.get_or_init(|| self.start(&path).map_err(failure)) {
            Err(reason) => Err(Unavailable::Failed(reason.clone())),
            Ok(server) => server.empty(),
        }
    }
}

impl OnDemand {
    #[cfg_attr(not(any(feature = "postgres", feature = "mysql")), expect(unused_variables))]
    fn start(&self, path: &Path) -> Result<Box<dyn Engine>> {
        #[cfg(any(feature = "postgres", feature = "mysql"))]
        let rules = server::Rules { limits: self.limits, is_superuser: self.is_superuser };
        match self.dialect {
            #[cfg(feature = "postgres")]
            Dialect::Postgres => {
                Ok(server::engine(server::postgres::install(path, rules)?, rules.limits))
            }
            #[cfg(feature = "mysql")]
            Dialect::Mysql => {
                Ok(server::engine(server::mysql::install(path, rules)?, rules.limits))
            }
            other => {
                anyhow::bail!("this mdbook-sqlite was built without its `{}` feature", other.name())
            }
        }
    }
}

/// Searches `PATH` and resolves links, as the server's other programs lie beside the real file.
pub fn find(program: &Path) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    // Joining leaves an absolute `program` unchanged.
    std::env::split_paths(&path)
        .find_map(|folder| folder.join(program).canonicalize().ok().filter(|path| path.is_file()))
}
