//! Locks as the VFS sees them, and which of them stand in each other's way.

use serde::{Deserialize, Serialize};

/// SQLite's five locks on a database file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Level {
    #[default]
    None,
    Shared,
    Reserved,
    Pending,
    Exclusive,
}

impl Level {
    pub fn from_code(code: i32) -> Self {
        match code {
            0 => Self::None,
            1 => Self::Shared,
            2 => Self::Reserved,
            3 => Self::Pending,
            _ => Self::Exclusive,
        }
    }
}

/// The lock slots of a WAL index that a connection holds, one bit each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slots {
    pub shared: u8,
    pub exclusive: u8,
}

impl Slots {
    /// Slot 0 is the writer's.
    pub fn writes(self) -> bool {
        self.exclusive & 1 != 0
    }

    /// Slots 3 to 7 mark readers' snapshots.
    pub fn reads(self) -> bool {
        self.shared >> 3 != 0
    }
}

/// What one connection holds on one database file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holding {
    pub file: String,
    pub level: Level,
    /// Present while the connection has the WAL index mapped.
    pub wal: Option<Slots>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Wanted {
    File(Level),
    Wal(Slots),
}

/// A lock that was asked for and refused.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal {
    pub file: String,
    pub wanted: Wanted,
}

impl Holding {
    /// Whether the refused lock would be refused again because of this holding.
    pub fn blocks(&self, refusal: &Refusal) -> bool {
        self.file == refusal.file
            && match refusal.wanted {
                Wanted::File(Level::None) => false,
                Wanted::File(Level::Shared) => self.level >= Level::Pending,
                Wanted::File(Level::Reserved) => self.level >= Level::Reserved,
                Wanted::File(Level::Pending | Level::Exclusive) => self.level >= Level::Shared,
                Wanted::Wal(wanted) => self.wal.is_some_and(|held| {
                    wanted.exclusive & (held.shared | held.exclusive) != 0
                        || wanted.shared & held.exclusive != 0
                }),
            }
    }
}
