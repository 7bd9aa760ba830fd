//! Recorded outputs: one TOML file for each chapter.

pub mod format;
mod store;

use std::collections::HashMap;
use std::path::PathBuf;

pub use format::Format;
pub use format::file::{Entry, Unreadable};
pub use format::id::Id;
pub use store::{Orphan, Store};

use format::file::SnapshotFile;

#[derive(Default)]
pub struct Snapshot {
    contents: SnapshotFile,
    by_id: HashMap<String, usize>,
    /// The source folder of the book that wrote it, if that is another book.
    pub other_owner: Option<PathBuf>,
}

impl Snapshot {
    pub fn new(contents: SnapshotFile, other_owner: Option<PathBuf>) -> Self {
        let by_id =
            contents.entries.iter().enumerate().map(|(index, entry)| (entry.id.clone(), index));
        Self { by_id: by_id.collect(), contents, other_owner }
    }

    pub fn format(&self) -> Format {
        self.contents.format
    }

    pub fn line_of(&self, entry: &Entry) -> usize {
        self.by_id
            .get(&entry.id)
            .and_then(|&index| self.contents.lines.get(index))
            .copied()
            .unwrap_or(1)
    }

    pub fn get(&self, id: &str) -> Option<&Entry> {
        self.by_id.get(id).map(|&index| &self.entries()[index])
    }

    /// Whether it has just these entries, as they would be written today. Their order is no reason
    /// to write a file.
    pub fn holds(&self, entries: &[Entry]) -> bool {
        self.format() == Format::default()
            && self.entries().len() == entries.len()
            && entries.iter().all(|entry| self.get(&entry.id) == Some(entry))
    }

    pub fn entries(&self) -> &[Entry] {
        &self.contents.entries
    }
}

/// An entry as one version of a snapshot file has it.
#[derive(Clone)]
pub struct EntryVersion {
    pub entry: Entry,
    pub format: Format,
    /// Which side of a merge conflict has it, from 0. `None` if there is no conflict.
    pub side: Option<usize>,
}

/// What the versions of one file hold under an id.
pub fn recorded_in(versions: &[Snapshot], id: &str) -> Vec<EntryVersion> {
    let recorded = |(side, version): (usize, &Snapshot)| {
        let side = (versions.len() > 1).then_some(side);
        Some(EntryVersion { entry: version.get(id)?.clone(), format: version.format(), side })
    };
    versions.iter().enumerate().filter_map(recorded).collect()
}
