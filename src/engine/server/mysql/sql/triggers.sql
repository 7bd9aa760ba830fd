-- Gives the table, the database and the name of each INSERT trigger, in the order in which they fire.
SELECT CONCAT('`', REPLACE(trigger_schema, '`', '``'), '`.`', REPLACE(event_object_table, '`', '``'), '`'),
  sys.quote_identifier(trigger_schema), sys.quote_identifier(trigger_name)
FROM information_schema.triggers
WHERE event_manipulation = 'INSERT'
ORDER BY action_order
