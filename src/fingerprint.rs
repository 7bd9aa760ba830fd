//! A fast 128-bit hash, to tell whether something has been seen. No snapshot stores it.

use std::hash::Hash;

use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

pub type Fingerprint = u128;

pub fn of_bytes(bytes: &[u8]) -> Fingerprint {
    xxh3_128(bytes)
}

pub fn of(value: impl Hash) -> Fingerprint {
    let mut hasher = Xxh3Default::new();
    value.hash(&mut hasher);
    hasher.digest128()
}
