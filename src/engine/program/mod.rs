//! Runs a block that is a program, by giving an interpreter its text and a copy of the database.

pub mod child;
mod language;

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::{Files, Storage, Unavailable};
use crate::limits::Limits;
use crate::process::pool::Pool;
use crate::process::scratch::no_room;
use crate::transcript::{Dialect, Program, ProgramRun, Version};
use child::{Assignment, Finished};
use language::Language;

pub const ROLE: &str = "__program";

pub struct Interpreter<'a> {
    language: &'static Language,
    path: &'a Path,
}

impl<'a> Interpreter<'a> {
    pub(super) fn named(setting: &str, path: Option<&'a PathBuf>) -> Result<Self, Unavailable> {
        let language @ Language { product, usual_program, .. } =
            language::named(setting).context("no such language")?;
        let path = path.ok_or_else(|| Unavailable::Off {
            title: format!("{product} blocks are off, because {product} is not confined as SQL is"),
            help: format!("to allow them, add `{setting} = \"{usual_program}\"` under `[preprocessor.sqlite]` in book.toml"),
        })?;
        Ok(Self { language, path })
    }

    /// Returns the program's output, the version of the interpreter's SQLite, and the copy of
    /// `original` that the program ran on.
    pub fn run(
        &self,
        text: &str,
        original: &Files,
        limits: Limits,
    ) -> Result<(ProgramRun, Version, Box<dyn Storage>), Unavailable> {
        let (copy, private) =
            (original.plain_copy(original.new_folder()?)?, original.new_folder()?);
        let (folder, &Language { setting, product, .. }) = (copy.folder(), self.language);
        let main = File::options().append(true).create(true).open(folder.join(copy.main()));
        main.with_context(|| no_room(&folder))?;
        // Dropping the worker also kills whatever the program left running.
        let mut worker = Pool::new(ROLE, limits.time).start()?;
        worker.send(&Assignment {
            setting: setting.into(),
            interpreter: self.path.into(),
            text: text.into(),
            folder,
            private_folder: private.path().into(),
            limits,
        });
        let Finished { run, sqlite } = worker
            .receive(&limits)
            .unwrap_or_else(|error| Some(error.into()))
            .ok_or_else(|| {
                Unavailable::Missing(Program { setting: setting.into(), product: product.into() })
            })?;
        let run = ProgramRun { product: product.into(), ..run };
        Ok((run, Version { dialect: Dialect::Sqlite, number: sqlite }, copy))
    }
}
