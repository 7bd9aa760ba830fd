//! Runs another program that must not outlive this one.
//!
//! A server knows nothing of our lifeline, so a keeper process stops it when that closes.

use std::ffi::OsString;
use std::fs::File;
use std::io;

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;

use super::{janitor, os, start_again, wait_for_parent};

pub const ROLE: &str = "__keeper";
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(all(feature = "postgres", feature = "mysql")), allow(dead_code))]
pub enum Stop {
    Kill,
    Quit,
}

/// Dropping this stops the program, and waits until it has ended.
pub struct Kept(Child);

impl Kept {
    pub fn start(
        program: &Path,
        arguments: &[String],
        folder: &Path,
        log: &File,
        stop: Stop,
    ) -> Result<Self> {
        let mut command = start_again(ROLE)?;
        command.arg(folder).arg(format!("{stop:?}")).arg(program).args(arguments);
        // The user's own PG… and MYSQL… variables must not reach the program.
        let passed =
            ["PATH", "LD_LIBRARY_PATH", "TMPDIR"].map(|name| Some((name, std::env::var_os(name)?)));
        command.env_clear().envs(passed.into_iter().flatten());
        Ok(Self(command.stdout(log.try_clone()?).stderr(log.try_clone()?).spawn()?))
    }

    /// Returns whether the program succeeded, or `None` while it is running.
    pub fn ending(&mut self) -> Option<bool> {
        self.0.try_wait().map_or(Some(false), |status| status.map(|status| status.success()))
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        // `wait` closes the lifeline first.
        _ = self.0.wait();
    }
}

pub fn main(arguments: &[OsString]) -> io::Result<()> {
    let [folder, stop, program, arguments @ ..] = arguments else {
        return Err(io::Error::other("no program to keep"));
    };
    let stop = if stop == "Quit" { os::quit_group } else { os::kill_group };
    let mut command = Command::new(program);
    os::in_own_group(&mut command).args(arguments).current_dir(folder).stdin(Stdio::null());
    os::as_server_user(&mut command);
    let mut child = command.spawn().map_err(|error| {
        let user =
            os::server_user().map_or("", |_| " as the user `nobody`, who must be able to reach it");
        io::Error::other(format!("cannot run `{}`{user}: {error}", program.display()))
    })?;
    let (group, is_orphan) = (child.id(), Arc::new(AtomicBool::new(false)));
    let orphaned = Arc::clone(&is_orphan);
    std::thread::spawn(move || {
        wait_for_parent();
        orphaned.store(true, Ordering::SeqCst);
        stop(group);
    });
    let status = child.wait()?;
    if is_orphan.load(Ordering::SeqCst) {
        // The janitor may have finished while the program was still writing.
        return janitor::main(folder.as_ref());
    }
    os::fatal_signal(status).inspect(|signal| eprintln!("it was killed by signal {signal}"));
    std::process::exit(status.code().unwrap_or(1))
}
