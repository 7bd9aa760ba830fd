//! The names under which a chapter's outputs are stored.

use std::collections::HashMap;

use super::digest;

/// Names an item by its own text, and by its rank among items with the same text.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Id(String);

impl Id {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[derive(Default)]
pub struct Ids(HashMap<String, usize>);

impl Ids {
    /// Editors add and strip blanks at the ends of lines. Where they matter, the output shows it.
    pub fn block(&mut self, kind: &str, options: &[&str], text: &str) -> Id {
        let lines: Vec<_> = text.trim_end().lines().map(str::trim_end).collect();
        self.next(kind, &format!("{}\n{}", options.join(" "), lines.join("\n")))
    }

    /// Rewrapping a paragraph is an edit of prose, and must not change the id.
    pub fn value(&mut self, query: &str) -> Id {
        self.next("value", &query.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    fn next(&mut self, kind: &str, text: &str) -> Id {
        let id = format!("{kind} {}", digest::of_bytes(text.as_bytes()));
        let rank = self.0.entry(id.clone()).or_default();
        *rank += 1;
        Id(if *rank == 1 { id } else { format!("{id} #{rank}") })
    }
}

/// Strips an id's rank among identical blocks, which a move can change.
pub fn unranked(id: &str) -> &str {
    id.split(" #").next().unwrap_or(id)
}

pub fn kind(id: &str) -> &str {
    id.split(' ').next().unwrap_or(id)
}
