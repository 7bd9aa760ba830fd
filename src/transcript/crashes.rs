//! A crash at every point of a race.

use std::collections::BTreeSet;

use num_bigint::BigUint;
use serde::{Deserialize, Serialize};

use super::{Error, Trace};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Disaster {
    /// Every process dies, and all that was written stays.
    Kill,
    /// Any of the changes not yet synced may be lost as well.
    PowerCut,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Crashes {
    pub disaster: Disaster,
    /// The setup and the clients' steps, which ran once.
    pub run: Trace,
    /// What those did to the disk, in order. The first row is the start.
    pub rows: Vec<DiskRow>,
    pub possible: BigUint,
    /// Fewer than are possible, if they are a sample.
    pub tried: usize,
    /// How many distinct sets of files those left.
    pub images: usize,
    pub outcomes: Vec<CrashOutcome>,
}

impl Crashes {
    pub fn is_sample(&self) -> bool {
        self.possible != self.tried.into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DiskOperation {
    Start,
    Create,
    Write,
    Truncate,
    Delete,
    Sync,
    SyncFolder,
    /// A commit returned to its program.
    Commit,
}

/// The same thing done to one file, some number of times.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RepeatedOperation {
    pub kind: DiskOperation,
    /// Empty for what is not done to one file.
    pub file: String,
    pub times: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DiskRow {
    pub operations: RepeatedOperation,
    /// The index of the step that did it. `None` at the start, and while connections close.
    pub step: Option<usize>,
    /// What a crash straight after it can leave: the index of an outcome, and a fate.
    pub leaves: Vec<(usize, Fate)>,
}

impl DiskRow {
    pub fn outcomes(&self) -> BTreeSet<usize> {
        self.leaves.iter().map(|(outcome, _)| *outcome).collect()
    }
}

/// How the databases after a crash compare with those of the run that did not crash. Worst is last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Fate {
    /// They are as the last commit to return left them, or as the next one did.
    Intact,
    /// They are as they were before a commit that had returned.
    LostCommit,
    /// They are as no commit left them.
    HalfDone,
    Corrupt,
}

/// The crashes that come after the same number of commits, and for which `finally:` gives the same.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CrashOutcome {
    /// How many commits had returned.
    pub committed: usize,
    /// What the engine found wrong after recovery. `finally:` then does not run.
    pub corruption: Option<Error>,
    pub finally: Trace,
    /// Never empty. There are several only where `finally:` does not show all the harm.
    pub shares: Vec<CrashShare>,
}

impl CrashOutcome {
    pub fn crashes(&self) -> usize {
        self.shares.iter().map(|share| share.crashes).sum()
    }

    /// The share that has the outcome's simplest crash.
    pub fn simplest(&self) -> &CrashShare {
        &self.shares[0]
    }
}

/// The crashes of an outcome that have one fate, and the simplest of them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CrashShare {
    pub fate: Fate,
    pub crashes: usize,
    /// The index of the row at which the simplest crash came.
    pub row: usize,
    /// The changes that it lost.
    pub lost: Vec<RepeatedOperation>,
}
