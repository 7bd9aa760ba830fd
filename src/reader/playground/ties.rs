//! Finds each LIMIT of an exercise's answer that keeps some rows and drops others just as right.
//!
//! The answer is run with that query's ties broken in several ways. If the results differ, a
//! reader's right answer could be refused.

use anyhow::Result;

use super::attempt::{AttemptResult, StartingPoint};
use crate::guidance::Criterion;
use crate::problem::{Place, Problem};
use crate::script::lex;
use crate::transcript::StepResult;

pub const WAYS: [&str; 2] = ["ASC", "DESC"];
/// An OFFSET can take the very middle of a tie, which ASC and DESC share. Shuffles move that row.
const SHUFFLES: u32 = 12;

/// Returns terms for an ORDER BY that leave only equal rows tied.
pub fn every_column(count: usize, way: &str) -> String {
    let terms: Vec<_> =
        (1..=count).map(|column| format!("{column} COLLATE BINARY {way}")).collect();
    terms.join(", ")
}

pub fn cut_by_limits(
    stage: &StartingPoint<'_>,
    answer: &[&StepResult],
    criterion: &Criterion,
) -> Result<Vec<Problem>> {
    let statements: Vec<_> = answer.iter().map(|step| step.source.text.clone()).collect();
    let mut problems = Vec::new();
    if matches!(criterion, Criterion::Plan | Criterion::Error | Criterion::Nothing) {
        return Ok(problems);
    }
    for (index, step) in answer.iter().enumerate() {
        let outcome_with = |sql: String, occasion| {
            let mut statements = statements.clone();
            statements[index] = sql;
            let attempt = stage.attempt(occasion)?;
            match criterion {
                Criterion::Tables { unsteady } => {
                    Ok(AttemptResult { rows: Vec::new(), ..attempt.write(&statements, unsteady)? })
                }
                _ => attempt.read(&statements),
            }
        };
        for query in limited_queries(&step.source.text) {
            if query.cuts_a_tie(outcome_with)? {
                problems.push(query.problem(&step.source.place));
            }
        }
    }
    Ok(problems)
}

/// A query with a LIMIT, at any depth of the statement `sql`. Each number is an offset in `sql`.
struct LimitedQuery<'s> {
    sql: &'s str,
    select: usize,
    order_by: Option<usize>,
    limit: usize,
    is_compound: bool,
    has_offset: bool,
}

fn limited_queries(sql: &str) -> Vec<LimitedQuery<'_>> {
    let (mut open, mut closed) = (vec![Vec::new()], Vec::new());
    for (at, _, word) in lex::tokens(sql).filter(|(_, token, _)| token.is_significant()) {
        if matches!(word, ")" | ";") {
            closed.extend(open.pop());
        }
        match (word, open.last_mut()) {
            ("(" | ";", _) => open.push(Vec::new()),
            (_, Some(words)) => words.push((at, word.to_lowercase())),
            (_, None) => {}
        }
    }
    let query = |words: &Vec<(usize, String)>| {
        let find = |wanted: &[&str], from: usize| {
            let found = words.iter().find(|(at, word)| *at >= from && wanted.contains(&&**word));
            found.map(|(at, _)| *at)
        };
        let limit = find(&["limit"], 0)?;
        Some(LimitedQuery {
            sql,
            select: find(&["select", "values"], 0)?,
            order_by: find(&["order"], 0),
            limit,
            is_compound: find(&["union", "intersect", "except"], 0).is_some(),
            has_offset: find(&["offset", ","], limit).is_some(),
        })
    };
    let mut queries: Vec<_> = closed.iter().chain(&open).filter_map(query).collect();
    queries.sort_by_key(|query| query.limit);
    queries
}

impl LimitedQuery<'_> {
    /// `outcome_with` runs the answer on an occasion, with other SQL in place of this statement.
    fn cuts_a_tie(
        &self,
        outcome_with: impl Fn(String, u32) -> Result<AttemptResult>,
    ) -> Result<bool> {
        // SQLite refuses to sort by column 0, and says how many columns there are.
        let width = |error: &String| error.rsplit_once("between 1 and ")?.1.parse().ok();
        let Some(width) = outcome_with(self.sorted_by("0"), 0)?.errors.iter().find_map(width)
        else {
            return Ok(false);
        };
        let usual = outcome_with(self.sql.into(), 0)?;
        let sorted = WAYS.map(|way| (self.sorted_by(&every_column(width, way)), 0));
        let shuffled =
            (1..=SHUFFLES).filter(|_| self.has_offset).map(|turn| (self.shuffled(), turn));
        for (sql, occasion) in sorted.into_iter().chain(shuffled) {
            let other = outcome_with(sql, occasion)?;
            if other.errors == usual.errors && other != usual {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn sorted_by(&self, terms: &str) -> String {
        let (before, after) = self.sql.split_at(self.limit);
        let joint = if self.order_by.is_some() { "," } else { " ORDER BY" };
        format!("{before}{joint} {terms} {after}")
    }

    fn shuffled(&self) -> String {
        let mut sql = self.sorted_by("random()");
        // A compound query can be sorted only by its own columns.
        if self.is_compound {
            sql.insert_str(self.order_by.unwrap_or(self.limit), ") ");
            sql.insert_str(self.select, "SELECT * FROM (");
        }
        sql
    }

    fn problem(&self, statement: &Place) -> Problem {
        let line = statement.line + self.sql[..self.limit].matches('\n').count();
        let (title, remedy) = match self.order_by {
            Some(_) => (
                "keeps only some of the rows that tie in its ORDER BY",
                "add a term to the ORDER BY that breaks the tie",
            ),
            None => (
                "has no ORDER BY to say which rows it keeps",
                "add an ORDER BY with no tie between the rows kept and the rows left out",
            ),
        };
        Problem::new(
            &Place { line, line_count: 1, ..statement.clone() },
            format!(
                "this LIMIT {title}, so the exercise would reject answers that are equally correct"
            ),
        )
        .focus(&self.sql[self.limit..][.."limit".len()])
        .help(format!("{remedy}, and ask for that order in the question"))
    }
}
