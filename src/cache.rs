//! Our folder in the user's cache, where no watcher of a book sees it. It is always safe to delete.

use std::path::PathBuf;

/// Returns `None` if the user has no cache. `XDG_CACHE_HOME` moves the cache on every system.
pub fn path(name: &str) -> Option<PathBuf> {
    let chosen = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    // Without `HOME` the user is looked up, for which a static glibc may load plug-ins and crash.
    let usual = || (cfg!(windows) || std::env::var_os("HOME").is_some()).then(dirs::cache_dir)?;
    let cache = chosen.filter(|folder| folder.is_absolute()).or_else(usual)?;
    Some(cache.join("mdbook-sqlite").join(name))
}
