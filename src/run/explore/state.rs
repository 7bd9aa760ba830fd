//! Decides when two orders have reached the same state. A wrong merge here is a false proof.
//!
//! A client is a deterministic process, so its key is what it has been given and has answered, not
//! a list of what it might remember. The rest of the key is what clients share, and what the
//! scheduler knows of them.

use anyhow::Result;

use super::order::Order;
use crate::fingerprint::{self, Fingerprint};
use crate::snapshot::format::digest::{Digester, Hash};
use crate::transcript::{Actor, Form, Held, Trace};

/// Returns `None` if some of the state cannot be seen.
pub fn key(order: &Order<'_>) -> Result<Option<Fingerprint>> {
    let (database, clients) = (&order.scheduler.database, order.scheduler.clients());
    // An open file that has lost its name still has contents and locks, which no folder shows.
    let has_unlinked_file = clients.iter().any(|client| !client.unlinked_files.is_empty());
    if part("unlinked", has_unlinked_file) == Some(true) {
        return Ok(None);
    }
    let Some(files) = database.storage.files() else { return Ok(None) };
    let files = files.fingerprint()?;
    let now = database.history.clock;
    let of_client = |(index, client): (usize, &crate::run::scheduler::Client)| {
        let progress = &order.positions[index];
        let has_ended = order.steps_left(index).is_empty() && client.waiting.is_none();
        // With no step left and nothing held, what the client remembers can never come out.
        let memory = (!has_ended || client.held() != Held::default()).then_some(client.memory);
        let waiting = client.waiting.as_ref().map(|waiting| {
            let earlier = clients
                .iter()
                .flat_map(|other| &other.waiting)
                .filter(|other| other.step < waiting.step);
            (waiting.since, waiting.due, earlier.count(), &waiting.hindered_by)
        });
        fingerprint::of((
            (progress.next, progress.turns_begun, client.is_stopped, client.connections_made),
            client.status().map(|status| (&status.held, &status.holds)),
            part("errors", errors_of(order.scheduler.trace(), Actor::Client(index))),
            part("memory", memory),
            part("time", (waiting, order.alarm(index).map(|alarm| alarm.saturating_sub(now)))),
        ))
    };
    let clients: Vec<_> = clients.iter().enumerate().map(of_client).collect();
    Ok(Some(fingerprint::of((part("files", files), part("time", now), clients))))
}

/// With the feature `incomplete-state-key`, a test leaves each part of the key out in turn, to show
/// that the brute force would notice.
fn part<T>(name: &str, value: T) -> Option<T> {
    let is_left_out = cfg!(feature = "incomplete-state-key")
        && std::env::var("MDBOOK_SQLITE_KEY_WITHOUT").is_ok_and(|part| part == name);
    (!is_left_out).then_some(value)
}

/// Digests which of an actor's steps raised which errors. Sleeps are not counted, because one sleep
/// may be one step or several.
fn errors_of(trace: &Trace, actor: Actor) -> Hash {
    let steps = trace.steps_of(actor).filter(|step| !matches!(step.source.form, Form::Sleep(_)));
    let mut digest = Digester::default();
    digest.list(
        (0..).zip(steps).filter_map(|(rank, step)| Some((rank, step.output.error.as_ref()?))),
        |digest, (rank, error)| {
            digest.number(rank);
            digest.error(error);
        },
    );
    digest.finish()
}

/// An outcome consists of what `finally:` gave, and of each client's errors.
pub fn outcome(trace: &Trace) -> Hash {
    let mut digest = Digester::default();
    digest.answers(trace.steps_of(Actor::Finally));
    digest.list(
        (0..trace.clients.len()).map(|client| errors_of(trace, Actor::Client(client))),
        Digester::bytes,
    );
    digest.finish()
}
