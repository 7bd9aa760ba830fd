//! Puts the rows of tables back, so that one server can run many orders of a race.

use std::collections::BTreeMap;

use anyhow::Result;
use regex::regex;

use super::background::analyzing;
use super::chores::Chores;
use super::tables::{self, Table};
use super::wire::Wire;
use crate::engine::Obstacle;
use crate::engine::server::Rules;
use crate::engine::server::resets::{obstacle_in, words};
use crate::script::lex::is_in;
use crate::transcript::Dialect;

/// These kinds of statement change nothing but rows, counters and their own session.
const UNDONE_BY_RESTORING: &str = "select insert insert_select update update_multi delete delete_multi \
    replace replace_select begin commit rollback savepoint rollback_to_savepoint release_savepoint \
    set_option do call_procedure signal resignal get_diagnostics lock_tables unlock_tables kill flush \
    change_db admin_commands";

/// SQL with one of these words could see a server's past, or end another session.
const TELLING: &str = "information_schema performance_schema sys mysql show prepare execute kill flush xa \
    connection_id is_used_lock pseudo_thread_id ps_current_thread_id ps_thread_id uuid_short";

/// Each query gives a row if putting the rows back would not give the same database.
const OBSTACLES: [(&str, &str); 5] = [
    ("XA RECOVER", "a transaction is prepared"),
    ("SELECT 1 FROM information_schema.triggers WHERE trigger_schema <> 'sys'", "it has a trigger"),
    ("SELECT 1 FROM information_schema.events", "it has an event"),
    (
        "SELECT 1 FROM information_schema.statistics
         WHERE (index_type = 'FULLTEXT' OR expression IS NOT NULL) AND table_schema <> 'mysql'",
        "it has a full-text index, or an index on an expression",
    ),
    (
        "SELECT 1 FROM information_schema.columns
         WHERE generation_expression <> '' AND table_schema <> 'mysql'",
        "it has a generated column",
    ),
];

/// Past this many tables, a new server is as quick.
const MOST_TABLES: usize = 24;
/// The rows of a larger table might be spread over its pages in another way.
const PAGE_BYTES: u64 = 16 << 10;

/// The rows of the tables that a race may write, in temporary tables that only our session can see.
pub struct Stash {
    restoring: Vec<String>,
    /// The server had run this many statements of each kind when the rows were last as saved.
    counts: BTreeMap<String, String>,
    pub chores: Chores,
    /// A reset of a connection keeps its roles, and its count of rows found.
    pub keeps_sessions: bool,
}

fn counts(monitor: &mut Wire) -> Result<BTreeMap<String, String>> {
    let rows = monitor.texts("SHOW GLOBAL STATUS LIKE 'Com\\_%'")?;
    Ok(rows.into_iter().map(|row| (row[0]["Com_".len()..].into(), row[1].clone())).collect())
}

impl Stash {
    pub fn make(
        monitor: &mut Wire,
        rules: Rules,
        statements: &[String],
    ) -> Result<Result<Self, Obstacle>> {
        let refuse = |reason: &str| Ok(Err(Obstacle(reason.into())));
        for (query, reason) in OBSTACLES {
            if !monitor.texts(query)?.is_empty() {
                return refuse(reason);
            }
        }
        let code = monitor.texts(
            "SELECT routine_definition FROM information_schema.routines WHERE routine_schema <> 'sys';
             SELECT view_definition FROM information_schema.views WHERE table_schema <> 'sys'",
        )?;
        let defaults = "SELECT column_default FROM information_schema.columns WHERE extra LIKE 'DEFAULT\\_GEN%'";
        let definitions = [code.concat(), monitor.texts(defaults)?.concat()].concat();
        let is_telling = |word: &str| is_in(word, TELLING);
        if let Some(obstacle) =
            obstacle_in((Dialect::Mysql, rules), statements, &definitions, is_telling)
        {
            return Ok(Err(obstacle));
        }
        let tables = tables::list(monitor)?;
        if tables.iter().any(|table| table.engine != "InnoDB") {
            return refuse("it has a table that is not InnoDB's");
        }
        if tables.len() > MOST_TABLES || tables.iter().any(|table| table.bytes > PAGE_BYTES) {
            return refuse("its database is too large to put back");
        }
        let uses = |list| words(statements).any(|word| is_in(word, list));
        let chores = Chores::new(monitor, !code.is_empty())?;
        // Such a race leaves every key as it was, so each row can go back to its own place.
        let only_updates = !uses("insert import")
            && !statements.iter().any(|sql| chores.may_delete(sql))
            && monitor.texts(include_str!("sql/keyless_tables.sql"))?.is_empty();
        // A cascade writes to a table that no statement names.
        let cascades = "SELECT 1 FROM information_schema.referential_constraints
            WHERE CONCAT(update_rule, delete_rule) REGEXP 'CASCADE|SET'";
        let has_cascades = !monitor.texts(cascades)?.is_empty();
        let writes = regex!(r"(?i)insert|update|delete|replace|import");
        let writers = statements.iter().filter(|sql| writes.is_match(sql)).chain(&definitions);
        let writers = writers.map(|sql| sql.to_lowercase()).collect::<String>();
        let is_named = |table: &&Table| {
            table.name.rsplit('`').nth(1).is_none_or(|name| writers.contains(&name.to_lowercase()))
        };
        let mut restoring = Vec::new();
        for table in tables.iter().filter(|table| has_cascades || is_named(table)) {
            let (name, copy) = (&table.name, format!("mysql.stash_{}", restoring.len()));
            monitor.texts(&table.saving("TEMPORARY TABLE", &copy))?;
            let (refilling, analyzing) = (table.refilling(&copy), analyzing(name));
            let counter = table.counter.map(|counter| table.setting_counter(counter) + ";");
            restoring.push(match only_updates {
                true => format!("BEGIN; DELETE FROM {name}; {refilling}; COMMIT; {analyzing}"),
                // DELETE would leave rows that still take locks until the server has purged them.
                false => format!(
                    "TRUNCATE {name}; {refilling}; {} {analyzing}",
                    counter.unwrap_or_default()
                ),
            });
        }
        let all = [statements, &definitions].concat();
        let keeps_sessions =
            !words(&all).any(|word| is_in(word, "role found_rows rand_seed1 rand_seed2"));
        Ok(Ok(Self { restoring, counts: counts(monitor)?, chores, keeps_sessions }))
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
        self.chores.forget();
        Ok(true)
    }
}
