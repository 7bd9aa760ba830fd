//! A database server, which is started when a block first needs it.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::Result;

#[cfg(servers)]
use super::server;
use super::{Engine, Storage, Unavailable};
use crate::limits::Limits;
use crate::process::os::{self, Resolve};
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
            title: format!("{product} is not set up in book.toml"),
            help: format!(
                "add `{setting} = \"{usual}\"` under `[preprocessor.sqlite]` in book.toml"
            ),
        })?;
        // The servers are run only on Unix.
        let path = find(path)
            .filter(|_| cfg!(unix))
            .ok_or_else(|| Unavailable::Missing(program_of(self.dialect)))?;
        let failure = |error| format!("cannot use {product}: {error:#}");
        match self.started.get_or_init(|| self.start(&path).map_err(failure)) {
            Err(reason) => Err(Unavailable::Failed(reason.clone())),
            Ok(server) => server.empty(),
        }
    }
}

impl OnDemand {
    #[cfg_attr(not(servers), expect(unused_variables))]
    fn start(&self, path: &Path) -> Result<Box<dyn Engine>> {
        #[cfg(servers)]
        let rules = server::Rules { limits: self.limits, is_superuser: self.is_superuser };
        match self.dialect {
            #[cfg(postgres)]
            Dialect::Postgres => {
                Ok(server::engine(server::postgres::install(path, rules)?, rules.limits))
            }
            #[cfg(mysql)]
            Dialect::Mysql => {
                Ok(server::engine(server::mysql::install(path, rules)?, rules.limits))
            }
            other => {
                anyhow::bail!("this mdbook-sqlite was built without its `{}` feature", other.name())
            }
        }
    }
}

/// Searches `PATH` and resolves links, as a server's other programs lie beside its real file.
pub fn find(program: &Path) -> Option<PathBuf> {
    os::find_program(program)?.resolved().ok()
}
