//! Our folder in the user's cache, where no watcher of a book sees it. It is always safe to delete.

use std::path::PathBuf;

/// Returns `None` if the user has no cache. `XDG_CACHE_HOME` moves the cache on every system.
pub fn path(name: &str) -> Option<PathBuf> {
    let chosen = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let cache = chosen.filter(|folder| folder.is_absolute()).or_else(dirs::cache_dir)?;
    Some(cache.join("mdbook-sqlite").join(name))
}
