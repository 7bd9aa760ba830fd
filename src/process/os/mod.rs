//! All that the program needs of its operating system beyond the standard library.
//!
//! Each platform has one folder here, with the same public items. Only Unix runs the servers.

pub mod names;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

use std::io;
use std::path::{Path, PathBuf};

/// Every installation of the system has this locale, which knows the letters of Unicode.
pub const UTF8_LOCALE: &str = if cfg!(target_os = "macos") { "en_US.UTF-8" } else { "C.UTF-8" };

/// By default the system's disks tell `a` from `A` in a file's name.
pub const NAMES_HAVE_CASE: bool = cfg!(not(any(windows, target_os = "macos")));

pub trait Resolve {
    /// Does what `canonicalize` does, without the `\\?\` that few Windows programs understand.
    fn resolved(&self) -> io::Result<PathBuf>;
}

impl Resolve for Path {
    fn resolved(&self) -> io::Result<PathBuf> {
        dunce::canonicalize(self)
    }
}

/// Both paths are resolved. On Windows a long path keeps its `\\?\`, and its short folder does not.
pub fn is_within(path: &Path, folder: &Path) -> bool {
    path.ancestors().any(|ancestor| dunce::simplified(ancestor) == folder)
}

/// Returns the places where a program could be. Joining leaves an absolute `program` unchanged.
fn along_path(program: &Path) -> Vec<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).map(|folder| folder.join(program)).collect()
}

/// Lets only its owner use a folder, or run a script.
pub fn make_private(path: &Path) -> io::Result<()> {
    owner_only().map_or(Ok(()), |permissions| std::fs::set_permissions(path, permissions))
}

/// Spells a path as snapshots, pages and messages do on every system.
pub fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// Programs on Windows print `/`, `\` or, in a quoted string, `\\`.
pub const SEPARATOR_PATTERN: &str = if cfg!(windows) { r"(?:/|\\{1,2})" } else { "/" };

/// Returns a regular expression for a path as a program prints it.
pub fn pattern_for(path: &Path) -> String {
    regex::escape(&with_slashes(path)).replace('/', SEPARATOR_PATTERN)
}

/// Undoes what Windows does to the line ends of a program's output.
pub fn as_printed(output: Vec<u8>) -> Vec<u8> {
    match cfg!(windows) {
        true => regex::bytes::regex!(r"\r\n").replace_all(&output, b"\n").into(),
        false => output,
    }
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
