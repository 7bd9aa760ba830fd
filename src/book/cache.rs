//! Lets `mdbook serve` run only the chapter that was saved. Nothing else ever reads this cache.
//!
//! mdBook starts us anew on each save, so it is on disk: one file for each chapter, in the user's
//! cache folder, where no watcher sees it. Any failure here just means that the chapter runs.

use std::io::Write;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::chapter::Prepared;
use crate::run::{Config, Played, Product};
use crate::transcript::{NotRun, Transcript, short_digest};

type Key = [u8; 32];

/// The chapter's results from an earlier run with the same inputs, or else those of `run`.
pub fn reuse_or_run(
    chapter: &Prepared<'_>,
    config: &Config,
    run: impl FnOnce() -> anyhow::Result<Vec<Played>>,
) -> anyhow::Result<Vec<Played>> {
    let Some((path, key)) = path_for(&chapter.path).zip(key_for(chapter, config)) else {
        return run();
    };
    let stored = std::fs::read(&path).unwrap_or_default();
    if let Some(played) =
        stored.strip_prefix(&key).and_then(|bytes| postcard::from_bytes(bytes).ok())
    {
        return Ok(played);
    }
    let played = run()?;
    // An input may have been saved while the chapter ran.
    if !played.iter().any(is_accidental) && key_for(chapter, config) == Some(key) {
        store(&path, &key, &played);
    }
    Ok(played)
}

fn path_for(chapter: &Path) -> Option<PathBuf> {
    let name = short_digest(&Sha256::digest(chapter.as_os_str().as_encoded_bytes()));
    Some(dirs::cache_dir()?.join("mdbook-sqlite").join(name))
}

/// Covers everything that a chapter reads.
fn key_for(chapter: &Prepared<'_>, config: &Config) -> Option<Key> {
    let program = std::env::current_exe().ok()?;
    let build = program.metadata().ok()?;
    let inputs = chapter
        .script
        .inputs
        .iter()
        .map(|path| Some((path, Key::from(Sha256::digest(std::fs::read(path).ok()?)))));
    let records: Vec<_> = chapter.script.blocks().map(|block| chapter.record(&block.id)).collect();
    let everything = (
        program,
        build.len(),
        build.modified().ok()?,
        config,
        chapter.content,
        inputs.collect::<Option<Vec<_>>>()?,
        records,
    );
    Some(Sha256::digest(postcard::to_stdvec(&everything).ok()?).into())
}

/// Whether running again might give something else, though no input has changed.
fn is_accidental(played: &Played) -> bool {
    match &played.product {
        Product::NotRun(NotRun::NoPython) => true,
        // Python reads things that we cannot list, and one of them may be what the author is mending.
        Product::Block(Transcript::Python(_)) => !played.problems.is_empty(),
        _ => played.problems.iter().any(|problem| problem.is_accidental),
    }
}

fn store(path: &Path, key: &Key, played: &[Played]) -> Option<()> {
    let folder = path.parent()?;
    std::fs::create_dir_all(folder).ok()?;
    let mut file = tempfile::NamedTempFile::new_in(folder).ok()?;
    file.write_all(&postcard::to_extend(played, key.to_vec()).ok()?).ok()?;
    file.persist(path).ok().map(drop)
}
