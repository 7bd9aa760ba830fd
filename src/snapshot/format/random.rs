//! The streams behind `random()`, whose numbers end up in snapshots.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};
use sha2::{Digest, Sha256};

pub type Seed = [u8; 32];

/// Derives the seed for a client's `nth` process, on a database copied `generation` times.
pub fn seed(setting: i64, generation: u32, client: &str, nth: u32) -> Seed {
    Sha256::digest(format!("{setting} {generation} {nth} {client}")).into()
}

pub struct Stream(ChaCha8Rng);

impl Stream {
    pub fn new(seed: Seed) -> Self {
        Self(ChaCha8Rng::from_seed(seed))
    }

    /// Derives another stream, which does not depend on how far this one has come.
    pub fn named(&self, key: &str) -> Self {
        Self::new(Sha256::new().chain_update(self.0.get_seed()).chain_update(key).finalize().into())
    }

    /// Like SQLite's `random()`, this avoids the smallest integer, on which `abs()` fails.
    pub fn integer(&mut self) -> i64 {
        self.0.next_u64().cast_signed().max(-i64::MAX)
    }

    pub fn blob(&mut self, length: usize) -> Vec<u8> {
        let mut blob = vec![0; length];
        self.0.fill_bytes(&mut blob);
        blob
    }
}
