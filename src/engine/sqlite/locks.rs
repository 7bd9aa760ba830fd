//! SQLite's locks as the VFS sees them, and which of them conflict.

use crate::engine::Locks;
use crate::transcript::Lock;

/// This many bytes of a WAL index precede its hash tables: two headers and the read marks.
pub const WAL_INDEX_HEADER: usize = 136;
/// These bytes of that header exist only to be locked.
pub const WAL_INDEX_LOCKS: std::ops::Range<u64> = 120..128;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Slots {
    pub shared: u8,
    pub exclusive: u8,
}

impl Slots {
    /// Slot 0 is the writer's.
    pub fn writes(self) -> bool {
        self.exclusive & 1 != 0
    }

    /// Slot 1 is the checkpointer's. Recovery takes it too, along with slot 2.
    pub fn checkpoints(self) -> bool {
        self.exclusive & 0b110 == 0b010
    }

    /// Slots 3 to 7 mark readers' snapshots.
    pub fn reads(self) -> bool {
        self.shared >> 3 != 0
    }
}

/// The locks that one connection holds on one database file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Holding {
    pub file: String,
    pub level: Level,
    /// This is `Some` while the connection has the WAL index mapped.
    pub wal: Option<Slots>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockRequest {
    File(Level),
    Wal(Slots),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub file: String,
    pub wanted: LockRequest,
}

// The low 16 bits of `Locks` are a WAL index's shared slots, then its exclusive slots.
const AT_LEAST_SHARED: u32 = 1 << 16;
const AT_LEAST_RESERVED: u32 = 1 << 17;
const AT_LEAST_PENDING: u32 = 1 << 18;
/// This lock refuses nobody. It tells a newcomer that the WAL index need not be rebuilt.
const HAS_WAL_INDEX: u32 = 1 << 19;

impl Holding {
    pub fn locks(&self) -> Locks {
        let levels = [
            (Level::Shared, AT_LEAST_SHARED),
            (Level::Reserved, AT_LEAST_RESERVED),
            (Level::Pending, AT_LEAST_PENDING),
        ];
        let file: u32 =
            levels.iter().filter(|(level, _)| self.level >= *level).map(|(_, bit)| bit).sum();
        let Slots { shared, exclusive } = self.wal.unwrap_or_default();
        let index = self.wal.map_or(0, |_| HAS_WAL_INDEX);
        Locks {
            resource: self.file.clone(),
            bits: file | index | u32::from(shared) | u32::from(exclusive) << 8,
        }
    }

    /// In WAL mode every connection keeps SHARED on the file, so the index's locks matter instead.
    pub fn shown(&self) -> Lock {
        match (self.level, self.wal) {
            (Level::Exclusive, _) | (Level::Pending, Some(_)) => Lock::Exclusive,
            (_, Some(slots)) if slots.writes() => Lock::WalWrite,
            (_, Some(slots)) if slots.reads() => Lock::WalRead,
            (_, Some(_)) | (Level::None, None) => Lock::None,
            (Level::Shared, None) => Lock::Shared,
            (Level::Reserved, None) => Lock::Reserved,
            (Level::Pending, None) => Lock::Pending,
        }
    }
}

impl Refusal {
    /// Any one of these locks, held by another connection, would cause the same refusal.
    pub fn causes(&self) -> Locks {
        let bits = match self.wanted {
            LockRequest::File(Level::None) => 0,
            LockRequest::File(Level::Shared) => AT_LEAST_PENDING,
            LockRequest::File(Level::Reserved) => AT_LEAST_RESERVED,
            LockRequest::File(Level::Pending | Level::Exclusive) => AT_LEAST_SHARED,
            LockRequest::Wal(Slots { shared, exclusive }) => {
                u32::from(exclusive) | u32::from(shared | exclusive) << 8
            }
        };
        Locks { resource: self.file.clone(), bits }
    }
}
