//! How a reader comes to the database on which a block ran: in their own shell, or in the browser.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::problem::Problem;

/// The file on which a race is replayed by hand.
pub const RACE_FILE: &str = "race.db";

#[derive(Default, Serialize, Deserialize)]
pub struct Guidance {
    /// What takes their shell to where the block starts. A race has one if it can be replayed.
    pub reset: Option<Reset>,
    /// The published files that it reads.
    pub files: Vec<PathBuf>,
    /// The name under which they keep the database that it leaves.
    pub kept_as: Option<String>,
    pub sandbox: Option<Sandbox>,
    /// Why its database is not in the page, though readers need it.
    pub withheld: Option<Withheld>,
    /// It reads a file that is not published.
    pub lacks_file: bool,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Withheld {
    /// It holds data that only `share-data` would publish.
    Private,
    TooLarge,
    Because(String),
}

#[derive(Serialize, Deserialize)]
pub struct Reset {
    pub reason: Reason,
    /// Empty if the database is withheld.
    pub pastes: Pastes,
    /// The file that the pastes need: its name and its bytes.
    pub download: Option<(String, Vec<u8>)>,
}

/// Text for the `sqlite3` shell, in as few pieces as a terminal allows.
///
/// The shell gets a whole paste as one line. So a dot-command must be a piece of its own, and so
/// must the statement after `.once`, whose output alone is redirected.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pastes {
    pub pieces: Vec<String>,
    /// More SQL may join the last piece.
    is_open: bool,
}

impl Pastes {
    /// Adds one dot-command, or some whole statements.
    pub fn push(&mut self, text: &str) {
        let is_sql = !text.starts_with('.');
        let follows_once = self.pieces.last().is_some_and(|last| is_once(last));
        match self.pieces.last_mut().filter(|_| self.is_open && is_sql) {
            Some(last) => last.extend(["\n", text]),
            None => self.pieces.push(text.into()),
        }
        self.is_open = is_sql && !follows_once;
    }

    /// Ends the piece, as a statement that fails must: the shell drops the rest of its paste.
    pub fn cut(&mut self) {
        self.is_open = false;
    }
}

/// Whether this is `.once`, however it is abbreviated.
pub fn is_once(command: &str) -> bool {
    command.starts_with(".on")
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reason {
    Fresh,
    From(String),
    /// Hidden blocks have run.
    Unseen,
    /// The process ended.
    NewConnection,
}

/// All that the browser needs to run a block.
#[derive(Serialize, Deserialize)]
pub struct Sandbox {
    /// The block's id in its chapter, under which the browser keeps a reader's work.
    pub id: String,
    /// A database file, gzipped.
    pub image: Arc<Vec<u8>>,
    /// The statements that take a new connection on it to where the block starts.
    pub prelude: Vec<String>,
    pub sql: String,
    pub rows: usize,
    /// `.nullvalue`
    pub null_text: Option<String>,
    pub exercise: Option<Exercise>,
}

#[derive(Serialize, Deserialize)]
pub struct Exercise {
    pub criterion: Criterion,
    /// Changes when the answer gives something else, so that an earlier solution no longer counts.
    pub edition: String,
    /// Each is a reason why a right answer could be refused.
    pub problems: Vec<Problem>,
}

/// What a reader's SQL must have in common with an exercise's answer.
#[derive(Serialize, Deserialize)]
pub enum Criterion {
    /// The tables that it leaves, but for the `unsteady` columns, which time or chance fills.
    Tables {
        unsteady: Vec<TableColumn>,
    },
    /// The rows of its last query.
    Rows,
    /// Those rows and their order. `orderings` are the answer with its ties broken each way.
    OrderedRows {
        orderings: [String; 2],
    },
    Plan,
    Error,
    Nothing,
}

/// The name of a table, and of one of its columns.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct TableColumn(pub String, pub String);

/// The file in which a reader keeps a named database.
pub fn kept_file(name: &str) -> String {
    format!("saved-{}.db", name.replace(|c: char| !c.is_alphanumeric() && c != '-', "_"))
}
