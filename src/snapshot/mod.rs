//! Recorded outputs: one TOML file for each chapter.

mod store;

use std::collections::HashMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use store::{Orphan, Store};

use crate::transcript::Measurement;

/// Every release must go on reading each format that was ever released.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    One = 1,
    #[default]
    Two = 2,
}

const HEADER: &str = "# Recorded by `mdbook-sqlite bless`, and compared on every build.\n";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// Made from the text of the block or the value.
    pub id: String,
    /// For a value in prose, so that a reviewer can tell which it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub query: Option<String>,
    /// What is compared.
    pub output: String,
    /// A benchmark's times, which are shown and never compared.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub measured: Option<Measurement>,
}

#[derive(Default)]
pub struct Snapshot {
    pub format: Format,
    /// The source folder of the book that wrote it, from the snapshot's own. Format 1 has none.
    source: Option<PathBuf>,
    /// That folder, if it is another book's.
    pub other_owner: Option<PathBuf>,
    entries: Vec<Entry>,
    by_id: HashMap<String, usize>,
    /// The line of each entry's id, for messages.
    lines: Vec<usize>,
}

#[derive(Serialize, Deserialize)]
struct File<Entries> {
    format: u32,
    source: Option<PathBuf>,
    #[serde(default)]
    entry: Entries,
}

/// Why a snapshot file cannot be used.
pub enum Unreadable {
    /// Recording it again would mend it.
    Damaged { line: usize, reason: String },
    /// Recording it again would lose what a later release stored.
    Newer(u32),
    /// It is some other program's file.
    Foreign,
}

impl Snapshot {
    fn parse(bytes: &[u8]) -> Result<Self, Unreadable> {
        let damaged = |before: &[u8], reason: &str| Unreadable::Damaged {
            line: 1 + before.iter().filter(|&&byte| byte == b'\n').count(),
            reason: reason.into(),
        };
        let text = str::from_utf8(bytes)
            .map_err(|error| damaged(&bytes[..error.valid_up_to()], "it is not UTF-8"))?;
        // Git may have changed the line ends. Outputs hold no raw CR, and no line that starts with `<`.
        let text = text.replace("\r\n", "\n");
        if let Some(at) =
            text.find("\n<<<<<<<").map(|at| at + 1).or(text.starts_with("<<<<<<<").then_some(0))
        {
            return Err(damaged(&text.as_bytes()[..at], "it has merge-conflict markers"));
        }
        let invalid = |error: toml::de::Error| {
            damaged(&text.as_bytes()[..error.span().map_or(0, |span| span.start)], error.message())
        };
        let (format, source, entries) = match toml::from_str::<File<Vec<Entry>>>(&text) {
            Ok(File { format: 1, entry, .. }) => (Format::One, None, entry),
            Ok(File { format: 2, source, entry }) => (Format::Two, source, entry),
            parsed => {
                let format =
                    toml::from_str::<File<serde::de::IgnoredAny>>(&text).map(|file| file.format);
                let is_ours = text.contains(HEADER) || HEADER.starts_with(&text);
                return Err(match (format, parsed) {
                    (Ok(format @ 3..), _) => Unreadable::Newer(format),
                    _ if !is_ours => Unreadable::Foreign,
                    (_, Err(error)) => invalid(error),
                    (_, Ok(_)) => damaged(b"", "its format is unknown"),
                });
            }
        };
        let by_id =
            entries.iter().enumerate().map(|(index, entry)| (entry.id.clone(), index)).collect();
        let lines = (1..)
            .zip(text.lines())
            .filter(|(_, line)| line.starts_with("id = "))
            .map(|(number, _)| number)
            .collect();
        Ok(Self { format, source, other_owner: None, entries, by_id, lines })
    }

    pub fn line_of(&self, entry: &Entry) -> usize {
        self.by_id.get(&entry.id).and_then(|&index| self.lines.get(index)).copied().unwrap_or(1)
    }

    pub fn get(&self, id: &str) -> Option<&Entry> {
        self.by_id.get(id).map(|&index| &self.entries[index])
    }

    /// Whether it has just these entries. Their order is no reason to write a file.
    pub fn holds(&self, entries: &[Entry]) -> bool {
        self.format == Format::default()
            && self.entries.len() == entries.len()
            && entries.iter().all(|entry| self.get(&entry.id) == Some(entry))
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }
}

fn to_text(entries: &[Entry], source: PathBuf) -> anyhow::Result<String> {
    let file = File { format: Format::default() as u32, source: Some(source), entry: entries };
    Ok(format!("{HEADER}{}", toml::to_string(&file)?))
}
