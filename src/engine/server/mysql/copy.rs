//! Copies a MySQL database, which has no templates.

use anyhow::{Context, Result};
use mysql::prelude::Queryable;
use mysql::{Conn, Row};

/// READ COMMITTED reads rows without locks, so an open transaction is no obstacle.
const SETTINGS: &str =
    "SET foreign_key_checks = 0, lock_wait_timeout = 1, sql_mode = 'NO_AUTO_VALUE_ON_ZERO',
    transaction_isolation = 'READ-COMMITTED'";

/// Each row has a kind of object, its listing, and the column of `SHOW CREATE` that defines it.
const KINDS: [(&str, &str, usize); 5] = [
    (
        "TABLE",
        "table_name FROM information_schema.tables WHERE table_type = 'BASE TABLE' AND table_schema = DATABASE()",
        1,
    ),
    (
        "FUNCTION",
        "routine_name FROM information_schema.routines WHERE routine_type = 'FUNCTION' AND routine_schema = DATABASE()",
        2,
    ),
    (
        "PROCEDURE",
        "routine_name FROM information_schema.routines WHERE routine_type = 'PROCEDURE' AND routine_schema = DATABASE()",
        2,
    ),
    ("VIEW", "table_name FROM information_schema.views WHERE table_schema = DATABASE()", 1),
    (
        "TRIGGER",
        "trigger_name FROM information_schema.triggers WHERE trigger_schema = DATABASE() ORDER BY action_order",
        2,
    ),
];

fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

pub fn run(connection: &mut Conn, original: &str, copy: &str) -> Result<()> {
    connection.query_drop(SETTINGS)?;
    for (kind, listing, column) in KINDS {
        connection.select_db(original)?;
        let mut objects = Vec::new();
        for name in connection.query::<String, _>(format!("SELECT {listing}"))? {
            let row: Row = connection
                .query_first(format!("SHOW CREATE {kind} {}", quoted(&name)))?
                .context("it has gone")?;
            // A routine or a trigger keeps the mode that it was made under.
            let mode = row.get::<String, _>(1).filter(|_| column == 2);
            objects.push((
                name,
                row.get::<String, _>(column).context("it has no definition")?,
                mode,
            ));
        }
        connection.select_db(copy)?;
        // A view may need another that comes later in the list.
        let mut failures = 0;
        while !objects.is_empty() {
            let object @ (name, definition, mode) = &objects.remove(0);
            mode.iter()
                .try_for_each(|mode| connection.query_drop(format!("SET sql_mode = '{mode}'")))?;
            match connection.query_drop(definition) {
                Ok(()) if kind == "TABLE" => copy_rows(connection, original, name)?,
                Ok(()) => failures = 0,
                Err(error) if kind != "VIEW" || failures > objects.len() => {
                    return Err(error.into());
                }
                Err(_) => {
                    failures += 1;
                    objects.push(object.clone());
                }
            }
        }
    }
    Ok(())
}

fn copy_rows(connection: &mut Conn, original: &str, table: &str) -> Result<()> {
    let stored = "SELECT column_name FROM information_schema.columns WHERE table_schema = ? AND table_name = ? AND generation_expression = ''";
    let columns =
        connection.exec_map(stored, (original, table), |name: String| quoted(&name))?.join(", ");
    let table = quoted(table);
    Ok(connection.query_drop(format!(
        "INSERT INTO {table} ({columns}) SELECT {columns} FROM {original}.{table}"
    ))?)
}
