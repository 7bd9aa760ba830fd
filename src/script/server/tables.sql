SELECT name
FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = relnamespace,
  concat(CASE WHEN NOT pg_table_is_visible(c.oid) THEN nspname || '.' END, relname) AS name
WHERE relkind IN ('r', 'p', 'f', 'v', 'm') AND (relname ILIKE {} OR name ILIKE {})
  AND (n.oid = pg_my_temp_schema() OR nspname !~ '^(pg_|information_schema$)')
ORDER BY name COLLATE "C"
