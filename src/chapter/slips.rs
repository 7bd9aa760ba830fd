//! Recognises the typing slips behind some errors, where the advice to declare the error would mislead.

use regex::regex;

use crate::problem::Problem;
use crate::script::{Body, Item, lex};

const STATEMENTS: &str = "alter begin commit create delete drop explain insert pragma release \
    rollback savepoint select update with .";

/// Puts any likely cause first in the problem's help.
pub fn explained(mut problem: Problem, item: &Item) -> Problem {
    let clients = match item {
        Item::Block(block) => match &block.body {
            Body::Race(variants) => {
                variants.first().map_or(&[][..], |variant| &variant.script.clients)
            }
            _ => &[],
        },
        Item::Query(_) => &[],
    };
    if let Some(cause) = bad_syntax(&problem, clients).or_else(|| twins(&problem, clients)) {
        let usual = problem.help.map(|help| format!("\n{help}")).unwrap_or_default();
        problem.help = Some((cause + &usual).into());
    }
    problem
}

fn bad_syntax(problem: &Problem, clients: &[String]) -> Option<String> {
    let (error, step) = problem.error.as_ref().zip(problem.step.as_ref())?;
    let complaint =
        regex!(r#"^near "(.+)": syntax error|^syntax error at or near "(.+)"|use near '(\w+|\.)"#);
    let word = complaint.captures(&error.message)?.iter().flatten().last()?.as_str();
    if clients.iter().any(|client| client == word) && step.text.starts_with(word) {
        return Some(format!("a label ends in a colon: did you mean `{word}:`?"));
    }
    let mut later_lines = step.text.lines().skip(1).map(str::trim);
    let line = later_lines.find(|line| line.starts_with(word) && lex::is_in(word, STATEMENTS))?;
    Some(format!("`{line}` was read as part of this statement; is a `;` missing before it?"))
}

/// `alice` and `alcie` are twins. `worker1` and `worker2`, or `A` and `B`, are not.
fn twins(problem: &Problem, clients: &[String]) -> Option<String> {
    problem.step.as_ref()?;
    let are_twins = |one: &str, other: &str| {
        let (one, other) = (one.to_lowercase(), other.to_lowercase());
        let is_series = one.len() == other.len() && strsim::hamming(&one, &other) == Ok(1);
        !is_series && strsim::damerau_levenshtein(&one, &other) <= usize::from(one.len() > 2)
    };
    let (one, other) = clients.iter().enumerate().find_map(|(index, one)| {
        Some((one, clients[index + 1..].iter().find(|other| are_twins(one, other))?))
    })?;
    Some(format!("`{one}:` and `{other}:` are two separate clients; is one of them misspelt?"))
}
