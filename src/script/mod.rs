//! What a chapter asks for, parsed and checked before any of it runs.

mod cast;
mod chapter;
pub mod claim;
mod command;
mod dot;
pub mod import;
mod inputs;
mod kind;
pub mod lex;
mod listing;
mod options;
mod parser;
mod references;
mod split;
#[cfg(test)]
mod tests;
mod vary;
mod words;

use std::path::PathBuf;
use std::sync::Arc;

pub use chapter::{Fence, Found, parse_chapter};
pub use command::{Command, Indexes, Mode, TextMode};
pub use kind::{Kind, Recognition};
pub use options::{Expectation, Options, Start};
pub use words::quote_label;

use crate::problem::{Place, Problem};
use crate::transcript::{Bindings, Form, Source};

pub struct Chapter {
    /// One for each thing found in the Markdown, in its order.
    pub items: Vec<Item>,
    pub problems: Vec<Problem>,
    /// Every file that `.read` or `.import` names.
    pub inputs: Vec<PathBuf>,
}

impl Chapter {
    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.items.iter().filter_map(|item| match item {
            Item::Block(block) => Some(block),
            Item::Query(_) => None,
        })
    }
}

pub enum Item {
    Block(Block),
    Query(Query),
}

impl Item {
    pub fn place(&self) -> &Place {
        match self {
            Self::Block(block) => &block.place,
            Self::Query(query) => &query.place,
        }
    }

    pub fn id(&self) -> &Id {
        match self {
            Self::Block(block) => &block.id,
            Self::Query(query) => &query.id,
        }
    }

    /// The name of the block whose database it starts from.
    pub fn from(&self) -> Option<&str> {
        match self {
            Self::Block(Block { options: Options { start: Start::From(name), .. }, .. }) => {
                Some(name)
            }
            Self::Block(_) => None,
            Self::Query(query) => query.from.as_deref(),
        }
    }
}

/// Names an item by its own text, and by its rank among items with the same text.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Id(String);

impl Id {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

pub struct Block {
    /// The opening fence.
    pub place: Place,
    pub id: Id,
    pub kind: Kind,
    pub options: Options,
    /// The lines between the fences.
    pub text: String,
    pub body: Body,
    /// It has a problem. `body` is what could be understood of it.
    pub is_broken: bool,
}

pub enum Body {
    Run(Vec<Step>),
    /// One cast for each `.vary` value, or one in all.
    Race(Vec<(Bindings, Cast)>),
    Bench(Cast),
    Python,
}

/// A `{{#sql …}}` in prose.
pub struct Query {
    pub place: Place,
    pub id: Id,
    pub from: Option<String>,
    pub sql: String,
    pub is_broken: bool,
}

/// A script with labels: who does what.
#[derive(Default)]
pub struct Cast {
    pub setup: Vec<Step>,
    pub clients: Arc<[String]>,
    /// The clients' steps in the order written, each with its client's index.
    pub turns: Vec<(usize, Step)>,
    pub finally: Vec<Step>,
}

impl Cast {
    pub fn steps_of(&self, client: usize) -> impl Iterator<Item = &Step> {
        self.turns.iter().filter(move |(owner, _)| *owner == client).map(|(_, step)| step)
    }
}

pub struct Step {
    pub source: Arc<Source>,
    pub action: Action,
}

pub enum Action {
    /// Something for the worker to do. The coordinator does the rest.
    Work(Arc<Command>),
    Bail(bool),
    Kill,
    Quit,
    /// A `.read`. The steps of its file follow.
    Read,
    Sleep(u64),
}

impl Step {
    /// Whether its place in an order can matter to another client.
    pub fn is_choice(&self) -> bool {
        match &self.action {
            Action::Work(command) => command.touches_database(),
            Action::Kill | Action::Quit | Action::Sleep(_) => true,
            Action::Bail(_) | Action::Read => false,
        }
    }

    /// How many times it runs its statement, if it is a `.repeat`.
    pub fn turns(&self) -> Option<u64> {
        match self.source.form {
            Form::Repeat(times, _) => Some(times),
            _ => None,
        }
    }

    /// One turn of a `.repeat`, as a step of its own.
    pub fn turn(&self, number: u64) -> Option<Self> {
        let (Action::Work(command), Form::Repeat(_, listing)) = (&self.action, &self.source.form)
        else {
            return None;
        };
        let Command::Repeat { sql, .. } = &**command else { return None };
        let source = Source {
            text: sql.clone(),
            listing: format!("{} -- :i = {number}", listing.trim_start()),
            form: Form::Turn(number),
            ..(*self.source).clone()
        };
        let command = Command::Repeat { turns: number..=number, sql: sql.clone() };
        Some(Self { source: Arc::new(source), action: Action::Work(Arc::new(command)) })
    }

    /// Whether it only prepares a connection: a PRAGMA, or a command such as `.timeout`.
    pub fn is_preparation(&self) -> bool {
        !self.is_choice()
            || matches!(self.action, Action::Sleep(_))
            || lex::is_pragma(&self.source.text)
    }
}
