//! Chooses the crashes to try: every kill, and every power cut or else a fixed sample of them.

use std::collections::BTreeSet;

use num_bigint::BigUint;

use super::disk::{Crash, Disk};
use crate::engine::disk::{Change, Event};
use crate::snapshot::format::random::Stream;
use crate::transcript::Disaster;

const MOST_TRIED_IN_FULL: usize = 20_000;
const LARGEST_SAMPLE: usize = 2_000;
const SMALLEST_SAMPLE: usize = 64;
/// One race may write and recover about this many bytes of images.
const BYTE_BUDGET: usize = 1 << 30;

/// Returns the crashes to try, and how many are possible in all.
pub fn crashes(disk: &Disk, disaster: Disaster) -> (Vec<Crash>, BigUint) {
    if disaster == Disaster::Kill {
        let kills = (0..=disk.events.len()).map(|point| Crash { point, lost: Vec::new() });
        return (kills.collect(), (disk.events.len() + 1).into());
    }
    let possible: BigUint =
        disk.risk_counts().into_iter().map(|count| BigUint::from(1_u8) << count).sum();
    let affordable = (BYTE_BUDGET / disk.most_bytes().max(1)).max(SMALLEST_SAMPLE);
    if possible > affordable.min(MOST_TRIED_IN_FULL).into() {
        return (sample(disk, affordable.min(LARGEST_SAMPLE)), possible);
    }
    let every_subset = |point| {
        let risked = disk.at_risk(point);
        (0..1_usize << risked.len()).map(move |subset| {
            let lost = (0..).zip(&risked).filter(|(bit, _)| subset >> bit & 1 == 1);
            Crash { point, lost: lost.map(|(_, index)| *index).collect() }
        })
    };
    ((0..=disk.events.len()).flat_map(every_subset).collect(), possible)
}

/// The sample leans to where faults lie: at syncs and commits, losing all, one, or all but one.
fn sample(disk: &Disk, size: usize) -> Vec<Crash> {
    let last = disk.events.len();
    let landmarks = disk
        .events
        .iter()
        .enumerate()
        .filter(|(_, event)| !matches!(event, Event::Change(_, Change::Write { .. })));
    let landmarks: Vec<usize> =
        landmarks.flat_map(|(index, _)| [index, index + 1]).chain([last]).collect();
    let mut stream = Stream::new([0; 32]);
    let mut below = |bound: usize| (stream.integer().unsigned_abs() % bound.max(1) as u64) as usize;
    let mut chosen = BTreeSet::from([
        Crash { point: last, lost: Vec::new() },
        Crash { point: last, lost: disk.at_risk(last) },
    ]);
    for _ in 0..8 * size {
        if chosen.len() == size {
            break;
        }
        let point = if below(2) == 0 { landmarks[below(landmarks.len())] } else { below(last + 1) };
        let mut lost = disk.at_risk(point);
        let picked = lost.get(below(lost.len())).copied();
        match below(6) {
            0 => lost.clear(),
            1 => {}
            2 => lost.retain(|index| Some(*index) == picked),
            3 => lost.retain(|index| Some(*index) != picked),
            _ => lost.retain(|_| below(2) == 0),
        }
        chosen.insert(Crash { point, lost });
    }
    chosen.into_iter().collect()
}
