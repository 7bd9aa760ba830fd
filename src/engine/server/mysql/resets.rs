//! Puts the rows of tables back, so that one server can run many orders of a race.

use std::collections::BTreeMap;

use anyhow::Result;

use super::background::analyzing;
use super::chores::Chores;
use super::reach;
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

/// Past this many tables, a new server is as quick.
const MOST_TABLES: usize = 24;
/// The rows of a larger table might be spread over its pages in another way.
const PAGE_BYTES: u64 = 16 << 10;

/// The rows of the tables that a race may write, in temporary tables that only our session can see.
pub struct Stash {
    pub tables: Vec<String>,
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
        for (query, reason) in [
            ("XA RECOVER", "there is a prepared transaction"),
            ("SELECT 1 FROM information_schema.events", "its database has a scheduled event"),
        ] {
            if !monitor.texts(query)?.is_empty() {
                return refuse(reason);
            }
        }
        let code = reach::code(monitor, statements)?;
        let defaults = "SELECT column_default FROM information_schema.columns WHERE extra LIKE 'DEFAULT\\_GEN%'";
        let definitions = [code.clone(), monitor.texts(defaults)?.concat()].concat();
        let is_telling = |word: &str| is_in(word, TELLING);
        if let Some(obstacle) =
            obstacle_in((Dialect::Mysql, rules), statements, &definitions, is_telling)
        {
            return Ok(Err(obstacle));
        }
        let chores = Chores::new(monitor, !code.is_empty())?;
        let may_delete = statements.iter().any(|sql| chores.may_delete(sql));
        let tables = tables::list(monitor)?;
        let tables = reach::written(monitor, tables, (statements, &code), may_delete)?;
        if tables.len() > MOST_TABLES {
            return refuse(&format!("it may write to over {MOST_TABLES} tables"));
        }
        let all = [statements, &definitions].concat();
        let uses = |list| words(Dialect::Mysql, &all).any(|word| is_in(word, list));
        // Such a race leaves every key as it was, so each row can go back to its own place.
        let mut only_updates = !may_delete && !uses("insert import");
        let troubles = monitor.texts(include_str!("sql/unrestorable.sql"))?;
        for Table { name, engine, bytes, .. } in &tables {
            let own = troubles.iter().filter(|row| row[0] == *name).map(|row| row[1].as_str());
            only_updates &= own.clone().all(|trouble| trouble != "keyless");
            let mut own = own
                .filter(|trouble| *trouble != "keyless")
                .chain((engine != "InnoDB").then_some("is not an InnoDB table"))
                .chain((*bytes > PAGE_BYTES).then_some("has more than one page of 16 KiB"));
            if let Some(trouble) = own.next() {
                return refuse(&format!("it may write to {name}, which {trouble}"));
            }
        }
        let mut restoring = Vec::new();
        for table in &tables {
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
        let keeps_sessions = !uses("role found_rows rand_seed1 rand_seed2");
        let tables = tables.into_iter().map(|table| table.name).collect();
        Ok(Ok(Self { tables, restoring, counts: counts(monitor)?, chores, keeps_sessions }))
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
