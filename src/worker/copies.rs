//! A worker's part in copying a database that is in use. The coordinator copies the files.

use rusqlite::{Connection, OpenFlags};

use super::rows::{self, Raised};
use crate::ffi;
use crate::ffi::statement::{Failure, Statement};

pub fn check(connection: &Connection) -> Result<(), Raised> {
    for schema in ffi::schemas_being_written(connection) {
        let name = rows::quote_name(&schema);
        let has_file = rows::strings(connection, "PRAGMA database_list", &[])?
            .iter()
            .any(|row| row[1] == schema && !row[2].is_empty());
        let mode = rows::strings(connection, &format!("PRAGMA {name}.journal_mode"), &[])?
            .concat()
            .concat();
        if has_file && matches!(mode.as_str(), "memory" | "off") {
            let reason =
                format!("a write transaction is open under `journal_mode` {}", mode.to_uppercase());
            return Err(Failure::new(reason).into());
        }
    }
    Ok(())
}

/// A database that fails here, being corrupt say, fails again for the author's own statements.
pub fn recover(file: &str) {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    if let Ok(connection) = Connection::open_with_flags(file, flags) {
        _ = Statement::prepare(&connection, "PRAGMA schema_version")
            .and_then(|mut statement| statement.step());
    }
}
