//! Something wrong in a book, and where.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Some lines of the chapter as mdBook handed it over, or of a file that it reads.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// `None` for the chapter itself.
    pub file: Option<PathBuf>,
    /// Counted from 1.
    pub line: usize,
    pub line_count: usize,
}

impl Place {
    pub fn in_chapter(line: usize) -> Self {
        Self { file: None, line, line_count: 1 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Detail {
    Diff {
        recorded: String,
        now: String,
    },
    /// A heading, and a script to paste into a block.
    Script(String, String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    pub place: Place,
    pub title: String,
    /// The text to underline, where it is less than the whole line.
    pub focus: Option<Box<str>>,
    pub detail: Option<Box<Detail>>,
    pub help: Option<Box<str>>,
    /// The machine was slow or broken, so the same book might pass next time.
    pub is_accidental: bool,
}

impl Problem {
    pub fn new(place: &Place, title: impl Into<String>) -> Self {
        Self {
            place: place.clone(),
            title: title.into(),
            focus: None,
            detail: None,
            help: None,
            is_accidental: false,
        }
    }

    pub fn focus(self, text: impl Into<String>) -> Self {
        Self { focus: Some(text.into().into()), ..self }
    }

    pub fn detail(self, detail: Detail) -> Self {
        Self { detail: Some(Box::new(detail)), ..self }
    }

    pub fn help(self, text: impl Into<String>) -> Self {
        Self { help: Some(text.into().into()), ..self }
    }
}

/// Help for a word that is none of the `known` ones: the closest, or else all of them.
pub fn suggest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<_> = known.into_iter().collect();
    match closest(typed, known.iter().copied()) {
        Some(word) => format!("did you mean `{word}`?"),
        None if known.is_empty() => "there is none yet".into(),
        None => format!("expected one of `{}`", known.join("`, `")),
    }
}

/// The known word that `typed` is most likely a slip for.
pub fn closest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let distance = |word: &str| strsim::damerau_levenshtein(&typed, &word.to_lowercase());
    let word = known.into_iter().min_by_key(|word| distance(word))?;
    (distance(word) <= word.len().div_ceil(3)).then_some(word)
}
