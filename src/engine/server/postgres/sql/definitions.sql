-- Gives the code in a database that a statement can set going.
SELECT concat_ws(' ', prosrc, pg_get_function_sqlbody(oid), pg_get_function_arguments(oid), proconfig) FROM pg_proc
WHERE oid >= 16384 AND prolang <> (SELECT oid FROM pg_language WHERE lanname = 'c')
  AND pronamespace <> 'pg_catalog'::regnamespace
UNION ALL SELECT pg_get_ruledef(oid) FROM pg_rewrite WHERE oid >= 16384
UNION ALL SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef
UNION ALL SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE oid >= 16384 AND contype = 'c'
UNION ALL SELECT typdefault FROM pg_type WHERE oid >= 16384 AND typdefault IS NOT NULL
UNION ALL SELECT concat_ws(' ', pg_get_expr(polqual, polrelid), pg_get_expr(polwithcheck, polrelid)) FROM pg_policy
UNION ALL SELECT replace(pg_get_triggerdef(oid), ' EXECUTE FUNCTION ', ' ') FROM pg_trigger WHERE NOT tgisinternal
UNION ALL SELECT oprcode::text FROM pg_operator WHERE oid >= 16384
UNION ALL SELECT 'xid' FROM pg_attribute WHERE attrelid >= 16384 AND attnum > 0 AND atttypid = 'xid'::regtype
