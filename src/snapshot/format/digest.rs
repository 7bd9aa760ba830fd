//! Digests, which cover what a snapshot does not spell out.

use sha2::{Digest, Sha256};

use crate::transcript::Cell;

pub type Hash = [u8; 32];

/// The one encoding in which values are hashed.
#[derive(Clone, Default)]
pub struct Digester(Sha256);

impl Digester {
    pub fn cell(&mut self, cell: Cell<'_>) {
        let (tag, word, bytes): (u8, u64, &[u8]) = match cell {
            Cell::Null => (0, 0, &[]),
            Cell::Integer(number) => (1, number.cast_unsigned(), &[]),
            Cell::Real(number) => (2, number.to_bits(), &[]),
            Cell::Text(bytes) => (3, bytes.len() as u64, bytes),
            Cell::Blob(bytes) => (4, bytes.len() as u64, bytes),
        };
        self.0.update([tag]);
        self.0.update(word.to_le_bytes());
        self.0.update(bytes);
    }

    pub fn finish(self) -> Hash {
        self.0.finalize().into()
    }
}

/// As a snapshot writes it.
pub fn short(hash: &Hash) -> String {
    hex::encode(&hash[..8])
}

pub fn of_bytes(bytes: &[u8]) -> String {
    short(&Sha256::digest(bytes).into())
}
