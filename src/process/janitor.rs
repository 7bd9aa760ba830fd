//! The process that removes a scratch folder once its parent has ended.

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::Duration;

pub const ROLE: &str = "__janitor";
/// The janitor removes only a folder whose name starts with this prefix.
pub const PREFIX: &str = ".mdbook-sqlite-";

pub fn main(root: &Path) -> io::Result<()> {
    if !root.file_name().is_some_and(|name| name.to_string_lossy().starts_with(PREFIX)) {
        return Err(io::Error::other("not a scratch folder"));
    }
    super::wait_for_parent();
    // A keeper shares this lock until its server has ended, which needs the folder to end cleanly.
    let _lock = File::open(root).and_then(|folder| folder.lock().map(|()| folder));
    remove(root);
    Ok(())
}

/// Tries for a while. A worker that is ending may still create a file, or on Windows hold one.
pub fn remove(root: &Path) {
    for _ in 0..300 {
        if std::fs::remove_dir_all(root).is_ok() || !root.exists() {
            break;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}
