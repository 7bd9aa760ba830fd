-- Gives each waiting session of the list, the kind of its wait, and the sessions that block it.
SELECT pid, kind, array_to_string(ARRAY(SELECT DISTINCT unnest(blockers) ORDER BY 1), ' ')
FROM pg_stat_get_activity(NULL) AS waiter, LATERAL (
  SELECT 'lock', pg_blocking_pids(pid) WHERE wait_event_type = 'Lock'
  UNION ALL
  SELECT 'workers', pg_blocking_pids(pid) WHERE wait_event_type = 'IPC' AND (
    SELECT bool_and(worker.wait_event_type IS NOT DISTINCT FROM 'Lock')
    FROM pg_stat_get_activity(NULL) AS worker WHERE worker.leader_pid = waiter.pid AND worker.pid <> waiter.pid
  )
  UNION ALL
  SELECT 'snapshot', pg_safe_snapshot_blocking_pids(pid) WHERE wait_event = 'SafeSnapshot'
  UNION ALL
  -- The server does not say who has pinned a page. It is a session with a lock on the same table.
  SELECT 'pin', ARRAY(
    SELECT other.pid FROM pg_locks AS own JOIN pg_locks AS other USING (database, relation)
    WHERE own.pid = waiter.pid AND other.pid <> waiter.pid AND other.granted
  ) WHERE wait_event IN ('BufferPin', 'BufferCleanup')
  UNION ALL
  -- These waits end once every session, held back or not, has answered a signal.
  SELECT 'signal', '{ }' WHERE wait_event IN ('BackendTermination', 'ProcSignalBarrier')
) AS wait(kind, blockers)
WHERE pid = ANY (ARRAY{})
