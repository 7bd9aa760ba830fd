//! Keeps what a chapter's blocks gave, because `mdbook serve` starts us anew on each save.
//!
//! Only `serve` ever reads this cache. Any failure here just means that blocks run.

use std::io::Write;
use std::path::{Path, PathBuf};

use crate::chapter::Remembered;
use crate::snapshot::format::digest;

/// HTML has a file of its own, because `serve` may ask for other renderers in turn.
pub fn path_for(chapter: &Path, is_for_html: bool) -> Option<PathBuf> {
    let name = digest::of_bytes(chapter.as_os_str().as_encoded_bytes());
    crate::cache::path(&format!("{name}{}", if is_for_html { "" } else { "-text" }))
}

pub fn load(path: &Path) -> Remembered {
    postcard::from_bytes(&std::fs::read(path).unwrap_or_default()).unwrap_or_default()
}

pub fn store(path: &Path, remembered: &Remembered) -> Option<()> {
    let folder = path.parent()?;
    std::fs::create_dir_all(folder).ok()?;
    let mut file = tempfile::NamedTempFile::new_in(folder).ok()?;
    file.write_all(&postcard::to_stdvec(remembered).ok()?).ok()?;
    file.persist(path).ok().map(drop)
}
