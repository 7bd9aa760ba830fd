//! Reads a script as `psql` does.

use regex::regex;

use super::{misused, unsupported};
use crate::script::arguments::{Mistake, inline_rows, parse_switch};
use crate::script::lex::{self, is_in};
use crate::script::split::{PieceKind, first_line, through_line};
use crate::script::{Action, ClientCommand, Command, CopyRows};
use crate::transcript::Dialect::Postgres;

const END_OF_ROWS: &str = "\\.";
const SUPPORTED: &str = r"`\c`, `\copy`, `\d`, `\di`, `\dt`, `\du`, `\dv`, `\echo`, `\i`, `\ir`, `\set ON_ERROR_STOP` and `\x`";

/// Returns the kind and the length of the piece that `text` starts with.
pub fn next_piece(text: &str) -> (PieceKind, usize) {
    let is_command = text.starts_with('\\');
    let length = if is_command { first_line(text).len() } else { statement_length(text) };
    let has_rows = CopyParts::of(&text[..length]).is_some_and(|copy| copy.reads_script());
    let kind = match (is_command, has_rows) {
        (true, _) => PieceKind::ClientCommand,
        (false, true) => PieceKind::Copy(length),
        (false, false) => PieceKind::Statement,
    };
    let rows = has_rows.then(|| through_line(&text[length..], END_OF_ROWS)).flatten();
    (kind, if has_rows { rows.map_or(text.len(), |rows| length + rows) } else { length })
}

/// A rule has semicolons in its parentheses, and a function has them after `BEGIN ATOMIC`.
pub fn statement_length(text: &str) -> usize {
    let mut start = lex::code_in(Postgres, text).map(|(_, own)| own);
    let creates = start.next().is_some_and(|word| is_in(word, "create"));
    let is_rule = creates
        && start.find(|word| !is_in(word, "or replace")).is_some_and(|word| is_in(word, "rule"));
    let (mut end, mut depth, mut previous) = (0, 0, "");
    for (at, own) in lex::code_in(Postgres, text).take_while(|(_, own)| *own != "\\") {
        end = at + own.len();
        match own {
            ";" if depth <= 0 => break,
            "(" if is_rule => depth += 1,
            ")" if is_rule => depth -= 1,
            _ if creates && is_in(own, "atomic") && is_in(previous, "begin") => depth += 1,
            _ if depth > 0 && !is_rule && is_in(own, "end") && is_in(previous, "; atomic") => {
                depth -= 1
            }
            _ => {}
        }
        previous = own;
    }
    end
}

/// The parts of `COPY subject FROM place options`, or of the same after `\copy`.
struct CopyParts<'a> {
    subject: &'a str,
    is_from: bool,
    place: &'a str,
    options: &'a str,
}

impl<'a> CopyParts<'a> {
    fn of(text: &'a str) -> Option<Self> {
        let text = text.strip_prefix('\\').unwrap_or(text);
        let (mut code, mut depth) = (lex::code_in(Postgres, text), 0);
        let (_, name) = code.next().filter(|(_, name)| is_in(name, "copy"))?;
        let (at, direction) = code.find(|(_, own)| {
            depth += i32::from(*own == "(") - i32::from(*own == ")");
            depth == 0 && is_in(own, "from to")
        })?;
        let rest = text[at + direction.len()..].trim_start();
        let (place, options) = rest.split_at(regex!(r"^(?:'[^']*')+|^[^\s;(]+").find(rest)?.end());
        Some(Self {
            subject: &text[name.len()..at],
            is_from: is_in(direction, "from"),
            place,
            options,
        })
    }

    fn reads_script(&self) -> bool {
        self.is_from && is_in(self.place, "stdin")
    }
}

/// `below` starts just after the statement, on its line.
pub fn copy_with_rows(sql: &str, below: &str) -> Result<Action, Mistake> {
    let (beside, lines) = below.split_once('\n').unwrap_or((below, ""));
    if lex::code_in(Postgres, beside).next().is_some() {
        return Err(Mistake(
            "the rows of COPY must start on the next line".into(),
            "move the rest of this line to below the rows".into(),
        ));
    }
    let rows = CopyRows::Inline(inline_rows("COPY", lines, END_OF_ROWS)?);
    Ok(Command::Client(ClientCommand::Copy { sql: sql.into(), rows }).into())
}

fn copy(text: &str) -> Result<Action, Mistake> {
    let line = first_line(text);
    let parts = CopyParts::of(line).ok_or_else(|| misused(r"\copy TABLE FROM 'FILE' [OPTIONS]"))?;
    let CopyParts { subject, is_from, place, options } = parts;
    let sql = format!("COPY{subject}{}{options}", if is_from { "FROM STDIN" } else { "TO STDOUT" });
    match place {
        _ if is_in(place, "program") => {
            Err(Mistake("a book cannot run programs".into(), "name a file instead".into()))
        }
        _ if parts.reads_script() => copy_with_rows(&sql, &text[line.len()..]),
        _ if is_from => {
            let rows = CopyRows::File(arguments(place).concat());
            Ok(Command::Client(ClientCommand::Copy { sql, rows }).into())
        }
        _ if is_in(place, "stdout pstdout") => Ok(Command::Sql(sql).into()),
        _ => Err(Mistake(
            r"`\copy` cannot write a file in a book".into(),
            "copy `TO STDOUT` instead, to show the rows on the page".into(),
        )),
    }
}

/// Splits arguments at blanks, and takes single quotes off. Double quotes are a part of a name.
fn arguments(text: &str) -> Vec<String> {
    let argument = regex!(r#"(?:'(?:[^'\\]|\\.)*'|"[^"]*"|\S)+"#);
    let quoted = regex!(r#"("[^"]*")|'((?:[^'\\]|\\.|'')*)'"#);
    let unquote = |found: &regex::Captures<'_>| match found.get(2) {
        Some(inner) => {
            let escapes = [("''", "'"), (r"\'", "'"), (r"\n", "\n"), (r"\t", "\t"), (r"\\", r"\")];
            let unescape = |found: &regex::Captures<'_>| {
                let known = escapes.iter().find(|(escape, _)| *escape == &found[0]);
                known.map_or(&found[0][1..], |(_, text)| text).to_owned()
            };
            regex!(r"''|\\.").replace_all(inner.as_str(), unescape).into_owned()
        }
        None => found[1].to_owned(),
    };
    argument.find_iter(text).map(|own| quoted.replace_all(own.as_str(), unquote).into()).collect()
}

/// `-` stands for the name that is in use. `pg_dump` writes an odd name as `"dbname='a b'"`.
fn name_to_connect(argument: &str) -> Option<String> {
    let name = argument.strip_prefix('"').and_then(|name| name.strip_suffix('"'));
    let name = name.map_or(argument.into(), |name| name.replace("\"\"", "\""));
    let name = name.strip_prefix("dbname=").map(|value| arguments(value).concat()).unwrap_or(name);
    Some(name).filter(|name| name != "-")
}

pub fn command(text: &str) -> Result<Action, Mistake> {
    let end = text[1..].find(|c: char| c.is_whitespace() || ";\\".contains(c));
    let (name, rest) = text.split_at(end.map_or(text.len(), |end| end + 1));
    if is_in(name, r"\copy") {
        return copy(text);
    }
    let is_echo = name == r"\echo";
    let words = arguments(if is_echo { rest } else { rest.trim_end().trim_end_matches(';') });
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let is_listing = regex!(r"^\\d[ituv]?(S?\+?|\+S)$").is_match(name);
    let client = |command| Ok(Command::Client(command).into());
    match (name, &words[..]) {
        _ if regex!(r#"^(?:'(?:[^'\\]|\\.)*'|"[^"]*"|[^\\'"])*\\"#).is_match(rest) => Err(Mistake(
            format!("another command follows `{name}` on its line"),
            "give each command a line of its own".into(),
        )),
        (r"\c" | r"\connect", ["-reuse-previous=on", names @ ..] | names) => {
            let has_address = |name: &&str| {
                name.contains("://")
                    || regex!(r"(^|\s)(host|port)").is_match(name) && name.contains('=')
            };
            if names.len() > 2 || names.iter().any(has_address) {
                return Err(misused(r"\c [DATABASE [USER]]"));
            }
            let name = |index: usize| names.get(index).and_then(|name| name_to_connect(name));
            client(ClientCommand::Connect { database: name(0), user: name(1) })
        }
        (r"\i" | r"\include", [file]) => Ok(Action::Read((*file).into())),
        (r"\ir" | r"\include_relative", [file]) => Ok(Action::ReadBeside((*file).into())),
        (r"\i" | r"\include" | r"\ir" | r"\include_relative", _) => {
            Err(misused(&format!("{name} FILE")))
        }
        (r"\echo", _)
            if regex!(r#"^\s*-n\s|^(?:'[^']*'|"[^"]*"|[^'"])*(`|:['"]?\pL)"#).is_match(rest) =>
        {
            Err(Mistake(
                r"`\echo` takes only text in a book: no `-n`, variable or backtick".into(),
                "put the text in single quotes, or use SELECT".into(),
            ))
        }
        (r"\echo", words) => Ok(Command::Print(words.join(" ")).into()),
        (r"\set", ["ON_ERROR_STOP"]) => Ok(Action::Bail(true)),
        (r"\set", ["ON_ERROR_STOP", switch]) => parse_switch(switch)
            .map(Action::Bail)
            .ok_or_else(|| misused(r"\set ON_ERROR_STOP on|off")),
        (r"\set", [variable, ..]) => {
            Err(unsupported("psql", &format!(r"\set {variable}"), SUPPORTED))
        }
        (r"\restrict" | r"\unrestrict", _) => client(ClientCommand::Nothing),
        (r"\x", []) => client(ClientCommand::Expand(None)),
        (r"\x", [switch]) if parse_switch(switch).is_some() => {
            client(ClientCommand::Expand(parse_switch(switch)))
        }
        (r"\x", _) => Err(misused(r"\x [on|off]")),
        (_, [] | [_]) if is_listing => client(ClientCommand::Describe {
            command: name.into(),
            pattern: words.first().map(|pattern| (*pattern).into()),
        }),
        _ if is_listing => Err(misused(&format!("{name} [PATTERN]"))),
        _ => Err(unsupported("psql", name, SUPPORTED)),
    }
}
