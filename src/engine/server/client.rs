//! Does a job on a server, as `psql` or `mysql` would, and with our own commands as well.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::activity::{Activity, Seat};
use super::results::Results;
use super::{Link, Login};
use crate::engine::{Job, Profile};
use crate::inputs::{Inputs, unreadable};
use crate::process::lock;
use crate::script::claim::{Claim, ONE_COLUMN};
use crate::script::server::{bytes, parameter_expression, with_parameters};
use crate::script::{ClientCommand, Command, CopyRows, Parameter, lex, statements_in};
use crate::transcript::{Code, Dialect, Error, Output, Table, Value};

pub struct ServerClient {
    activity: Arc<Activity>,
    seat: Arc<Mutex<Seat>>,
    pub dialect: Dialect,
    login: Login,
    /// The client connects at its first statement, and again after the server has ended its session.
    link: Option<Box<dyn Link>>,
    /// Each `:name` maps to an SQL literal.
    parameters: BTreeMap<String, String>,
    is_expanded: bool,
    inputs: Arc<Inputs>,
    files_read: Vec<PathBuf>,
}

pub struct Finished {
    pub output: Output,
    pub in_transaction: bool,
    /// The job looked for these files of the author's.
    pub inputs: Vec<PathBuf>,
}

fn printed(text: impl Into<Vec<u8>>) -> Output {
    Output { text: text.into(), ..Output::default() }
}

impl ServerClient {
    pub fn new(
        activity: &Arc<Activity>,
        seat: &Arc<Mutex<Seat>>,
        dialect: Dialect,
        profile: Profile,
    ) -> Self {
        let Profile { client, is_alone, reads_diagnostics, inputs, .. } = profile;
        Self {
            activity: Arc::clone(activity),
            seat: Arc::clone(seat),
            dialect,
            login: Login {
                database: activity.database(),
                user: None,
                client,
                is_alone,
                reads_diagnostics,
            },
            link: None,
            parameters: BTreeMap::new(),
            is_expanded: false,
            inputs,
            files_read: Vec::new(),
        }
    }

    pub fn perform(&mut self, job: &Job) -> Finished {
        let result = match job {
            Job::Step { command, rows, is_from_file, .. } => {
                self.step(command, *rows, *is_from_file).map(|mut output| {
                    // A file of ten thousand INSERTs must not fill the page with their counts.
                    output.reply.summary.take_if(|_| *is_from_file);
                    output
                })
            }
            Job::Value(sql) => self.value(sql),
        };
        if let Some(link) = self.link.as_ref().filter(|link| link.database() != self.login.database)
        {
            self.login.database = link.database().into();
        }
        if self.login.is_alone {
            self.activity.use_database(&self.login.database);
        }
        Finished {
            output: result.unwrap_or_else(Output::from),
            in_transaction: self
                .link
                .as_ref()
                .is_some_and(|link| link.is_open() && link.in_transaction()),
            inputs: std::mem::take(&mut self.files_read),
        }
    }

    pub fn link(&mut self) -> Result<&mut dyn Link, Error> {
        if !self.link.as_ref().is_some_and(|link| link.is_open()) {
            self.connect(self.login.clone())?;
        }
        if lock(&self.seat).is_cancelled {
            return Err(Error::new(Code::Machine, "the client has been stopped"));
        }
        Ok(self.link.as_deref_mut().expect("it has just connected"))
    }

    /// As in `psql`, the old session ends only if the new one can begin.
    fn connect(&mut self, login: Login) -> Result<(), Error> {
        let link = Arc::clone(&self.activity.server).open(&login)?;
        let session = link.id();
        (self.link, self.login) = (Some(link), login);
        lock(&self.seat).session = Some(session);
        Ok(())
    }

    pub fn results(&self, keep: usize) -> Results {
        Results::new(keep, self.activity.limits)
    }

    pub fn read_file(&mut self, name: &str) -> Result<Vec<u8>, Error> {
        let path = self.inputs.path_of(name);
        let bytes = self.inputs.read_text(&path, &self.activity.limits);
        self.files_read.push(path);
        bytes.map_err(|error| unreadable(name, &error))
    }

    fn step(
        &mut self,
        command: &Command,
        keep: usize,
        is_from_file: bool,
    ) -> Result<Output, Error> {
        let mut output = Output::default();
        match command {
            Command::Sql(sql) => {
                output = self.statement(sql, keep, is_from_file, self.is_expanded)?
            }
            Command::Batch(script) => return self.batch(script, keep),
            Command::Repeat { turns, sql } => {
                let mut results = self.results(keep);
                let result = turns.clone().try_for_each(|turn| {
                    let sql = self.bind(sql, Some(turn));
                    self.link()?.run(&sql, None, &mut results)
                });
                // The last turn's count would read as that of them all.
                results.reply.summary.take_if(|_| turns.start() != turns.end());
                output = results.into_output(result, self.is_expanded);
            }
            Command::Assert(expression) => {
                let rows = self.query(&self.bind(&Claim::new(expression).query(), None))?.rows;
                if rows.first().is_some_and(|row| row.len() > 2) {
                    return Err(Error::new(Code::Input, ONE_COLUMN));
                }
                if rows.is_empty() || rows.iter().any(|row| row[0] == Value::Null) {
                    return Err(Claim::failure(expression));
                }
            }
            Command::Parameter(parameter) => return self.parameter(parameter),
            Command::Print(text) => output = printed(format!("{text}\n")),
            Command::Timeout(ms) => self.link()?.set_timeout(*ms)?,
            Command::Diagram(pattern) => output.table = Some(self.columns_and_keys(pattern)?),
            Command::Diff(table) => output.table = Some(self.identified_rows(table)?),
            Command::Shell(command) if command.name == ".import" => {
                self.import(&command.arguments)?
            }
            Command::Shell(command) => output = printed(self.listing(command)?),
            Command::Client(command) => return self.client_command(command, keep, is_from_file),
            Command::Fetch { .. } | Command::Finish | Command::ReadWritten(_) => {
                return Err(Error::new(
                    Code::Machine,
                    "the parser let a command through that only SQLite has",
                ));
            }
        }
        Ok(output)
    }

    fn statement(
        &mut self,
        sql: &str,
        keep: usize,
        is_from_file: bool,
        is_expanded: bool,
    ) -> Result<Output, Error> {
        let (sql, mut results) = (self.bind(sql, None), self.results(keep));
        let link = self.link()?;
        let result = if is_from_file {
            link.load(&sql, &mut results)
        } else {
            link.run(&sql, None, &mut results)
        };
        Ok(results.into_output(result, is_expanded))
    }

    /// Runs statements until one of them gives something.
    fn batch(&mut self, script: &str, keep: usize) -> Result<Output, Error> {
        for part in statements_in(self.dialect, script) {
            let output = self.statement(&script[part.clone()], keep, true, self.is_expanded)?;
            if !output.is_empty() {
                return Ok(Output { part: Some(part), ..output });
            }
        }
        Ok(Output::default())
    }

    fn parameter(&mut self, parameter: &Parameter) -> Result<Output, Error> {
        let mut output = Output::default();
        match parameter {
            Parameter::Set { name, value } => {
                let expression = self.bind(&parameter_expression(value), None);
                let (value, literal) = self.link()?.evaluate(&expression)?;
                self.parameters.insert(name.clone(), literal);
                output.parameter = Some((name.clone(), value));
            }
            Parameter::Clear => self.parameters.clear(),
            Parameter::Init => {}
            Parameter::List => {
                let lines =
                    self.parameters.iter().map(|(name, literal)| format!("{name} {literal}\n"));
                output = printed(lines.collect::<String>());
            }
            Parameter::Unset(name) => _ = self.parameters.remove(name),
        }
        Ok(output)
    }

    fn client_command(
        &mut self,
        command: &ClientCommand,
        keep: usize,
        is_from_file: bool,
    ) -> Result<Output, Error> {
        Ok(match command {
            ClientCommand::Copy { sql, rows } => {
                let rows = match rows {
                    CopyRows::Inline(rows) => bytes::from_text(rows),
                    CopyRows::File(name) => bytes::without_mark(self.read_file(name)?).into(),
                };
                let mut results = self.results(keep);
                let result = self.link()?.run(sql, Some(&rows), &mut results);
                results.into_output(result, false)
            }
            ClientCommand::Connect { database, user } => {
                let database = database.clone().unwrap_or_else(|| self.login.database.clone());
                let user = user.clone().or_else(|| self.login.user.clone());
                let name = user.as_deref().unwrap_or("postgres");
                let text = format!(
                    "You are now connected to database \"{database}\" as user \"{name}\".\n"
                );
                self.connect(Login { database, user, ..self.login.clone() })?;
                printed(text)
            }
            ClientCommand::Describe { command, pattern } => {
                let is_expanded = self.is_expanded;
                printed(self.link()?.describe(command, pattern.as_deref(), is_expanded)?)
            }
            ClientCommand::Expand(switch) => {
                self.is_expanded = switch.unwrap_or(!self.is_expanded);
                printed(format!(
                    "Expanded display is {}.\n",
                    if self.is_expanded { "on" } else { "off" }
                ))
            }
            ClientCommand::Expanded(sql) => self.statement(sql, keep, is_from_file, true)?,
            ClientCommand::Nothing => Output::default(),
        })
    }

    /// Runs a statement for one of our commands, and returns every row.
    pub fn query(&mut self, sql: &str) -> Result<Table, Error> {
        let mut results = self.results(usize::MAX);
        self.link()?.run(sql, None, &mut results).map(|()| results.into_table())
    }

    fn value(&mut self, sql: &str) -> Result<Output, Error> {
        let refuse = |reason: &str| Err(Error::new(Code::Input, reason));
        let words: Vec<_> = lex::code_in(self.dialect, sql).map(|(_, own)| own).collect();
        let reads =
            words.first().is_some_and(|word| lex::is_in(word, "select with values table show ("));
        if !reads || words.contains(&";") {
            return refuse("a value in prose must come from one query that only reads");
        }
        let [before, after]: [&[&str]; 2] = match (self.link()?.in_transaction(), self.dialect) {
            (false, _) => [&["START TRANSACTION READ ONLY"], &["ROLLBACK"]],
            (true, Dialect::Mysql) => {
                [&["SAVEPOINT prose"], &["ROLLBACK TO prose", "RELEASE SAVEPOINT prose"]]
            }
            (true, _) => [
                &["SAVEPOINT prose", "SET TRANSACTION READ ONLY"],
                &["ROLLBACK TO prose", "RELEASE prose"],
            ],
        };
        before.iter().try_for_each(|sql| self.query(sql).map(drop))?;
        let (sql, mut results) = (self.bind(sql, None), self.results(2));
        let result = self.link()?.run(&sql, None, &mut results);
        after.iter().try_for_each(|sql| self.query(sql).map(drop))?;
        match result.map(|()| results.into_table().rows)? {
            rows if rows.concat().len() == 1 => {
                Ok(Output { table: Some(Table { rows, ..Table::default() }), ..Output::default() })
            }
            _ => refuse("expected one value: one row, of one column"),
        }
    }

    fn bind(&self, sql: &str, turn: Option<u64>) -> String {
        if turn.is_none() && self.parameters.is_empty() {
            return sql.into();
        }
        with_parameters(self.dialect, sql, |name| {
            let counter = turn.filter(|_| name == "i").map(|turn| turn.to_string());
            Some(format!(" {}", counter.as_ref().or(self.parameters.get(&format!(":{name}")))?))
        })
    }
}
