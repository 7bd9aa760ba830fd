//! The commands that list things: `.tables`, `.indexes`, `.schema` and `.files`.

use rusqlite::{Connection, TransactionState};

use super::indent::indent;
use crate::engine::listing::in_columns;
use crate::engine::sqlite::ffi::is_complete;
use crate::engine::sqlite::ffi::statement::Failure;
use crate::engine::sqlite::scratch_names::{shown_name, sizes_here};
use crate::engine::sqlite::worker::query::{quote_if_needed, quote_name, strings};
use crate::transcript::{Output, Table, Value};

const NOT_SYSTEM: &str = r"name NOT LIKE 'sqlite\_%' ESCAPE '\'";

pub fn tables(connection: &Connection, pattern: Option<&str>) -> Result<Vec<u8>, Failure> {
    // Unlike a pragma, `sqlite_schema` also shows the tables that a dump has just added.
    let sql = |schema: &str| {
        format!(
            "SELECT name, ?2 FROM {}.sqlite_schema WHERE type IN ('table', 'view') AND {NOT_SYSTEM} AND name LIKE ?1",
            quote_name(schema)
        )
    };
    names(connection, sql, pattern.unwrap_or("%"))
}

pub struct Indexes {
    pub pattern: Option<String>,
    pub own: bool,
    /// A UNIQUE or PRIMARY KEY constraint makes an automatic index.
    pub automatic: bool,
    pub expressions_only: bool,
}

pub fn indexes(connection: &Connection, wanted: &Indexes) -> Result<Vec<u8>, Failure> {
    let Indexes { pattern, own, automatic, expressions_only } = wanted;
    let sql = format!(
        "SELECT i.name FROM pragma_table_list AS t, pragma_index_list(t.name, t.schema) AS i
         WHERE t.schema = ?2 AND i.name LIKE ?1 AND iif(i.origin = 'c', {own}, {automatic})
         AND (NOT {expressions_only}
              OR EXISTS (SELECT 1 FROM pragma_index_xinfo(i.name, t.schema) WHERE cid = -2))"
    );
    names(connection, |_| sql.clone(), &format!("%{}%", pattern.as_deref().unwrap_or_default()))
}

fn schemas(connection: &Connection) -> Result<Vec<String>, Failure> {
    Ok(strings(connection, "PRAGMA database_list", &[])?
        .into_iter()
        .map(|mut row| row.swap_remove(1))
        .collect())
}

/// Runs a query for each schema, with the pattern as `?1` and the schema as `?2`.
fn names(
    connection: &Connection,
    sql: impl Fn(&str) -> String,
    pattern: &str,
) -> Result<Vec<u8>, Failure> {
    let mut names = Vec::new();
    for schema in schemas(connection)? {
        let prefix = if schema == "main" { String::new() } else { format!("{schema}.") };
        let rows = strings(connection, &sql(&schema), &[pattern, &schema])?;
        names.extend(rows.iter().map(|row| format!("{prefix}{}", row[0])));
    }
    names.sort();
    Ok(in_columns(&names).into())
}

pub fn schema(
    connection: &Connection,
    pattern: Option<&str>,
    system: bool,
    indents: bool,
) -> Result<Vec<u8>, Failure> {
    let mut text = String::new();
    let system_table = "SELECT column1 FROM (VALUES ('sqlite_schema'), ('sqlite_temp_schema'))
        WHERE column1 LIKE ?1 OR replace(column1, 'schema', 'master') LIKE ?1 LIMIT 1";
    for name in strings(connection, system_table, &[pattern.unwrap_or_default()])?.concat() {
        let columns = "type text,\n  name text,\n  tbl_name text,\n  rootpage integer,\n  sql text";
        text += &format!("CREATE TABLE {name} (\n  {columns}\n);\n");
    }
    let pattern = pattern.unwrap_or("%");
    let subject =
        if pattern.contains('.') { "lower(?2 || '.' || tbl_name)" } else { "lower(tbl_name)" };
    let matches = if pattern.contains(['*', '?', '[']) { "GLOB ?1" } else { r"LIKE ?1 ESCAPE '\'" };
    for schema in schemas(connection)? {
        let sql = format!(
            "SELECT name, sql, ?2 FROM {}.sqlite_schema WHERE sql NOT NULL AND {subject} \
             {matches} AND ({system} OR {NOT_SYSTEM}) ORDER BY rowid",
            quote_name(&schema)
        );
        for row in strings(connection, &sql, &[pattern, &schema])? {
            text += &definition(
                connection,
                &schema,
                &row[0],
                &if indents { indent(&row[1]) } else { row[1].clone() },
            );
        }
    }
    Ok(text.into())
}

/// Adds the schema's name to a CREATE statement, and lists a view's columns in a comment.
fn definition(connection: &Connection, schema: &str, name: &str, sql: &str) -> String {
    const KINDS: [&str; 6] = ["TABLE", "INDEX", "UNIQUE INDEX", "VIEW", "TRIGGER", "VIRTUAL TABLE"];
    let prefix = match schema {
        "main" => String::new(),
        "temp" => "temp.".into(),
        _ => format!("{}.", quote_if_needed(schema)),
    };
    let split =
        KINDS.iter().find_map(|kind| Some((*kind, sql.strip_prefix(&format!("CREATE {kind} "))?)));
    let Some((kind, rest)) = split else { return format!("{sql};\n") };
    let mut text = format!("CREATE {kind} {prefix}{rest}");
    if kind.starts_with('V') {
        // A view whose tables are gone has no columns to list.
        let columns =
            strings(connection, "SELECT name FROM pragma_table_info(?1, ?2)", &[name, schema])
                .unwrap_or_default();
        let columns: Vec<_> = columns.iter().map(|row| quote_if_needed(&row[0])).collect();
        if !columns.is_empty() {
            text += &format!("\n/* {prefix}{}({}) */", quote_if_needed(name), columns.join(","));
        }
    }
    terminated(text)
}

pub fn terminated(sql: String) -> String {
    let ends_in_comment = !is_complete(&format!("{sql};"));
    sql + if ends_in_comment { "\n;\n" } else { ";\n" }
}

pub fn databases(connection: &Connection) -> Result<Vec<u8>, Failure> {
    let line = |row: &Vec<String>| {
        let file = if row[2].is_empty() { "\"\"".into() } else { shown_name(&row[2]) };
        let access =
            if connection.is_readonly(row[1].as_str()).unwrap_or(false) { "r/o" } else { "r/w" };
        let state = match connection.transaction_state(Some(row[1].as_str())) {
            Ok(TransactionState::Read) => " read-txn",
            Ok(TransactionState::Write) => " write-txn",
            _ => "",
        };
        format!("{}: {file} {access}{state}\n", row[1])
    };
    Ok(strings(connection, "PRAGMA database_list", &[])?
        .iter()
        .map(line)
        .collect::<String>()
        .into())
}

/// Opens no file, because closing one would drop this process's locks on it.
pub fn files() -> Output {
    let mut files = Vec::from_iter(sizes_here().map(|(name, size)| (shown_name(&name), size)));
    files.sort();
    let row = |(name, size): (String, u64)| {
        vec![Value::Text(name.into()), Value::Integer(size.cast_signed())]
    };
    let table = Table {
        columns: vec!["file".into(), "bytes".into()],
        rows: files.into_iter().map(row).collect(),
        ..Table::default()
    };
    Output { table: Some(table), ..Output::default() }
}
