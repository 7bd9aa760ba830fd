//! Everything that decides what a snapshot holds. A change in this folder reads as drift in every
//! book, so it needs a new [`Format`]; no change outside it does.

pub mod digest;
pub(super) mod file;
pub mod id;
pub mod layout;
mod migration;
pub mod random;
pub mod recording;
pub mod spelling;
pub mod summary;
pub mod text;

/// Every release must go on reading each format that was ever released.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    One = 1,
    Two = 2,
    #[default]
    Three = 3,
}
