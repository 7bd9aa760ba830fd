//! Gives a letter to each thing that a crash can leave: a fate, with what `finally:` then shows.
//! A letter means the same in every variant of a block, and after any number of commits.

use std::collections::{BTreeSet, HashMap};

use crate::snapshot::format::digest::{Digester, Hash};
use crate::transcript::{Content, CrashOutcome, CrashShare, Crashes, Fate, Run};

/// One state that crashes can leave, with the crashes of one variant that leave it.
pub struct Aftermath<'a> {
    pub letter: String,
    pub crashes: usize,
    pub committed: BTreeSet<usize>,
    /// The outcome and the share are those of the simplest crash.
    pub outcome: &'a CrashOutcome,
    pub share: &'a CrashShare,
}

impl Aftermath<'_> {
    pub fn fails_check(&self) -> bool {
        self.outcome.finally.fails_check()
    }

    pub fn is_harmful(&self) -> bool {
        self.share.fate != Fate::Intact || self.outcome.finally.errors().next().is_some()
    }
}

pub struct Aftermaths<'a> {
    pub crashes: &'a Crashes,
    /// The aftermaths are in the order of their letters.
    pub all: Vec<Aftermath<'a>>,
    index_of: HashMap<(usize, Fate), usize>,
}

impl<'a> Aftermaths<'a> {
    pub fn of(runs: &'a [Run]) -> Vec<Self> {
        let mut letters = HashMap::new();
        let crashes = runs.iter().filter_map(|run| match &run.content {
            Content::Crash(crashes) => Some(&**crashes),
            _ => None,
        });
        crashes.map(|crashes| Self::lettered(crashes, &mut letters)).collect()
    }

    fn lettered(crashes: &'a Crashes, letters: &mut HashMap<(Fate, Hash), usize>) -> Self {
        let mut shares = Vec::new();
        for (index, outcome) in crashes.outcomes.iter().enumerate() {
            let mut digest = Digester::default();
            digest.answers(&outcome.finally.steps);
            let shown = digest.finish();
            shares.extend(outcome.shares.iter().map(|share| ((share.fate, shown), index, share)));
        }
        // Harmless fates get the first letters. A stable sort keeps the simplest crash first.
        shares.sort_by_key(|((fate, _), ..)| *fate);
        let number = |(meaning, index, share)| {
            let next = letters.len();
            (*letters.entry(meaning).or_insert(next), index, share)
        };
        let mut shares: Vec<(usize, usize, &CrashShare)> = shares.into_iter().map(number).collect();
        shares.sort_by_key(|(number, ..)| *number);

        let mut own = Self { crashes, all: Vec::new(), index_of: HashMap::new() };
        for alike in shares.chunk_by(|one, other| one.0 == other.0) {
            let (number, first, share) = alike[0];
            own.index_of.extend(
                alike.iter().map(|(_, index, share)| ((*index, share.fate), own.all.len())),
            );
            own.all.push(Aftermath {
                letter: letter(number),
                crashes: alike.iter().map(|(.., share)| share.crashes).sum(),
                committed: alike
                    .iter()
                    .map(|(_, index, _)| crashes.outcomes[*index].committed)
                    .collect(),
                outcome: &crashes.outcomes[first],
                share,
            });
        }
        own
    }

    /// Returns what a crash straight after this disk row can leave, from best to worst.
    pub fn at_row(&self, row: usize) -> Vec<&Aftermath<'a>> {
        let leaves = self.crashes.rows[row].leaves.iter();
        let indexes: BTreeSet<_> = leaves.map(|leaf| (leaf.1, self.index_of[leaf])).collect();
        indexes.into_iter().map(|(_, index)| &self.all[index]).collect()
    }

    pub fn harms(&self) -> BTreeSet<Fate> {
        self.all
            .iter()
            .map(|aftermath| aftermath.share.fate)
            .filter(|fate| *fate != Fate::Intact)
            .collect()
    }
}

fn letter(index: usize) -> String {
    let letter = char::from(b'a' + (index % 26) as u8);
    if index < 26 { letter.into() } else { format!("{letter}{}", index / 26 + 1) }
}
