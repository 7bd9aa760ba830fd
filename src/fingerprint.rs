//! A fast 128-bit hash, to tell whether a state has been seen. It is never stored.

use std::hash::{Hash, Hasher};

use xxhash_rust::xxh3::xxh3_128;

pub type Fingerprint = u128;

pub fn of_bytes(bytes: &[u8]) -> Fingerprint {
    xxh3_128(bytes)
}

pub fn of(value: impl Hash) -> Fingerprint {
    struct Bytes(Vec<u8>);
    impl Hasher for Bytes {
        fn write(&mut self, bytes: &[u8]) {
            self.0.extend_from_slice(bytes);
        }

        fn finish(&self) -> u64 {
            of_bytes(&self.0) as u64
        }
    }
    let mut bytes = Bytes(Vec::with_capacity(256));
    value.hash(&mut bytes);
    of_bytes(&bytes.0)
}
