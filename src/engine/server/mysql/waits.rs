//! Reads who waits for whom from MySQL's `performance_schema`.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use mysql::Conn;
use mysql::prelude::Queryable;

use crate::engine::server::{LockWait, SessionId};

/// MySQL lists an implicit row lock under the thread that ran into it, so the holder's thread is
/// taken from its table lock.
const ROW_WAITS: &str = "SELECT DISTINCT waiter.processlist_id, holder.processlist_id
    FROM performance_schema.data_lock_waits AS w
    JOIN performance_schema.data_locks AS l ON l.engine_transaction_id = w.blocking_engine_transaction_id AND l.lock_type = 'TABLE'
    JOIN performance_schema.threads AS waiter ON waiter.thread_id = w.requesting_thread_id
    JOIN performance_schema.threads AS holder ON holder.thread_id = l.thread_id
    WHERE holder.processlist_id IS NOT NULL AND waiter.processlist_id IS NOT NULL";

const METADATA_WAITS: &str = "SELECT waiter.processlist_id, holder.processlist_id, w.lock_type, l.lock_type, l.lock_status = 'GRANTED'
    FROM performance_schema.metadata_locks AS w
    JOIN performance_schema.metadata_locks AS l ON l.owner_thread_id <> w.owner_thread_id AND l.object_type = w.object_type
        AND l.object_schema <=> w.object_schema AND l.object_name <=> w.object_name
    JOIN performance_schema.threads AS waiter ON waiter.thread_id = w.owner_thread_id
    JOIN performance_schema.threads AS holder ON holder.thread_id = l.owner_thread_id
    WHERE w.lock_status = 'PENDING' AND holder.processlist_id IS NOT NULL AND waiter.processlist_id IS NOT NULL";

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

pub fn read(monitor: &mut Conn, sessions: &[SessionId]) -> Result<BTreeMap<SessionId, LockWait>> {
    let rows: Vec<(SessionId, SessionId)> = monitor.query(ROW_WAITS)?;
    let mut metadata: Vec<(SessionId, SessionId, String, String, bool)> =
        monitor.query(METADATA_WAITS)?;
    // A lock still reads as pending for a moment after it is granted, so only a conflict counts.
    metadata.retain(|(_, _, wanted, other, is_granted)| {
        (excludes(wanted, other) || excludes(other, wanted))
            && (*is_granted || wanted != "SHARED_HIGH_PRIO")
    });
    let mut waits = BTreeMap::new();
    for session in sessions {
        let for_rows =
            rows.iter().filter(|(waiter, _)| waiter == session).map(|(_, holder)| *holder);
        let for_metadata = |granted| {
            metadata
                .iter()
                .filter(|row| row.0 == *session && row.4 == granted)
                .map(|row| row.1)
                .collect()
        };
        // A session that no holder blocks is queued behind another waiter.
        let kinds: [(Vec<_>, _); 3] = [
            (for_rows.collect(), "innodb_lock_wait_timeout"),
            (for_metadata(true), "lock_wait_timeout"),
            (for_metadata(false), "lock_wait_timeout"),
        ];
        let Some((mut blockers, setting)) =
            kinds.into_iter().find(|(blockers, _)| !blockers.is_empty())
        else {
            continue;
        };
        blockers.sort_unstable();
        blockers.dedup();
        let seconds = monitor.query_first(format!(
            "SELECT variable_value FROM performance_schema.variables_by_thread JOIN performance_schema.threads USING (thread_id)
             WHERE processlist_id = {session} AND variable_name = '{setting}'"
        ))?;
        waits.insert(*session, LockWait { blockers, timeout: seconds.map(Duration::from_secs) });
    }
    Ok(waits)
}
