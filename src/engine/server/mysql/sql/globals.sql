-- Gives a statement that repeats each SET GLOBAL.
SELECT CONCAT('SET GLOBAL ', variable_name, ' = ',
  IF(variable_value REGEXP '^-?[0-9.]+$', variable_value, QUOTE(variable_value)))
FROM performance_schema.variables_info JOIN performance_schema.global_variables USING (variable_name)
WHERE variable_source = 'DYNAMIC'
