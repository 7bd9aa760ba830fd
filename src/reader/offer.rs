//! What the page may publish, and how it gives a reader the contents of a database.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::published::Published;
use super::{Reader, argument};
use crate::guidance::{Reset, ResetReason, Withheld, kept_file};
use crate::process::os::Resolve;
use crate::run::{Checkpoint, Provenance};

const LARGEST_DOWNLOAD: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub struct Offers {
    /// mdBook publishes the files in this folder.
    pub source: PathBuf,
    pub has_playground: bool,
    /// Data from hidden blocks, and from files outside the source folder, may be published.
    pub shares_data: bool,
}

impl Offers {
    /// Returns the file's path in the source folder, if it lies there once links are resolved.
    pub(super) fn published(&self, file: &Path) -> Option<PathBuf> {
        let (file, source) = (file.resolved().ok()?, self.source.resolved().ok()?);
        Some(self.source.join(file.strip_prefix(source).ok()?))
    }

    pub(super) fn has_private(&self, files: &BTreeSet<PathBuf>) -> bool {
        files.iter().any(|file| file.exists() && self.published(file).is_none())
    }

    fn allows(&self, Provenance { has_hidden_writer, files }: &Provenance) -> bool {
        self.shares_data || !has_hidden_writer && !self.has_private(files)
    }
}

impl Reader<'_> {
    /// Adds to `reset` the pastes that fill its newly opened file, and to `links` any published
    /// file that they need. A reader may skip a race's reset, so later blocks count on the files
    /// that a reset leaves only if `is_in_order`.
    pub(super) fn fill(
        &mut self,
        reset: &mut Reset,
        links: &mut Vec<PathBuf>,
        is_in_order: bool,
        checkpoint: &Checkpoint,
    ) -> Result<Result<(), Withheld>> {
        let name = match &reset.reason {
            ResetReason::Fresh | ResetReason::NewConnection => return Ok(Ok(())),
            ResetReason::From(name) => Some(name.clone()),
            ResetReason::Unseen => None,
        };
        let file = kept_file(name.as_deref().unwrap_or("set-up"));
        if name.as_ref().is_some_and(|name| self.kept.contains(name)) {
            reset.pastes.push(&format!(".restore {file}"));
            return Ok(Ok(()));
        }
        if let Some(path) = name.as_ref().and_then(|name| self.published_sample(name)) {
            let file = path.file_name().unwrap_or_default().to_string_lossy();
            reset.pastes.push(&format!(".restore {}", argument(&file)));
            links.push(path);
            return Ok(Ok(()));
        }
        let Some(database) = &checkpoint.database else {
            return Ok(Err(Withheld::Because("it cannot be copied at this point".into())));
        };
        if !self.offers.allows(&database.history.provenance) {
            return Ok(Err(Withheld::Private));
        }
        let published = match Published::of(self.context, database, LARGEST_DOWNLOAD)? {
            Ok(published) => published,
            Err(why) => return Ok(Err(why)),
        };
        let name = name.filter(|_| is_in_order);
        if let Some(sql) = published.as_sql(self.context)? {
            reset.pastes.push(&sql);
            if let Some(name) = name.filter(|name| self.wanted.contains(name.as_str())) {
                reset.pastes.push(&format!(".backup {file}"));
                self.kept.push(name);
            }
        } else {
            reset.pastes.push(&format!(".restore {file}"));
            reset.download = Some((file, published.bytes));
            self.kept.extend(name);
        }
        Ok(Ok(()))
    }

    /// Returns the path of a sample database, if it is one whole file that mdBook publishes.
    fn published_sample(&self, name: &str) -> Option<PathBuf> {
        let config = &self.context.runner.config;
        let recipe = config.databases.get(name).filter(|recipe| recipe.scripts.is_empty())?;
        let file = recipe.database.as_ref()?;
        let has_log = config.root.join(format!("{file}-wal")).exists();
        self.offers.published(&config.root.join(file)).filter(|_| !has_log)
    }
}
