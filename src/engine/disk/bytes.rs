//! A file's bytes, in shared chunks, so that copying, comparing and fingerprinting cost little more
//! than what has changed.

use std::sync::Arc;

use super::Change;
use crate::fingerprint::{self, Fingerprint};

const CHUNK: usize = 16 << 10;

/// Every chunk but the last is full, so equal bytes have equal chunks.
#[derive(Clone, Default)]
pub struct Bytes(Vec<(Fingerprint, Arc<Vec<u8>>)>);

impl Bytes {
    pub fn new(bytes: &[u8]) -> Self {
        Self(
            bytes
                .chunks(CHUNK)
                .map(|chunk| (fingerprint::of_bytes(chunk), Arc::new(chunk.into())))
                .collect(),
        )
    }

    pub fn len(&self) -> usize {
        self.0.last().map_or(0, |(_, last)| (self.0.len() - 1) * CHUNK + last.len())
    }

    pub fn first(&self) -> Option<u8> {
        self.0.first().map(|(_, chunk)| chunk[0])
    }

    #[cfg(test)]
    pub fn to_vec(&self) -> Vec<u8> {
        self.0.iter().flat_map(|(_, chunk)| chunk.iter().copied()).collect()
    }

    pub fn fingerprint(&self) -> Fingerprint {
        fingerprint::of(self.0.iter().map(|(own, _)| *own).collect::<Vec<_>>())
    }

    /// Yields the offset and bytes of each chunk that differs from `old`.
    pub fn chunks_unlike<'a>(&'a self, old: &'a Self) -> impl Iterator<Item = (usize, &'a [u8])> {
        let is_new = |(index, (own, _)): &(usize, &(Fingerprint, _))| {
            old.0.get(*index).is_none_or(|(old, _)| old != own)
        };
        self.0
            .iter()
            .enumerate()
            .filter(is_new)
            .map(|(index, (_, chunk))| (index * CHUNK, chunk.as_slice()))
    }

    pub fn apply(&mut self, change: &Change) {
        match change {
            Change::Truncate(length) => self.resize(*length),
            Change::Write { offset, bytes } => {
                self.resize(self.len().max(offset + bytes.len()));
                let (mut at, mut rest) = (*offset, bytes.as_slice());
                while let Some(part) = rest
                    .split_off(..rest.len().min(CHUNK - at % CHUNK))
                    .filter(|part| !part.is_empty())
                {
                    self.edit(at / CHUNK, |chunk| {
                        chunk[at % CHUNK..][..part.len()].copy_from_slice(part)
                    });
                    at += part.len();
                }
            }
            Change::Create | Change::Delete => {}
        }
    }

    fn resize(&mut self, length: usize) {
        let first_changed = self.len().min(length) / CHUNK;
        if length != self.len() {
            self.0.resize_with(length.div_ceil(CHUNK), Default::default);
            for index in first_changed..self.0.len() {
                self.edit(index, |chunk| chunk.resize(CHUNK.min(length - index * CHUNK), 0));
            }
        }
    }

    fn edit(&mut self, index: usize, edit: impl FnOnce(&mut Vec<u8>)) {
        let (own, chunk) = &mut self.0[index];
        edit(Arc::make_mut(chunk));
        *own = fingerprint::of_bytes(chunk);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn chunks_behave_as_one_vector(changes in prop::collection::vec((0..8_usize, 0..2_usize, 0..3 * CHUNK, any::<u8>()), 1..12)) {
            let (mut chunked, mut plain) = (Bytes::default(), Vec::new());
            for (halves, nudge, length, byte) in changes {
                let offset = halves * CHUNK / 2 + nudge;
                if byte % 4 == 0 {
                    chunked.apply(&Change::Truncate(offset));
                    plain.resize(offset, 0);
                } else {
                    chunked.apply(&Change::Write { offset, bytes: vec![byte; length] });
                    plain.resize(plain.len().max(offset + length), 0);
                    plain[offset..][..length].fill(byte);
                }
                prop_assert!(chunked.to_vec() == plain);
                prop_assert_eq!(chunked.fingerprint(), Bytes::new(&plain).fingerprint());
            }
        }
    }
}
