//! Lets `mdbook serve` run only the chapter that was saved. Nothing else ever reads this cache.
//!
//! mdBook starts us anew on each save, so each chapter has a file in the user's cache folder, where
//! no watcher sees it. Any failure here just means that the chapter runs.

use std::io::Write;

use std::path::{Path, PathBuf};

use serde::Serialize;
use sha2::{Digest, Sha256};

use super::recorded::Recorded;
use crate::chapter::{Chapter, ChapterResult, ItemResult, Product};
use crate::process::os::stamp;
use crate::snapshot::format::digest;
use crate::transcript::{Content, Run};

type Key = [u8; 32];

pub fn reuse_or_run(
    chapter: &Chapter<'_>,
    recorded: &Recorded<'_>,
    settings: &impl Serialize,
    run: impl FnOnce() -> anyhow::Result<ChapterResult>,
) -> anyhow::Result<ChapterResult> {
    let Some(path) = path_for(&chapter.path) else { return run() };
    let records = chapter.script.blocks().map(|block| recorded.entry(&block.id)?.measured.as_ref());
    let config = &(settings, Vec::from_iter(records));
    let stored =
        postcard::from_bytes::<(Key, ChapterResult)>(&std::fs::read(&path).unwrap_or_default());
    if let Ok((key, result)) = stored
        && key_for(chapter, config, &result) == Some(key)
    {
        return Ok(result);
    }
    let result = run()?;
    // An input may have been saved since this chapter was parsed.
    let is_settled = files_of(chapter, &result)
        .all(|file| stamp(file).is_none_or(|(_, changed)| changed < chapter.parsed_at));
    if is_settled
        && !result.items.iter().any(is_accidental)
        && let Some(key) = key_for(chapter, config, &result)
    {
        store(&path, &key, &result);
    }
    Ok(result)
}

fn files_of<'a>(
    chapter: &'a Chapter<'_>,
    result: &'a ChapterResult,
) -> impl Iterator<Item = &'a PathBuf> {
    chapter.script.inputs.iter().chain(&result.files_read)
}

fn path_for(chapter: &Path) -> Option<PathBuf> {
    let name = digest::of_bytes(chapter.as_os_str().as_encoded_bytes());
    Some(dirs::cache_dir()?.join("mdbook-sqlite").join(name))
}

/// The key must cover everything that a chapter reads.
fn key_for(chapter: &Chapter<'_>, config: &impl Serialize, result: &ChapterResult) -> Option<Key> {
    let program = std::env::current_exe().ok()?;
    let files: Vec<_> =
        files_of(chapter, result).chain([&program]).map(|path| (path, stamp(path))).collect();
    let everything = (config, &chapter.inputs, chapter.content, files);
    Some(Sha256::digest(postcard::to_stdvec(&everything).ok()?).into())
}

/// Says whether running again might give something else, though no input has changed.
fn is_accidental(result: &ItemResult) -> bool {
    match &result.product {
        _ if !result.missing.is_empty() => true,
        // A program reads things that we cannot list, and the author may be mending one of them.
        Product::Block(runs) if matches!(runs[..], [Run { content: Content::Program(_), .. }]) => {
            !result.problems.is_empty()
        }
        _ => result.problems.iter().any(|problem| problem.is_accidental()),
    }
}

fn store(path: &Path, key: &Key, result: &ChapterResult) -> Option<()> {
    let folder = path.parent()?;
    std::fs::create_dir_all(folder).ok()?;
    let mut file = tempfile::NamedTempFile::new_in(folder).ok()?;
    file.write_all(&postcard::to_stdvec(&(key, result)).ok()?).ok()?;
    file.persist(path).ok().map(drop)
}
