//! What a step can ask of a worker.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::import::Import;

/// One piece of work for a worker's connection.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Command {
    Sql(String),
    Repeat { turns: RangeInclusive<u64>, sql: String },
    Assert(String),
    Changes(bool),
    DbConfig { name: Option<String>, wanted: Option<bool> },
    Files,
    Headers(bool),
    Import(Import),
    Indexes(Indexes),
    Mode(Mode),
    NullValue(String),
    ParameterClear,
    ParameterInit,
    ParameterList,
    ParameterSet { name: String, value: String },
    ParameterUnset(String),
    Print(String),
    Schema { pattern: Option<String>, system: bool },
    Tables { pattern: Option<String> },
    Timeout(i32),
    Timer(bool),
}

/// Which indexes `.indexes` lists.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Indexes {
    pub pattern: Option<String>,
    /// Those made by CREATE INDEX.
    pub own: bool,
    /// Those that a UNIQUE or PRIMARY KEY constraint brings.
    pub automatic: bool,
    pub expressions_only: bool,
}

impl Command {
    pub fn touches_database(&self) -> bool {
        !self.is_setting()
            && !matches!(
                self,
                Self::Print(_)
                    | Self::ParameterClear
                    | Self::ParameterInit
                    | Self::ParameterList
                    | Self::ParameterUnset(_)
            )
    }

    pub fn is_setting(&self) -> bool {
        matches!(
            self,
            Self::Changes(_)
                | Self::DbConfig { .. }
                | Self::Headers(_)
                | Self::Mode(_)
                | Self::NullValue(_)
                | Self::Timeout(_)
                | Self::Timer(_)
        )
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mode {
    #[default]
    Table,
    Text(TextMode),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TextMode {
    List,
    Csv,
    Tabs,
    Json,
    Line,
    Quote,
}
