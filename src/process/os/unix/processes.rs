//! Starts, talks to and ends child processes.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, Signal, kill_current_process_group, kill_process_group};

pub use std::os::unix::net::UnixStream as Socket;

/// SQLite then makes its nameless temporary files beside the database.
pub const SQLITE_TEMPORARIES: (&str, &str) = ("SQLITE_TMPDIR", ".");

/// A child, and every process that it starts.
pub struct Family(u32);

impl Family {
    /// The command must be [`in_own_group`]. A read from the socket fails after `patience`.
    pub fn start(command: &mut Command, patience: Duration) -> io::Result<(Self, Child, Socket)> {
        let (ours, theirs) = Socket::pair()?;
        ours.set_read_timeout(Some(patience))?;
        let child = command.stdout(OwnedFd::from(theirs)).spawn()?;
        Ok((Self(child.id()), child, ours))
    }
}

/// Kills the family. Once the child is reaped its id may be another's, so this must come first.
impl Drop for Family {
    fn drop(&mut self) {
        signal_group(self.0, Signal::KILL);
    }
}

/// Fails unless [`Family::start`] started this process. Calls `on_orphaned` if the parent ends.
pub fn socket_to_parent(on_orphaned: fn() -> !) -> io::Result<Socket> {
    let socket = Socket::from(io::stdout().as_fd().try_clone_to_owned()?);
    socket.local_addr()?;
    std::thread::spawn(move || {
        crate::process::wait_for_parent();
        on_orphaned()
    });
    Ok(socket)
}

/// Returns true once nobody reads standard output any more, or false if that cannot be seen.
pub fn wait_for_output_to_close() -> bool {
    let output = io::stdout();
    // macOS reports a hang-up only if some event is asked for. `OUT` is nearly always ready.
    let mut watched = [PollFd::new(&output, PollFlags::OUT)];
    while rustix::io::retry_on_intr(|| poll(&mut watched, None)).is_ok() {
        if watched[0].revents().intersects(PollFlags::ERR | PollFlags::HUP) {
            return true;
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    false
}

/// Keeps Ctrl-C from the child, and lets a signal to its group reach the child's own children.
pub fn in_own_group(command: &mut Command) -> &mut Command {
    command.process_group(0)
}

/// Lets the child finish its work after the terminal has closed.
pub use in_own_group as detached;

pub fn kill_own_group() {
    _ = kill_current_process_group(Signal::KILL);
}

pub(super) fn signal_group(leader: u32, signal: Signal) {
    _ = Pid::from_raw(leader.cast_signed()).map(|leader| kill_process_group(leader, signal));
}

pub fn fatal_signal(status: ExitStatus) -> Option<i32> {
    status.signal()
}

pub fn find_program(program: &Path) -> Option<PathBuf> {
    crate::process::os::along_path(program).into_iter().find(|file| file.is_file())
}

/// Returns what to start for an interpreter that `book.toml` names.
pub fn command_for(interpreter: &Path) -> PathBuf {
    interpreter.into()
}

/// Says whether a program ended as a stand-in for one that is not installed.
pub fn is_not_installed(_: ExitStatus) -> bool {
    false
}

pub use std::env::args_os as arguments;
