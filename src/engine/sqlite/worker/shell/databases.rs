//! The commands `.open`, `.backup` and `.restore`.

use std::io::ErrorKind;

use rusqlite::{Connection, OpenFlags};

use crate::engine::sqlite::ffi::{copy_database, state::vfs_state};
use crate::engine::sqlite::scratch_names::{file_here, scratch_name};
use crate::engine::sqlite::worker::session::{IN_MEMORY, Session, creating};
use crate::inputs::unreadable;
use crate::transcript::Error;

const READ_ONLY: OpenFlags = OpenFlags::SQLITE_OPEN_READ_ONLY.union(OpenFlags::SQLITE_OPEN_URI);

pub fn open(
    session: &mut Session,
    file: Option<String>,
    is_new: bool,
    is_read_only: bool,
) -> Result<(), Error> {
    session.reopen(if is_read_only { READ_ONLY } else { OpenFlags::default() }, || {
        let Some(file) = file.filter(|file| !matches!(file.as_str(), "" | IN_MEMORY)) else {
            return Ok(IN_MEMORY.into());
        };
        let name = scratch_name(&file);
        let mut state = vfs_state();
        if is_new {
            state.create_file(&file)?;
        } else if name == crate::engine::sqlite::DEFAULT_FILE
            && state.author.has_any_case_of(&state.author.path_of(&file))
            && file_here(&name).metadata().is_ok_and(|own| own.len() == 0)
        {
            // This empty file is only the chapter's default, and the author means their own.
            state.remove_file(&name);
        }
        Ok(file)
    })
}

pub fn backup(session: &Session, schema: &str, file: &str) -> Result<(), Error> {
    let target = creating(|| Connection::open(file))?;
    Ok(copy_database((&session.connection, schema), (&target, "main"))?)
}

/// Refuses a missing file. The shell would restore an empty database, which no author means.
pub fn restore(session: &Session, schema: &str, file: &str) -> Result<(), Error> {
    let name = vfs_state().database_named(file).filter(|name| file_here(name).exists());
    let name = name.ok_or_else(|| {
        unreadable(file, &std::io::Error::new(ErrorKind::NotFound, "there is no such file"))
    })?;
    copy_database((&Connection::open(name)?, "main"), (&session.connection, schema))?;
    // The backup API commits without calling the commit hook.
    vfs_state().disk.is_committing = true;
    Ok(())
}
