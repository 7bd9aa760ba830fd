//! `.dump` and `.fullschema`: a database as the SQL that would make it again.

use rusqlite::Connection;

use super::catalog::terminated;
use super::indent::indent;
use super::modes::insert;
use crate::engine::sqlite::ffi::statement::Statement;
use crate::engine::sqlite::worker::query::{quote_if_needed, quote_name, strings};
use crate::engine::sqlite::worker::rows::shown_value;
use crate::engine::sqlite::worker::session::Session;
use crate::limits::Limits;
use crate::transcript::Error;

const VIRTUAL: &str = "CREATE VIRTUAL TABLE";

#[derive(Default)]
pub struct Dump {
    /// LIKE patterns for the names of the objects to dump. With none, all are.
    pub patterns: Vec<String>,
    pub data_only: bool,
    pub nosys: bool,
    pub preserve_rowids: bool,
}

impl Dump {
    /// Fails once the text is longer than `limits` allow a value to be.
    pub fn write(&self, connection: &Connection, limits: &Limits) -> Result<Vec<u8>, Error> {
        let tables =
            self.objects(connection, "type = 'table' ORDER BY name = 'sqlite_sequence', rowid")?;
        let has_virtual = tables.iter().any(|table| table[1].starts_with(VIRTUAL));
        let mut text = Vec::new();
        let schema =
            |text: &mut Vec<u8>, sql: &str| text.extend(sql.bytes().filter(|_| !self.data_only));
        if has_virtual {
            schema(
                &mut text,
                "/* WARNING: Script requires that SQLITE_DBCONFIG_DEFENSIVE be disabled */\n",
            );
        }
        schema(&mut text, "PRAGMA foreign_keys=OFF;\nBEGIN TRANSACTION;\n");
        let mut unlock = Some("PRAGMA writable_schema=ON;\n");
        for [name, sql] in tables.iter().filter_map(|table| table.first_chunk()) {
            let start = match name.as_str() {
                _ if sql.starts_with(VIRTUAL) => {
                    let [name, sql] = [name, sql].map(|text| text.replace('\'', "''"));
                    let row = format!(
                        "INSERT INTO sqlite_schema(type,name,tbl_name,rootpage,sql)VALUES('table','{name}','{name}',0,'{sql}');\n"
                    );
                    schema(&mut text, &(unlock.take().unwrap_or_default().to_owned() + &row));
                    continue;
                }
                "sqlite_sequence" if !self.nosys => {
                    unlock.take().unwrap_or_default().to_owned()
                        + "CREATE TABLE IF NOT EXISTS sqlite_sequence(name,seq);\nDELETE FROM sqlite_sequence;\n"
                }
                "sqlite_stat1" if !self.nosys => "ANALYZE sqlite_schema;\n".into(),
                _ if name.starts_with("sqlite_") => continue,
                _ => match sql
                    .strip_prefix("CREATE TABLE ")
                    .filter(|rest| rest.starts_with(['\'', '"']))
                {
                    Some(rest) => terminated(format!("CREATE TABLE IF NOT EXISTS {rest}")),
                    None => terminated(sql.clone()),
                },
            };
            schema(&mut text, &start);
            self.write_rows(connection, name, limits, &mut text)?;
        }
        for object in self.objects(connection, "type <> 'table' ORDER BY type DESC, rowid")? {
            schema(&mut text, &terminated(object[1].clone()));
        }
        schema(
            &mut text,
            if unlock.is_none() { "PRAGMA writable_schema=OFF;\nCOMMIT;\n" } else { "COMMIT;\n" },
        );
        Ok(text)
    }

    /// The name and the SQL of each. A virtual table brings the tables that hold its data.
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

    fn write_rows(
        &self,
        connection: &Connection,
        table: &str,
        limits: &Limits,
        text: &mut Vec<u8>,
    ) -> Result<(), Error> {
        let described = strings(
            connection,
            "SELECT name, upper(type), pk FROM pragma_table_info(?1, 'main')",
            &[table],
        )?;
        let mut columns: Vec<_> =
            described.iter().map(|column| quote_if_needed(&column[0])).collect();
        let (source, mut target) = (format!("main.{}", quote_name(table)), quote_if_needed(table));
        let keys: Vec<_> = described.iter().filter(|column| column[2] != "0").collect();
        let has_hidden_rowid = !matches!(keys[..], [key] if key[1] == "INTEGER")
            && Statement::prepare(connection, &format!("SELECT rowid FROM {source}")).is_ok();
        if self.preserve_rowids
            && has_hidden_rowid
            && !columns.iter().any(|name| name.eq_ignore_ascii_case("rowid"))
        {
            columns.insert(0, "rowid".into());
            target += &format!("({})", columns.join(","));
        }
        let mut statement = Statement::prepare(
            connection,
            &format!("SELECT {} FROM {source} NOT INDEXED", columns.join(",")),
        )?;
        while statement.step()? {
            let row = (0..statement.column_count())
                .map(|column| shown_value(&mut statement, column, limits));
            text.extend(insert(&target, &row.collect::<Result<Vec<_>, _>>()?));
            if text.len() > limits.value_bytes {
                return Err(limits.value_error("the dump").hint(
                    "send it to a file with `.once`, name fewer tables, or raise that setting",
                ));
            }
        }
        Ok(())
    }
}

pub fn full_schema(
    connection: &Connection,
    indents: bool,
    limits: &Limits,
) -> Result<Vec<u8>, Error> {
    let dump = Dump::default();
    let objects =
        dump.objects(connection, r"name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY rowid")?;
    let definition = |object: &Vec<String>| {
        terminated(if indents { indent(&object[1]) } else { object[1].clone() })
    };
    let mut text = objects.iter().map(definition).collect::<String>().into_bytes();
    if dump.objects(connection, "name = 'sqlite_stat1'")?.is_empty() {
        text.extend(b"/* No STAT tables available */\n");
    } else {
        text.extend(b"ANALYZE sqlite_schema;\n");
        dump.write_rows(connection, "sqlite_stat1", limits, &mut text)?;
        text.extend(b"ANALYZE sqlite_schema;\n");
    }
    Ok(text)
}

/// A dump of everything, amid the pragmas for what a dump leaves out.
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
    let dump = Dump { patterns: Vec::new(), data_only: false, nosys: false, preserve_rowids: true };
    Ok([
        unusual([("page_size", "4096"), ("encoding", "UTF-8"), ("auto_vacuum", "0")])?,
        dump.write(&session.connection, &session.limits)?,
        unusual([("user_version", "0"), ("application_id", "0"), ("journal_mode", "delete")])?,
    ]
    .concat())
}
