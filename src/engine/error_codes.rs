//! Names for the servers' common error codes. Any other code goes by its number.

use crate::transcript::Dialect;
use crate::transcript::ErrorClass::{self, Conflict, Lock, Other};

type Known = (&'static str, &'static str, ErrorClass);

const POSTGRES: &[Known] = &[
    ("0A000", "feature_not_supported", Other),
    ("21000", "cardinality_violation", Other),
    ("22001", "string_data_right_truncation", Other),
    ("22003", "numeric_value_out_of_range", Other),
    ("22012", "division_by_zero", Other),
    ("22P02", "invalid_text_representation", Other),
    ("23502", "not_null_violation", Other),
    ("23503", "foreign_key_violation", Other),
    ("23505", "unique_violation", Other),
    ("23514", "check_violation", Other),
    ("23P01", "exclusion_violation", Other),
    ("25001", "active_sql_transaction", Other),
    ("25006", "read_only_sql_transaction", Other),
    ("25P01", "no_active_sql_transaction", Other),
    ("25P02", "in_failed_sql_transaction", Other),
    ("25P03", "idle_in_transaction_session_timeout", Other),
    ("25P04", "transaction_timeout", Other),
    ("40001", "serialization_failure", Conflict),
    ("40P01", "deadlock_detected", Conflict),
    ("42501", "insufficient_privilege", Other),
    ("42601", "syntax_error", Other),
    ("42703", "undefined_column", Other),
    ("42803", "grouping_error", Other),
    ("42804", "datatype_mismatch", Other),
    ("42883", "undefined_function", Other),
    ("42P01", "undefined_table", Other),
    ("42P07", "duplicate_table", Other),
    ("55P03", "lock_not_available", Lock),
    ("57014", "query_canceled", Other),
    ("57P01", "admin_shutdown", Other),
    ("57P05", "idle_session_timeout", Other),
    ("P0001", "raise_exception", Other),
];

const MYSQL: &[Known] = &[
    ("1048", "ER_BAD_NULL_ERROR", Other),
    ("1050", "ER_TABLE_EXISTS_ERROR", Other),
    ("1054", "ER_BAD_FIELD_ERROR", Other),
    ("1055", "ER_WRONG_FIELD_WITH_GROUP", Other),
    ("1062", "ER_DUP_ENTRY", Other),
    ("1064", "ER_PARSE_ERROR", Other),
    ("1142", "ER_TABLEACCESS_DENIED_ERROR", Other),
    ("1146", "ER_NO_SUCH_TABLE", Other),
    ("1205", "ER_LOCK_WAIT_TIMEOUT", Lock),
    ("1213", "ER_LOCK_DEADLOCK", Conflict),
    ("1227", "ER_SPECIFIC_ACCESS_DENIED_ERROR", Other),
    ("1242", "ER_SUBQUERY_NO_1_ROW", Other),
    ("1264", "ER_WARN_DATA_OUT_OF_RANGE", Other),
    ("1406", "ER_DATA_TOO_LONG", Other),
    ("1451", "ER_ROW_IS_REFERENCED_2", Other),
    ("1452", "ER_NO_REFERENCED_ROW_2", Other),
    ("1644", "ER_SIGNAL_EXCEPTION", Other),
    ("2013", "CR_SERVER_LOST", Other),
    ("3572", "ER_LOCK_NOWAIT", Lock),
    ("3819", "ER_CHECK_CONSTRAINT_VIOLATED", Other),
    ("4031", "ER_CLIENT_INTERACTION_TIMEOUT", Other),
];

pub fn known(dialect: Dialect) -> &'static [Known] {
    match dialect {
        Dialect::Sqlite => &[],
        Dialect::Postgres => POSTGRES,
        Dialect::Mysql => MYSQL,
    }
}

pub fn code(dialect: Dialect, number: &str) -> crate::transcript::Code {
    let (_, alias, class) = known(dialect)
        .iter()
        .find(|(known, ..)| *known == number)
        .map_or((number, number, Other), |known| *known);
    crate::transcript::Code::Engine(Box::new(crate::transcript::EngineCode {
        name: number.into(),
        alias: alias.into(),
        class,
    }))
}
