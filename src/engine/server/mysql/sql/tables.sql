SELECT CONCAT('`', REPLACE(t.table_schema, '`', '``'), '`.`', REPLACE(t.table_name, '`', '``'), '`'),
  (SELECT GROUP_CONCAT('`', REPLACE(column_name, '`', '``'), '`' ORDER BY ordinal_position)
   FROM information_schema.columns AS c
   WHERE c.table_schema = t.table_schema AND c.table_name = t.table_name AND generation_expression = ''),
  engine, auto_increment, data_length
FROM information_schema.tables AS t
WHERE table_type = 'BASE TABLE' AND table_schema NOT IN ('mysql', 'sys', 'performance_schema')
