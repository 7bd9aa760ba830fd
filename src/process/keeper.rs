//! Runs another program that must not outlive this one.
//!
//! A server knows nothing of our lifeline, so a keeper process stops it when that closes.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::Result;

use super::{os, start_again, wait_for_parent};

pub const ROLE: &str = "__keeper";

#[derive(Clone, Copy, Debug)]
pub enum Stop {
    Kill,
    Quit,
    /// The program soon ends by itself, and would leave shared memory behind if it were stopped.
    Never,
}

/// Dropping this stops the program, and waits until it has ended.
pub struct Kept(Child);

impl Kept {
    /// The program runs in `folder`, which must lie directly in a scratch folder.
    pub fn start(
        program: &Path,
        arguments: &[String],
        folder: &Path,
        log: &File,
        stop: Stop,
    ) -> Result<Self> {
        let mut command = start_again(ROLE)?;
        command.arg(folder).arg(format!("{stop:?}")).arg(program).args(arguments);
        with_bare_environment(&mut command).stdout(log.try_clone()?).stderr(log.try_clone()?);
        Ok(Self(command.spawn()?))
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

/// Keeps the user's own PG… and MYSQL… variables from a server or its client.
pub fn with_bare_environment(command: &mut Command) -> &mut Command {
    let passed = ["PATH", "LD_LIBRARY_PATH"].map(|name| Some((name, std::env::var_os(name)?)));
    // On macOS, PostgreSQL does not start unless a locale is named.
    command.env_clear().envs(passed.into_iter().flatten()).env("LC_ALL", "C")
}

pub fn main(arguments: &[OsString]) -> io::Result<()> {
    let [folder, stop, program, arguments @ ..] = arguments else {
        return Err(io::Error::other("no program to keep"));
    };
    // The janitor waits for this lock.
    let scratch = File::open(Path::new(folder).join(".."))?;
    scratch.lock_shared()?;
    let stop = match stop.to_str() {
        Some("Quit") => os::quit_group,
        Some("Never") => |_| (),
        _ => os::kill_group,
    };
    let mut command = Command::new(program);
    os::in_own_group(&mut command).args(arguments).current_dir(folder).stdin(Stdio::null());
    os::as_server_user(command.env("TMPDIR", folder));
    let mut child = command.spawn().map_err(|error| {
        let user =
            os::server_user().map_or("", |_| " as the user `nobody`, who must be able to reach it");
        io::Error::other(format!("cannot run `{}`{user}: {error}", program.display()))
    })?;
    let group = child.id();
    std::thread::spawn(move || {
        wait_for_parent();
        stop(group);
    });
    let status = child.wait()?;
    os::fatal_signal(status).inspect(|signal| eprintln!("it was killed by signal {signal}"));
    std::process::exit(status.code().unwrap_or(1))
}
