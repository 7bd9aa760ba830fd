//! Parses and checks a chapter before any of it runs.

mod arguments;
mod chapter;
pub mod claim;
mod command;
mod commands;
mod effects;
mod engine;
mod flow;
mod inputs;
mod kind;
pub mod lex;
mod listing;
mod options;
pub mod parameters;
mod parser;
mod pastes;
mod pragmas;
mod program;
mod references;
mod reports;
mod sections;
pub mod server;
mod split;

#[cfg(test)]
mod tests;
mod vary;
mod words;

use std::path::PathBuf;
use std::sync::Arc;

pub use arguments::{Arguments, Mistake, Usage, inline_rows, parse_switch};
pub use chapter::{Fence, Found, ids_of, parse_chapter, parse_file};
pub use command::{
    Action, ClientCommand, Command, CopyRows, Effect, Parameter, ShellCommand, Step,
};
pub use commands::Vocabulary;
pub use engine::EngineInfo;
pub use flow::{Flow, closer_of};
pub use kind::{Kind, Recognition};
pub use options::{DeclaredErrors, Hazards, Options, Search, Start};
pub use parameters::{Binding, ParameterValues};
pub use parser::ParseContext;
pub use pragmas::Assignment;
pub use reports::Report;
pub use split::{delimiter_after, statements, statements_in};
pub use words::{quote_label, split as split_words};

use crate::problem::{Place, Problem};
use crate::snapshot::Id;
use crate::transcript::{Bindings, Dialect, Form, Source};

pub struct Script {
    /// There is one item for each thing found in the Markdown, in the same order.
    pub items: Vec<Item>,
    pub problems: Vec<Problem>,
}

impl Script {
    /// Says whether a statement may ask MySQL about the one before, as `ROW_COUNT()` does.
    pub fn reads_diagnostics(&self) -> bool {
        // Compiling the pattern takes a millisecond, which a chapter without MySQL is spared.
        let asks = |text| {
            regex::regex!(r"(?i)row_count|found_rows|diagnostics|events_statements").is_match(text)
        };
        self.items.iter().any(|item| match item {
            Item::Block(block) => {
                block.options.engines.iter().any(|engine| engine.dialect == Dialect::Mysql)
                    && asks(&block.text)
            }
            Item::Query(query) => query.engine.dialect == Dialect::Mysql && asks(&query.sql),
        })
    }

    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.items.iter().filter_map(|item| match item {
            Item::Block(block) => Some(block),
            Item::Query(_) => None,
        })
    }
}

#[expect(clippy::large_enum_variant, reason = "nearly every item is a block")]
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

    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Block(block) => block.options.name.as_deref(),
            Self::Query(_) => None,
        }
    }

    /// Returns the name in the item's `from=`.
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

pub struct Block {
    pub place: Place,
    pub id: Id,
    pub kind: Kind,
    pub options: Options,
    pub text: String,
    pub body: Body,
    /// Parsing the block looked for these files.
    pub inputs: Vec<PathBuf>,
    /// The block has a problem, and `body` holds only what could be parsed.
    pub is_broken: bool,
}

pub enum Body {
    Run(Vec<Variant<Vec<Step>>>),
    Race(Vec<Variant<Sections>>),
    Bench(Sections),
    /// The block's text is for the interpreter that this setting names.
    Program(&'static str),
}

/// A block's script for one engine and one value of each `.vary`.
pub struct Variant<T> {
    pub engine: Arc<EngineInfo>,
    pub bindings: Bindings,
    pub script: T,
}

#[derive(Clone, Copy)]
pub struct VariantOf<'a> {
    pub block: &'a Block,
    pub index: usize,
    pub engine: &'a EngineInfo,
    pub bindings: &'a Bindings,
}

impl Block {
    pub fn variants(&self) -> Vec<VariantOf<'_>> {
        let all: Vec<_> = match &self.body {
            Body::Run(all) => all.iter().map(|own| (&own.engine, &own.bindings)).collect(),
            Body::Race(all) => all.iter().map(|own| (&own.engine, &own.bindings)).collect(),
            _ => vec![(&self.options.engines[0], const { &Vec::new() })],
        };
        let all = all.into_iter().enumerate();
        all.map(|(index, (engine, bindings))| VariantOf { block: self, index, engine, bindings })
            .collect()
    }

    /// Says whether the block is a race that a reader can repeat by hand. The shell cannot leave a
    /// query half read, or crash at a given write.
    pub fn can_be_replayed(&self) -> bool {
        let Body::Race(variants) = &self.body else { return false };
        let mut turns = variants.iter().flat_map(|variant| &variant.script.turns);
        !self.options.hide_sql
            && self.options.engines.iter().any(|engine| engine.has_shell)
            && !matches!(self.options.search, Some(Search::Crashes(_)))
            && !turns.any(|(_, step)| matches!(step.source.form, Form::Fetch(..)))
    }

    /// Returns the sources of a variant's steps, always in the same order.
    pub fn sources(&self, variant: usize) -> Vec<&Source> {
        match &self.body {
            Body::Run(all) => all[variant].script.iter().map(|step| &*step.source).collect(),
            Body::Race(all) => all[variant].script.steps().map(|step| &*step.source).collect(),
            Body::Bench(_) | Body::Program(_) => Vec::new(),
        }
    }

    pub fn diffed_tables(&self, variant: usize) -> Vec<String> {
        let table = |source: &Source| {
            if let Form::Diff(table) = &source.form { Some(table.clone()) } else { None }
        };
        self.sources(variant).into_iter().filter_map(table).collect()
    }
}

/// A `{{#sql …}}` in prose.
pub struct Query {
    pub place: Place,
    pub id: Id,
    pub from: Option<String>,
    pub engine: Arc<EngineInfo>,
    /// The author wrote `engine=`. Otherwise the engine follows from the blocks around the value.
    pub names_engine: bool,
    pub sql: String,
    pub is_broken: bool,
}

#[derive(Default)]
pub struct Sections {
    pub setup: Vec<Step>,
    pub clients: Arc<[String]>,
    /// The clients' steps are in the order written, each with its client's index.
    pub turns: Vec<(usize, Step)>,
    /// The labels are in the order written, and divide the turns among them.
    labels: Vec<Label>,
    pub finally: Vec<Step>,
    pub reports: Arc<[Report]>,
}

/// Each of these clients takes the same number of steps, one client after another.
struct Label {
    clients: Vec<usize>,
    steps: usize,
}

impl Sections {
    fn has_shared_steps(&self) -> bool {
        self.labels.iter().any(|label| label.clients.len() > 1)
    }
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.setup.iter().chain(self.turns.iter().map(|(_, step)| step)).chain(&self.finally)
    }

    /// Returns the text of all that the engine is given after the setup.
    pub fn statements_after_setup(&self) -> Vec<String> {
        let text = |step: &Step| match (&step.action, step.command()) {
            (Action::Batch(sql), _) | (_, Some(Command::Repeat { sql, .. })) => Some(sql.clone()),
            (Action::Work(_), _) => Some(step.source.text.clone()),
            _ => None,
        };
        self.steps().skip(self.setup.len()).filter_map(text).collect()
    }

    /// Returns the steps of each client.
    pub fn scripts(&self) -> Vec<Vec<&Step>> {
        (0..self.clients.len()).map(|client| self.steps_of(client).collect()).collect()
    }

    pub fn steps_of(&self, client: usize) -> impl Iterator<Item = &Step> {
        self.turns.iter().filter(move |(owner, _)| *owner == client).map(|(_, step)| step)
    }
}
