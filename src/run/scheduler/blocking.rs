//! Works out which clients block which, from the locks that the engine reported.

use super::Scheduler;
use super::client::Waiting;
use crate::engine::Locks;

impl Scheduler<'_> {
    pub(super) fn blockers(&self, client: usize, locks: &[Locks]) -> Vec<usize> {
        (0..self.trace.clients.len())
            .filter(|&other| other != client && self.clients[other].holds_any(locks))
            .collect()
    }

    /// Returns the clients that block this client, or `None` if it is not waiting.
    pub(super) fn waits_for(&self, client: usize) -> Option<Vec<usize>> {
        Some(self.blockers(client, &self.clients[client].waiting.as_ref()?.hindered_by))
    }

    /// Says whether the client waits, though nothing blocks it any more.
    pub(super) fn is_freed(&self, client: usize) -> bool {
        // A prepared transaction holds locks, and is no client.
        let is_freed = |waiting: &Waiting| match waiting.is_queued {
            true => waiting.hindered_by.is_empty(),
            false => self.blockers(client, &waiting.hindered_by).is_empty(),
        };
        self.clients[client].waiting.as_ref().is_some_and(is_freed)
    }

    /// Says whether another waiter is held up by the same client on the same resource.
    pub(super) fn has_rival(&self, client: usize) -> bool {
        let obstacles = |client: usize| {
            let locks =
                self.clients[client].waiting.iter().flat_map(|waiting| &waiting.hindered_by);
            locks.flat_map(move |locks| {
                let blockers = self.blockers(client, std::slice::from_ref(locks));
                blockers.into_iter().map(|blocker| (&locks.resource, blocker))
            })
        };
        let mut others =
            (0..self.clients.len()).filter(|&other| other != client).flat_map(obstacles);
        others.any(|theirs| obstacles(client).any(|own| own == theirs))
    }
}
