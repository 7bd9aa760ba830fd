//! `random()` and `randomblob()` from a seeded stream. SQLite's own generator also serves its
//! journals, so any extra write would shift it.
//!
//! The numbers end up in snapshots, so the generator and its use are part of the snapshot format.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};
use rusqlite::functions::FunctionFlags;
use rusqlite::{Connection, Result, ffi};
use sha2::{Digest, Sha256};

use super::plain_failure;
use crate::ffi::value::integer;
use crate::limits::Limits;

#[derive(Clone)]
pub struct Random(Arc<Mutex<ChaCha8Rng>>);

impl Random {
    pub fn new(seed: [u8; 32]) -> Self {
        Self(Arc::new(Mutex::new(ChaCha8Rng::from_seed(seed))))
    }

    fn stream(&self) -> MutexGuard<'_, ChaCha8Rng> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Draws from a stream named by `key` until the loan is dropped, so that a value in prose
    /// never shifts the numbers that blocks get.
    pub fn lend(&self, key: &str) -> Loan<'_> {
        let mut stream = self.stream();
        let seed = Sha256::new().chain_update(stream.get_seed()).chain_update(key).finalize();
        Loan {
            random: self,
            own: std::mem::replace(&mut *stream, ChaCha8Rng::from_seed(seed.into())),
        }
    }

    pub(super) fn register(&self, connection: &Connection, limits: &Limits) -> Result<()> {
        /// SQLite's default `SQLITE_MAX_LENGTH`.
        const LONGEST_BLOB: u64 = 1_000_000_000;
        let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_INNOCUOUS;
        let random = self.clone();
        // Like the real one, never the smallest integer, on which `abs()` fails.
        connection.create_scalar_function(c"random", 0, flags, move |_| {
            Ok(random.stream().next_u64().cast_signed().max(-i64::MAX))
        })?;
        let (random, memory) = (self.clone(), limits.memory_bytes());
        connection.create_scalar_function(c"randomblob", 1, flags, move |context| {
            match integer(&context[0]).max(1).cast_unsigned() {
                length if length > LONGEST_BLOB => Err(plain_failure(ffi::SQLITE_TOOBIG)),
                length if length > memory => Err(plain_failure(ffi::SQLITE_NOMEM)),
                length => {
                    let mut blob = vec![0; length as usize];
                    random.stream().fill_bytes(&mut blob);
                    Ok(blob)
                }
            }
        })
    }
}

pub struct Loan<'a> {
    random: &'a Random,
    own: ChaCha8Rng,
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        std::mem::swap(&mut *self.random.stream(), &mut self.own);
    }
}
