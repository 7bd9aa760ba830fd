//! Rebuilds a throwaway copy of a database so that its file holds nothing that was deleted.
//!
//! VACUUM leaves out free pages and the gaps in used ones. Indexes that live in ordinary tables
//! keep deleted data in live rows, so those are cleared first.

use rusqlite::types::ValueRef;
use rusqlite::{Connection, ffi as codes};

use super::query::{quote_name, strings};
use super::session::{Session, creating};
use crate::engine::sqlite::PUBLISHED_FILE;
use crate::engine::sqlite::ffi::statement::{Failure, Statement};
use crate::engine::sqlite::ffi::{state::vfs_state, switch};
use crate::script::lex;
use crate::transcript::Error;

pub fn rebuild(session: &Session) -> Result<(), Error> {
    let connection = &*session.connection;
    let run = |sql: &str| strings(connection, sql, &[]).map(|rows| rows.concat());
    switch(connection, codes::SQLITE_DBCONFIG_DEFENSIVE, Some(false));
    let virtual_tables =
        "SELECT name, sql FROM sqlite_schema WHERE type = 'table' AND rootpage = 0";
    for table in strings(connection, virtual_tables, &[])? {
        clear_virtual_table(connection, &table[0], &table[1])?;
    }
    // Other builds of SQLite keep samples of each index's keys in these tables.
    for table in run("SELECT name FROM sqlite_schema WHERE name GLOB 'sqlite_stat[234]'")? {
        run(&format!("DELETE FROM {table}"))?;
    }
    vfs_state().create_file(PUBLISHED_FILE)?;
    // Unlike a plain VACUUM, this one keeps every rowid.
    creating(|| run(&format!("VACUUM INTO '{PUBLISHED_FILE}'")))?;
    if run("PRAGMA journal_mode")? == ["wal"] {
        strings(&Connection::open(PUBLISHED_FILE)?, "PRAGMA journal_mode = WAL", &[])?;
    }
    Ok(())
}

fn clear_virtual_table(connection: &Connection, name: &str, sql: &str) -> Result<(), Failure> {
    let words: Vec<_> = lex::significant(sql)
        .skip_while(|word| !word.eq_ignore_ascii_case("using"))
        .map(lex::unquoted)
        .collect();
    let content = words
        .windows(3)
        .find(|option| option[..2] == ["content", "="])
        .map(|option| option[2].as_str());
    let table = quote_name(name);
    let command = |columns: &str, values: &str| {
        strings(
            connection,
            &format!("INSERT INTO {table}({table}{columns}) VALUES ({values})"),
            &[],
        )
        .map(drop)
    };
    match (words.get(1).map_or("", String::as_str), content) {
        ("fts3" | "fts4" | "fts5", Some("")) => command("", "'optimize'"),
        (module @ ("fts3" | "fts4" | "fts5"), content) => {
            // Rebuilding an index that has fallen behind its table would change what queries give.
            let is_in_step = match (module, content) {
                (_, None) => true,
                ("fts5", _) => command(", rank", "'integrity-check', 1").is_ok(),
                _ => command("", "'integrity-check'").is_ok(),
            };
            if !is_in_step {
                return Err(Failure::new(format!(
                    "the full-text index `{name}` does not match its content table"
                )));
            }
            command("", "'rebuild'")
        }
        ("rtree" | "rtree_i32", _) => clear_rtree(connection, name),
        (module, _) => {
            let has_tables =
                "SELECT 1 FROM sqlite_schema WHERE substr(name, 1, length(?1) + 1) = ?1 || '_'";
            match strings(connection, has_tables, &[name])?.is_empty() {
                true => Ok(()),
                false => Err(Failure::new(format!(
                    "mdbook-sqlite cannot tell what the module `{module}` stores in `{name}`"
                ))),
            }
        }
    }
}

/// Zeroes each node beyond its counted cells, where deleted cells linger.
fn clear_rtree(connection: &Connection, name: &str) -> Result<(), Failure> {
    let width = |table: &str| {
        strings(connection, "SELECT 1 FROM pragma_table_info(?)", &[table])
            .map(|columns| columns.len())
    };
    // The first column is the id, and `_rowid` has two columns besides the auxiliary ones.
    let coordinates = width(name)? + 1 - width(&format!("{name}_rowid"))?;
    let nodes = quote_name(&format!("{name}_node"));
    let mut select = Statement::prepare(connection, &format!("SELECT nodeno, data FROM {nodes}"))?;
    let mut update =
        Statement::prepare(connection, &format!("UPDATE {nodes} SET data = ?2 WHERE nodeno = ?1"))?;
    while select.step()? {
        update.reset();
        update.bind(1, select.cell(0)?)?;
        let ValueRef::Blob(node @ [_, _, high, low, ..]) = select.cell(1)? else { continue };
        let cells = usize::from(u16::from_be_bytes([*high, *low]));
        let mut cleared = node.to_vec();
        cleared.iter_mut().skip(4 + cells * (8 + 4 * coordinates)).for_each(|byte| *byte = 0);
        update.bind(2, ValueRef::Blob(&cleared))?;
        update.step()?;
    }
    Ok(())
}
