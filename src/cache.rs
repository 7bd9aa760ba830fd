//! Our folder in the user's cache, where no watcher of a book sees it. It is always safe to delete.

use std::path::PathBuf;

/// Returns `None` if the user has no cache.
pub fn path(name: &str) -> Option<PathBuf> {
    Some(dirs::cache_dir()?.join("mdbook-sqlite").join(name))
}
