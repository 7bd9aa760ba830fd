//! Lists the author's tables, and writes the statements that save and restore their rows.

use anyhow::Result;

use super::wire::Wire;

pub struct Table {
    /// The name and the columns are quoted. Generated columns are left out.
    pub name: String,
    columns: String,
    pub engine: String,
    pub counter: Option<u64>,
    pub bytes: u64,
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
