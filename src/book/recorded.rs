//! Loads what the snapshots hold for one chapter.

use std::path::PathBuf;

use anyhow::Result;

use super::moves::{MovedEntry, Moves};
use crate::chapter::{Chapter, Finding, ItemResult, Product, Purpose};
use crate::problem::{Place, Problem};
use crate::run::Measuring;
use crate::script::{Item, Kind, Script};
use crate::snapshot::format::recording;
use crate::snapshot::{Entry, Id, Snapshot, Store, Unreadable};

pub struct Recorded<'a> {
    pub path: PathBuf,
    /// The snapshot is `None` if its file cannot be read. A file that does not exist is empty.
    pub snapshot: Option<Snapshot>,
    /// `bless` compares with whatever can still be made out of a file that cannot be read.
    pub salvaged: Vec<Snapshot>,
    /// Moves are looked for only if the chapter's items differ from its snapshot's entries.
    pub moves: Option<&'a Moves>,
}

impl<'a> Recorded<'a> {
    /// Adds a finding to the chapter if the file cannot be read.
    pub fn load(
        store: &Store,
        path: PathBuf,
        purpose: Purpose,
        chapter: &mut Chapter<'_>,
        moves: impl FnOnce() -> &'a Moves,
    ) -> Result<Self> {
        let (loaded, mut salvaged) = (store.load(&path)?, Vec::new());
        if let Err(unreadable) = &loaded {
            let (finding, mut problem) = explain(unreadable, path.clone());
            if matches!(purpose, Purpose::Bless { .. }) {
                if matches!(unreadable, Unreadable::Conflicted { .. }) {
                    problem.title =
                        "this snapshot had a merge conflict, and is being recorded again".into();
                }
                salvaged = store.versions(&path);
                salvaged.extend(salvaged.is_empty().then(Snapshot::default));
            }
            chapter.findings.push((finding, problem));
        }
        let (mut snapshot, items) = (loaded.ok(), &chapter.script.items);
        snapshot.iter_mut().for_each(|own| {
            own.forget_shells_after_edit(chapter.script.blocks().map(|block| &block.id))
        });
        let differs = |snapshot: &&Snapshot| {
            snapshot.entries().len() != items.len()
                || items.iter().any(|item| snapshot.get(item.id().as_str()).is_none())
        };
        let moves = snapshot.iter().chain(&salvaged).find(differs).map(|_| moves());
        Ok(Self { path, snapshot, salvaged, moves })
    }

    pub fn entry(&self, id: &Id) -> Option<&Entry> {
        let own = self
            .snapshot
            .iter()
            .chain(&self.salvaged)
            .find_map(|snapshot| snapshot.get(id.as_str()));
        own.or_else(|| Some(&self.followed(id)?.recorded[0].entry))
    }

    pub fn followed(&self, id: &Id) -> Option<&MovedEntry> {
        self.moves?.arrival(&self.path, id.as_str())
    }

    pub fn has_left(&self, entry: &Entry) -> bool {
        self.moves.is_some_and(|moves| moves.has_left(&self.path, &entry.id))
    }

    /// Returns `None` if the file holds these results already, or is another book's.
    pub fn update(&self, script: &Script, results: &[ItemResult]) -> Option<(PathBuf, Vec<Entry>)> {
        let entries =
            script.items.iter().zip(results).filter_map(|(item, result)| entry_for(item, result));
        let entries = Vec::from_iter(entries);
        let stays =
            |snapshot: &Snapshot| snapshot.other_owner.is_some() || snapshot.holds(&entries);
        (!self.snapshot.as_ref().is_some_and(stays)).then(|| (self.path.clone(), entries))
    }

    pub fn will_measure(&self, script: &Script, measuring: Measuring) -> bool {
        let has_record = |id| self.entry(id).is_some_and(|entry| entry.measured.is_some());
        script
            .blocks()
            .any(|block| block.kind == Kind::Bench && measuring.measures(has_record(&block.id)))
    }
}

pub fn entry_for(item: &Item, result: &ItemResult) -> Option<Entry> {
    let entry = match (item, &result.product) {
        (Item::Query(query), Product::Value(value)) => {
            Entry::of_value(item.id(), &query.sql, value)
        }
        (_, Product::Block(runs)) => Entry::of_block(item.id(), runs),
        _ => return None,
    };
    let shells = result.shells.runs.iter().map(recording::of_shell).collect();
    Some(Entry {
        recordings: result.recordings.clone(),
        shells,
        shells_read: result.shells.sql_from_files.clone(),
        ..entry
    })
}

fn explain(unreadable: &Unreadable, path: PathBuf) -> (Finding, Problem) {
    let place = |line| Place::in_file(path, line);
    match unreadable {
        Unreadable::Damaged { line, reason } => {
            let problem =
                Problem::new(&place(*line), format!("this snapshot cannot be read: {reason}"));
            (
                Finding::Drift,
                problem.help(
                    "restore it from version control, or run `mdbook-sqlite bless` to record it again",
                ),
            )
        }
        Unreadable::Conflicted { line, .. } => {
            let problem = Problem::new(
                &place(*line),
                "this snapshot cannot be read: it has merge-conflict markers",
            );
            (
                Finding::Drift,
                problem.help(
                    "run `mdbook-sqlite bless`, which compares the outputs \
                with each side of the conflict and records the snapshot again",
                ),
            )
        }
        Unreadable::Foreign => {
            let problem = Problem::new(
                &place(1),
                "this file is not a snapshot, but is at the path of a chapter's snapshot",
            );
            (Finding::Fault, problem.help("move it, or set `snapshots` to another folder"))
        }
        Unreadable::Newer(format) => {
            let problem = Problem::new(
                &place(1),
                format!("this snapshot has format {format}, from a later release of mdbook-sqlite"),
            );
            (Finding::Fault, problem.help("upgrade mdbook-sqlite"))
        }
    }
}
