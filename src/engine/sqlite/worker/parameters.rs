//! The values of `.parameter`, which live in the client's memory, beyond any ROLLBACK.

use std::collections::BTreeMap;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, ffi};

use super::rows::shown_value;
use crate::engine::sqlite::ffi::statement::{Failure, Statement};
use crate::limits::Limits;
use crate::problem::suggest;
use crate::script::lex;
use crate::transcript::{Error, Value};

pub struct Parameters(BTreeMap<String, Value>);

impl Parameters {
    pub fn new(values: Vec<(String, Value)>) -> Self {
        Self(values.into_iter().collect())
    }

    /// Compiles a statement and binds its parameters. An unset parameter is NULL.
    pub fn prepare<'c>(
        &self,
        connection: &'c Connection,
        sql: &str,
    ) -> Result<Statement<'c>, Failure> {
        let mut statement = Statement::prepare(connection, sql)?;
        for (index, name) in statement.parameters() {
            let value = match self.0.get(&name) {
                None | Some(Value::Null) => continue,
                Some(Value::Integer(number)) => ValueRef::Integer(*number),
                Some(Value::Real(number, _)) => ValueRef::Real(*number),
                Some(Value::Text(bytes)) => ValueRef::Text(bytes),
                Some(Value::Blob(bytes)) => ValueRef::Blob(bytes),
            };
            statement.bind(index, value)?;
        }
        Ok(statement)
    }

    /// Refuses an unset parameter, so that a misspelt name in a claim cannot pass for NULL.
    pub fn prepare_strictly<'c>(
        &self,
        connection: &'c Connection,
        sql: &str,
    ) -> Result<Statement<'c>, Failure> {
        let statement = self.prepare(connection, sql)?;
        match statement.parameters().iter().find(|(_, name)| !self.0.contains_key(name)) {
            None => Ok(statement),
            Some((_, name)) => Err(Failure::new(format!(
                "the parameter `{name}` has no value; {}",
                suggest(name, self.0.keys().map(String::as_str))
            ))),
        }
    }

    /// As in the shell, an expression that does not compile is text. But a query in parentheses was
    /// surely meant to run, so its failure is an error.
    pub fn set(
        &mut self,
        connection: &Connection,
        name: &str,
        expression: &str,
        limits: &Limits,
    ) -> Result<Value, Error> {
        let is_query = expression.trim_start().starts_with('(');
        let value = match self.prepare(connection, &format!("VALUES (0, {expression})")) {
            Ok(mut statement) if statement.column_count() == 2 => {
                statement.step()?;
                shown_value(&mut statement, 1, limits)?
            }
            Err(failure) if is_query || failure.extended_code != ffi::SQLITE_ERROR => {
                return Err(failure.into());
            }
            _ => Value::Text(expression.into()),
        };
        self.0.insert(name.into(), value.clone());
        Ok(value)
    }

    pub fn unset(&mut self, name: &str) {
        self.0.remove(name);
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn list(&self) -> Vec<u8> {
        let width = self.0.keys().map(|name| name.chars().count()).max().unwrap_or(0).min(40);
        let line = |(name, value): (&String, &Value)| {
            let literal = match (value, value.to_text()) {
                (Value::Blob(bytes), _) => format!("X'{}'", hex::encode_upper(bytes)),
                (Value::Text(_), Some(text)) => lex::quote_text(&text),
                (_, text) => text.unwrap_or_else(|| "NULL".into()),
            };
            format!("{name:width$} {literal}\n")
        };
        self.0.iter().map(line).collect::<String>().into()
    }
}
