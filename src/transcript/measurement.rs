//! A benchmark's numbers.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measurement {
    pub date: String,
    pub machine: String,
    pub file_system: String,
    pub sqlite: String,
    pub runs: u32,
    #[serde(rename = "case")]
    pub cases: Vec<CaseResult>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CaseResult {
    pub name: String,
    pub median_ms: f64,
    pub min_ms: f64,
    pub max_ms: f64,
    pub syncs: u64,
    pub files_created: u64,
    pub bytes_written: u64,
}

impl Measurement {
    pub fn has_same_counts(&self, other: &Self) -> bool {
        fn counts(case: &CaseResult) -> (&str, u64, u64, u64) {
            (&case.name, case.syncs, case.files_created, case.bytes_written)
        }
        self.cases.iter().map(counts).eq(other.cases.iter().map(counts))
    }

    pub fn fastest_ms(&self) -> f64 {
        self.cases.iter().map(|case| case.median_ms).fold(f64::INFINITY, f64::min)
    }
}
