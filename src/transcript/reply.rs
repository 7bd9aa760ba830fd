//! What a server says about a statement, besides its first result.

use serde::{Deserialize, Serialize};

use super::Table;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Reply {
    /// PostgreSQL gives each statement a command tag, such as `UPDATE 0`.
    pub tag: Option<String>,
    /// MySQL counts the affected rows of a statement that has no result.
    pub changed: Option<u64>,
    /// The reader's client prints this. It is kept only if it says more than that all went well.
    pub summary: Option<String>,
    pub messages: Vec<Message>,
    pub more_results: Vec<Table>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Message {
    /// PostgreSQL's notices come before the result. The fields are a heading and the lines below.
    Notice(String, String),
    /// A notification, or one of MySQL's warnings, comes after the result.
    Remark(String),
}

impl Reply {
    /// Returns the number of rows that the statement changed, if the summary gives one.
    pub fn count(&self) -> Option<u64> {
        let summary = self.summary.as_ref()?;
        self.changed.or_else(|| summary.rsplit(' ').next()?.parse().ok())
    }

    /// Returns the lines that a client prints above the result.
    pub fn preface(&self) -> String {
        let lines = |message: &Message| match message {
            Message::Notice(heading, below) => format!("{heading}\n{below}"),
            Message::Remark(_) => String::new(),
        };
        self.messages.iter().map(lines).collect()
    }

    /// Returns the messages that a client prints below the result and its summary.
    pub fn remarks(&self) -> String {
        let line = |message: &Message| match message {
            Message::Notice(..) => String::new(),
            Message::Remark(text) => format!("{text}\n"),
        };
        self.messages.iter().map(line).collect()
    }
}
