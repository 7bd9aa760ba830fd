//! Facts stored beside a block's output, so that a change can be described without parsing it.

use serde::{Deserialize, Serialize};

use super::{digest, text};
use crate::transcript::{Run, Source, StepResult};

/// A result that has more rows than are shown.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CutResult {
    pub rows: u64,
    /// The digest covers the rows that are not shown.
    digest: String,
}

/// Hashes all that the output shows, but not the SQL that it quotes.
pub fn digest_of_shown(runs: &[Run]) -> String {
    digest::of_bytes(text::shown_results(runs).as_bytes())
}

/// Each cut result comes with its step, and with how many of its rows are shown.
pub fn cut_results(runs: &[Run]) -> impl Iterator<Item = (&Source, usize, CutResult)> {
    fn cut(step: &StepResult) -> Option<(&Source, usize, CutResult)> {
        let table = step.output.table.as_ref()?;
        let (shown, digest) = (table.rows.len(), table.more_digest.clone()?);
        Some((&step.source, shown, CutResult { rows: shown as u64 + table.more, digest }))
    }
    runs.iter().flat_map(Run::traces).flat_map(|trace| &trace.steps).filter_map(cut)
}
