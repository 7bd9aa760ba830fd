-- Gives a row if a session may keep what DISCARD ALL does not remove: an extension's variables, or
-- its count of a plan's runs. That count picks the plans in functions, and in checks of foreign keys.
SELECT 1 FROM pg_proc WHERE oid >= 16384 AND pronamespace <> 'pg_catalog'::regnamespace
UNION ALL
SELECT 1 FROM pg_constraint JOIN pg_statistic ON starelid = conrelid WHERE contype = 'f'
