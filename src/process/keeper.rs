//! Runs another program that must not outlive this one.
//!
//! A database server knows nothing of our lifeline, so a keeper process holds that and stops the
//! server when it closes. Under root the server runs as `nobody`, because neither will run as root.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use rustix::process::{Pid, Signal, geteuid, kill_process_group};

use super::{janitor, outlive_parent, start_again};

pub const ROLE: &str = "__keeper";
const NOBODY: u32 = 65_534;

/// The user and group that kept programs run as, where that is not our own.
pub fn other_user() -> Option<u32> {
    geteuid().is_root().then_some(NOBODY)
}

/// Dropping it stops the program, and waits until it has.
pub struct Kept(Child);

impl Kept {
    /// Starts `program` in the scratch folder `folder`, with all its output going to `log`. `stop` is
    /// the signal that ends it and its children at once.
    pub fn start(
        program: &Path,
        arguments: &[String],
        folder: &Path,
        log: &File,
        stop: Signal,
    ) -> Result<Self> {
        let mut command = start_again(ROLE)?;
        command.arg(folder).arg(stop.as_raw().to_string()).arg(program).args(arguments);
        // The user's own PG… and MYSQL… variables must not reach it.
        let passed =
            ["PATH", "LD_LIBRARY_PATH", "TMPDIR"].map(|name| Some((name, std::env::var_os(name)?)));
        command.env_clear().envs(passed.into_iter().flatten());
        Ok(Self(command.stdout(log.try_clone()?).stderr(log.try_clone()?).spawn()?))
    }

    /// Once it has ended, whether it succeeded.
    pub fn ending(&mut self) -> Option<bool> {
        self.0.try_wait().map_or(Some(false), |status| status.map(|status| status.success()))
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        // This closes the lifeline first.
        _ = self.0.wait();
    }
}

pub fn main(arguments: &[OsString]) -> io::Result<()> {
    let [folder, stop, program, arguments @ ..] = arguments else {
        return Err(io::Error::other("no program to keep"));
    };
    let stop = stop.to_str().and_then(|number| Signal::from_named_raw(number.parse().ok()?));
    let mut command = Command::new(program);
    command.args(arguments).current_dir(folder).stdin(Stdio::null()).process_group(0);
    if let Some(user) = other_user() {
        command.uid(user).gid(user);
    }
    let mut child = command.spawn().map_err(|error| {
        let user =
            other_user().map_or("", |_| " as the user `nobody`, who must be able to reach it");
        io::Error::other(format!("cannot run `{}`{user}: {error}", program.display()))
    })?;
    let (group, is_orphan) = (Pid::from_child(&child), Arc::new(AtomicBool::new(false)));
    let orphaned = Arc::clone(&is_orphan);
    std::thread::spawn(move || {
        outlive_parent();
        orphaned.store(true, Ordering::SeqCst);
        _ = kill_process_group(group, stop.unwrap_or(Signal::KILL));
    });
    let status = child.wait()?;
    if is_orphan.load(Ordering::SeqCst) {
        // The janitor may have been and gone while the program was still writing.
        return janitor::main(folder.as_ref());
    }
    status.signal().inspect(|signal| eprintln!("it was killed by signal {signal}"));
    std::process::exit(status.code().unwrap_or(1))
}
