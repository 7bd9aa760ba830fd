//! `.import` puts all the rows of a file into a server's table, or none of them.

use super::catalog::Column;
use super::client::ServerClient;
use crate::engine::import::{CsvFile, Import, Row, USAGE, refusal};
use crate::script::Arguments;
use crate::transcript::{Code, Error};

const ROWS_AT_ONCE: usize = 500;

impl ServerClient {
    pub fn import(&mut self, arguments: &str) -> Result<(), Error> {
        let import = Import::parse(&Arguments::new(USAGE, arguments))
            .map_err(|mistake| Error::new(Code::Machine, mistake.0))?;
        let bytes = match &import.inline {
            Some(rows) => rows.clone().into(),
            None => self.read_file(&import.name)?,
        };
        let name = import.schema.iter().map(|schema| format!("{schema}.")).collect::<String>()
            + &import.table;
        let (table, existing) = (self.table_name(&name), self.columns(&name)?);
        let names: Vec<_> = existing.iter().map(|column| column.name.as_str()).collect();
        let file = CsvFile::new(&import, &bytes, b',', &names).map_err(refusal)?;
        let Some(header) = file.checked_header(names.len()).map_err(refusal)? else {
            return Ok(());
        };
        if existing.is_empty() {
            let columns: Vec<_> =
                header.iter().map(|name| format!("{} text", self.quote_name(name))).collect();
            self.query(&format!("CREATE TABLE {table} ({})", columns.join(", ")))?;
        }
        let (columns, rows) = (self.columns(&name)?, file.rows().skip(existing.is_empty().into()));
        let [begin, commit, roll_back] = match self.link()?.in_transaction() {
            true => ["SAVEPOINT import", "RELEASE SAVEPOINT import", "ROLLBACK TO import"],
            false => ["BEGIN", "COMMIT", "ROLLBACK"],
        };
        self.query(begin)?;
        let result = self.insert_all(&table, &columns, rows, &file);
        if !result.as_ref().is_err_and(|error| error.code.is_limit()) {
            self.query(if result.is_ok() { commit } else { roll_back })?;
        }
        result
    }

    fn insert_all(
        &mut self,
        table: &str,
        columns: &[Column],
        mut rows: impl Iterator<Item = Row>,
        file: &CsvFile<'_>,
    ) -> Result<(), Error> {
        loop {
            let some: Vec<_> = rows.by_ref().take(ROWS_AT_ONCE).collect();
            if some.is_empty() {
                return Ok(());
            }
            self.query("SAVEPOINT some_rows")?;
            if let Err(error) = self.insert(table, columns, &some) {
                // MySQL warns if the table has no transactions, and so has kept some of the rows.
                if error.code.is_limit()
                    || !self.statement("ROLLBACK TO some_rows", 0, false, false)?.is_empty()
                {
                    return Err(error);
                }
                // Only one row at a time shows which line is at fault.
                for row in some.chunks(1) {
                    let located = |error: Error| Error {
                        message: file.at(row[0].line, &error.message),
                        ..error
                    };
                    self.insert(table, columns, row).map_err(located)?;
                }
            }
            self.query("RELEASE SAVEPOINT some_rows")?;
        }
    }

    /// An empty field is NULL in a column that cannot hold the empty text.
    fn insert(&mut self, table: &str, columns: &[Column], rows: &[Row]) -> Result<(), Error> {
        let names: Vec<_> = columns.iter().map(|column| self.quote_name(&column.name)).collect();
        let link = self.link()?;
        let cell = |(column, field): (&Column, &str)| {
            if field.is_empty() && !column.is_text { "NULL".into() } else { link.quote(field) }
        };
        let values =
            |row: &Row| columns.iter().zip(&row.fields).map(cell).collect::<Vec<_>>().join(", ");
        let values = rows.iter().map(values).collect::<Vec<_>>().join("), (");
        self.query(&format!("INSERT INTO {table} ({}) VALUES ({values})", names.join(", ")))
            .map(drop)
    }
}
