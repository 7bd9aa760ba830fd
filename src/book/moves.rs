//! Follows blocks that have moved to another chapter, or whose chapter has a new name.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};

use super::chapter::scan;
use super::origin::Origin;
use super::{Book, Chapter};
use crate::script::ids_of;
use crate::snapshot::{Entry, Format, Orphan};

/// An entry, from the snapshot of the chapter where its block used to be.
#[derive(Clone)]
pub struct Followed {
    pub entry: Entry,
    pub format: Format,
    pub from: PathBuf,
}

/// Each map goes by a snapshot's path, and an id.
#[derive(Default)]
pub struct Moves {
    arrivals: HashMap<(PathBuf, String), Followed>,
    departures: HashSet<(PathBuf, String)>,
}

/// Without its rank among identical blocks, which a move can change.
fn unranked(id: &str) -> String {
    id.split(" #").next().unwrap_or(id).into()
}

impl Moves {
    pub fn find(book: &Book, chapters: &[Chapter]) -> Self {
        let owners = chapters.iter().map(|chapter| {
            let path = book.settings.source.join(&chapter.path);
            let scan = scan(&path, &chapter.content, &Origin::new(&path, &chapter.content));
            (
                book.store.path_of(&chapter.path),
                ids_of(scan.sites.iter().filter_map(|site| site.found.as_ref())),
            )
        });
        let orphans = book.store.orphans(chapters.iter().map(|chapter| chapter.path.as_path()));
        let orphans = orphans
            .into_iter()
            .map(|(Orphan::Ours(path) | Orphan::Unclaimed(path))| (path, Vec::new()));
        let (mut strays, mut unrecorded) = (HashMap::<_, VecDeque<_>>::new(), Vec::new());
        for (path, ids) in owners.chain(orphans) {
            let Some(snapshot) = book
                .store
                .load(&path)
                .ok()
                .and_then(Result::ok)
                .filter(|snapshot| snapshot.other_owner.is_none())
            else {
                continue;
            };
            let ids: Vec<_> = ids.iter().map(|id| id.as_str()).collect();
            let in_use: HashSet<_> = ids.iter().copied().collect();
            for entry in
                snapshot.entries().iter().filter(|entry| !in_use.contains(entry.id.as_str()))
            {
                let followed = Followed {
                    entry: entry.clone(),
                    format: snapshot.format(),
                    from: path.clone(),
                };
                strays.entry(unranked(&entry.id)).or_default().push_back(followed);
            }
            unrecorded.extend(
                ids.iter()
                    .filter(|id| snapshot.get(id).is_none())
                    .map(|id| (path.clone(), (*id).to_owned())),
            );
        }
        let mut moves = Self::default();
        for (path, id) in unrecorded {
            if let Some(followed) = strays.get_mut(&unranked(&id)).and_then(VecDeque::pop_front) {
                moves.departures.insert((followed.from.clone(), followed.entry.id.clone()));
                moves.arrivals.insert((path, id), followed);
            }
        }
        moves
    }

    pub fn arrival(&self, snapshot: &Path, id: &str) -> Option<&Followed> {
        self.arrivals.get(&(snapshot.into(), id.into()))
    }

    pub fn has_left(&self, snapshot: &Path, id: &str) -> bool {
        self.departures.contains(&(snapshot.into(), id.into()))
    }
}
