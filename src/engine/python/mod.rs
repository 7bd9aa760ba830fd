//! A `python-run` block.

pub mod child;
mod job;

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};

use super::Location;
use crate::limits::Limits;
use crate::process::pool::Pool;
use crate::process::scratch::{Scratch, no_room};
use crate::transcript::PythonRun;
use job::Job;

pub const ROLE: &str = "__python";

/// Runs a program in a database's folder. `None` if there is no such interpreter.
pub fn run(
    interpreter: &Path,
    code: &str,
    Location { folder, main }: Location,
    scratch: &Scratch,
    limits: Limits,
) -> Result<Option<PythonRun>> {
    File::options()
        .append(true)
        .create(true)
        .open(folder.join(main))
        .with_context(|| no_room(&folder))?;
    let private = scratch.folder()?;
    // Dropping the worker also kills whatever Python left running.
    let mut worker = Pool::new(ROLE, limits.time).start()?;
    worker.send(&Job {
        interpreter: interpreter.into(),
        code: code.into(),
        folder,
        private_folder: private.path().into(),
        limits,
    });
    Ok(worker
        .receive(&limits)
        .unwrap_or_else(|error| Some(PythonRun { error: Some(error), ..PythonRun::default() })))
}
