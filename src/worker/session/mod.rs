//! One connection, with the state that the `sqlite3` shell keeps beside it.

mod assertion;
mod value;

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, ffi as codes};

use super::functions::{self, Random};
use super::guard::Guard;
use super::modes::Style;
use super::parameters::Parameters;
use super::protocol::{DATABASE, HEARTBEAT, Job, Opening, Reply};
use super::rows::{self, Collector, Raised};
use super::switches::{self, Restoring};
use super::{catalog, copies, import};
use crate::ffi;
use crate::ffi::ledger::{Trouble, ledger};
use crate::ffi::statement::Explain;
use crate::limits::Limits;
use crate::script::Command;
use crate::transcript::{Code, Cost, Error, Output};

pub struct Session {
    connection: Connection,
    guard: Guard,
    random: Random,
    limits: Limits,
    measuring: bool,
    parameters: Parameters,
    style: Style,
    shows_changes: bool,
    shows_costs: bool,
    restoring: Restoring,
}

impl Session {
    pub fn open(opening: Opening) -> Result<Self, Error> {
        let Opening { folder, seed, limits, measuring, parameters } = opening;
        let failed = |reason: &dyn std::fmt::Display| {
            Error::new(
                Code::Machine,
                format!("cannot open `{}`: {reason}", folder.join(DATABASE).display()),
            )
        };
        std::env::set_current_dir(&folder).map_err(|error| failed(&error))?;
        let mut state = ledger();
        (state.measuring, state.quota, state.entropy) = (measuring, limits.disk_bytes(), seed);
        drop(state);
        ffi::forget_seed();
        ffi::limit_heap(limits.memory_bytes());
        let random = Random::new(seed);
        let connect = || -> rusqlite::Result<_> {
            let mut connection = Connection::open_with_flags(DATABASE, OpenFlags::default())?;
            // rusqlite sets one, and the shell does not.
            connection.busy_timeout(Duration::ZERO)?;
            switches::set_as_the_shell(&connection);
            functions::register(&connection, &random, &limits)?;
            let guard = Guard::install(&mut connection)?;
            Ok((connection, guard))
        };
        let (connection, guard) = connect().map_err(|error| failed(&error))?;
        let (parameters, style) = (Parameters::from_numbers(parameters), Style::default());
        Ok(Self {
            connection,
            guard,
            random,
            limits,
            measuring,
            parameters,
            style,
            shows_changes: false,
            shows_costs: false,
            restoring: Restoring::No,
        })
    }

    pub fn in_transaction(&self) -> bool {
        !self.connection.is_autocommit()
    }

    pub fn perform(&mut self, job: &Job) -> Output {
        let mut output = Output::default();
        let result = match job {
            Job::Step { command, rows, shares_line } => {
                self.step(command, *rows, *shares_line, &mut output)
            }
            Job::Value(sql) => self.value(sql, &mut output),
            Job::CheckCopy => copies::check(&self.connection),
            Job::Recover(files) => {
                files.iter().for_each(|file| copies::recover(file));
                Ok(())
            }
        };
        let trouble = ledger().trouble.take();
        output.error = match (result, trouble) {
            (_, Some(Trouble::DiskFull)) => Some(disk_full()),
            (_, Some(Trouble::OverQuota)) => Some(self.limits.disk_error()),
            (Ok(()), None) => None,
            (Err(Raised(error)), None) if error.code.primary() == Some(codes::SQLITE_NOMEM) => {
                Some(self.limits.memory_error())
            }
            (Err(Raised(error)), None) => Some(error),
        };
        output
    }

    fn step(
        &mut self,
        command: &Command,
        rows: usize,
        shares_line: bool,
        output: &mut Output,
    ) -> Result<(), Raised> {
        let connection = &self.connection;
        match command {
            Command::Sql(sql) => {
                let result = self.run_sql(sql, None, rows, shares_line, output);
                self.restoring = self.restoring.after(sql, connection);
                result?
            }
            Command::Repeat { turns, sql } => {
                self.run_sql(sql, Some(turns.clone()), rows, shares_line, output)?
            }
            Command::Assert(expression) => self.assert(expression)?,
            Command::DbConfig { name, wanted } => {
                output.text = switches::configure(connection, name.as_deref(), *wanted)
            }
            Command::Changes(on) => self.shows_changes = *on,
            Command::Files => *output = catalog::files(),
            Command::Headers(on) => self.style.headers = Some(*on),
            Command::Import(import) => {
                import::run(connection, import, self.style.import_separator)?
            }
            Command::Indexes(wanted) => output.text = catalog::indexes(connection, wanted)?,
            Command::Mode(mode) => self.style.set_mode(*mode),
            Command::NullValue(text) => self.style.null_text = Some(text.clone()),
            Command::ParameterClear => self.parameters.clear(),
            Command::ParameterInit => {}
            Command::ParameterList => output.text = self.parameters.list(),
            Command::ParameterSet { name, value } => {
                let value = self.parameters.set(connection, name, value, &self.limits)?;
                output.parameter = Some((name.clone(), value));
            }
            Command::ParameterUnset(name) => self.parameters.unset(name),
            Command::Print(text) => output.text = format!("{text}\n").into(),
            Command::Schema { pattern, system } => {
                output.text = catalog::schema(connection, pattern.as_deref(), *system)?
            }
            Command::Tables { pattern } => {
                output.text = catalog::tables(connection, pattern.as_deref())?
            }
            Command::Timeout(ms) => {
                connection.busy_timeout(Duration::from_millis((*ms).try_into().unwrap_or(0)))?
            }
            Command::Timer(on) => self.shows_costs = *on,
        }
        Ok(())
    }

    /// Runs a statement once, or once for each turn with `:i` counting. The rows of all runs make one result.
    fn run_sql(
        &self,
        sql: &str,
        turns: Option<RangeInclusive<u64>>,
        rows: usize,
        shares_line: bool,
        output: &mut Output,
    ) -> Result<(), Raised> {
        let mut vm_steps = 0;
        let mut run = || -> Result<(), Raised> {
            let mut statement = self.parameters.prepare(&self.connection, sql)?;
            if statement.explain() == Explain::QueryPlan {
                output.plan = rows::plan(&mut statement)?;
                return Ok(());
            }
            let mut collector =
                Collector::new(&statement, (!self.measuring).then_some(rows), &self.limits);
            let counter = statement
                .parameters()
                .into_iter()
                .find(|(_, name)| name == ":i")
                .filter(|_| turns.is_some());
            let mut last_heartbeat = Instant::now();
            let result = turns.clone().unwrap_or(1..=1).try_for_each(|count| {
                statement.reset();
                if let Some((index, _)) = counter {
                    statement.bind(index, ValueRef::Integer(count.cast_signed()))?;
                }
                if self.measuring && last_heartbeat.elapsed() >= HEARTBEAT {
                    super::send(&Reply::Heartbeat);
                    last_heartbeat = Instant::now();
                }
                let result = collector.drain(&mut statement);
                vm_steps += statement.take_vm_steps();
                result
            });
            if let Some(table) = collector.finish(&statement, &result) {
                self.style.present(table, statement.explain(), output);
            }
            result
        };
        let result = run();
        // The shell reports changes once for each line of input.
        if self.shows_changes && !shares_line && result.is_ok() {
            let (changes, total) = (self.connection.changes(), self.connection.total_changes());
            output.text.extend(format!("changes: {changes}   total_changes: {total}\n").bytes());
        }
        // The coordinator owns the clock, and fills in the wait.
        output.cost =
            self.shows_costs.then(|| Cost { waited_ms: 0, vm_steps, syncs: ledger().io.syncs });
        result
    }
}

fn disk_full() -> Error {
    let folder = std::env::current_dir().unwrap_or_default();
    Error::new(
        Code::Machine,
        format!("no space is left on the disk that holds `{}`", folder.display()),
    )
}
