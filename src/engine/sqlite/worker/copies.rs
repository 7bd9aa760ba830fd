//! A worker's part in copying a live or crashed database. The coordinator copies the files.

use std::path::Path;

use rusqlite::{Connection, OpenFlags};

use super::query::{quote_name, strings};
use super::session::enter;
use crate::engine::Watch;
use crate::engine::sqlite::ffi::{self, state::vfs_state, statement::Failure};
use crate::limits::Limits;
use crate::transcript::Error;

pub fn check(connection: &Connection) -> Result<(), Error> {
    if connection.path().is_none_or(str::is_empty) {
        return Err(Error::from(Failure::new("it is in memory")).hint("`.open` a file instead"));
    }
    for schema in ffi::schemas_being_written(connection) {
        let name = quote_name(&schema);
        let has_file = strings(connection, "PRAGMA database_list", &[])?
            .iter()
            .any(|row| row[1] == schema && !row[2].is_empty());
        let mode =
            strings(connection, &format!("PRAGMA {name}.journal_mode"), &[])?.concat().concat();
        if has_file && matches!(mode.as_str(), "memory" | "off") {
            let reason =
                format!("a write transaction is open under `journal_mode` {}", mode.to_uppercase());
            return Err(Error::from(Failure::new(reason))
                .hint("COMMIT or ROLLBACK first, or use a journal mode that keeps a file"));
        }
    }
    Ok(())
}

/// Ignores SQLite's errors, such as corruption, which the author's statements will meet again.
pub fn recover(
    folder: &Path,
    files: &[String],
    is_logged: bool,
    limits: &Limits,
) -> Result<(), Error> {
    enter(folder, limits)?;
    vfs_state().watch = if is_logged { Watch::Disk } else { Watch::Nothing };
    for file in files {
        if let Ok(connection) = Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_WRITE)
        {
            _ = strings(&connection, "PRAGMA schema_version", &[]);
        }
    }
    let trouble = vfs_state().trouble.take();
    trouble.map_or(Ok(()), |trouble| Err(trouble.into_error(limits)))
}
