//! A snapshot as TOML.

use std::path::PathBuf;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::Format;
use crate::transcript::{CaseResult, Measurement};

const HEADER: &str = "# Recorded by `mdbook-sqlite bless`, and compared on every build.\n";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// Made from the text of the block or the value.
    pub id: String,
    /// For a value in prose, so that a reviewer can tell which it is.
    pub query: Option<String>,
    /// What is compared.
    pub output: String,
    /// For each run that took Python or a server, what to show where that is missing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recordings: Vec<String>,
    /// A benchmark's times, which are shown and never compared.
    pub measured: Option<Measured>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measured {
    date: String,
    machine: String,
    file_system: String,
    sqlite: String,
    runs: u32,
    case: Vec<Case>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Case {
    name: String,
    median_ms: f64,
    min_ms: f64,
    max_ms: f64,
    syncs: u64,
    files_created: u64,
    bytes_written: u64,
}

impl From<Measurement> for Measured {
    fn from(Measurement { date, machine, file_system, sqlite, runs, cases }: Measurement) -> Self {
        let case = |CaseResult {
                        name,
                        median_ms,
                        min_ms,
                        max_ms,
                        syncs,
                        files_created,
                        bytes_written,
                    }| Case {
            name,
            median_ms,
            min_ms,
            max_ms,
            syncs,
            files_created,
            bytes_written,
        };
        Self {
            date,
            machine,
            file_system,
            sqlite,
            runs,
            case: cases.into_iter().map(case).collect(),
        }
    }
}

impl From<Measured> for Measurement {
    fn from(Measured { date, machine, file_system, sqlite, runs, case }: Measured) -> Self {
        let result =
            |Case { name, median_ms, min_ms, max_ms, syncs, files_created, bytes_written }| {
                CaseResult { name, median_ms, min_ms, max_ms, syncs, files_created, bytes_written }
            };
        Self {
            date,
            machine,
            file_system,
            sqlite,
            runs,
            cases: case.into_iter().map(result).collect(),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct File<Entries> {
    format: u32,
    source: Option<PathBuf>,
    #[serde(default)]
    entry: Entries,
}

#[derive(Default)]
pub struct Contents {
    pub format: Format,
    /// The source folder of the book that wrote it, from the file's own. Format 1 has none.
    pub source: Option<PathBuf>,
    pub entries: Vec<Entry>,
    /// The line of each entry's id, for messages.
    pub lines: Vec<usize>,
}

/// Why a snapshot file cannot be used.
pub enum Unreadable {
    /// Recording it again would mend it.
    Damaged { line: usize, reason: String },
    /// Likewise, and with what each side of the conflict holds.
    Conflicted { line: usize, sides: Vec<Contents> },
    /// Recording it again would lose what a later release stored.
    Newer(u32),
    /// It is some other program's file.
    Foreign,
}

pub fn parse(bytes: &[u8]) -> Result<Contents, Unreadable> {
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
        let sides = [true, false].map(|is_first| parse(side(&text, is_first).as_bytes()));
        return Err(Unreadable::Conflicted {
            line: 1 + text[..at].matches('\n').count(),
            sides: sides.into_iter().flatten().collect(),
        });
    }
    let invalid = |error: toml::de::Error| {
        damaged(&text.as_bytes()[..error.span().map_or(0, |span| span.start)], error.message())
    };
    let (format, source, entries) = match toml::from_str::<File<Vec<Entry>>>(&text) {
        Ok(File { format: 1, entry, .. }) => (Format::One, None, entry),
        Ok(File { format: 2, source, entry }) => (Format::Two, source, entry),
        parsed => {
            let format = toml::from_str::<File<IgnoredAny>>(&text).map(|file| file.format);
            let is_ours = text.contains(HEADER) || HEADER.starts_with(&text);
            return Err(match (format, parsed) {
                (Ok(format @ 3..), _) => Unreadable::Newer(format),
                _ if !is_ours => Unreadable::Foreign,
                (_, Err(error)) => invalid(error),
                (_, Ok(_)) => damaged(b"", "its format is unknown"),
            });
        }
    };

    let lines = (1..).zip(text.lines()).filter(|(_, line)| line.starts_with("id = "));
    Ok(Contents { format, source, entries, lines: lines.map(|(number, _)| number).collect() })
}

/// The text as one side of its merge conflicts had it.
fn side(text: &str, is_first: bool) -> String {
    let (mut is_inside, mut is_kept) = (false, true);
    let keeps = |line: &&str| {
        (is_inside, is_kept) = match line.get(..7) {
            Some("<<<<<<<") => (true, is_first),
            Some("|||||||") if is_inside => (true, false),
            Some("=======") if is_inside => (true, !is_first),
            Some(">>>>>>>") if is_inside => (false, true),
            _ => return is_kept,
        };
        false
    };
    text.split_inclusive('\n').filter(keeps).collect()
}

pub fn to_text(entries: &[Entry], source: PathBuf) -> anyhow::Result<String> {
    let file = File { format: Format::default() as u32, source: Some(source), entry: entries };
    Ok(format!("{HEADER}{}", toml::to_string(&file)?))
}
