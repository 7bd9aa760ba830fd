//! Follows blocks that have moved to another chapter, or whose chapter has a new name.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};

use crate::chapter::ChapterText;
use crate::markdown;
use crate::script::ids_of;
use crate::snapshot::format::id::unranked;
use crate::snapshot::{EntryVersion, Orphan, Store, recorded_in};

#[derive(Clone)]
pub struct MovedEntry {
    /// There is at least one version. Each side of a merge conflict may have its own.
    pub recorded: Vec<EntryVersion>,
    pub from: PathBuf,
}

/// Each key is a snapshot's path and an id.
#[derive(Default)]
pub struct Moves {
    arrivals: HashMap<(PathBuf, String), MovedEntry>,
    departures: HashSet<(PathBuf, String)>,
}

impl Moves {
    pub fn find(store: &Store, source: &Path, chapters: &[ChapterText]) -> Self {
        let owners = chapters.iter().map(|chapter| {
            let scan = markdown::scan_file(&source.join(&chapter.path), &chapter.content, source);
            (
                store.path_of(&chapter.path),
                ids_of(scan.sites.iter().filter_map(|site| site.found.as_ref())),
            )
        });
        let orphans = store.orphans(chapters.iter().map(|chapter| chapter.path.as_path()));
        let orphans = orphans
            .into_iter()
            .map(|(Orphan::Ours(path) | Orphan::Unclaimed(path))| (path, Vec::new()));
        let (mut strays, mut unrecorded) = (HashMap::<_, VecDeque<_>>::new(), Vec::new());
        for (path, ids) in owners.chain(orphans) {
            let mut versions = store.versions(&path);
            versions.retain(|version| version.other_owner.is_none());
            let mut seen: HashSet<_> = ids.iter().map(|id| id.as_str()).collect();
            for entry in versions.iter().flat_map(|version| version.entries()) {
                if seen.insert(&entry.id) {
                    let followed = MovedEntry {
                        recorded: recorded_in(&versions, &entry.id),
                        from: path.clone(),
                    };
                    strays.entry(unranked(&entry.id).to_owned()).or_default().push_back(followed);
                }
            }
            let is_unrecorded = |id: &&str| {
                !versions.is_empty() && versions.iter().all(|version| version.get(id).is_none())
            };
            let ids = ids.iter().map(|id| id.as_str()).filter(is_unrecorded);
            unrecorded.extend(ids.map(|id| (path.clone(), id.to_owned())));
        }
        let mut moves = Self::default();
        for (path, id) in unrecorded {
            if let Some(followed) = strays.get_mut(unranked(&id)).and_then(VecDeque::pop_front) {
                moves
                    .departures
                    .insert((followed.from.clone(), followed.recorded[0].entry.id.clone()));
                moves.arrivals.insert((path, id), followed);
            }
        }
        moves
    }

    pub fn arrival(&self, snapshot: &Path, id: &str) -> Option<&MovedEntry> {
        self.arrivals.get(&(snapshot.into(), id.into()))
    }

    pub fn has_left(&self, snapshot: &Path, id: &str) -> bool {
        self.departures.contains(&(snapshot.into(), id.into()))
    }
}
