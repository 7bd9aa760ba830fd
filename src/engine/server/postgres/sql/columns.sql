SELECT attname, array_position(key.conkey, attnum), (typcategory = 'S')::int
FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
  LEFT JOIN pg_constraint AS key ON key.conrelid = attrelid AND key.contype = 'p'
WHERE attrelid = to_regclass({}) AND attnum > 0 AND NOT attisdropped
ORDER BY attnum
