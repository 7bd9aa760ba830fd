//! Permissions, locks and positioned I/O.

use std::fs::{File, Permissions};
use std::io::{self, Seek, SeekFrom, Write};
use std::os::windows::fs::{FileExt, OpenOptionsExt};
use std::os::windows::io::AsRawHandle;
use std::path::Path;
use std::time::{Duration, SystemTime};

use windows_sys::Win32::Storage::FileSystem::{
    FILE_BASIC_INFO, FILE_READ_ATTRIBUTES, FileBasicInfo, GetFileInformationByHandleEx,
};

use crate::fingerprint;

pub const NULL_DEVICE: &str = "NUL";

pub fn folder_in_memory(_bytes: u64) -> Option<&'static Path> {
    None
}

/// A new file takes the access list of its folder, and the temporary folder is the user's own.
pub fn owner_only() -> Option<Permissions> {
    None
}

/// On a folder, the read-only attribute only tells Explorer to show a special icon.
pub fn may_write(path: &Path) -> bool {
    path.metadata().is_ok_and(|own| own.is_dir() || !own.permissions().readonly())
}

/// A lock on the file itself would keep every other program from reading it.
pub fn take_turn(path: &Path) -> Option<File> {
    let lock = crate::cache::path(&format!("turns/{:x}", fingerprint::of(path)))?;
    std::fs::create_dir_all(lock.parent()?).ok()?;
    let file = File::options().write(true).create(true).truncate(false).open(lock).ok()?;
    file.lock().ok().map(|()| file)
}

/// Windows syncs no folders, and only a file that is open for writing.
pub fn sync(path: &Path) -> io::Result<()> {
    if path.is_dir() { Ok(()) } else { File::options().write(true).open(path)?.sync_all() }
}

pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    file.seek_read(buffer, offset)
}

pub fn write_at(mut file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    file.seek(SeekFrom::Start(offset))?;
    file.write_all(bytes)
}

/// Returns the time of the last write, the size, and the change time, which a copy does not keep.
#[allow(unsafe_code, reason = "the standard library does not give a file's change time")]
pub fn stamp(path: &Path) -> Option<((u64, u64), SystemTime)> {
    /// Windows counts in tenths of a microsecond, from this long before 1970.
    const EPOCH: Duration = Duration::from_secs(11_644_473_600);
    let file = File::options().access_mode(FILE_READ_ATTRIBUTES).open(path).ok()?;
    let (mut times, size) = (FILE_BASIC_INFO::default(), size_of::<FILE_BASIC_INFO>() as u32);
    // SAFETY: the handle is open, and the buffer has the type and size that this class asks for.
    let succeeded = unsafe {
        GetFileInformationByHandleEx(
            file.as_raw_handle(),
            FileBasicInfo,
            (&raw mut times).cast(),
            size,
        )
    };
    // FAT has no change time.
    let changed = u64::try_from(times.ChangeTime.max(times.LastWriteTime)).ok()?;
    let changed =
        SystemTime::UNIX_EPOCH + Duration::from_micros(changed / 10).saturating_sub(EPOCH);
    let identity = (times.LastWriteTime.cast_unsigned(), file.metadata().ok()?.len());
    (succeeded != 0).then_some((identity, changed))
}
