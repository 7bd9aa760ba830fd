//! Adds hints to SQLite's errors.

use rusqlite::Connection;

use super::functions::is_only_in_the_shell;
use super::query::strings;
use crate::problem::closest;
use crate::transcript::Error;

const CONFINED: &str = "SQL can open only the book's own databases, or new ones with a plain \
    file name such as 'side.db'; it cannot load extensions or other code";

/// `may_ask` is false where a query of ours could take a lock that another client would notice.
pub fn explain(
    mut error: Error,
    connection: &Connection,
    was_confined: bool,
    may_ask: bool,
) -> Error {
    if was_confined || error.code.is_declared_by("SQLITE_CANTOPEN") {
        return error.hint(CONFINED);
    }
    // Only the message tells a missing table, column or function from other errors.
    let missing = error.message.strip_prefix("no such ").and_then(|rest| rest.split_once(": "));
    let missing =
        missing.or_else(|| Some(("column", error.message.split_once(" has no column named ")?.1)));
    let Some((kind, name)) = missing else { return error };
    let name = name.rsplit('.').next().unwrap_or(name);
    if kind != "column" && is_only_in_the_shell(name) {
        error.message += "; the `sqlite3` shell has it, but mdbook-sqlite does not";
        return error;
    }
    let query = match kind {
        "table" if may_ask => "SELECT name FROM sqlite_schema WHERE type IN ('table', 'view')",
        "column" if may_ask => {
            "SELECT c.name FROM sqlite_schema AS t, pragma_table_info(t.name) AS c WHERE t.type = 'table'"
        }
        _ => return error,
    };
    let names = strings(connection, query, &[]).unwrap_or_default().concat();
    let typed = name.split('"').find(|part| !part.is_empty()).unwrap_or(name);
    match closest(typed, names.iter().map(String::as_str)) {
        Some(known) if !known.eq_ignore_ascii_case(typed) => {
            let hint = format!("did you mean `{known}`?");
            error.hint(hint)
        }
        Some(_) if kind == "table" => {
            let file = connection.path().unwrap_or_default();
            error.hint(format!("a dump has added this table, which only a new connection sees: add `.open {file}` after the `.read`"))
        }
        _ => error,
    }
}
