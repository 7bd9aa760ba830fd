//! What an `.assert` claims: an expression, or a query of which every row must be true.

use super::lex;
use crate::transcript::{Code, Error};

pub struct Claim<'a> {
    text: &'a str,
    /// The tokens that are not blank or comments, with their offsets.
    tokens: Vec<(usize, &'a str)>,
}

impl<'a> Claim<'a> {
    pub fn new(expression: &'a str) -> Self {
        let tokens = lex::tokens(expression).filter(|(_, token, _)| token.is_significant());
        let claim =
            Self { text: expression, tokens: tokens.map(|(at, _, own)| (at, own)).collect() };
        match claim.closer_of(0) {
            Some(last) if last + 1 == claim.tokens.len() => Self::new(claim.inside(0, last)),
            _ => claim,
        }
    }

    /// Gives a row for each thing claimed: 1 if it is true, and otherwise NULL.
    pub fn query(&self) -> String {
        let text = self.text;
        if self.starts_query(0) {
            format!(
                "WITH claimed(truth) AS ({text}\n) SELECT CASE WHEN truth THEN 1 END FROM claimed"
            )
        } else {
            format!("SELECT CASE WHEN ({text}\n) THEN 1 END")
        }
    }

    /// The subqueries that stand for one value each. SQLite would ignore all rows but the first.
    pub fn operands(&self) -> Vec<&'a str> {
        let (mut operands, mut index) = (Vec::new(), 0_usize);
        while index < self.tokens.len() && !self.starts_query(0) {
            if let Some(last) = self.closer_of(index).filter(|_| self.starts_query(index + 1)) {
                let mut before = self.tokens[..index].iter().rev().map(|(_, word)| *word);
                let takes_rows =
                    before.find(|word| *word != "(").is_some_and(|word| is_in(word, "in exists"));
                operands.extend((!takes_rows).then(|| self.inside(index, last)));
                index = last;
            }
            index += 1;
        }
        operands
    }

    pub fn failure(expression: &str) -> Error {
        Error::new(Code::Assert, format!("assertion failed: {expression}"))
    }

    pub fn too_many_rows(operand: &str) -> String {
        format!(
            "`{}` gives more than one row, and only the first would be tested; assert a query \
             whose every row is true, or add `LIMIT 1`",
            operand.trim()
        )
    }

    fn starts_query(&self, index: usize) -> bool {
        self.tokens.get(index).is_some_and(|(_, word)| is_in(word, "select with values"))
    }

    /// The index of the parenthesis that closes the one at `index`.
    fn closer_of(&self, index: usize) -> Option<usize> {
        self.tokens.get(index).filter(|(_, word)| *word == "(")?;
        let mut depth = 0;
        (index..self.tokens.len()).find(|&next| {
            depth += i32::from(self.tokens[next].1 == "(") - i32::from(self.tokens[next].1 == ")");
            depth == 0
        })
    }

    fn inside(&self, opener: usize, closer: usize) -> &'a str {
        &self.text[self.tokens[opener].0 + 1..self.tokens[closer].0]
    }
}

fn is_in(word: &str, keywords: &str) -> bool {
    keywords.split(' ').any(|keyword| keyword.eq_ignore_ascii_case(word))
}
