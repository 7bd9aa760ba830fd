//! The claim of an `.assert`: an expression, or a query of which every row must be true.

use std::ops::Range;

use super::lex;
use crate::transcript::{Code, Error};

pub const ONE_COLUMN: &str = "an asserted query must have one column; join its conditions with AND";

pub struct Claim<'a> {
    text: &'a str,
    tokens: Vec<(usize, &'a str)>,
}

impl<'a> Claim<'a> {
    pub fn new(expression: &'a str) -> Self {
        let tokens = lex::tokens(expression).filter(|(_, token, _)| token.is_significant());
        let claim =
            Self { text: expression, tokens: tokens.map(|(at, _, own)| (at, own)).collect() };
        match claim.closer_of(0) {
            Some(last) if last + 1 == claim.tokens.len() => {
                Self::new(&expression[claim.inside(0, last)])
            }
            _ => claim,
        }
    }

    /// Returns a query with a row for each thing claimed. The row starts with 1 if that is true, or
    /// else with NULL. PostgreSQL accepts a query of any width, so the claim's own columns follow.
    pub fn query(&self) -> String {
        let text = self.text;
        if self.starts_query(0) {
            format!(
                "WITH claimed(truth) AS ({text}\n) SELECT CASE WHEN truth THEN 1 END, claimed.* FROM claimed"
            )
        } else {
            format!("SELECT CASE WHEN ({text}\n) THEN 1 END")
        }
    }

    /// Finds the subqueries, at any depth, that stand for one value but might have several rows.
    pub fn scalar_subqueries(&self) -> Vec<Range<usize>> {
        let mut subqueries = Vec::new();
        // The claim and each open parenthesis have a flag, which is true inside a FROM clause.
        let mut in_from = vec![false];
        let mut expects_table = false;
        for (index, (_, word)) in self.tokens.iter().enumerate() {
            let is_in_from = in_from.last_mut().expect("the claim's own is never taken off");
            expects_table = match *word {
                "(" => {
                    let closer = self.closer_of(index).filter(|closer| {
                        self.starts_query(index + 1)
                            && !expects_table
                            && !self.is_taken_as_rows(index, *closer)
                            && (index..*closer).any(|at| self.is(at, "from values union"))
                    });
                    subqueries.extend(closer.map(|closer| self.inside(index, closer)));
                    in_from.push(expects_table);
                    expects_table
                }
                ")" => {
                    in_from.truncate(in_from.len().saturating_sub(1).max(1));
                    false
                }
                "," => *is_in_from,
                _ if self.is(index, "from join") && !self.is(index.wrapping_sub(1), "distinct") => {
                    *is_in_from = true;
                    true
                }
                _ => {
                    *is_in_from &=
                        !self.is(index, "select values with where group having order limit");
                    false
                }
            };
        }
        subqueries
    }

    /// Says whether the query in these parentheses is a list for IN or EXISTS, or a named table.
    fn is_taken_as_rows(&self, opener: usize, closer: usize) -> bool {
        let before = opener.wrapping_sub(1);
        self.is(before, "in exists as materialized")
            || self.is(before, "(")
                && self.is(closer + 1, ")")
                && self.is(before.wrapping_sub(1), "in")
    }

    /// Returns the claim with each subquery between the two texts that `wrap` gives for its index.
    pub fn with_wrapped(
        &self,
        subqueries: &[Range<usize>],
        wrap: impl Fn(usize) -> [String; 2],
    ) -> String {
        let mut insertions: Vec<_> = (0..)
            .zip(subqueries)
            .flat_map(|(number, range)| [range.start, range.end].into_iter().zip(wrap(number)))
            .collect();
        insertions.sort_by_key(|(offset, _)| *offset);
        let mut text = self.text.to_owned();
        for (offset, insertion) in insertions.iter().rev() {
            text.insert_str(*offset, insertion);
        }
        text
    }

    pub fn failure(expression: &str) -> Error {
        Error::new(Code::Assert, format!("assertion failed: {expression}"))
    }

    pub fn too_many_rows(&self, subquery: Range<usize>) -> String {
        format!(
            "`{}` gives more than one row, and only the first would be tested; assert a query \
             whose every row is true, or add `LIMIT 1`",
            self.text[subquery].trim()
        )
    }

    fn starts_query(&self, index: usize) -> bool {
        self.is(index, "select with values")
    }

    fn is(&self, index: usize, words: &str) -> bool {
        self.tokens.get(index).is_some_and(|(_, own)| lex::is_in(own, words))
    }

    fn closer_of(&self, index: usize) -> Option<usize> {
        self.tokens.get(index).filter(|(_, word)| *word == "(")?;
        let mut depth = 0;
        (index..self.tokens.len()).find(|&next| {
            depth += i32::from(self.tokens[next].1 == "(") - i32::from(self.tokens[next].1 == ")");
            depth == 0
        })
    }

    fn inside(&self, opener: usize, closer: usize) -> Range<usize> {
        self.tokens[opener].0 + 1..self.tokens[closer].0
    }
}
