SELECT c.oid::regclass::text AS "table", a.attname AS "column", format_type(a.atttypid, a.atttypmod) AS type,
  coalesce(array_position(key.conkey, a.attnum), 0) AS primary_key, f.conname AS foreign_key,
  f.confrelid::regclass::text AS to_table, target.attname AS to_column
FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace
  JOIN pg_attribute AS a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
  LEFT JOIN pg_constraint AS key ON key.conrelid = c.oid AND key.contype = 'p'
  LEFT JOIN pg_constraint AS f
    ON f.conrelid = c.oid AND f.contype = 'f' AND f.conparentid = 0 AND a.attnum = ANY (f.conkey)
  LEFT JOIN pg_attribute AS target
    ON target.attrelid = f.confrelid AND target.attnum = f.confkey[array_position(f.conkey, a.attnum)]
WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition AND n.nspname !~ '^(pg_|information_schema$)'
  AND (c.relname ILIKE {} OR c.oid::regclass::text ILIKE {})
ORDER BY c.oid, a.attnum, f.conname
