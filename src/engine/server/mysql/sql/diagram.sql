SELECT c.table_name AS `table`, c.column_name AS `column`, c.column_type AS type,
  COALESCE(k.ordinal_position, 0) AS primary_key, f.constraint_name AS foreign_key,
  f.referenced_table_name AS to_table, f.referenced_column_name AS to_column
FROM information_schema.tables AS t
  JOIN information_schema.columns AS c ON c.table_schema = t.table_schema AND c.table_name = t.table_name
  LEFT JOIN information_schema.key_column_usage AS k ON k.constraint_name = 'PRIMARY'
    AND k.table_schema = DATABASE() AND k.table_name = c.table_name AND k.column_name = c.column_name
  LEFT JOIN information_schema.key_column_usage AS f ON f.referenced_table_name IS NOT NULL
    AND f.table_schema = DATABASE() AND f.table_name = c.table_name AND f.column_name = c.column_name
WHERE t.table_schema = DATABASE() AND t.table_type = 'BASE TABLE' AND t.table_name LIKE {}
ORDER BY c.table_name, c.ordinal_position, f.constraint_name
