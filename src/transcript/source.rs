//! A step's own text, which a transcript carries along so that it can be shown alone.

use serde::{Deserialize, Serialize};

use crate::problem::Place;

/// A statement or command as the author wrote it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Source {
    pub place: Place,
    /// Exactly as typed, without the comments around it.
    pub text: String,
    /// As the page shows it: with its comments, unindented, and ending in a semicolon.
    pub listing: String,
    /// The same, where a comment at its end stood further off, to line up with others.
    pub aligned: Option<String>,
    pub form: Form,
    /// The next statement starts on the line where this one ends.
    pub shares_line: bool,
}

impl Source {
    /// One turn of this `.repeat`.
    pub fn turn(&self, number: u64) -> Option<Self> {
        let Form::Repeat(repeat) = &self.form else { return None };
        let listing = format!("{} -- :i = {number}", repeat.listing.trim_start());
        Some(Self {
            text: repeat.text.clone(),
            listing,
            aligned: None,
            form: Form::Turn(number),
            ..self.clone()
        })
    }

    /// This `.sleep`, or as much of it as has passed in one go.
    pub fn slept(&self, ms: u64) -> Self {
        if self.form == Form::Sleep(ms) {
            return self.clone();
        }
        let text = format!(".sleep {ms}");
        Self { listing: text.clone(), text, aligned: None, form: Form::Sleep(ms), ..self.clone() }
    }

    pub fn shown(&self) -> &str {
        self.aligned.as_deref().unwrap_or(&self.listing)
    }

    /// Whether it came from a file by `.read`.
    pub fn is_from_file(&self) -> bool {
        self.place.file.is_some()
    }

    /// Whether a reader's shell can run it as it is listed.
    pub fn runs_in_shell(&self) -> bool {
        matches!(self.form, Form::Sql | Form::Shell | Form::Read)
    }
}

/// Our own commands do not run in a reader's shell, so the page sets them apart from SQL to copy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Form {
    Sql,
    Shell,
    /// A `.read`. The steps of its file follow.
    Read,
    Repeat(Repeat),
    /// One turn of a `.repeat` under `explore`, with its number.
    Turn(u64),
    /// With the number of rows, and the listing of the statement if it begins one.
    Fetch(u64, Option<String>),
    Finish,
    /// With the expression.
    Assert(String),
    /// With the text.
    Expect(String),
    /// Its result has a row for each column and foreign key.
    Diagram,
    /// With the table. The first column of its result holds a [`Change`](super::Change).
    Diff(String),
    Sleep(u64),
    Kill,
    /// It would end the reader's shell.
    Quit,
    Files,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repeat {
    pub times: u64,
    /// The statement alone: as typed, and as listed.
    pub text: String,
    pub listing: String,
    /// Whether the statement uses `:i`.
    pub counts: bool,
    /// Text that does the same in the `sqlite3` shell.
    pub for_shell: String,
}

impl Form {
    pub fn ends_in_statement(&self) -> bool {
        matches!(self, Self::Sql | Self::Repeat(_) | Self::Turn(_) | Self::Fetch(_, Some(_)))
    }
}
