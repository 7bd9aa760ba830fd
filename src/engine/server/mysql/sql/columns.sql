SELECT c.column_name, k.ordinal_position, c.data_type REGEXP 'char|text|blob|binary|^set$'
FROM information_schema.columns AS c
  LEFT JOIN information_schema.key_column_usage AS k ON k.constraint_name = 'PRIMARY'
    AND k.table_schema = c.table_schema AND k.table_name = c.table_name AND k.column_name = c.column_name
WHERE c.table_schema = IF(LOCATE('.', {}), SUBSTRING_INDEX({}, '.', 1), DATABASE())
  AND c.table_name = SUBSTRING_INDEX({}, '.', -1)
ORDER BY c.ordinal_position
