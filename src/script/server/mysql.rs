//! Reads a script as the `mysql` client does, and needs no `DELIMITER` around a routine.

use super::{compound, misused, unsupported};
use crate::script::arguments::Mistake;
use crate::script::lex::{self, Token, is_in};
use crate::script::split::{PieceKind, first_line};
use crate::script::{Action, ClientCommand, Command};
use crate::transcript::Dialect::Mysql;

/// No SQL statement starts with one of these commands.
const COMMANDS: &str = "charset clear connect delimiter edit ego exit go nopager notee nowarning \
    pager print prompt quit rehash resetconnection source status system tee warnings";

/// Returns the kind and the length of the piece that `text` starts with.
pub fn next_piece<'a>(text: &'a str, delimiter: &mut &'a str) -> (PieceKind, usize) {
    let line = first_line(text);
    let mut words = line.split_whitespace();
    let (first, second) = (words.next().unwrap_or_default().trim_end_matches(';'), words.next());
    if is_in(first, COMMANDS) || first.starts_with('\\') {
        *delimiter = second.filter(|_| is_in(first, "delimiter")).map_or(*delimiter, unquoted);
        return (PieceKind::ClientCommand, line.len());
    }
    // `USE` needs no delimiter.
    let is_use = is_in(first, "use") && second.is_some();
    let text = if is_use { line } else { text };
    let text = if *delimiter == ";" { &text[..statement_length(text)] } else { text };
    let mut end = 0;
    for (at, token, own) in lex::tokens_in(Mysql, text).filter(|(_, own, _)| own.is_significant()) {
        if own == "\\" && text[at + 1..].starts_with(['G', 'g']) {
            return (PieceKind::Delimited(at), at + 2);
        }
        // A delimiter may start inside a word, as in `END$$`.
        let mut starts = own.char_indices().map(|(inside, _)| at + inside);
        if *delimiter != ";"
            && matches!(token, Token::Word | Token::Mark)
            && let Some(start) = starts.find(|start| text[*start..].starts_with(*delimiter))
        {
            return (PieceKind::Delimited(start), start + delimiter.len());
        }
        end = at + own.len();
    }
    let is_plain = *delimiter == ";" && (!is_use || text[..end].ends_with(';'));
    (if is_plain { PieceKind::Statement } else { PieceKind::Delimited(end) }, end)
}

pub fn statement_length(text: &str) -> usize {
    let mut end = 0;
    let code = lex::code_in(Mysql, text).map(|(at, own)| {
        end = at + own.len();
        own
    });
    compound::skip_statement(code);
    end
}

fn unquoted(word: &str) -> &str {
    let inner =
        ['\'', '"', '`'].iter().find_map(|quote| word.strip_prefix(*quote)?.strip_suffix(*quote));
    inner.filter(|inner| !inner.is_empty()).unwrap_or(word)
}

pub fn command(text: &str) -> Result<Action, Mistake> {
    let (name, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    match name.trim_end_matches(';').to_ascii_lowercase().as_str() {
        "delimiter" if rest.trim().is_empty() => Err(misused("DELIMITER TEXT")),
        "delimiter" => Ok(Command::Client(ClientCommand::Nothing).into()),
        "source" | "\\." => match rest.trim().trim_end_matches(';').trim_end() {
            "" => Err(misused("source FILE")),
            file => Ok(Action::Read(unquoted(file).into())),
        },
        other => Err(unsupported("mysql", other, "`DELIMITER`, `USE`, `source` and `\\G`")),
    }
}
