//! Guidance takes a reader to the database on which a block ran, in their shell or in the browser.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::problem::Problem;

/// A reader replays a race by hand on this file.
pub const RACE_FILE: &str = "race.db";

#[derive(Default, Serialize, Deserialize)]
pub struct Guidance {
    /// A reset takes the reader's shell to the block's start. A race has one if it can be replayed.
    pub reset: Option<Reset>,
    /// A block that runs only on servers starts again for this reason.
    pub restart: Option<ResetReason>,
    /// These commands of the server's client load the sample that the block starts from.
    pub loading: Vec<String>,
    pub files: Vec<PathBuf>,
    /// The reader saves the block's resulting database under this name.
    pub kept_as: Option<String>,
    pub sandbox: Option<Sandbox>,
    /// Readers need the block's database, but for this reason it is not in the page.
    pub withheld: Option<Withheld>,
    pub lacks_file: bool,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Withheld {
    /// The database holds data that only `share-data` would publish.
    Private,
    TooLarge,
    Because(String),
}

#[derive(Serialize, Deserialize)]
pub struct Reset {
    pub reason: ResetReason,
    /// There are no pastes if the database is withheld.
    pub pastes: Pastes,
    /// The pastes need a file with this name and these bytes.
    pub download: Option<(String, Vec<u8>)>,
}

/// Text for the `sqlite3` shell, in as few pieces as a terminal allows.
///
/// The shell gets a whole paste as one line. So a dot-command must be a piece of its own, and so
/// must the statement after `.once`, whose output alone is redirected.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pastes {
    pub pieces: Vec<String>,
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

    /// Ends the piece. The shell drops the rest of a paste after a statement that fails.
    pub fn cut(&mut self) {
        self.is_open = false;
    }
}

/// The shell accepts `.once` abbreviated.
pub fn is_once(command: &str) -> bool {
    command.starts_with(".on")
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum ResetReason {
    Fresh,
    From(String),
    /// Hidden blocks have run.
    Unseen,
    /// The process ended.
    NewConnection,
}

#[derive(Serialize, Deserialize)]
pub struct Sandbox {
    /// The browser keeps a reader's work under the block's id in its chapter.
    pub id: String,
    /// The image is a gzipped database file.
    pub image: Arc<Vec<u8>>,
    /// These statements take a new connection on the image to where the block starts.
    pub prelude: Vec<String>,
    pub sql: String,
    pub rows: usize,
    pub null_text: Option<String>,
    pub exercise: Option<Exercise>,
}

#[derive(Serialize, Deserialize)]
pub struct Exercise {
    pub criterion: Criterion,
    /// The edition changes with the answer's result, so that an earlier solution no longer counts.
    pub edition: String,
    /// Each problem is a reason why a right answer could be refused.
    pub problems: Vec<Problem>,
}

/// The criterion is what a reader's SQL must have in common with an exercise's answer.
#[derive(Serialize, Deserialize)]
pub enum Criterion {
    /// The tables must match, but for the `unsteady` columns, which time or chance fills.
    Tables {
        unsteady: Vec<TableColumn>,
    },
    Rows,
    /// The rows must match in order. `orderings` are the answer with its ties broken each way.
    OrderedRows {
        orderings: [String; 2],
    },
    Plan,
    Error,
    Nothing,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct TableColumn(pub String, pub String);

pub fn kept_file(name: &str) -> String {
    format!("saved-{}.db", name.replace(|c: char| !c.is_alphanumeric() && c != '-', "_"))
}
