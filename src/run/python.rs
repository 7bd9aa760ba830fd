//! A `python-run` block.

use std::fs::File;

use anyhow::Context;

use super::database::Database;
use super::scratch::no_room;
use super::{Halt, Runner};
use crate::problem::Problem;
use crate::script::Block;
use crate::transcript::{NotRun, PythonRun};
use crate::worker::protocol::{DATABASE, PythonJob, PythonReply, Reply, Request};

pub fn run(runner: &Runner, block: &Block, database: &Database) -> Result<PythonRun, Halt> {
    let interpreter = runner.config.python.clone().ok_or_else(|| {
        Problem::new(
            &block.place,
            "Python blocks are off, because Python is not confined as SQL is",
        )
        .help(
            "to allow them, add `python = \"python3\"` under `[preprocessor.sqlite]` in book.toml",
        )
    })?;
    let folder = database.folder.path();
    File::options()
        .append(true)
        .create(true)
        .open(folder.join(DATABASE))
        .with_context(|| no_room(folder))?;
    let private = runner.scratch.folder()?;
    let limits = runner.config.limits;
    let job = PythonJob {
        interpreter,
        code: block.text.clone(),
        folder: folder.into(),
        private_folder: private.path().into(),
        limits,
    };
    // The worker is not given back: dropping it also kills whatever Python left running.
    let mut worker = runner.pool.take()?;
    worker.send(&Request::Python(job));
    match worker.receive(&limits) {
        Ok(Reply::Python(reply)) => match *reply {
            PythonReply::Ran(run) => Ok(run),
            PythonReply::NoInterpreter => Err(NotRun::NoPython.into()),
        },
        Ok(_) => Err(anyhow::anyhow!("a worker answered out of turn").into()),
        Err(error) => Ok(PythonRun { error: Some(error), ..PythonRun::default() }),
    }
}
