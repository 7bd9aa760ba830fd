//! `.dbconfig`, and the switches that the `sqlite3` shell sets unasked.

use std::ffi::c_int;

use rusqlite::{Connection, ffi as codes};

use crate::engine::sqlite::ffi::switch;
use crate::engine::sqlite::worker::query::strings;
use crate::problem::suggest;
use crate::script::{Arguments, Mistake, parse_switch};

const SWITCHES: [(&str, c_int); 19] = [
    ("attach_create", codes::SQLITE_DBCONFIG_ENABLE_ATTACH_CREATE),
    ("attach_write", codes::SQLITE_DBCONFIG_ENABLE_ATTACH_WRITE),
    ("comments", codes::SQLITE_DBCONFIG_ENABLE_COMMENTS),
    ("defensive", codes::SQLITE_DBCONFIG_DEFENSIVE),
    ("dqs_ddl", codes::SQLITE_DBCONFIG_DQS_DDL),
    ("dqs_dml", codes::SQLITE_DBCONFIG_DQS_DML),
    ("enable_fkey", codes::SQLITE_DBCONFIG_ENABLE_FKEY),
    ("enable_qpsg", codes::SQLITE_DBCONFIG_ENABLE_QPSG),
    ("enable_trigger", codes::SQLITE_DBCONFIG_ENABLE_TRIGGER),
    ("enable_view", codes::SQLITE_DBCONFIG_ENABLE_VIEW),
    ("legacy_alter_table", codes::SQLITE_DBCONFIG_LEGACY_ALTER_TABLE),
    ("legacy_file_format", codes::SQLITE_DBCONFIG_LEGACY_FILE_FORMAT),
    ("no_ckpt_on_close", codes::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE),
    ("reset_database", codes::SQLITE_DBCONFIG_RESET_DATABASE),
    ("reverse_scanorder", codes::SQLITE_DBCONFIG_REVERSE_SCANORDER),
    ("stmt_scanstatus", codes::SQLITE_DBCONFIG_STMT_SCANSTATUS),
    ("trigger_eqp", codes::SQLITE_DBCONFIG_TRIGGER_EQP),
    ("trusted_schema", codes::SQLITE_DBCONFIG_TRUSTED_SCHEMA),
    ("writable_schema", codes::SQLITE_DBCONFIG_WRITABLE_SCHEMA),
];

pub fn set_as_the_shell(connection: &Connection) {
    switch(connection, codes::SQLITE_DBCONFIG_DEFENSIVE, Some(true));
    switch(connection, codes::SQLITE_DBCONFIG_TRUSTED_SCHEMA, Some(false));
}

pub fn parse(arguments: &Arguments<'_>) -> Result<(Option<&'static str>, Option<bool>), Mistake> {
    let (name, wanted) = match arguments.words()[..] {
        [] => return Ok((None, None)),
        [name] => (name, None),
        [name, word] => (name, Some(parse_switch(word).ok_or_else(|| arguments.misused())?)),
        _ => return Err(arguments.misused()),
    };
    let names = SWITCHES.map(|(name, _)| name);
    let known = names.into_iter().find(|known| *known == name);
    let unknown = || Mistake(format!("the switch `{name}` is not supported"), suggest(name, names));
    Ok((Some(known.ok_or_else(unknown)?), wanted))
}

pub fn configure(connection: &Connection, name: Option<&str>, wanted: Option<bool>) -> Vec<u8> {
    let line = |(name, code): &(&str, c_int)| {
        format!("{name:>19} {}\n", if switch(connection, *code, wanted) { "on" } else { "off" })
    };
    let named = SWITCHES.iter().filter(|(known, _)| name.is_none_or(|name| name == *known));
    named.map(line).collect::<String>().into()
}

/// Lets a dump load. The shell recognises a dump by its first two statements and an empty database,
/// and then allows schema writes and double-quoted strings until the transaction ends.
#[derive(Clone, Copy, Default)]
pub enum Restoring {
    #[default]
    No,
    Perhaps,
    Yes {
        was_defensive: bool,
        had_dqs: bool,
    },
}

impl Restoring {
    pub fn after(self, sql: &str, connection: &Connection) -> Self {
        let swap = |code, wanted| {
            let was = switch(connection, code, None);
            switch(connection, code, Some(wanted));
            was
        };
        let is_empty = || {
            strings(connection, "SELECT 1 FROM sqlite_schema LIMIT 1", &[])
                .is_ok_and(|rows| rows.is_empty())
        };
        match self {
            Self::Yes { was_defensive, had_dqs } if connection.is_autocommit() => {
                swap(codes::SQLITE_DBCONFIG_DEFENSIVE, was_defensive);
                swap(codes::SQLITE_DBCONFIG_DQS_DDL, had_dqs);
                Self::No
            }
            Self::Yes { .. } => self,
            Self::Perhaps if sql == "BEGIN TRANSACTION;" && is_empty() => Self::Yes {
                was_defensive: swap(codes::SQLITE_DBCONFIG_DEFENSIVE, false),
                had_dqs: swap(codes::SQLITE_DBCONFIG_DQS_DDL, true),
            },
            _ if sql == "PRAGMA foreign_keys=OFF;" => Self::Perhaps,
            _ => Self::No,
        }
    }
}
