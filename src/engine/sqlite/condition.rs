//! Evaluates the expression of an `.if`, so that it means the same on every engine.
//!
//! The expression becomes a generated column of a table in memory, with a column for each parameter.
//! SQLite itself then refuses tables, subqueries, chance and the clock. With those gone, and its
//! values kept short, the expression cannot run for long or touch a file,
//! so it needs no worker process.

use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, params_from_iter};

use crate::script::{Mistake, lex, parameters};
use crate::transcript::{Dialect, Value};

/// An expression may make a value this much longer than its parameters.
const MOST_GROWTH: usize = 1 << 16;

pub fn check(expression: &str) -> Result<(), Mistake> {
    let depth = |depth: i32, token| match token {
        "(" => Some(depth + 1),
        ")" => (depth > 0).then_some(depth - 1),
        _ => Some(depth),
    };
    let reason = match lex::significant(expression).try_fold(0, depth) {
        Some(0) => evaluate(expression, |_| &Value::Null).err(),
        _ => Some("its parentheses do not match".into()),
    };
    reason.map_or(Ok(()), |reason| {
        Err(Mistake(
            format!("this `.if` cannot be evaluated: {reason}"),
            "`.if` takes SQLite's syntax on every engine, and can test only parameters, as in \
             `:changes = 0 AND :client = 'A'`\nto test data, run a query first and save its \
             result with `.keep :name`"
                .into(),
        ))
    })
}

/// NULL counts as false. An error is a reason, to follow a colon.
pub fn evaluate<'v>(
    expression: &str,
    value_of: impl Fn(&str) -> &'v Value,
) -> Result<bool, String> {
    let names = parameters::names(Dialect::Sqlite, expression);
    // A column's name ignores case, and a parameter's does not.
    let column = |index| format!("\":{index}\"");
    let sql = parameters::replace(Dialect::Sqlite, expression, |name, _| {
        names.iter().position(|own| own == name).map(column)
    });
    // A table needs one plain column, even if the expression has no parameter.
    let columns = Vec::from_iter((0..=names.len()).map(column)).join(", ");
    let run = || {
        let connection = Connection::open_in_memory()?;
        let lengths = names.iter().filter_map(|name| Some(value_of(name).as_bytes()?.len()));
        let longest = lengths.sum::<usize>() + MOST_GROWTH;
        connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, longest.try_into().unwrap_or(i32::MAX))?;
        let table = format!("CREATE TABLE \":\"({columns}, \":\" AS (({sql}\n) IS TRUE))");
        connection.execute(&table, [])?;
        let values = names.iter().map(|name| bound(value_of(name)));
        let insert =
            format!("INSERT INTO \":\" VALUES ({}NULL) RETURNING \":\"", "?, ".repeat(names.len()));
        connection.query_row(&insert, params_from_iter(values), |row| row.get(0))
    };
    run().map_err(|error| reworded(&error))
}

pub(super) fn bound(value: &Value) -> ValueRef<'_> {
    match value {
        Value::Null => ValueRef::Null,
        Value::Integer(number) => ValueRef::Integer(*number),
        Value::Real(number, _) => ValueRef::Real(*number),
        Value::Text(bytes) => ValueRef::Text(bytes),
        Value::Blob(bytes) => ValueRef::Blob(bytes),
    }
}

/// SQLite's own message would speak of a generated column.
fn reworded(error: &rusqlite::Error) -> String {
    let message = match error {
        rusqlite::Error::SqlInputError { msg, .. } => msg.clone(),
        other => other.to_string(),
    };
    let reasons = [
        ("subqueries", "it reads a table, or has a subquery"),
        ("the \".\" operator", "it names a table"),
        ("non-deterministic", "it depends on the clock, on random values or on the connection"),
        ("parameters", "a parameter's name must start with `:`"),
    ];
    let reason = reasons.into_iter().find(|(start, _)| message.starts_with(start));
    reason.map_or(message, |(_, reason)| reason.into())
}
