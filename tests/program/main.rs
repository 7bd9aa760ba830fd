//! Tests of the real program, with real processes and files. One module for each feature.

mod adopt;
mod benchmarks;
mod blocks;
mod cases;
mod commands;
mod confinement;
mod crashes;
mod databases;
mod deciding_oracle;
mod decisions;
mod documents;
#[cfg(all(postgres, mysql))]
mod engines;
mod exercises;
mod explore;
#[cfg(target_os = "linux")]
mod faults;
mod import;
mod leaks;
mod limits;
mod manual;
mod markdown;
// Our SQLite is linked into every target, and calls these.
#[allow(unsafe_code)]
#[path = "../../src/engine/sqlite/ffi/math.rs"]
mod math;
mod oracle;
mod page;
mod policy;
mod portability;
mod proofs;
mod python;
mod races;
mod readers;
mod review;
mod serve;
#[cfg(unix)]
mod sh;
mod shell;
mod snapshots;
mod support;
mod teaching;
mod translation;
mod values;
#[cfg(unix)]
mod versions;
