//! What `adopt` has to tell the author about a block.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use regex::regex;

use super::grid::Contrast;
use crate::engine::usual_program;
use crate::markdown::Renumbering;
use crate::transcript::{Dialect, Error};

pub struct Note {
    pub path: PathBuf,
    pub line: usize,
    pub remark: Remark,
}

#[derive(Clone, PartialEq)]
pub enum Remark {
    Wrong(Dialect, Contrast),
    Left(Reason),
    /// A paragraph leads up to output that is removed.
    LeadIn,
}

#[derive(Clone, PartialEq)]
pub struct Reason {
    /// The report counts the blocks that have each kind of reason.
    pub kind: Cow<'static, str>,
    pub detail: Option<Detail>,
    pub help: Option<String>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Detail {
    Text(String),
    Line(PathBuf, usize),
}

impl Note {
    /// Follows the edits that are made to the file at `path`.
    pub fn renumber(&mut self, path: &Path, renumbering: &Renumbering) {
        let other = match &mut self.remark {
            Remark::Left(Reason { detail: Some(Detail::Line(file, line)), .. }) => {
                Some((&*file, line))
            }
            _ => None,
        };
        for (_, line) in other
            .into_iter()
            .chain([(&self.path, &mut self.line)])
            .filter(|(file, _)| *file == path)
        {
            *line = renumbering.line_after(*line);
        }
    }
}

impl From<&'static str> for Reason {
    fn from(kind: &'static str) -> Self {
        Self { kind: kind.into(), detail: None, help: None }
    }
}

const OUR_TABLE: &str = "under `[preprocessor.sqlite]` in book.toml";

impl Reason {
    pub fn detailed(kind: &'static str, detail: impl Into<String>) -> Self {
        Self { detail: Some(Detail::Text(detail.into())), ..kind.into() }
    }

    pub fn failure(error: &Error) -> Self {
        if !["42P01", "1146"].contains(&error.code.name())
            && !error.message.starts_with("no such table")
        {
            // MySQL's advice would crowd out the place of the error.
            let advice = regex!("^You have an error in your SQL syntax; .*? to use");
            return Self::detailed("it fails", advice.replace(&error.message, "syntax error"));
        }
        let help = format!(
            "if the table is in a sample database, add `databases.shop = \"shop.db\"` and `from \
             = \"shop\"`, with your own names, {OUR_TABLE}"
        );
        Self {
            help: Some(help),
            ..Self::detailed("it uses a table that does not exist", &error.message)
        }
    }

    pub fn unnamed(server: Dialect) -> Self {
        Self {
            kind: format!("it is for {}, which is not set up in book.toml", server.product())
                .into(),
            detail: None,
            help: Some(format!(
                "add `{} = \"{}\"` {OUR_TABLE}",
                server.name(),
                usual_program(server)
            )),
        }
    }

    pub fn may_be_for(server: Dialect) -> Self {
        let (product, name) = (server.product(), server.name());
        Self {
            kind: format!("it may be for {product}, but would run on SQLite").into(),
            detail: None,
            help: Some(format!(
                "set `engine = \"{name}\"` {OUR_TABLE}, or change the fence's `sql` to `{name}` or `sqlite`"
            )),
        }
    }
}
