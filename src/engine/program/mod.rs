//! Runs a block that is a program, by giving an interpreter its text and a copy of the database.

mod access;
pub mod child;
mod language;

use std::path::{Path, PathBuf};

use anyhow::Context;

use super::shell::{Shell, ShellPath};
use super::sqlite::HandedOver;
use super::{Files, Storage, Unavailable};
use crate::limits::Limits;
use crate::process::os;
use crate::process::pool::Pool;
use crate::transcript::{Dialect, Program, ProgramRun, Version};
use child::{Assignment, Finished};
use language::{Language, SqliteSource};

pub use access::{Access, ClientProgram};

pub const ROLE: &str = "__program";
const SHELL: &str = "sqlite3";

pub struct Interpreter<'a> {
    language: &'static Language,
    path: &'a Path,
    first_shell: Option<&'a Shell>,
}

impl<'a> Interpreter<'a> {
    pub(super) fn named(
        setting: &str,
        path: Option<&'a PathBuf>,
        first_shell: Option<&'a Shell>,
    ) -> Result<Self, Unavailable> {
        let language @ Language { product, usual_program, .. } =
            language::named(setting).context("no such language")?;
        let path = path.ok_or_else(|| Unavailable::Off {
            title: format!("{product} blocks are off, because {product} is not sandboxed, unlike SQL"),
            help: format!("to allow them, add `{setting} = \"{usual_program}\"` under `[preprocessor.sqlite]` in book.toml"),
        })?;
        Ok(Self { language, path, first_shell })
    }

    /// Returns the program's output, the version of the engine that it used, and the database that it
    /// left. `scratch` only provides folders.
    pub fn run(
        &self,
        text: &str,
        mut storage: Box<dyn Storage>,
        scratch: &Files,
        limits: Limits,
    ) -> Result<(ProgramRun, Version, Box<dyn Storage>), Unavailable> {
        let &Language { setting, product, .. } = self.language;
        let (mut folder, private) = (scratch.folder(), scratch.new_folder()?);
        let (access, version) = match storage.access()? {
            Some(access) => (access, Some(storage.version())),
            None => self.access_to_sqlite(text, scratch, limits)?,
        };
        let mut handed_over = None;
        if let Some(original) = storage.files() {
            let copy = original.plain_copy(original.new_folder()?)?;
            (folder, handed_over) = (copy.folder(), Some(copy.hand_over()?));
            storage = copy;
        }
        // Dropping the worker also kills whatever the program left running in its process group.
        let mut worker = Pool::new(ROLE, limits.time).start()?;
        worker.send(&Assignment {
            setting: setting.into(),
            interpreter: os::command_for(self.path),
            text: text.into(),
            folder,
            private_folder: private.path().into(),
            access,
            limits,
        });
        let Finished { run, sqlite } = worker
            .receive(&limits)
            .unwrap_or_else(|error| Some(error.into()))
            .ok_or_else(|| {
                Unavailable::Missing(Program {
                    setting: setting.into(),
                    product: product.into(),
                    listed_as: None,
                })
            })?;
        drop(worker);
        handed_over.map(HandedOver::take_back).transpose()?;
        let run = ProgramRun { product: product.into(), ..run };
        Ok((run, version.unwrap_or(Version { dialect: Dialect::Sqlite, number: sqlite }), storage))
    }

    /// The version is that of `sqlite3`, if the script calls it. Another driver has its own SQLite.
    fn access_to_sqlite(
        &self,
        text: &str,
        scratch: &Files,
        limits: Limits,
    ) -> Result<(Access, Option<Version>), Unavailable> {
        if self.language.sqlite != SqliteSource::Shell {
            return Ok(Default::default());
        }
        let usual = Shell::new(ShellPath { written: SHELL.into(), path: SHELL.into() }, limits);
        let is_called = regex::regex!(r"(?:^|[\s|;&(`=])sqlite3(?:[\s;)]|$)").is_match(text);
        let shell = self.first_shell.unwrap_or(&usual);
        if shell.file.is_none() && self.first_shell.is_none() && !is_called {
            return Ok(Default::default());
        }
        let number = shell.version(scratch)?.to_string();
        let first_arguments = ["-init", os::NULL_DEVICE].map(String::from).into();
        let client = ClientProgram {
            name: SHELL.into(),
            file: shell.file.clone().unwrap_or_default(),
            first_arguments,
        };
        let version = is_called.then_some(Version { dialect: Dialect::Sqlite, number });
        Ok((Access { clients: vec![client], ..Access::default() }, version))
    }
}
