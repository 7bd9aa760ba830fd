//! A problem says what is wrong in a book, and where.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use crate::transcript::Place;
use crate::transcript::{Code, Error, Source};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Detail {
    Diff {
        recorded: String,
        now: String,
    },
    /// The strings are a heading, and a script to paste into a block.
    Script(String, String),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Problem {
    pub place: Place,
    pub title: String,
    /// The report underlines this text, or else the whole line.
    pub focus: Option<Box<str>>,
    pub detail: Option<Box<Detail>>,
    pub help: Option<Box<str>>,
    /// A problem has an error only if it came up while something ran.
    pub error: Option<Box<Error>>,
    pub step: Option<Arc<Source>>,
}

impl Problem {
    pub fn new(place: &Place, title: impl Into<String>) -> Self {
        Self { place: place.clone(), title: title.into(), ..Self::default() }
    }

    pub fn raised(place: &Place, error: &Error) -> Self {
        let title = format!("{} ({})", error.message, error.code.name());
        Self { error: Some(Box::new(error.clone())), ..Self::new(place, title) }
    }

    pub fn in_step(step: &Arc<Source>, error: &Error) -> Self {
        Self { step: Some(Arc::clone(step)), ..Self::raised(&step.place, error) }
    }

    /// Blames the machine, so that the problem is never cached as the book's own.
    pub fn accidental(self) -> Self {
        Self { error: Some(Box::new(Error::new(Code::Machine, ""))), ..self }
    }

    pub fn is_accidental(&self) -> bool {
        self.error.as_ref().is_some_and(|error| error.code.is_accidental())
    }

    pub fn places_mut(&mut self) -> impl Iterator<Item = &mut Place> {
        self.step.iter_mut().map(|step| &mut Arc::make_mut(step).place).chain([&mut self.place])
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

pub fn suggest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<_> = known.into_iter().collect();
    match closest(typed, known.iter().copied()) {
        Some(word) => format!("did you mean `{word}`?"),
        None if known.is_empty() => "there is none yet".into(),
        None => format!("expected one of `{}`", known.join("`, `")),
    }
}

pub fn closest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let distance = |word: &str| strsim::damerau_levenshtein(&typed, &word.to_lowercase());
    let word = known.into_iter().min_by_key(|word| distance(word))?;
    (distance(word) <= word.len().div_ceil(3)).then_some(word)
}
