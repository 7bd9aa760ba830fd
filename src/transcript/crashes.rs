//! A crash at every point of a race.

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
pub enum Deed {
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
pub struct Deeds {
    pub deed: Deed,
    /// Empty for what is not done to one file.
    pub file: String,
    pub times: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DiskRow {
    pub deeds: Deeds,
    /// The index of the step that did it. `None` at the start, and while connections close.
    pub step: Option<usize>,
    /// The outcomes that a crash straight after it can have, by their indexes.
    pub leaves: Vec<usize>,
}

/// The crashes that end alike, and one of them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CrashOutcome {
    pub crashes: usize,
    /// How many commits had returned.
    pub committed: usize,
    /// What the engine found wrong after recovery. `finally:` then does not run.
    pub corruption: Option<Error>,
    pub finally: Trace,
    /// The index of the row at which the one crash came, and what it lost.
    pub row: usize,
    pub lost: Vec<Deeds>,
}
