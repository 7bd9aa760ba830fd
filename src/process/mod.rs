//! Child processes and scratch folders, none of which outlives the program.
//!
//! A child is this same program, started again in a hidden role, so there is no `fork` in a
//! threaded process. Its standard input is a lifeline, which closes when its parent ends, however
//! that happens.

pub mod channel;
pub mod janitor;
#[cfg(servers)]
pub mod keeper;
pub mod os;
pub mod pin;
pub mod pool;
pub mod scratch;
#[cfg(servers)]
pub mod usage;

use std::io;
use std::process::{Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};

use channel::Channel;

pub fn start_again(role: &str) -> Result<Command> {
    let mut command =
        Command::new(std::env::current_exe().context("cannot find this program's own file")?);
    os::in_own_group(&mut command).arg(role).stdin(Stdio::piped());
    Ok(command)
}

/// Returns when this child's parent has ended, or has let go of it.
pub fn wait_for_parent() {
    _ = io::copy(&mut io::stdin(), &mut io::sink());
}

/// Returns the channel to the parent, and makes this child die when the parent does.
pub fn join_parent() -> io::Result<Channel> {
    // A worker started by hand fails here, before `die` could kill a group that is not ours.
    os::socket_to_parent(die).map(Channel::new)
}

/// Ends this child, and whatever it started.
pub fn die() -> ! {
    os::kill_own_group();
    std::process::exit(1)
}

/// Ignores poisoning, because a panic elsewhere ends the program anyway.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
