//! The rows from which `.diagram` and `.diff` are drawn.

use rusqlite::types::ValueRef;

use super::query::{quote_name, strings};
use super::rows::Collector;
use super::session::Session;
use crate::engine::listing::nothing_to_draw;
use crate::engine::sqlite::ffi::statement::Statement;
use crate::transcript::{Error, Table};

const COLUMNS_AND_KEYS: &str = r#"
    SELECT t.name AS "table", c.name AS "column", c.type, c.pk AS primary_key, f.id AS foreign_key,
           coalesce((SELECT name FROM sqlite_schema WHERE name = f."table" COLLATE NOCASE), f."table") AS to_table,
           (SELECT name FROM pragma_table_xinfo(f."table", 'main')
            WHERE iif(f."to" IS NULL, pk = f.seq + 1, name = f."to" COLLATE NOCASE)) AS to_column
    FROM sqlite_schema AS t
    JOIN pragma_table_list(t.name) AS l ON l.schema = 'main' AND l.type IN ('table', 'virtual')
    JOIN pragma_table_xinfo(t.name, 'main') AS c ON c.hidden <> 1
    LEFT JOIN pragma_foreign_key_list(t.name, 'main') AS f ON f."from" = c.name COLLATE NOCASE
    WHERE t.type = 'table' AND t.name LIKE ?1 AND t.name NOT GLOB 'sqlite_*'
    ORDER BY t.rowid, c.cid, f.id"#;

impl Session {
    fn whole_result(&self, mut statement: Statement<'_>) -> Result<Table, Error> {
        let mut collector = Collector::new(&statement, Some(usize::MAX), &self.limits);
        let result = collector.take(&mut statement, u64::MAX).map(drop);
        let table = collector.finish(&statement, &result);
        result.map(|()| table.unwrap_or_default())
    }

    pub fn columns_and_keys(&self, pattern: &str) -> Result<Table, Error> {
        let mut statement = Statement::prepare(&self.connection, COLUMNS_AND_KEYS)?;
        statement.bind(1, ValueRef::Text(pattern.as_bytes()))?;
        Some(self.whole_result(statement)?)
            .filter(|table| !table.rows.is_empty())
            .ok_or_else(nothing_to_draw)
    }

    /// Puts each row's identity first: its primary key, its rowid, or in a view all its cells.
    pub fn identified_rows(&self, table: &str) -> Result<Table, Error> {
        let names = |condition: &str| {
            strings(
                &self.connection,
                &format!("SELECT name FROM pragma_table_info(?) WHERE {condition} ORDER BY pk"),
                &[table],
            )
        };
        let is_view = strings(&self.connection, "SELECT type FROM pragma_table_list(?)", &[table])?
            .concat()
            == ["view"];
        let mut key: Vec<_> = names(if is_view { "1" } else { "pk" })?
            .concat()
            .iter()
            .map(|name| quote_name(name))
            .collect();
        key.extend(key.is_empty().then(|| "_rowid_".into()));
        let identity: Vec<_> = key.iter().map(|column| format!("quote({column})")).collect();
        let sql = format!(
            "SELECT {}, * FROM {} ORDER BY {}",
            identity.join(" || ',' || "),
            quote_name(table),
            key.join(", ")
        );
        self.whole_result(Statement::prepare(&self.connection, &sql)?)
    }
}
