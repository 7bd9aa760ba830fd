//! `.dump` and `.fullschema` print a database as the SQL that would recreate it.

use rusqlite::Connection;

use super::catalog::terminated;
use super::indent::indent;
use crate::engine::sqlite::ffi::statement::{Failure, Statement};
use crate::engine::sqlite::worker::presentation::modes::insert;
use crate::engine::sqlite::worker::query::{quote_if_needed, quote_name, strings};
use crate::engine::sqlite::worker::rows::shown_value;
use crate::engine::sqlite::worker::session::Session;
use crate::limits::Limits;
use crate::transcript::Error;

const VIRTUAL: &str = "CREATE VIRTUAL TABLE";
const ANALYZE: &str = "ANALYZE sqlite_schema;\n";

#[derive(Default)]
pub struct Dump {
    /// These LIKE patterns choose objects by name. An empty list chooses all.
    pub patterns: Vec<String>,
    pub data_only: bool,
    pub nosys: bool,
    pub preserve_rowids: bool,
}

/// The aims differ where the shell's dump would not give the same database back.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Aim {
    /// The dump matches the reader's shell, mistakes included.
    Imitate,
    Restore,
}

impl Dump {
    pub fn print(&self, connection: &Connection, limits: &Limits) -> Result<Vec<u8>, Error> {
        self.text(connection, limits, Aim::Imitate)
    }

    /// Makes a dump that, unlike the shell's, is sure to give the same database back.
    pub fn write(&self, connection: &Connection, limits: &Limits) -> Result<Vec<u8>, Error> {
        self.text(connection, limits, Aim::Restore)
    }

    fn text(&self, connection: &Connection, limits: &Limits, aim: Aim) -> Result<Vec<u8>, Error> {
        let tables =
            self.objects(connection, "type = 'table' ORDER BY name = 'sqlite_sequence', rowid")?;
        let mut text = Vec::new();
        let schema =
            |text: &mut Vec<u8>, sql: &str| text.extend(sql.bytes().filter(|_| !self.data_only));
        if tables.iter().any(|table| table[1].starts_with(VIRTUAL)) {
            text.extend(
                b"/* WARNING: Script requires that SQLITE_DBCONFIG_DEFENSIVE be disabled */\n",
            );
        }
        schema(&mut text, "PRAGMA foreign_keys=OFF;\nBEGIN TRANSACTION;\n");
        let mut unlock = Some("PRAGMA writable_schema=ON;\n");
        for [name, sql] in tables.iter().filter_map(|table| table.first_chunk()) {
            match name.as_str() {
                "sqlite_sequence" if !self.nosys => {
                    if aim == Aim::Restore
                        || !strings(connection, "SELECT 1 FROM sqlite_sequence", &[])?.is_empty()
                    {
                        text.extend(unlock.take().unwrap_or_default().bytes());
                        text.extend(b"CREATE TABLE IF NOT EXISTS sqlite_sequence(name,seq);\n");
                        text.extend(b"DELETE FROM sqlite_sequence;\n");
                    }
                }
                "sqlite_stat1" if !self.nosys => schema(&mut text, ANALYZE),
                // Few builds of SQLite can load these tables.
                "sqlite_stat2" | "sqlite_stat3" | "sqlite_stat4"
                    if !self.nosys && aim == Aim::Imitate =>
                {
                    schema(&mut text, ANALYZE)
                }
                _ if name.starts_with("sqlite_") => continue,
                _ if self.data_only => {}
                _ if sql.starts_with(VIRTUAL) => {
                    let [name, sql] = [name, sql].map(|text| text.replace('\'', "''"));
                    let row = format!(
                        "INSERT INTO sqlite_schema(type,name,tbl_name,rootpage,sql)VALUES('table','{name}','{name}',0,'{sql}');\n"
                    );
                    schema(&mut text, &(unlock.take().unwrap_or_default().to_owned() + &row));
                    continue;
                }
                _ => schema(&mut text, &table_definition(sql)),
            }
            // The shell names no schema, so it reads a TEMP table of the same name.
            let (query, target) = self.rows_of(
                connection,
                if aim == Aim::Restore { "main." } else { "" },
                name,
                aim,
            )?;
            write_rows(connection, &query, &target, limits, &mut text)?;
        }
        for object in self.objects(connection, "type <> 'table' ORDER BY type DESC, rowid")? {
            schema(&mut text, &terminated(object[1].clone()));
        }
        if unlock.is_none() {
            text.extend(b"PRAGMA writable_schema=OFF;\n");
        }
        schema(&mut text, "COMMIT;\n");
        Ok(text)
    }

    /// Returns each chosen object's name and SQL. A virtual table brings its shadow tables.
    fn objects(&self, connection: &Connection, rest: &str) -> Result<Vec<Vec<String>>, Error> {
        let matches = |index| {
            format!(
                r"o.name LIKE ?{index} ESCAPE '\' OR EXISTS (SELECT 1 FROM sqlite_schema AS v WHERE v.name LIKE ?{index} ESCAPE '\'
                  AND v.sql LIKE '{VIRTUAL}%' AND substr(o.name, 1, length(v.name) + 1) = v.name || '_')"
            )
        };
        let wanted =
            (1..=self.patterns.len()).map(matches).reduce(|one, other| format!("{one} OR {other}"));
        let sql = format!(
            "SELECT name, sql FROM sqlite_schema AS o WHERE ({}) AND sql NOT NULL AND {rest}",
            wanted.as_deref().unwrap_or("1")
        );
        Ok(strings(
            connection,
            &sql,
            &self.patterns.iter().map(String::as_str).collect::<Vec<_>>(),
        )?)
    }

    /// Returns the query for a table's rows, and the text that follows `INSERT INTO`.
    fn rows_of(
        &self,
        connection: &Connection,
        schema: &str,
        table: &str,
        aim: Aim,
    ) -> Result<(String, String), Error> {
        let pragma = |name: &str| {
            strings(connection, &format!("PRAGMA {schema}{name}({})", quote_name(table)), &[])
        };
        let described = pragma("table_info")?;
        let mut read: Vec<_> = described.iter().map(|column| quote_if_needed(&column[1])).collect();
        let mut written = read.clone();

        // A key is the rowid itself unless it has an index, as `INTEGER PRIMARY KEY DESC` has.
        let key_is_rowid = described.iter().any(|column| column[5] != "0")
            && !pragma("index_list")?.iter().any(|index| index[3] == "pk");
        // The shell overlooks a generated column that has taken a name of the rowid.
        let taken = if aim == Aim::Restore { pragma("table_xinfo")? } else { described };
        let source = format!("{schema}{}", quote_name(table));
        let rowid = ["rowid", "_rowid_", "oid"]
            .into_iter()
            .find(|name| !taken.iter().any(|column| column[1].eq_ignore_ascii_case(name)))
            .filter(|name| {
                self.preserve_rowids
                    && !key_is_rowid
                    && Statement::prepare(connection, &format!("SELECT {name} FROM {source}"))
                        .is_ok()
            });
        if let Some(rowid) = rowid {
            read.insert(0, rowid.into());
            // The shell writes `rowid` even where that is a column's name.
            written.insert(0, if aim == Aim::Restore { rowid } else { "rowid" }.into());
        }
        let mut target = quote_if_needed(table);
        if rowid.is_some() || self.preserve_rowids && aim == Aim::Imitate {
            target += &format!("({})", written.join(","));
        }
        let order = if aim == Aim::Restore { " NOT INDEXED" } else { "" };
        Ok((format!("SELECT {} FROM {source}{order}", read.join(",")), target))
    }
}

fn table_definition(sql: &str) -> String {
    match sql.strip_prefix("CREATE TABLE ").filter(|rest| rest.starts_with(['\'', '"'])) {
        Some(rest) => terminated(format!("CREATE TABLE IF NOT EXISTS {rest}")),
        None => terminated(sql.into()),
    }
}

fn write_rows(
    connection: &Connection,
    query: &str,
    target: &str,
    limits: &Limits,
    text: &mut Vec<u8>,
) -> Result<(), Error> {
    let mut statement = Statement::prepare(connection, query)?;
    while statement.step()? {
        let row =
            (0..statement.column_count()).map(|column| shown_value(&mut statement, column, limits));
        text.extend(insert(target, &row.collect::<Result<Vec<_>, _>>()?));
        if text.len() > limits.value_bytes {
            return Err(limits.value_error("the dump").hint(
                "send it to a file with `.once`, name fewer tables, or raise `max-value-bytes`",
            ));
        }
    }
    Ok(())
}

pub fn full_schema(
    connection: &Connection,
    indents: bool,
    limits: &Limits,
) -> Result<Vec<u8>, Error> {
    let objects = r"SELECT sql FROM (SELECT sql, name, rowid AS position FROM sqlite_schema
                                     UNION ALL SELECT sql, name, rowid FROM sqlite_temp_schema)
        WHERE sql NOT NULL AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY position";
    let definition = |sql: String| terminated(if indents { indent(&sql) } else { sql });
    let objects = strings(connection, objects, &[])?.into_iter().flatten();
    let mut text = objects.map(definition).collect::<String>().into_bytes();
    if Dump::default().objects(connection, "name GLOB 'sqlite_stat[134]'")?.is_empty() {
        text.extend(b"/* No STAT tables available */\n");
        return Ok(text);
    }
    text.extend(ANALYZE.bytes());
    // Here the shell prints a sample as text, up to its first NUL.
    let samples = "tbl, idx, neq, nlt, ndlt, format('%s', sample)";
    for (table, columns) in [("sqlite_stat1", "*"), ("sqlite_stat4", samples)] {
        let query = format!("SELECT {columns} FROM {table}");
        if Statement::prepare(connection, &query).is_ok() {
            write_rows(connection, &query, table, limits, &mut text)?;
        }
    }
    text.extend(ANALYZE.bytes());
    Ok(text)
}

/// Dumps everything, with pragmas for the settings that a dump leaves out.
pub fn with_settings(session: &Session) -> Result<Vec<u8>, Error> {
    let unusual = |settings: [(&str, &str); 3]| -> Result<Vec<u8>, Error> {
        let mut text = String::new();
        for (name, usual) in settings {
            let value =
                strings(&session.connection, &format!("PRAGMA {name}"), &[])?.concat().concat();
            text.extend((value != usual).then(|| format!("PRAGMA {name} = '{value}';\n")));
        }
        Ok(text.into())
    };
    let dump = Dump { preserve_rowids: true, ..Dump::default() };
    Ok([
        unusual([("page_size", "4096"), ("encoding", "UTF-8"), ("auto_vacuum", "0")])?,
        dump.write(&session.connection, &session.limits)?,
        // The planner must load the statistics again, now that their indexes are there.
        if dump.objects(&session.connection, "name = 'sqlite_stat1'")?.is_empty() {
            Vec::new()
        } else {
            ANALYZE.into()
        },
        unusual([("user_version", "0"), ("application_id", "0"), ("journal_mode", "delete")])?,
    ]
    .concat())
}

pub fn temp_objects(Session { connection, limits, .. }: &Session) -> Result<Vec<u8>, Error> {
    // A query would open the TEMP database, and `.databases` would then list it.
    if connection.is_readonly("temp").is_err() {
        return Ok(Vec::new());
    }
    // A query would leave a read transaction on TEMP, which `.databases` also shows.
    if !connection.is_autocommit() {
        return Err(Failure::new("a transaction is open").into());
    }
    // The queries below would end this setting, as any transaction does.
    let defers = strings(connection, "PRAGMA defer_foreign_keys", &[])?.concat() == ["1"];
    let text = dump_temp(connection, limits);
    if defers {
        strings(connection, "PRAGMA defer_foreign_keys = ON", &[])?;
    }
    text
}

fn dump_temp(connection: &Connection, limits: &Limits) -> Result<Vec<u8>, Error> {
    let objects = "SELECT type, name, sql FROM sqlite_temp_schema
        WHERE sql NOT NULL AND name NOT GLOB 'sqlite_*' ORDER BY type <> 'table', rowid";
    let (dump, mut text) = (Dump { preserve_rowids: true, ..Dump::default() }, Vec::new());
    for [kind, name, sql] in
        strings(connection, objects, &[])?.iter().filter_map(|row| row.first_chunk())
    {
        if sql.starts_with(VIRTUAL) {
            return Err(Failure::new(format!("`{name}` is a virtual table")).into());
        }
        let temp = if kind == "index" { "CREATE " } else { "CREATE TEMP " };
        text.extend(terminated(sql.replacen("CREATE ", temp, 1)).bytes());
        if kind == "table" {
            let (query, target) = dump.rows_of(connection, "temp.", name, Aim::Restore)?;
            write_rows(connection, &query, &target, limits, &mut text)?;
        }
    }
    if connection.table_exists(Some("temp"), "sqlite_sequence")? {
        let counters = "SELECT format('DELETE FROM temp.sqlite_sequence WHERE name = %Q;
INSERT INTO temp.sqlite_sequence VALUES(%Q,%d);
', name, name, seq) FROM temp.sqlite_sequence";
        text.extend(strings(connection, counters, &[])?.concat().concat().bytes());
    }
    Ok(text)
}
