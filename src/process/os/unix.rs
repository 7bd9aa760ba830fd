//! The system calls for Linux and macOS.

use std::fs::{File, Permissions};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, SystemTime};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{
    Pid, Signal, geteuid, kill_current_process_group, kill_process, kill_process_group,
};

pub use std::os::unix::fs::symlink;
pub use std::os::unix::net::{UnixListener as Listener, UnixStream as Socket};

/// Every installation of the system has this locale, which knows the letters of Unicode.
pub const UTF8_LOCALE: &str = if cfg!(target_os = "macos") { "en_US.UTF-8" } else { "C.UTF-8" };

/// By default the system's disks tell `a` from `A` in a file's name.
pub const NAMES_HAVE_CASE: bool = cfg!(not(target_os = "macos"));

pub fn socket_to_child() -> io::Result<(Socket, Stdio)> {
    Socket::pair().map(|(ours, theirs)| (ours, OwnedFd::from(theirs).into()))
}

/// Fails unless standard output is the socket of [`socket_to_child`].
pub fn socket_to_parent() -> io::Result<Socket> {
    let socket = Socket::from(io::stdout().as_fd().try_clone_to_owned()?);
    socket.local_addr().map(|_| socket)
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

/// Keeps Ctrl-C from the child, and lets [`kill_group`] reach the child's own children.
pub fn in_own_group(command: &mut Command) -> &mut Command {
    command.process_group(0)
}

pub fn kill_group(leader: u32) {
    signal_group(leader, Signal::KILL);
}

pub fn kill_own_group() {
    _ = kill_current_process_group(Signal::KILL);
}

/// Lets PostgreSQL end its children, which are in process groups of their own.
pub fn quit_group(leader: u32) {
    signal_group(leader, Signal::QUIT);
}

fn signal_group(leader: u32, signal: Signal) {
    _ = Pid::from_raw(leader.cast_signed()).map(|leader| kill_process_group(leader, signal));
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

pub fn fatal_signal(status: ExitStatus) -> Option<i32> {
    status.signal()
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
    let folder = std::env::temp_dir().canonicalize()?;
    let is_open = |folder: &Path| folder.metadata().is_ok_and(|own| own.mode() & 0o001 != 0);
    let is_reachable = server_user().is_none() || folder.ancestors().all(is_open);
    // The servers and their clients take a comma or a colon in a path to start another path.
    let is_plain = |path: &str| path.len() <= LONGEST && !path.contains([',', ':', ';']);
    Ok(if is_reachable && folder.to_str().is_some_and(is_plain) { folder } else { "/tmp".into() })
}

pub fn folder_in_memory(bytes: u64) -> Option<&'static Path> {
    let folder = Path::new("/dev/shm");
    let space = rustix::fs::statvfs(folder).ok()?;
    (space.f_bavail.saturating_mul(space.f_frsize) >= bytes).then_some(folder)
}

pub fn owner_only() -> Permissions {
    Permissions::from_mode(0o700)
}

pub fn may_write(path: &Path) -> bool {
    rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_ok()
}

pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    file.read_at(buffer, offset)
}

pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    file.write_all_at(bytes, offset)
}

/// Returns the inode, the size and the ctime, which unlike the mtime cannot be set back.
pub fn stamp(path: &Path) -> Option<((u64, u64), SystemTime)> {
    let file = path.metadata().ok()?;
    let changed = Duration::new(file.ctime().try_into().ok()?, file.ctime_nsec().try_into().ok()?);
    Some(((file.ino(), file.len()), SystemTime::UNIX_EPOCH + changed))
}

/// Pins this thread to the allowed core that `choose` picks. The returned function unpins it.
#[cfg(target_os = "linux")]
pub fn pin(
    choose: &dyn Fn(&[usize]) -> Option<usize>,
) -> Option<(usize, impl FnOnce() + Send + use<>)> {
    use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
    let allowed = sched_getaffinity(None).ok()?;
    let cores = (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core));
    let core = choose(&Vec::from_iter(cores.take(allowed.count() as usize)))?;
    let mut only = CpuSet::new();
    only.set(core);
    sched_setaffinity(None, &only).ok()?;
    Some((core, move || _ = sched_setaffinity(None, &allowed)))
}

#[cfg(not(target_os = "linux"))]
pub fn pin(_: &dyn Fn(&[usize]) -> Option<usize>) -> Option<(usize, fn())> {
    None
}
