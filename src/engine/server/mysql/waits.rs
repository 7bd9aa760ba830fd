//! Reads who waits for whom from MySQL's `performance_schema`.

use std::time::{Duration, Instant};

use anyhow::Result;
use regex::regex;

use super::wire::Wire;
use crate::engine::server::{LockWait, SessionId, Waits};

/// A statement that a session is at work on.
#[derive(Clone, Copy)]
pub struct Sent {
    /// We look for a wait only from this time on.
    slow_at: Instant,
    /// The server counts in whole seconds, so the exact `.timeout` is kept here.
    exact_timeout: Option<Duration>,
    /// `GET_LOCK` has a timeout of its own, which only the statement's text shows.
    named_lock_timeout: Option<Duration>,
}

impl Sent {
    pub fn new(sql: &str, exact_timeout: Option<Duration>) -> Self {
        // Such a statement would see the locks of our own queries.
        let watches_locks =
            regex!(r"(?i)metadata_locks|table_lock_waits|table_handles|processlist").is_match(sql);
        let seconds =
            regex!(r"(?is)\bGET_LOCK\s*\((?:'[^']*'|\([^()]*\)|[^(),])*,\s*(\d+(?:\.\d*)?)\s*\)")
                .captures(sql);
        let seconds = seconds.and_then(|found| found[1].parse::<f64>().ok());
        Self {
            slow_at: Instant::now() + Duration::from_millis(if watches_locks { 1000 } else { 1 }),
            exact_timeout,
            named_lock_timeout: seconds.map(|seconds| Duration::from_secs(seconds.round() as u64)),
        }
    }

    pub fn is_slow(&self) -> bool {
        Instant::now() >= self.slow_at
    }
}

/// Each kind of metadata lock excludes the kinds beside it. `EXCLUSIVE` excludes all.
const CONFLICTS: [(&str, &str); 5] = [
    (
        "SHARED_NO_READ_WRITE",
        "SHARED_READ SHARED_WRITE SHARED_WRITE_LOW_PRIO SHARED_UPGRADABLE SHARED_READ_ONLY SHARED_NO_WRITE SHARED_NO_READ_WRITE",
    ),
    ("SHARED_NO_WRITE", "SHARED_WRITE SHARED_WRITE_LOW_PRIO SHARED_UPGRADABLE SHARED_NO_WRITE"),
    ("SHARED_READ_ONLY", "SHARED_WRITE SHARED_WRITE_LOW_PRIO"),
    ("SHARED_UPGRADABLE", "SHARED_UPGRADABLE"),
    ("INTENTION_EXCLUSIVE", "SHARED"),
];

fn excludes(one: &str, other: &str) -> bool {
    one == "EXCLUSIVE"
        || CONFLICTS
            .iter()
            .any(|(kind, others)| *kind == one && others.split(' ').any(|kind| kind == other))
}

pub fn read(monitor: &mut Wire, busy: &[(SessionId, Sent)]) -> Result<Waits> {
    let mut rows =
        if busy.is_empty() { Vec::new() } else { monitor.texts(include_str!("sql/waits.sql"))? };
    // A lock still reads as pending for a moment after it is granted, so only a conflict counts.
    rows.retain(|row| match (row[2].as_str(), &row[3], &row[4]) {
        ("row" | "table", ..) => true,
        ("queued", wanted, _) if wanted == "SHARED_HIGH_PRIO" => false,
        (_, wanted, other) => excludes(wanted, other) || excludes(other, wanted),
    });
    let mut waits = Waits::new();
    for (session, sent) in busy {
        let of_kind = |kind: &'static str| {
            let own = rows.iter().filter(|row| row[0] == session.to_string() && row[2] == kind);
            let blockers: std::collections::BTreeSet<_> =
                own.filter_map(|row| row[1].parse().ok()).collect();
            (!blockers.is_empty()).then(|| (kind, Vec::from_iter(blockers)))
        };
        // A session that no holder blocks is queued behind another waiter.
        let Some((kind, blockers)) =
            ["row", "named", "metadata", "table", "queued"].into_iter().find_map(of_kind)
        else {
            continue;
        };
        let timeout = match kind {
            "named" => sent.named_lock_timeout,
            "row" => setting(monitor, *session, "innodb_lock_wait_timeout", sent)?,
            _ => setting(monitor, *session, "lock_wait_timeout", sent)?,
        };
        waits.insert(*session, LockWait { blockers, timeout, gives_up_quietly: kind == "named" });
    }
    Ok(waits)
}

fn setting(
    monitor: &mut Wire,
    session: SessionId,
    name: &str,
    sent: &Sent,
) -> Result<Option<Duration>> {
    let seconds = monitor.texts(&format!(
        "SELECT variable_value FROM performance_schema.variables_by_thread JOIN performance_schema.threads USING (thread_id)
         WHERE processlist_id = {session} AND variable_name = '{name}'"
    ))?;
    let seconds = seconds.concat().concat().parse::<u64>().ok();
    let is_in_force =
        |exact: &Duration| Some((exact.as_millis() as u64).div_ceil(1000).max(1)) == seconds;
    Ok(sent.exact_timeout.filter(is_in_force).or(seconds.map(Duration::from_secs)))
}
