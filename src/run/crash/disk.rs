//! Models which files a crash can leave on a disk, as a pure function of the log.
//!
//! A write or a truncation is safe once its file has been synced, and a creation or a deletion once
//! the folder has been. Until then a power cut may lose it, whole, and independently of any other.

use std::collections::BTreeMap;

use crate::engine::disk::{Bytes, Change, Event, Image};

/// A crash after the first `point` events. It loses the events whose indexes are in `lost`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Crash {
    pub point: usize,
    pub lost: Vec<usize>,
}

/// The disk at one moment: which file has each name, and the bytes of each file.
#[derive(Clone)]
struct DiskState<'a> {
    folder: BTreeMap<&'a str, usize>,
    contents: BTreeMap<usize, Bytes>,
}

pub struct Disk {
    pub start: Image,
    pub events: Vec<Event>,
    /// Each event concerns the file with this number. A file that is created again under an old
    /// name gets a new number. The starting files are numbered first.
    inodes: Vec<Option<usize>>,
    /// From this point on, the event with the same index can no longer be lost.
    safe_at: Vec<usize>,
}

impl Disk {
    pub fn new(start: Image, events: Vec<Event>) -> Self {
        let mut folder: BTreeMap<&str, usize> = start.keys().map(String::as_str).zip(0..).collect();
        let (mut inodes, mut next_inode) = (Vec::new(), start.len());
        let mut safe_at = vec![0; events.len()];
        // The key is an inode, or `None` for the folder.
        let mut unsynced = BTreeMap::<Option<usize>, Vec<usize>>::new();
        for (index, event) in events.iter().enumerate() {
            if let Event::Change(name, Change::Create) = event {
                folder.insert(name, next_inode);
                next_inode += 1;
            }
            let inode = match event {
                Event::Change(name, Change::Delete) => folder.remove(name.as_str()),
                Event::Change(name, _) | Event::Sync(name) => folder.get(name.as_str()).copied(),
                _ => None,
            };
            inodes.push(inode);
            let owner = match event {
                Event::Change(_, Change::Create | Change::Delete) | Event::SyncFolder => None,
                _ if inode.is_some() => inode,
                _ => continue,
            };
            if let Event::Change(..) = event {
                safe_at[index] = usize::MAX;
                unsynced.entry(owner).or_default().push(index);
            } else {
                unsynced
                    .remove(&owner)
                    .into_iter()
                    .flatten()
                    .for_each(|synced| safe_at[synced] = index + 1);
            }
        }
        Self { start, events, inodes, safe_at }
    }

    pub fn at_risk(&self, point: usize) -> Vec<usize> {
        (0..point).filter(|&index| self.safe_at[index] > point).collect()
    }

    /// Returns how many changes are at risk at each point.
    pub fn risk_counts(&self) -> Vec<usize> {
        let mut saved = vec![0; self.events.len() + 1];
        self.safe_at
            .iter()
            .filter(|&&point| point > 0)
            .for_each(|&point| saved.get_mut(point).into_iter().for_each(|count| *count += 1));
        let mut count = 0;
        let later = self.safe_at.iter().zip(&saved[1..]).map(|(safe_at, saved)| {
            count = count + usize::from(*safe_at > 0) - saved;
            count
        });
        [0].into_iter().chain(later).collect()
    }

    /// Yields each crash's index and the files that it leaves, in whichever order is fastest.
    /// What precedes a crash's first loss is applied once, and shared with every later crash.
    pub fn images<'a>(
        &'a self,
        crashes: &'a [Crash],
    ) -> impl Iterator<Item = (usize, Image)> + Send + 'a {
        let kept_until = |crash: &Crash| crash.lost.first().copied().unwrap_or(crash.point);
        let mut crashes: Vec<_> = crashes.iter().enumerate().collect();
        crashes.sort_by_key(|(_, crash)| kept_until(crash));
        let mut shared = DiskState {
            folder: self.start.keys().map(String::as_str).zip(0..).collect(),
            contents: (0..).zip(self.start.values().cloned()).collect(),
        };
        let mut applied = 0;
        crashes.into_iter().map(move |(number, crash)| {
            (applied..kept_until(crash)).for_each(|index| self.apply(index, &mut shared));
            applied = kept_until(crash);
            let mut files = shared.clone();
            let kept =
                (applied..crash.point).filter(|index| crash.lost.binary_search(index).is_err());
            kept.for_each(|index| self.apply(index, &mut files));
            let DiskState { folder, mut contents } = files;
            let file = |(name, inode): (&str, usize)| {
                (name.into(), contents.remove(&inode).unwrap_or_default())
            };
            (number, folder.into_iter().map(file).collect())
        })
    }

    fn apply<'a>(&'a self, index: usize, DiskState { folder, contents }: &mut DiskState<'a>) {
        let (Event::Change(name, change), Some(inode)) = (&self.events[index], self.inodes[index])
        else {
            return;
        };
        let file = contents.entry(inode).or_default();
        match change {
            Change::Create => _ = folder.insert(name, inode),
            Change::Delete => {
                folder.remove(name.as_str());
                contents.remove(&inode);
            }
            _ => file.apply(change),
        }
    }

    pub fn most_bytes(&self) -> usize {
        let mut lengths: BTreeMap<&String, usize> =
            self.start.iter().map(|(name, bytes)| (name, bytes.len())).collect();
        for event in &self.events {
            if let Event::Change(name, Change::Write { offset, bytes }) = event {
                let length = lengths.entry(name).or_default();
                *length = (offset + bytes.len()).max(*length);
            }
        }
        lengths.values().sum()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn change(name: &str, change: Change) -> Event {
        Event::Change(name.into(), change)
    }

    fn write(name: &str, offset: usize, text: &str) -> Event {
        change(name, Change::Write { offset, bytes: text.into() })
    }

    fn images(events: Vec<Event>) -> Vec<String> {
        let disk = Disk::new(Image::from([("db".into(), Bytes::new(b"ab"))]), events);
        let (point, counts) = (disk.events.len(), disk.risk_counts());
        assert!((0..=point).all(|point| disk.at_risk(point).len() == counts[point]));
        let risked = disk.at_risk(point);
        let image = |subset: usize| {
            let lost = (0..)
                .zip(&risked)
                .filter(|(bit, _)| subset >> bit & 1 == 1)
                .map(|(_, index)| *index)
                .collect();
            let crashes = [Crash { point, lost }];
            let files = disk.images(&crashes).flat_map(|(_, image)| image);
            files
                .map(|(name, bytes)| format!("{name}={}", bytes.to_vec().escape_ascii()))
                .collect::<Vec<_>>()
                .join(" ")
        };
        (0..1 << risked.len()).map(image).collect::<BTreeSet<_>>().into_iter().collect()
    }

    #[test]
    fn unsynced_writes_are_lost_in_any_subset_and_leave_zeros() {
        assert_eq!(
            images(vec![write("db", 2, "c"), write("db", 3, "d")]),
            ["db=ab", "db=ab\\x00d", "db=abc", "db=abcd"]
        );
    }

    #[test]
    fn a_sync_saves_only_its_own_files_earlier_changes() {
        let events =
            vec![write("db", 0, "X"), Event::Sync("db".into()), change("db", Change::Truncate(1))];
        assert_eq!(images(events), ["db=X", "db=Xb"]);
        assert_eq!(images(vec![write("db", 0, "X"), Event::SyncFolder]), ["db=Xb", "db=ab"]);
    }

    #[test]
    fn a_new_file_needs_a_sync_of_the_folder() {
        let made = vec![change("j", Change::Create), write("j", 0, "1"), Event::Sync("j".into())];
        assert_eq!(images(made.clone()), ["db=ab", "db=ab j=1"]);
        assert_eq!(images([made, vec![Event::SyncFolder]].concat()), ["db=ab j=1"]);
    }

    #[test]
    fn a_file_made_again_is_another_file() {
        let events =
            vec![change("db", Change::Delete), change("db", Change::Create), write("db", 0, "Z")];
        assert_eq!(images(events), ["", "db=", "db=Z", "db=ab"]);
    }
}
