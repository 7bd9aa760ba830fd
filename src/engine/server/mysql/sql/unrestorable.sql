-- Gives each table whose rows cannot simply be put back, and why. `keyless` only rules out the quickest way.
SELECT CONCAT('`', REPLACE(s, '`', '``'), '`.`', REPLACE(t, '`', '``'), '`'), reason FROM (
  SELECT event_object_schema AS s, event_object_table AS t, 'has a trigger' AS reason FROM information_schema.triggers
  UNION SELECT table_schema, table_name, 'has a full-text index, or an index on an expression'
  FROM information_schema.statistics WHERE index_type = 'FULLTEXT' OR expression IS NOT NULL
  UNION SELECT table_schema, table_name, 'has a generated column'
  FROM information_schema.columns WHERE generation_expression <> ''
  UNION SELECT table_schema, table_name, 'keyless'
  FROM information_schema.tables WHERE (table_schema, table_name) NOT IN (
    SELECT table_schema, table_name FROM information_schema.statistics WHERE index_name = 'PRIMARY'
  ) AND table_schema NOT IN ('mysql', 'sys', 'performance_schema', 'information_schema')
) AS found
