SELECT 1 FROM information_schema.tables AS t
WHERE table_type = 'BASE TABLE' AND table_schema NOT IN ('mysql', 'sys', 'performance_schema') AND NOT EXISTS (
  SELECT 1 FROM information_schema.statistics AS s
  WHERE s.table_schema = t.table_schema AND s.table_name = t.table_name AND index_name = 'PRIMARY'
)
