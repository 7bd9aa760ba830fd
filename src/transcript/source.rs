//! A step's own text, which a transcript carries along so that it can be shown alone.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Some lines of the chapter as mdBook handed it over, or of a file that it reads.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// `None` for the chapter itself.
    pub file: Option<PathBuf>,
    /// Counted from 1.
    pub line: usize,
    pub line_count: usize,
}

impl Place {
    pub fn in_file(file: PathBuf, line: usize) -> Self {
        Self { file: Some(file), line, line_count: 1 }
    }
    pub fn in_chapter(line: usize) -> Self {
        Self { file: None, line, line_count: 1 }
    }
}

/// A statement or command as the author wrote it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Source {
    pub place: Place,
    /// Exactly as typed, without the comments around it.
    pub text: String,
    /// As the page shows it: with its comments, unindented, and ending in a semicolon.
    pub listing: String,
    /// The listing as readers get it, if that differs: a comment at its end stays lined up with
    /// others, and one that starts with `#`, which would spoil a paste, starts with `--`.
    pub aligned: Option<String>,
    pub form: Form,
    /// The next statement starts on the line where this one ends.
    pub shares_line: bool,
    /// For a command: the pieces to paste into the `sqlite3` shell. Our own checks have none.
    pub pastes: Vec<String>,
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
            pastes: repeat
                .counts
                .then(|| format!(".parameter set :i {number}"))
                .into_iter()
                .chain([terminated(&repeat.text)])
                .collect(),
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

    /// The pieces to paste into the `sqlite3` shell, without the comments around them.
    pub fn for_shell(&self) -> Vec<String> {
        if self.form == Form::Sql { vec![terminated(&self.text)] } else { self.pastes.clone() }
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

fn terminated(statement: &str) -> String {
    format!("{};", statement.trim_end_matches(';'))
}

/// Our own commands do not run in a reader's shell, so the page sets them apart from SQL to copy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Form {
    #[default]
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
    /// With the table. The first column of its result holds a [`RowChange`](super::RowChange).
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
}

impl Form {
    pub fn is_check(&self) -> bool {
        matches!(self, Self::Assert(_) | Self::Expect(_))
    }

    pub fn ends_in_statement(&self) -> bool {
        matches!(self, Self::Sql | Self::Repeat(_) | Self::Turn(_) | Self::Fetch(_, Some(_)))
    }
}
