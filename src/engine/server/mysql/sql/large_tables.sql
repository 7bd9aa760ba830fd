-- Gives the name, the rows and the writes so far of each InnoDB table that has several pages.
-- A table whose options say how its statistics are kept is left to its author.
SELECT CONCAT('`', REPLACE(table_schema, '`', '``'), '`.`', REPLACE(table_name, '`', '``'), '`'), table_rows,
  COALESCE((SELECT count_write FROM performance_schema.table_io_waits_summary_by_table
    WHERE object_type = 'TABLE' AND object_schema = table_schema COLLATE utf8mb3_bin
      AND object_name = table_name COLLATE utf8mb3_bin), 0)
FROM information_schema.tables
WHERE table_schema NOT IN ('mysql', 'sys', 'performance_schema') AND engine = 'InnoDB'
  AND data_length > @@innodb_page_size AND create_options NOT LIKE '%stats\_%'
