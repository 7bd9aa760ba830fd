//! Who is in whose way, by the locks that the VFS reported.

use super::Stage;
use crate::locks::Refusal;

impl Stage<'_> {
    /// The other clients whose locks cause a refusal.
    pub(super) fn blockers(&self, seat: usize, refusal: &Refusal) -> Vec<usize> {
        (0..self.trace.clients.len())
            .filter(|&other| other != seat && self.seats[other].blocks(refusal))
            .collect()
    }

    /// `None` if the seat is not waiting.
    pub(super) fn waits_for(&self, seat: usize) -> Option<Vec<usize>> {
        let waiting = self.seats[seat].waiting.as_ref()?;
        Some(
            waiting
                .refusal
                .as_ref()
                .map(|refusal| self.blockers(seat, refusal))
                .unwrap_or_default(),
        )
    }

    /// Whether another waiter is held up by the same client on the same file.
    pub(super) fn has_rival(&self, seat: usize) -> bool {
        let refusal = |seat: usize| self.seats[seat].waiting.as_ref()?.refusal.as_ref();
        let Some(own) = refusal(seat) else { return false };
        let blockers = self.blockers(seat, own);
        (0..self.seats.len()).filter(|&other| other != seat).any(|other| {
            refusal(other).is_some_and(|theirs| {
                theirs.file == own.file
                    && self.blockers(other, theirs).iter().any(|client| blockers.contains(client))
            })
        })
    }
}
