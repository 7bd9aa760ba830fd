//! Finds the views, routines and tables that a race can reach. A mere mention of a name counts.

use anyhow::Result;
use regex::regex;

use super::tables::Table;
use super::wire::Wire;

/// A name that is not one plain word counts as mentioned everywhere.
fn mentions(texts: &[String], name: &str) -> bool {
    let word = regex!(r"[A-Za-z_][A-Za-z0-9_]*");
    let mut words = texts.iter().flat_map(|text| word.find_iter(text));
    word.find(name).is_none_or(|whole| whole.len() != name.len())
        || words.any(|own| own.as_str().eq_ignore_ascii_case(name))
}

/// Adds the second column of each row whose first is mentioned, until no more are.
fn grow(mut texts: Vec<String>, mut rows: Vec<Vec<String>>) -> Vec<String> {
    while let Some(index) = rows.iter().position(|row| mentions(&texts, &row[0])) {
        texts.push(rows.swap_remove(index).remove(1));
    }
    texts
}

/// Returns the definitions of the views and routines that the statements can set going.
pub fn code(monitor: &mut Wire, statements: &[String]) -> Result<Vec<String>> {
    let all = monitor.texts(
        "SELECT routine_name, routine_definition FROM information_schema.routines WHERE routine_schema <> 'sys';
         SELECT table_name, view_definition FROM information_schema.views WHERE table_schema <> 'sys'",
    )?;
    Ok(grow(statements.into(), all).split_off(statements.len()))
}

/// Returns the tables that may be written. Only deleting, or changing a key, sets off a cascade.
pub fn written(
    monitor: &mut Wire,
    mut tables: Vec<Table>,
    (statements, code): (&[String], &[String]),
    may_cascade: bool,
) -> Result<Vec<Table>> {
    let writes = regex!(r"(?i)insert|update|delete|replace|import");
    let writers = statements.iter().filter(|sql| writes.is_match(sql)).chain(code).cloned();
    let cascades =
        "SELECT referenced_table_name, table_name FROM information_schema.referential_constraints
        WHERE CONCAT(update_rule, delete_rule) REGEXP 'CASCADE|SET'";
    let writers =
        grow(writers.collect(), if may_cascade { monitor.texts(cascades)? } else { Vec::new() });
    tables.retain(|table| mentions(&writers, table.name.rsplit('`').nth(1).unwrap_or_default()));
    Ok(tables)
}
