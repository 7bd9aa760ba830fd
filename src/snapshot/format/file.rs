//! Reads and writes a snapshot as TOML.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::id::Id;
use super::recording::Recording;
use super::summary::{self, CutResult};
use super::{Format, migration, spelling};
use crate::transcript::{Content, Measurement, Run, Value, unwrapped};

const HEADER: &str = "# Recorded by `mdbook-sqlite bless`, and compared on every build.\n";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub id: String,
    /// A value's query is stored so that a reviewer can tell which value it is.
    pub query: Option<String>,
    /// Only the output is compared.
    pub output: String,
    /// From format 3 on, a block has a [`summary::digest_of_shown`].
    pub shown: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cut: Vec<CutResult>,
    #[serde(default, rename = "recording", skip_serializing_if = "Vec::is_empty")]
    pub recordings: Vec<Recording>,
    /// Each version of SQLite in `shells` has what [`super::recording::of_shell`] gives.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub shells: BTreeMap<String, String>,
    /// The shells ran SQL from files, which had this digest.
    pub shells_read: Option<String>,
    /// A benchmark's times are shown, and never compared.
    pub measured: Option<Measurement>,
}

impl Entry {
    pub fn of_value(id: &Id, query: &str, value: &Value) -> Self {
        let (id, query) = (id.as_str().into(), Some(unwrapped(query)));
        Self { id, query, output: spelling::literal(value), ..Self::default() }
    }

    pub fn of_block(id: &Id, runs: &[Run]) -> Self {
        Self {
            id: id.as_str().into(),
            output: Format::default().block(runs),
            shown: Some(summary::digest_of_shown(runs)),
            cut: summary::cut_results(runs).map(|(.., cut)| cut).collect(),
            measured: match runs {
                [Run { content: Content::Bench(bench), .. }] => Some(bench.measurement.clone()),
                _ => None,
            },
            ..Self::default()
        }
    }

    /// Says whether the results match, whatever the SQL, or `None` if this entry is too old to say.
    pub fn gives_same_as(&self, other: &Self) -> Option<bool> {
        match self.query {
            Some(_) => Some(self.output == other.output),
            None => {
                self.shown.is_some().then(|| self.shown == other.shown && self.cut == other.cut)
            }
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
pub struct SnapshotFile {
    pub format: Format,
    /// The path leads from this file's folder to its book's source folder. Format 1 has none.
    pub source: Option<PathBuf>,
    pub entries: Vec<Entry>,
    /// Messages point to these lines, one for each entry's id.
    pub lines: Vec<usize>,
}

pub enum Unreadable {
    /// Recording the file again would mend it.
    Damaged {
        line: usize,
        reason: String,
    },
    /// The file has a merge conflict, which recording it again would mend.
    Conflicted {
        line: usize,
        sides: Vec<SnapshotFile>,
    },
    /// Recording the file again would lose what a later release stored.
    Newer(u32),
    Foreign,
}

pub fn parse(bytes: &[u8]) -> Result<SnapshotFile, Unreadable> {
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
        Ok(File { format: 2, source, mut entry }) => {
            let recordings = migration::recordings(&text).map_err(invalid)?;
            entry.iter_mut().zip(recordings).for_each(|(entry, own)| entry.recordings = own);
            (Format::Two, source, entry)
        }
        Ok(File { format: 3, source, entry }) => (Format::Three, source, entry),
        parsed => {
            let format = toml::from_str::<File<IgnoredAny>>(&text).map(|file| file.format);
            let is_ours = text.contains(HEADER) || HEADER.starts_with(&text);
            return Err(match (format, parsed) {
                (Ok(format @ 4..), _) => Unreadable::Newer(format),
                _ if !is_ours => Unreadable::Foreign,
                (_, Err(error)) => invalid(error),
                (_, Ok(_)) => damaged(b"", "its format is unknown"),
            });
        }
    };

    let lines = (1..).zip(text.lines()).filter(|(_, line)| line.starts_with("id = "));
    Ok(SnapshotFile { format, source, entries, lines: lines.map(|(number, _)| number).collect() })
}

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
    let source = Some(crate::process::os::with_slashes(&source).into());
    let file = File { format: Format::default() as u32, source, entry: entries };
    Ok(format!("{HEADER}{}", toml::to_string(&file)?))
}
