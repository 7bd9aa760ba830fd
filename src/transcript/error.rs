//! The errors that a step can raise, and their names.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Error {
    pub code: Code,
    pub message: String,
    /// What the author might do about it. Readers never see this.
    pub hint: Option<String>,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: None }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Code {
    Engine(Box<EngineCode>),
    Assert,
    Import,
    TimeLimit,
    MemoryLimit,
    DiskLimit,
    ValueLimit,
    /// An uncaught Python exception, by its class.
    Exception(String),
    /// Python's exit status was not zero.
    Exit,
    /// A file of the author's cannot be used. A reader would have no such error, so it cannot be
    /// declared.
    Input,
    /// A wait on a server that no other step, and no timeout, could end.
    EndlessWait,
    /// A worker died or a disk filled up. It says nothing about the SQL, so it cannot be declared.
    Machine,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct EngineCode {
    pub name: String,
    /// The other name by which a block may declare it: a wider code, or a word for a number.
    pub alias: String,
    pub class: ErrorClass,
}

/// As much about an engine's error as the rest of the program needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ErrorClass {
    /// It did not get a lock that another client holds.
    Lock,
    /// Another client has written since it began to read.
    StaleSnapshot,
    /// Any other clash between statements.
    Conflict,
    /// The database is damaged.
    Corruption,
    /// The query for a value in prose found no row.
    NoRow,
    Other,
}

impl Code {
    /// Those of our own that `error=` can name.
    pub const OWN: [Self; 7] = [
        Self::Assert,
        Self::Import,
        Self::TimeLimit,
        Self::MemoryLimit,
        Self::DiskLimit,
        Self::ValueLimit,
        Self::Exit,
    ];

    pub fn name(&self) -> &str {
        match self {
            Self::Engine(code) => &code.name,
            Self::Exception(class) => class,
            Self::Assert => "ASSERT",
            Self::Import => "IMPORT",
            Self::TimeLimit => "TIME_LIMIT",
            Self::MemoryLimit => "MEMORY_LIMIT",
            Self::DiskLimit => "DISK_LIMIT",
            Self::ValueLimit => "VALUE_LIMIT",
            Self::Exit => "EXIT",
            Self::Input => "INPUT",
            Self::EndlessWait => "ENDLESS_WAIT",
            Self::Machine => "MACHINE",
        }
    }

    /// The word for a code that is only a number.
    pub fn meaning(&self) -> Option<&str> {
        match self {
            Self::Engine(code) if !code.name.starts_with(&code.alias) => Some(&code.alias),
            _ => None,
        }
    }

    pub fn is_declared_by(&self, name: &str) -> bool {
        self.can_be_declared()
            && (self.name() == name
                || matches!(self, Self::Engine(code) if code.alias.eq_ignore_ascii_case(name)))
    }

    pub fn can_be_declared(&self) -> bool {
        !matches!(self, Self::Input | Self::EndlessWait | Self::Machine)
    }

    pub fn class(&self) -> ErrorClass {
        match self {
            Self::Engine(code) => code.class,
            _ => ErrorClass::Other,
        }
    }

    /// The errors that races exist to show.
    pub fn is_contention(&self) -> bool {
        matches!(self.class(), ErrorClass::Lock | ErrorClass::StaleSnapshot | ErrorClass::Conflict)
    }

    pub fn is_limit(&self) -> bool {
        matches!(self, Self::TimeLimit | Self::MemoryLimit | Self::DiskLimit | Self::ValueLimit)
    }

    /// Going on could take the whole limit again for every order.
    pub fn stops_search(&self) -> bool {
        self.is_limit() || !self.can_be_declared()
    }

    /// Whether another run of the same book might not raise it.
    pub fn is_accidental(&self) -> bool {
        matches!(self, Self::TimeLimit | Self::Machine)
    }
}
