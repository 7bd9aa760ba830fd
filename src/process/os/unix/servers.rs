//! What only PostgreSQL and MySQL need.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::{Pid, Signal, geteuid, kill_process};

use super::processes::signal_group;
use crate::process::os::Resolve;

pub use std::os::unix::net::UnixListener as Listener;

pub fn kill_group(leader: u32) {
    signal_group(leader, Signal::KILL);
}

/// Lets PostgreSQL end its children, which are in process groups of their own.
pub fn quit_group(leader: u32) {
    signal_group(leader, Signal::QUIT);
}

#[derive(Clone, Copy)]
pub enum Request {
    /// PostgreSQL shuts down cleanly on this.
    Interrupt,
    Terminate,
    Kill,
    Pause,
    Resume,
}

pub fn request(process: u32, request: Request) {
    let signal = match request {
        Request::Interrupt => Signal::INT,
        Request::Terminate => Signal::TERM,
        Request::Kill => Signal::KILL,
        Request::Pause => Signal::STOP,
        Request::Resume => Signal::CONT,
    };
    _ = Pid::from_raw(process.cast_signed()).map(|process| kill_process(process, signal));
}

/// Adds up the files that a process has open and that have no name. Only Linux shows them.
pub fn nameless_bytes(process: u32) -> u64 {
    let open = std::fs::read_dir(format!("/proc/{process}/fd")).into_iter().flatten().flatten();
    let files = open.filter_map(|entry| entry.path().metadata().ok());
    files.filter(|file| file.is_file() && file.nlink() == 0).map(|file| file.len()).sum()
}

/// Under root a server runs as `nobody`, because neither server will run as root.
pub fn server_user() -> Option<u32> {
    const NOBODY: u32 = 65_534;
    geteuid().is_root().then_some(NOBODY)
}

pub fn as_server_user(command: &mut Command) {
    server_user().map(|user| command.uid(user).gid(user));
}

pub fn give_to_server_user(path: &Path) -> io::Result<()> {
    std::os::unix::fs::chown(path, server_user(), server_user())
}

/// Picks a temporary folder that the server's user can reach, with a path that suits a socket.
pub fn folder_for_servers() -> io::Result<PathBuf> {
    /// A socket's path may have about a hundred bytes, and our names add over forty more.
    const LONGEST: usize = 58;
    let folder = std::env::temp_dir().resolved()?;
    let is_open = |folder: &Path| folder.metadata().is_ok_and(|own| own.mode() & 0o001 != 0);
    let is_reachable = server_user().is_none() || folder.ancestors().all(is_open);
    // The servers and their clients take a comma or a colon in a path to start another path.
    let is_plain = |path: &str| path.len() <= LONGEST && !path.contains([',', ':', ';']);
    Ok(if is_reachable && folder.to_str().is_some_and(is_plain) { folder } else { "/tmp".into() })
}
