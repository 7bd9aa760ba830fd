//! Decides from a race's text whether its orders may take turns on one server.
//!
//! A reset puts the data back. It cannot wind back the server's own counters, such as transaction
//! ids, so nothing may look at those. Each reset also checks that only data has changed.

use regex::regex;

use super::Rules;
use crate::engine::Obstacle;
use crate::script::lex;
use crate::transcript::Dialect;

/// Statements that start with these words are about rows, transactions and their own session.
const PLAIN_STARTS: &str = "( select insert update delete replace merge with values table copy do call \
    begin start commit end rollback abort savepoint release lock unlock declare fetch move close \
    set reset show";

/// Yields the words of some code, without those of its comments and of strings that are only data.
pub fn words(dialect: Dialect, texts: &[String]) -> impl Iterator<Item = &str> {
    let code = texts.iter().flat_map(move |text| {
        let mut is_body = false;
        lex::code_in(dialect, text).map(|(_, token)| token).filter(move |token| {
            // A doubled quote splits a string in two.
            let is_string = token.starts_with('\'');
            is_body = if is_string { is_body } else { lex::is_in(token, "do as plpgsql") };
            !is_string || is_body
        })
    });
    code.flat_map(|token| regex!(r"\w+").find_iter(token)).map(|word| word.as_str())
}

/// `definitions` gives the database's own code, such as its views and functions.
pub fn obstacle_in(
    (dialect, rules): (Dialect, Rules),
    statements: &[String],
    definitions: &[String],
    is_telling: impl Fn(&str) -> bool,
) -> Option<Obstacle> {
    // A superuser can change things that no check would show.
    if rules.is_superuser {
        return Some(Obstacle("`superuser` is set".into()));
    }
    let start = |statement: &'_ String| match statement.split_whitespace().next()? {
        r"\x" | r"\copy" => None,
        command if command.starts_with('.') => None,
        command if command.starts_with('\\') => Some(command.to_owned()),
        _ => lex::code_in(dialect, statement).next().map(|(_, word)| word.to_owned()),
    };
    let telling = |texts| words(dialect, texts).find(|word| is_telling(word)).map(String::from);
    let unusual = statements.iter().filter_map(start).find(|word| !lex::is_in(word, PLAIN_STARTS));
    let in_race = unusual.or_else(|| telling(statements)).map(|word| format!("it uses `{word}`"));
    let in_database =
        || Some(format!("code stored in its database uses `{}`", telling(definitions)?));
    in_race.or_else(in_database).map(Obstacle)
}
