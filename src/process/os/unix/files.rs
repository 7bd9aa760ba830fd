//! Permissions, locks and positioned I/O.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::Path;
use std::time::{Duration, SystemTime};

pub const NULL_DEVICE: &str = "/dev/null";

pub fn folder_in_memory(bytes: u64) -> Option<&'static Path> {
    let folder = Path::new("/dev/shm");
    let space = rustix::fs::statvfs(folder).ok()?;
    (space.f_bavail.saturating_mul(space.f_frsize) >= bytes).then_some(folder)
}

/// Returns permissions for a private folder or program.
pub fn owner_only() -> Option<Permissions> {
    Some(Permissions::from_mode(0o700))
}

/// Root may write anything, so the file's own mode counts too.
pub fn may_write(path: &Path) -> bool {
    path.metadata().is_ok_and(|own| !own.permissions().readonly())
        && rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_ok()
}

/// Waits until no other process has the turn for this file or folder. Dropping the result ends it.
pub fn take_turn(path: &Path) -> Option<File> {
    File::open(path).ok().filter(|file| file.lock().is_ok())
}

/// Syncs a file or a folder.
pub fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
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
