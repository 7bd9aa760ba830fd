-- Gives each waiter, a session in its way, the kind of wait, and the two kinds of metadata lock.
-- An implicit row lock is listed under the thread that ran into it, so the holder's thread is taken
-- from its table lock. A prepared XA transaction may have no session.
SELECT waiter.processlist_id, COALESCE(holder.processlist_id, 0), 'row', '', ''
FROM performance_schema.data_lock_waits AS w
  JOIN performance_schema.data_locks AS l
    ON l.engine_transaction_id = w.blocking_engine_transaction_id AND l.lock_type = 'TABLE'
  JOIN performance_schema.threads AS waiter ON waiter.thread_id = w.requesting_thread_id
  LEFT JOIN performance_schema.threads AS holder ON holder.thread_id = l.thread_id;

-- MyISAM's own table locks are not listed. Their holder has a metadata lock on the same table.
SELECT waiter.processlist_id, COALESCE(holder.processlist_id, 0),
  CASE WHEN w.lock_status = 'GRANTED' THEN 'table' WHEN l.lock_status = 'PENDING' THEN 'queued'
    WHEN w.object_type = 'USER LEVEL LOCK' THEN 'named' ELSE 'metadata' END,
  w.lock_type, l.lock_type
FROM performance_schema.metadata_locks AS w
  JOIN performance_schema.metadata_locks AS l ON l.owner_thread_id <> w.owner_thread_id
    AND l.object_type = w.object_type AND l.object_schema <=> w.object_schema AND l.object_name <=> w.object_name
  JOIN performance_schema.threads AS waiter ON waiter.thread_id = w.owner_thread_id
  LEFT JOIN performance_schema.threads AS holder ON holder.thread_id = l.owner_thread_id
WHERE w.lock_status = 'PENDING'
  OR w.lock_status = 'GRANTED' AND w.object_type = 'TABLE' AND l.lock_status = 'GRANTED'
    AND waiter.processlist_state IN ('Waiting for table level lock', 'Waiting for table flush');

-- A bare FLUSH TABLES has no lock of its own. It waits for whoever has run LOCK TABLES.
SELECT waiter.processlist_id, holder.processlist_id, 'table', '', ''
FROM performance_schema.threads AS waiter, performance_schema.metadata_locks AS l
  JOIN performance_schema.threads AS holder ON holder.thread_id = l.owner_thread_id
WHERE waiter.processlist_state = 'Waiting for table flush' AND waiter.processlist_info LIKE 'flush%'
  AND holder.thread_id <> waiter.thread_id AND l.lock_type IN ('SHARED_READ_ONLY', 'SHARED_NO_READ_WRITE')
