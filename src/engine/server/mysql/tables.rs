//! Saves and restores the rows of tables, so that one server can run many orders of a race.

use std::collections::BTreeMap;

use anyhow::Result;

use super::background::analyzing;
use super::wire::Wire;
use crate::script::lex::is_in;

/// These kinds of statement change nothing but rows, counters and their own session.
const UNDONE_BY_RESTORING: &str = "select insert insert_select update update_multi delete delete_multi \
    replace replace_select begin commit rollback savepoint rollback_to_savepoint release_savepoint \
    set_option do call_procedure signal resignal get_diagnostics lock_tables unlock_tables kill flush \
    change_db prepare_sql execute_sql dealloc_sql stmt_prepare stmt_execute stmt_close stmt_reprepare";

/// Past this many tables, a new server is as quick.
const MOST_TABLES: usize = 24;
/// The rows of a larger table might be spread over its pages in another way.
const PAGE_BYTES: u64 = 16 << 10;

pub struct Table {
    /// The name and the columns are quoted. Generated columns are left out.
    pub name: String,
    columns: String,
    pub engine: String,
    pub counter: Option<u64>,
    bytes: u64,
}

pub fn list(monitor: &mut Wire) -> Result<Vec<Table>> {
    let table = |row: Vec<String>| {
        let [name, columns, engine, counter, bytes] = row.try_into().ok()?;
        Some(Table {
            name,
            columns,
            engine,
            counter: counter.parse().ok(),
            bytes: bytes.parse().unwrap_or(0),
        })
    };
    Ok(monitor.texts(include_str!("sql/tables.sql"))?.into_iter().filter_map(table).collect())
}

impl Table {
    /// Without an index, the rows of a table that has no key are read in their own order.
    pub fn saving(&self, kind: &str, copy: &str) -> String {
        format!(
            "CREATE {kind} {copy} ENGINE InnoDB SELECT {} FROM {} USE INDEX ()",
            self.columns, self.name
        )
    }

    pub fn refilling(&self, copy: &str) -> String {
        format!("INSERT INTO {} ({1}) SELECT {1} FROM {copy}", self.name, self.columns)
    }

    /// Returns the statements that drop the table's triggers, and those that make them again.
    pub fn without_triggers(&self, monitor: &mut Wire) -> Result<(Vec<String>, Vec<String>)> {
        let (mut dropping, mut making) = (Vec::new(), Vec::new());
        let mut triggers = monitor.texts(include_str!("sql/triggers.sql"))?;
        triggers.retain(|trigger| trigger[0] == self.name);
        for trigger in triggers {
            let (schema, name) = (&trigger[1], &trigger[2]);
            let shown = monitor.texts(&format!("SHOW CREATE TRIGGER {schema}.{name}"))?.concat();
            dropping.push(format!("DROP TRIGGER {schema}.{name}"));
            making
                .extend([format!("USE {schema}; SET sql_mode = '{}'", shown[1]), shown[2].clone()]);
        }
        Ok((dropping, making))
    }

    pub fn setting_counter(&self, counter: u64) -> String {
        format!("ALTER TABLE {} AUTO_INCREMENT = {counter}", self.name)
    }
}

/// The rows of every table, in temporary tables that only our own session can see.
pub struct Stash {
    restoring: Vec<String>,
    /// The server had run this many statements of each kind when the rows were last as saved.
    counts: BTreeMap<String, String>,
}

fn counts(monitor: &mut Wire) -> Result<BTreeMap<String, String>> {
    let rows = monitor.texts("SHOW GLOBAL STATUS LIKE 'Com\\_%'")?;
    Ok(rows.into_iter().map(|row| (row[0]["Com_".len()..].into(), row[1].clone())).collect())
}

impl Stash {
    /// Returns `None` if putting the rows back would not give the same database.
    pub fn make(monitor: &mut Wire) -> Result<Option<Self>> {
        let obstacles = "SELECT 1 FROM information_schema.triggers WHERE trigger_schema <> 'sys';
            SELECT 1 FROM information_schema.events;
            SELECT 1 FROM information_schema.statistics
              WHERE (index_type = 'FULLTEXT' OR expression IS NOT NULL) AND table_schema <> 'mysql';
            SELECT 1 FROM information_schema.columns WHERE generation_expression <> '' AND table_schema <> 'mysql';
            XA RECOVER";
        let tables = list(monitor)?;
        if tables.len() > MOST_TABLES
            || tables.iter().any(|table| table.engine != "InnoDB" || table.bytes > PAGE_BYTES)
            || !monitor.texts(obstacles)?.is_empty()
        {
            return Ok(None);
        }
        let mut restoring = Vec::new();
        for (index, table) in tables.iter().enumerate() {
            let copy = format!("mysql.stash_{index}");
            monitor.texts(&table.saving("TEMPORARY TABLE", &copy))?;
            // DELETE would leave rows that still take locks until the server has purged them.
            restoring.extend([format!("TRUNCATE {}", table.name), table.refilling(&copy)]);
            restoring.extend(table.counter.map(|counter| table.setting_counter(counter)));
            restoring.push(analyzing(&table.name));
        }
        Ok(Some(Self { restoring, counts: counts(monitor)? }))
    }

    /// Puts the rows back, and returns true, if nothing else can have changed.
    pub fn restore(&mut self, monitor: &mut Wire) -> Result<bool> {
        let is_undone = |(kind, count): (&String, &String)| {
            self.counts.get(kind) == Some(count)
                || kind.starts_with("show_")
                || is_in(kind, UNDONE_BY_RESTORING)
        };
        if !counts(monitor)?.iter().all(is_undone) {
            return Ok(false);
        }
        self.restoring.iter().try_for_each(|sql| monitor.texts(sql).map(drop))?;
        self.counts = counts(monitor)?;
        Ok(true)
    }
}
