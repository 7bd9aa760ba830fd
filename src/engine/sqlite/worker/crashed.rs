//! Examines the databases that a crash left, once they have been recovered.

use std::hash::Hash;
use std::rc::Rc;

use rusqlite::ffi::{SQLITE_CORRUPT, SQLITE_NOMEM};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags};
use xxhash_rust::xxh3::Xxh3;

use super::query::{quote_name, strings};
use super::session::Session;
use crate::engine::disk::Contents;
use crate::engine::sqlite::codes::code;
use crate::engine::sqlite::ffi::{state::vfs_state, statement::Statement};
use crate::engine::sqlite::scratch_names::shown_name;
use crate::fingerprint::{self, Fingerprint};
use crate::transcript::Error;

fn connect(session: &Session, name: &str) -> Result<Rc<Connection>, Error> {
    let is_main = vfs_state().main == name;
    Ok(if is_main {
        session.connection.clone()
    } else {
        session.connect(name, OpenFlags::default())?
    })
}

/// Whatever keeps a database from being read counts as corruption.
pub fn check_integrity(session: &Session, databases: &[String]) -> Result<(), Error> {
    for name in databases {
        let complaint = match strings(&*connect(session, name)?, "PRAGMA integrity_check(1)", &[]) {
            Ok(rows) => rows.concat().concat(),
            Err(failure) if failure.extended_code == SQLITE_NOMEM => return Err(failure.into()),
            Err(failure) => failure.message,
        };
        if complaint != "ok" {
            let complaint = complaint.lines().last().unwrap_or_default();
            return Err(Error::new(
                code(SQLITE_CORRUPT),
                format!("{}: {complaint}", shown_name(name)),
            ));
        }
    }
    Ok(())
}

/// An empty database counts as no database, because merely opening a name makes one.
pub fn fingerprint(session: &Session, databases: &[String]) -> Result<Contents, Error> {
    // `PRAGMA optimize` writes statistics unasked, and they are not the author's rows.
    const OBJECTS: &str = "SELECT name, sql, type = 'table' AND rootpage > 0 FROM sqlite_schema
        WHERE name NOT GLOB 'sqlite_stat*' ORDER BY name";
    const NUMBERS: &str = "SELECT * FROM pragma_user_version, pragma_application_id
        WHERE user_version OR application_id";
    let (mut objects, mut numbers) = (Vec::new(), Vec::new());
    for name in databases {
        let connection = connect(session, name)?;
        for object in strings(&connection, OBJECTS, &[])? {
            let rows = (object[2] == "1").then(|| of_rows(&connection, &object[0])).transpose()?;
            objects.push((name, object, rows));
        }
        numbers.extend(strings(&connection, NUMBERS, &[])?.into_iter().map(|row| (name, row)));
    }
    Ok(Contents { rows_and_schema: fingerprint::of(objects), header: fingerprint::of(numbers) })
}

fn of_rows(connection: &Connection, table: &str) -> Result<Fingerprint, Error> {
    let select = |rowid: &str| {
        Statement::prepare(
            connection,
            &format!("SELECT {rowid}* FROM {} NOT INDEXED", quote_name(table)),
        )
    };
    let mut statement = select("_rowid_, ").or_else(|_| select(""))?;
    let mut hasher = Xxh3::new();
    while statement.step()? {
        for column in 0..statement.column_count() {
            match statement.cell(column)? {
                ValueRef::Null => 0_u8.hash(&mut hasher),
                ValueRef::Integer(number) => (1_u8, number).hash(&mut hasher),
                ValueRef::Real(number) => (2_u8, number.to_bits()).hash(&mut hasher),
                ValueRef::Text(bytes) => (3_u8, bytes).hash(&mut hasher),
                ValueRef::Blob(bytes) => (4_u8, bytes).hash(&mut hasher),
            }
        }
    }
    Ok(hasher.digest128())
}
