//! Runs the author's SQL.

use std::ops::RangeInclusive;
use std::time::Instant;

use rusqlite::types::ValueRef;

use super::rows::Collector;
use super::session::Session;
use super::{parent, plan};
use crate::engine::sqlite::ffi::state::vfs_state;
use crate::engine::sqlite::ffi::statement::Explain;
use crate::engine::sqlite::protocol::{HEARTBEAT, Reply};
use crate::transcript::{Cost, Error, Output};

impl Session {
    /// Runs a statement once, or once for each turn with `:i` counting. The rows of all turns make
    /// one result.
    pub fn run_sql(
        &mut self,
        sql: &str,
        turns: Option<RangeInclusive<u64>>,
        output: &mut Output,
    ) -> Result<(), Error> {
        let mut vm_steps = 0;
        let result = self.run_turns(sql, turns, &mut vm_steps, output);
        self.restoring = self.restoring.after(sql, &self.connection);
        // The shell reports changes once for each line of input.
        if self.settings.shows_changes && !self.settings.shares_line && result.is_ok() {
            let (changes, total) = (self.connection.changes(), self.connection.total_changes());
            output.text.extend(format!("changes: {changes}   total_changes: {total}\n").bytes());
        }
        // The coordinator owns the clock, and fills in the wait.
        output.cost = self.settings.shows_costs.then(|| Cost {
            waited_ms: 0,
            vm_steps,
            syncs: vfs_state().spent.syncs,
        });
        result
    }

    fn run_turns(
        &self,
        sql: &str,
        turns: Option<RangeInclusive<u64>>,
        vm_steps: &mut u64,
        output: &mut Output,
    ) -> Result<(), Error> {
        let mut statement = self.parameters.prepare(&self.connection, sql)?;
        if statement.explain() == Explain::QueryPlan {
            output.plan = plan::read(&mut statement)?;
            return Ok(());
        }
        let mut collector = Collector::new(
            &statement,
            (!self.measuring).then_some(self.settings.rows),
            &self.limits,
        );
        let counter = turns
            .as_ref()
            .and_then(|_| statement.parameters().into_iter().find(|(_, name)| name == ":i"));
        let mut last_heartbeat = self.measuring.then(Instant::now);
        let result = turns.unwrap_or(1..=1).try_for_each(|count| {
            statement.reset();
            if let Some((index, _)) = counter {
                statement.bind(index, ValueRef::Integer(count.cast_signed()))?;
            }
            if last_heartbeat.is_some_and(|last| last.elapsed() >= HEARTBEAT) {
                parent::send(&Reply::Heartbeat);
                last_heartbeat = Some(Instant::now());
            }
            let result = collector.drain(&mut statement);
            *vm_steps += statement.take_vm_steps();
            result
        });
        if let Some(table) = collector.finish(&statement, &result) {
            self.settings.style.present(table, statement.explain(), output);
        }
        result
    }
}
