//! What a step can ask for.

use std::ops::RangeInclusive;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::lex;
use crate::transcript::{Form, Source};

pub struct Step {
    pub source: Arc<Source>,
    pub action: Action,
}

pub enum Action {
    /// Something for the engine to do. The scheduler does the rest.
    Work(Arc<Command>),
    /// A run of INSERTs in a large file. A step for each would take thirty times the file's size.
    Batch(String),
    Bail(bool),
    /// With the text that its client's last step must have given.
    Expect(String),
    Kill,
    Quit,
    /// A `.read`, with its file's name. The steps of that file follow.
    Read(String),
    Sleep(u64),
    /// A `.vary`, which is gone by the time that anything runs.
    Vary(String, Vec<String>),
}

/// One piece of work for a connection.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Command {
    Sql(String),
    Repeat {
        turns: RangeInclusive<u64>,
        sql: String,
    },
    Assert(String),
    /// Takes some rows of a new statement, or of the one that is open.
    Fetch {
        rows: u64,
        sql: Option<String>,
    },
    Finish,
    /// The columns and keys of the tables that match a pattern.
    Diagram(String),
    /// Every row of a table, each after what identifies it. The scheduler finds the differences.
    Diff(String),
    /// Statements from a large file, which are run until one of them gives something.
    Batch(String),
    /// A `.read` of a file that the chapter writes, and so is not there to be parsed.
    ReadWritten(String),
    Parameter(Parameter),
    Print(String),
    Timeout(u32),
    Shell(ShellCommand),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Parameter {
    Clear,
    Init,
    List,
    Set { name: String, value: String },
    Unset(String),
}

/// A command that only SQLite's shell has.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShellCommand {
    /// Its place among the vocabulary's commands.
    pub index: usize,
    /// In full, with its dot.
    pub name: String,
    pub arguments: String,
    pub effect: Effect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Effect {
    /// It may read or change files, so its place in an order can matter to another client.
    Database,
    /// It changes how its own connection behaves from then on.
    Setting,
    None,
}

impl From<Command> for Action {
    fn from(command: Command) -> Self {
        Self::Work(Arc::new(command))
    }
}

impl Command {
    pub fn effect(&self) -> Effect {
        match self {
            Self::Parameter(Parameter::Set { .. }) => Effect::Database,
            Self::Parameter(_) | Self::Print(_) => Effect::None,
            Self::Timeout(_) => Effect::Setting,
            Self::Shell(command) => command.effect,
            _ => Effect::Database,
        }
    }
}

impl Step {
    pub fn command(&self) -> Option<&Command> {
        match &self.action {
            Action::Work(command) => Some(command),
            _ => None,
        }
    }

    /// Whether it is the shell's command of this name, however it was abbreviated.
    pub fn is_shell_command(&self, name: &str) -> bool {
        matches!(self.command(), Some(Command::Shell(command)) if command.name == name)
    }

    /// Whether its place in an order can matter to another client.
    pub fn is_choice(&self) -> bool {
        match &self.action {
            Action::Work(command) => command.effect() == Effect::Database,
            Action::Batch(_) | Action::Kill | Action::Quit | Action::Sleep(_) => true,
            Action::Bail(_) | Action::Expect(_) | Action::Read(_) | Action::Vary(..) => false,
        }
    }

    /// How many times it runs its statement, if it is a `.repeat`.
    pub fn turns(&self) -> Option<u64> {
        match &self.source.form {
            Form::Repeat(repeat) => Some(repeat.times),
            _ => None,
        }
    }

    /// One turn of a `.repeat`, as a step of its own.
    pub fn turn(&self, number: u64) -> Option<Self> {
        let Some(Command::Repeat { sql, .. }) = self.command() else { return None };
        let source = self.source.turn(number)?;
        let command = Command::Repeat { turns: number..=number, sql: sql.clone() };
        Some(Self { source: Arc::new(source), action: Action::Work(Arc::new(command)) })
    }

    /// Whether it only prepares a connection: a PRAGMA, or a command such as `.timeout`.
    pub fn is_preparation(&self) -> bool {
        (!self.is_choice() && !matches!(self.action, Action::Expect(_)))
            || matches!(self.action, Action::Sleep(_))
            || lex::is_pragma(&self.source.text)
    }
}
