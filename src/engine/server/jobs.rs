//! Does a job on a server, so that our own commands mean there what they mean on SQLite.

use std::collections::BTreeMap;

use super::Link;
use super::rows::Rows;
use crate::engine::Job;
use crate::limits::Limits;
use crate::script::claim::{Claim, ONE_COLUMN};
use crate::script::lex::{self, Token};
use crate::script::{Command, Parameter};
use crate::transcript::{Code, Dialect, Error, Output, Table, Value};

pub struct ServerClient {
    pub link: Box<dyn Link>,
    pub dialect: Dialect,
    pub limits: Limits,
    pub database: String,
    /// Each `:name` maps to an SQL literal.
    pub parameters: BTreeMap<String, String>,
}

impl ServerClient {
    pub fn perform(&mut self, job: &Job) -> Output {
        let result = match job {
            Job::Step { command, rows, .. } => self.step(command, *rows),
            Job::Value(sql) => self.value(sql),
        };
        result.unwrap_or_else(|error| self.rows(0).into_output(Err(error)))
    }

    fn rows(&self, keep: usize) -> Rows {
        Rows::new(keep, self.limits, &self.database)
    }

    fn step(&mut self, command: &Command, keep: usize) -> Result<Output, Error> {
        let (mut output, mut rows) = (Output::default(), self.rows(keep));
        match command {
            Command::Sql(sql) => {
                let result = self.link.run(&self.bind(sql, None), &mut rows);
                output = rows.into_output(result);
            }
            Command::Repeat { turns, sql } => {
                let result = turns
                    .clone()
                    .try_for_each(|turn| self.link.run(&self.bind(sql, Some(turn)), &mut rows));
                output = rows.into_output(result);
            }
            Command::Assert(expression) => {
                let rows = self.query(&Claim::new(expression).query(), usize::MAX)?;
                if rows.first().is_some_and(|row| row.len() > 2) {
                    return Err(Error::new(Code::Input, ONE_COLUMN));
                }
                if rows.is_empty() || rows.iter().any(|row| row[0] == Value::Null) {
                    return Err(Claim::failure(expression));
                }
            }
            Command::Parameter(Parameter::Set { name, value }) => {
                // As in SQLite's shell, a bare word is text.
                let is_word = value.starts_with(char::is_alphabetic)
                    && !value.contains(['(', '\''])
                    && !["null", "true", "false"].contains(&value.to_lowercase().as_str());
                let expression =
                    if is_word { format!("'{value}'") } else { self.bind(value, None) };
                let (value, literal) = self.link.evaluate(&expression, self.limits)?;
                self.parameters.insert(name.clone(), literal);
                output.parameter = Some((name.clone(), value));
            }
            Command::Parameter(Parameter::Clear) => self.parameters.clear(),
            Command::Parameter(Parameter::Init) => {}
            Command::Parameter(Parameter::List) => {
                output.text = self
                    .parameters
                    .iter()
                    .flat_map(|(name, literal)| format!("{name} {literal}\n").into_bytes())
                    .collect();
            }
            Command::Parameter(Parameter::Unset(name)) => _ = self.parameters.remove(name),
            Command::Print(text) => output.text = format!("{text}\n").into(),
            Command::Timeout(ms) => self.link.set_timeout(*ms)?,
            _ => {
                return Err(Error::new(
                    Code::Machine,
                    "the parser let a command through that only SQLite has",
                ));
            }
        }
        Ok(output)
    }

    fn query(&mut self, sql: &str, keep: usize) -> Result<Vec<Vec<Value>>, Error> {
        let mut rows = self.rows(keep);
        self.link.run(&self.bind(sql, None), &mut rows).map(|()| rows.into_rows())
    }

    fn value(&mut self, sql: &str) -> Result<Output, Error> {
        let refuse = |reason: &str| Err(Error::new(Code::Input, reason));
        let words: Vec<_> = lex::tokens_in(self.dialect, sql)
            .filter(|(_, token, _)| token.is_significant())
            .map(|(.., own)| own.to_lowercase())
            .collect();
        let reads = words.first().is_some_and(|word| {
            ["select", "with", "values", "table", "show", "("].contains(&word.as_str())
        });
        if !reads || words.iter().any(|word| word == ";") {
            return refuse("a value in prose must come from one query that only reads");
        }
        let in_transaction = self.link.in_transaction()?;
        let [before, after] = self.link.read_only(in_transaction);
        before.iter().try_for_each(|sql| self.query(sql, 0).map(drop))?;
        let rows = self.query(sql, 2);
        after.iter().try_for_each(|sql| self.query(sql, 0).map(drop))?;
        match rows? {
            rows if rows.concat().len() == 1 => {
                Ok(Output { table: Some(Table { rows, ..Table::default() }), ..Output::default() })
            }
            _ => refuse("expected one value: one row, of one column"),
        }
    }

    /// Replaces each `:name` that has a value with its literal. Any other may be a cast or a slice.
    fn bind(&self, sql: &str, turn: Option<u64>) -> String {
        let (mut bound, mut copied) = (String::new(), 0);
        for (at, _, word) in
            lex::tokens_in(self.dialect, sql).filter(|(_, token, _)| *token == Token::Word)
        {
            let Some(before) = sql[..at].strip_suffix(':').filter(|before| !before.ends_with(':'))
            else {
                continue;
            };
            let counter = turn.filter(|_| word == "i").map(|turn| turn.to_string());
            if let Some(literal) =
                counter.as_ref().or_else(|| self.parameters.get(&format!(":{word}")))
            {
                bound.extend([&sql[copied..before.len()], " ", literal]);
                copied = at + word.len();
            }
        }
        bound + &sql[copied..]
    }
}
