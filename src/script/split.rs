//! Cuts a script into labels, commands and statements.

use std::ops::Range;

use super::commands::{self, Extent};
use super::lex::{self, Token, is_in};
use super::server::{mysql, psql};
use super::words;
use crate::transcript::Dialect;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PieceKind {
    Label(Vec<String>),
    Command,
    Statement,
    Batch,
    /// The command is one of `psql` or `mysql`.
    ClientCommand,
    /// A statement of this many bytes ends in something other than a semicolon.
    Delimited(usize),
    /// A `COPY … FROM STDIN` of this many bytes has its rows below it.
    Copy(usize),
}

#[derive(Debug)]
pub struct Piece<'a> {
    pub kind: PieceKind,
    pub text: &'a str,
    /// The line counts from 0 at the start of the script.
    pub line: usize,
    /// The column counts characters, from 0.
    pub column: usize,
    /// Nothing but a label comes before the piece on its line.
    pub starts_line: bool,
    pub above: Vec<&'a str>,
    pub beside: Vec<&'a str>,
}

impl<'a> Piece<'a> {
    /// Returns the part of the piece that is SQL, if there is one.
    pub fn sql(&self) -> Option<&'a str> {
        match self.kind {
            PieceKind::Statement | PieceKind::Batch => Some(self.text),
            PieceKind::Delimited(length) | PieceKind::Copy(length) => Some(&self.text[..length]),
            PieceKind::Command if commands::extent(self.text) != Extent::Line => Some(self.text),
            PieceKind::Command | PieceKind::ClientCommand | PieceKind::Label(_) => None,
        }
    }
    pub fn line_count(&self) -> usize {
        1 + newlines(self.text)
    }
}

pub struct Pieces<'a> {
    pub pieces: Vec<Piece<'a>>,
    pub below: Vec<&'a str>,
    /// At the end, a statement ends in this.
    pub delimiter: &'a str,
}

pub fn newlines(text: &str) -> usize {
    text.bytes().filter(|&byte| byte == b'\n').count()
}

/// Yields the range of each statement in a text that has no labels or commands.
pub fn statements(text: &str) -> impl Iterator<Item = Range<usize>> {
    statements_in(Dialect::Sqlite, text)
}

pub fn statements_in(dialect: Dialect, text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let (at, first) = lex::code_in(dialect, &text[next..]).find(|(_, own)| *own != ";")?;
        let start = next + at;
        // On PostgreSQL a backslash ends a statement, even before it has begun.
        next = start + statement_length(dialect, &text[start..]).max(first.len());
        Some(start..next)
    })
}

pub fn split(dialect: Dialect, text: &str, batches: bool) -> Pieces<'_> {
    /// A batch is sent again after each error in it, so it must not be large.
    const LONGEST_BATCH: usize = 1 << 15;
    let is_insert =
        |sql: &str| sql.get(..6).is_some_and(|word| word.eq_ignore_ascii_case("insert"));
    let mut script = Pieces { pieces: Vec::new(), below: Vec::new(), delimiter: ";" };
    let (mut rest, mut line, mut column) = (text, 0, 0);
    let (mut starts_line, mut is_blank, mut follows_code) = (true, true, false);
    let mut last_start = 0;
    while let Some((token, own)) = lex::first(dialect, rest) {
        // Between statements, `mysql` needs no blank after the dashes of a comment.
        let is_shell_comment = starts_line && (own == "#" || own == "-" && rest.starts_with("--"));
        let mut taken = own;
        match token {
            Token::Space => {}
            Token::Newline => {
                if is_blank && !script.pieces.is_empty() {
                    script.below.push("");
                }
                (starts_line, is_blank, follows_code) = (true, true, false);
            }
            _ if token == Token::Comment || is_shell_comment => {
                taken = if is_shell_comment { first_line(rest) } else { own };
                match script.pieces.last_mut().filter(|_| follows_code) {
                    Some(piece) => piece.beside.push(taken.trim_end()),
                    None => script.below.push(taken.trim_end()),
                }
                (starts_line, is_blank) = (false, false);
            }
            _ if own == ";" => is_blank = false,
            _ if rest.starts_with(script.delimiter) => {
                (taken, is_blank) = (script.delimiter, false)
            }
            _ => {
                let (kind, length) = match words::label(rest) {
                    Some((names, length)) => (PieceKind::Label(names), length),
                    None if own == "." => (PieceKind::Command, command_length(dialect, rest)),
                    None => match dialect {
                        Dialect::Sqlite => (PieceKind::Statement, statement_length(dialect, rest)),
                        Dialect::Postgres => psql::next_piece(rest),
                        Dialect::Mysql => mysql::next_piece(rest, &mut script.delimiter),
                    },
                };
                taken = &rest[..length];
                follows_code = !matches!(kind, PieceKind::Label(_));
                let above =
                    if follows_code { std::mem::take(&mut script.below) } else { Vec::new() };
                let end = text.len() - rest.len() + taken.trim_end().len();
                let joins = |last: &&mut Piece<'_>| {
                    batches
                        && kind == PieceKind::Statement
                        && is_insert(taken)
                        && is_insert(last.text)
                        && matches!(last.kind, PieceKind::Statement | PieceKind::Batch)
                        && last.text.len() < LONGEST_BATCH
                        && !above.iter().any(|comment| comment.starts_with('#'))
                        && (dialect != Dialect::Mysql
                            || above.iter().all(|comment| comment.is_empty()))
                };
                match script.pieces.last_mut().filter(joins) {
                    Some(last) => {
                        (last.kind, last.text) = (PieceKind::Batch, &text[last_start..end])
                    }
                    None => {
                        last_start = text.len() - rest.len();
                        let (text, beside) = (taken.trim_end(), Vec::new());
                        // `mysqldump` writes INSERTs of a megabyte, each a batch by itself.
                        let is_batch = batches
                            && dialect != Dialect::Sqlite
                            && kind == PieceKind::Statement
                            && is_insert(text);
                        let kind = if is_batch { PieceKind::Batch } else { kind };
                        script.pieces.push(Piece {
                            kind,
                            text,
                            line,
                            column,
                            starts_line,
                            above,
                            beside,
                        });
                    }
                }
                (starts_line, is_blank) = (starts_line && !follows_code, false);
            }
        }
        line += newlines(taken);
        column = match taken.rsplit_once('\n') {
            Some((_, last_line)) => last_line.chars().count(),
            None => column + taken.chars().count(),
        };
        rest = &rest[taken.len()..];
    }
    script
}

/// Returns the delimiter that holds after `text`, or `None` if its last statement is not ended.
pub fn delimiter_after(dialect: Dialect, text: &str) -> Option<String> {
    let probe = format!("{text}\nnext");
    let Pieces { pieces, delimiter, .. } = split(dialect, &probe, false);
    (pieces.last()?.text == "next").then(|| delimiter.into())
}

pub fn first_line(text: &str) -> &str {
    text.split('\n').next().unwrap_or_default()
}

/// A statement ends at its semicolon, or else at its last token. A trigger has semicolons inside
/// it, and as in `sqlite3_complete` ends only at `; END;`.
fn statement_length(dialect: Dialect, text: &str) -> usize {
    match dialect {
        Dialect::Sqlite => {}
        Dialect::Postgres => return psql::statement_length(text),
        Dialect::Mysql => return mysql::statement_length(text),
    }
    let mut start = lex::significant(text).skip_while(|word| is_in(word, "explain query plan"));
    // A dump is mostly INSERTs, which are spared a second look at their start.
    let is_trigger = !text.starts_with("INSERT")
        && start.next().is_some_and(|word| is_in(word, "create"))
        && start
            .find(|word| !is_in(word, "temp temporary"))
            .is_some_and(|word| is_in(word, "trigger"));
    let (mut end, mut previous) = (0, ["", ""]);
    for (at, _, own) in lex::tokens(text).filter(|(_, token, _)| token.is_significant()) {
        end = at + own.len();
        if own == ";" && (!is_trigger || (previous[0] == ";" && is_in(previous[1], "end"))) {
            break;
        }
        previous = [previous[1], own];
    }
    end
}

fn command_length(dialect: Dialect, text: &str) -> usize {
    let line = first_line(text);
    match commands::extent(line) {
        // `.fetch N` stands alone, and the line below it is the next step.
        Extent::Statement if line.starts_with(".fetch") && lex::significant(line).count() <= 3 => {
            line.len()
        }
        Extent::Statement => statement_length(dialect, text),
        Extent::Expression => expression_length(dialect, text).unwrap_or(line.len()),
        Extent::Line => {
            let words = words::split(line);
            // The rows of an `.import` may follow it, up to a marker.
            let is_import = words.first().is_some_and(|name| ".import".starts_with(name.as_str()));
            let marker =
                words.iter().find_map(|word| word.strip_prefix("<<")).filter(|_| is_import);
            marker.and_then(|marker| through_line(text, marker)).unwrap_or(line.len())
        }
    }
}

fn expression_length(dialect: Dialect, text: &str) -> Option<usize> {
    let mut depth = 0_isize;
    for (at, token, own) in lex::tokens_in(dialect, text) {
        match own {
            "(" => depth += 1,
            ")" => depth -= 1,
            _ if token == Token::Unclosed => return own.starts_with("/*").then_some(text.len()),
            "\n" if depth <= 0 => return Some(at),
            _ => {}
        }
    }
    (depth <= 0).then_some(text.len())
}

/// Returns the length of `text` to the end of the first line that holds only `marker`.
pub fn through_line(text: &str, marker: &str) -> Option<usize> {
    let mut end = 0;
    text.split('\n').find_map(|line| {
        end += line.len() + 1;
        (line.trim() == marker).then_some(end - 1)
    })
}
