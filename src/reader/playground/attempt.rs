//! Tries some SQL on a copy of the database that a block starts from, and sums up the result.

use std::collections::BTreeMap;

use std::time::Duration;

use anyhow::Result;

use crate::engine::Job;
use crate::guidance::TableColumn;
use crate::run::{Context, Database, Scheduler};
use crate::script::lex::quote_name;
use crate::script::{Command, Step};
use crate::transcript::{Actor, Output, Table, Value};

/// Every field of a date differs after this long.
const LATER: Duration = Duration::from_millis(34_480_861_001);
/// The browser compares no more rows than this.
const MOST_ROWS: usize = 100_000;

/// This query lists every column as: its table or view, the SQL if that is a view, and its name.
const COLUMNS: &str = "
    SELECT s.name, iif(s.type = 'view', s.sql, ''), c.name
    FROM sqlite_schema AS s
    JOIN pragma_table_list(s.name) AS l ON l.schema = 'main' AND l.type <> 'shadow' AND l.ncol > 0
    JOIN pragma_table_xinfo(s.name, 'main') AS c ON c.hidden <> 1
    WHERE s.type IN ('table', 'view') AND s.name NOT GLOB 'sqlite_*'";

pub struct StartingPoint<'s> {
    pub context: &'s Context<'s>,
    pub database: &'s Database,
    pub prelude: &'s [&'s Step],
}

#[derive(Default, PartialEq)]
pub struct AttemptResult {
    /// The last query's rows are sorted, with reals rounded as the browser rounds them.
    pub rows: Vec<String>,
    pub errors: Vec<String>,
    pub tables: BTreeMap<String, TableDigests>,
}

/// Digests of a table's contents, whatever the order of its rows. An empty table has `None`.
#[derive(PartialEq)]
pub struct TableDigests {
    pub whole: Option<String>,
    pub columns: Vec<(String, Option<String>)>,
}

pub struct Attempt<'s>(Scheduler<'s>);

impl<'s> StartingPoint<'s> {
    pub fn attempt(&self, occasion: u32) -> Result<Attempt<'s>> {
        self.connect(occasion).map(Attempt)
    }
    /// Opens a copy of the database. Each `occasion` has its own time and random numbers.
    pub fn connect(&self, occasion: u32) -> Result<Scheduler<'s>> {
        let mut database = self.database.committed_copy()?;
        database.history.clock += LATER * occasion;
        database.history.generation += occasion;
        let mut scheduler = Scheduler::solo(self.context, database);
        self.prelude.iter().try_for_each(|step| scheduler.run(Actor::Main, step))?;
        scheduler.take_trace();
        Ok(scheduler)
    }
}

impl Attempt<'_> {
    /// Runs statements that cannot change a table, and so digests no table.
    pub fn read(mut self, statements: &[String]) -> Result<AttemptResult> {
        let outcome = self.perform(statements)?;
        self.0.close_all()?;
        Ok(outcome)
    }

    /// Runs the statements, then digests every table, and each view that they made.
    pub fn write(
        mut self,
        statements: &[String],
        ignored: &[TableColumn],
    ) -> Result<AttemptResult> {
        let old = self.texts(COLUMNS)?;
        let mut outcome = self.perform(statements)?;
        // SQLite finds a mistake in a view only when the view is read.
        for view in self.texts("SELECT name FROM sqlite_schema WHERE type = 'view'")?.concat() {
            let read =
                self.execute(&format!("SELECT * FROM main.{} LIMIT 0", quote_name(&view)), 0)?;
            outcome.errors.extend(read.error.map(|error| error.message));
        }
        let mut tables = BTreeMap::<String, Vec<String>>::new();
        for row in self.texts(COLUMNS)? {
            let [table, view_sql, column] = &row[..] else { continue };
            if view_sql.is_empty() || !old.contains(&row) {
                let is_ignored = ignored.contains(&TableColumn(table.clone(), column.clone()));
                let columns = tables.entry(table.clone()).or_default();
                columns.extend((!is_ignored).then(|| column.clone()));
            }
        }
        for (table, names) in tables {
            let mut columns = Vec::new();
            for name in &names {
                columns.push((name.clone(), self.digest(&table, std::slice::from_ref(name))?));
            }
            let whole = self.digest(&table, &names)?;
            outcome.tables.insert(table, TableDigests { whole, columns });
        }
        self.0.close_all()?;
        Ok(outcome)
    }

    fn perform(&mut self, statements: &[String]) -> Result<AttemptResult> {
        let mut outcome = AttemptResult::default();
        for sql in statements {
            match self.execute(sql, MOST_ROWS)? {
                Output { error: Some(error), .. } => outcome.errors.push(error.message),
                Output { table: Some(table), .. } => outcome.rows = sorted_rows(&table),
                _ => {}
            }
        }
        Ok(outcome)
    }

    fn digest(&mut self, table: &str, columns: &[String]) -> Result<Option<String>> {
        let columns: Vec<_> =
            columns.iter().map(|name| quote_name(name) + " COLLATE BINARY").collect();
        let columns = if columns.is_empty() { "NULL".into() } else { columns.join(", ") };
        let sql = format!("SELECT {columns} FROM main.{} ORDER BY {columns}", quote_name(table));
        Ok(self.execute(&sql, 0)?.table.and_then(|table| table.more_digest))
    }

    fn texts(&mut self, sql: &str) -> Result<Vec<Vec<String>>> {
        let rows = self.execute(sql, usize::MAX)?.table.unwrap_or_default().rows;
        Ok(rows.iter().map(|row| row.iter().filter_map(Value::to_text).collect()).collect())
    }

    fn execute(&mut self, sql: &str, rows: usize) -> Result<Output> {
        self.0.ask(Job::of(Command::Sql(sql.into()), rows))
    }
}

fn sorted_rows(table: &Table) -> Vec<String> {
    let cell = |value: &Value| match value {
        Value::Real(number, _) => format!("{number:.11e};"),
        other => format!("{other:?};"),
    };
    let mut rows: Vec<String> =
        table.rows.iter().map(|row| row.iter().map(cell).collect()).collect();
    rows.sort_unstable();
    rows
}
