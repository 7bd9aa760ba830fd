//! Gathers a server's result: the first rows whole, and a digest of the rest.

use crate::limits::Limits;
use crate::snapshot::format::digest::{self, Digester};
use crate::transcript::{Error, Output, Table, Value};

pub struct Rows {
    keep: usize,
    limits: Limits,
    table: Option<Table>,
    kept_bytes: u64,
    rest: Digester,
    /// Output must hide this real name of the database, which differs from run to run.
    name: String,
    pub notices: String,
}

impl Rows {
    pub fn new(keep: usize, limits: Limits, name: &str) -> Self {
        Self {
            keep,
            limits,
            table: None,
            kept_bytes: 0,
            rest: Digester::default(),
            name: name.into(),
            notices: String::new(),
        }
    }

    pub fn scrub(&self, text: &str) -> String {
        if self.name.is_empty() { text.into() } else { text.replace(&self.name, super::SHOWN_NAME) }
    }

    pub fn begin<'a>(&mut self, columns: impl Iterator<Item = &'a str>) {
        let columns = columns.map(|name| self.scrub(name)).collect();
        self.table.get_or_insert_default().columns = columns;
    }

    pub fn value(&self, text: &str, may_be_number: bool) -> Value {
        let is_decimal = text.contains('.')
            && text.bytes().all(|byte| byte.is_ascii_digit() || b"-.".contains(&byte));
        match (text.parse::<i64>(), text.parse::<f64>()) {
            (Ok(number), _) if may_be_number && number.to_string() == text => {
                Value::Integer(number)
            }
            (_, Ok(number)) if may_be_number && is_decimal => Value::Real(number, text.into()),
            _ => Value::Text(self.scrub(text).into()),
        }
    }

    pub fn push(&mut self, row: Vec<Value>) -> Result<(), Error> {
        let table = self.table.get_or_insert_default();
        if table.rows.len() >= self.keep {
            table.more += 1;
            self.rest.row_of_text(row.iter().map(Value::as_bytes));
            return Ok(());
        }
        row.iter().try_for_each(|value| {
            self.limits
                .admit_cell(value.as_bytes().map_or(0, |bytes| bytes.len()), &mut self.kept_bytes)
        })?;
        table.rows.push(row);
        Ok(())
    }

    pub fn into_rows(self) -> Vec<Vec<Value>> {
        self.table.map(|table| table.rows).unwrap_or_default()
    }

    /// An error leaves no rows: how many came before it depends on buffering.
    pub fn into_output(self, result: Result<(), Error>) -> Output {
        let error =
            result.err().map(|error| Error { message: self.scrub(&error.message), ..error });
        let text = self.scrub(&self.notices).into();
        let table = self.table.filter(|_| error.is_none());
        let table = table.map(|table| {
            let digest = (table.more > 0).then(|| digest::short(&self.rest.finish()));
            Table { more_digest: digest.clone(), more_text_digest: digest, ..table }
        });
        Output { table, text, error, ..Output::default() }
    }
}
