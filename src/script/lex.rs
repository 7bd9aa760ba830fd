//! Just enough of SQL's tokens to tell code from strings and comments.

use crate::transcript::Dialect;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token {
    Space,
    Newline,
    Comment,
    Quoted,
    /// A quote or a comment is never closed, so the token runs to the end of the text.
    Unclosed,
    Word,
    Mark,
}

impl Token {
    pub fn is_significant(self) -> bool {
        !matches!(self, Self::Space | Self::Newline | Self::Comment)
    }
}

pub fn first(dialect: Dialect, text: &str) -> Option<(Token, &str)> {
    let is_space = |c: char| c != '\n' && (c.is_ascii_whitespace() || c == '\u{feff}');
    let is_word = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '$') || !c.is_ascii();
    let until = |end: Option<usize>| end.unwrap_or(text.len());
    let closed =
        |token, end: Option<usize>| end.map_or((Token::Unclosed, text.len()), |end| (token, end));
    let (is_postgres, is_mysql) = (dialect == Dialect::Postgres, dialect == Dialect::Mysql);
    let (token, length) = match text.chars().next()? {
        '\n' => (Token::Newline, 1),
        '-' if text.starts_with("--")
            && !(is_mysql && text[2..].starts_with(|c: char| !c.is_whitespace())) =>
        {
            (Token::Comment, until(text.find('\n')))
        }
        '#' if is_mysql => (Token::Comment, until(text.find('\n'))),
        // MySQL runs the contents of a `/*!80000` comment, so its start is just a mark.
        '/' if is_mysql && text.starts_with("/*!") => (
            Token::Mark,
            text.len() - text[3..].trim_start_matches(|c: char| c.is_ascii_digit()).len(),
        ),
        '/' if text.starts_with("/*") => closed(Token::Comment, comment_end(text, is_postgres)),
        '\'' | '"' if is_mysql => closed(Token::Quoted, escaped_quote_end(text)),
        'e' | 'E' if is_postgres && text[1..].starts_with('\'') => {
            closed(Token::Quoted, escaped_quote_end(&text[1..]).map(|end| end + 1))
        }
        '$' if is_postgres && dollar_tag(text).is_some() => closed(
            Token::Quoted,
            dollar_tag(text).and_then(|tag| Some(text[tag.len()..].find(tag)? + 2 * tag.len())),
        ),
        '[' if dialect == Dialect::Sqlite => closed(Token::Quoted, text.find(']').map(|at| at + 1)),
        // A doubled quote reads as two strings side by side, which serves as well.
        quote @ ('\'' | '"' | '`') => closed(Token::Quoted, text[1..].find(quote).map(|at| at + 2)),
        c if is_space(c) => (Token::Space, until(text.find(|c| !is_space(c)))),
        c if is_word(c) => (Token::Word, until(text.find(|c| !is_word(c)))),
        _ => (Token::Mark, 1),
    };
    Some((token, &text[..length]))
}

fn comment_end(text: &str, nests: bool) -> Option<usize> {
    let (mut depth, mut at) = (1, 2);
    while depth > 0 {
        let close = at + text[at..].find("*/")?;
        match text[at..=close].find("/*").filter(|_| nests) {
            Some(open) => (depth, at) = (depth + 1, at + open + 2),
            None => (depth, at) = (depth - 1, close + 2),
        }
    }
    Some(at)
}

/// Finds the end of a string in which a backslash escapes, and so does a doubled quote.
fn escaped_quote_end(text: &str) -> Option<usize> {
    let (bytes, mut at) = (text.as_bytes(), 1);
    loop {
        match *bytes.get(at)? {
            quote if quote == bytes[0] && bytes.get(at + 1) != Some(&quote) => return Some(at + 1),
            byte => at += if byte == b'\\' || byte == bytes[0] { 2 } else { 1 },
        }
    }
}

fn dollar_tag(text: &str) -> Option<&str> {
    let end = 1 + text[1..].find(|c: char| !c.is_alphanumeric() && c != '_')?;
    (text[end..].starts_with('$') && !text[1..].starts_with(|c: char| c.is_ascii_digit()))
        .then(|| &text[..=end])
}

pub fn tokens_in(dialect: Dialect, text: &str) -> impl Iterator<Item = (usize, Token, &str)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let (token, own) = first(dialect, &text[next..])?;
        next += own.len();
        Some((next - own.len(), token, own))
    })
}

pub fn tokens(text: &str) -> impl Iterator<Item = (usize, Token, &str)> {
    tokens_in(Dialect::Sqlite, text)
}

pub fn significant(text: &str) -> impl Iterator<Item = &str> {
    tokens(text).filter(|(_, token, _)| token.is_significant()).map(|(_, _, own)| own)
}

/// Yields each token that is neither a blank nor a comment, with its offset.
pub fn code_in(dialect: Dialect, text: &str) -> impl Iterator<Item = (usize, &str)> {
    let code = tokens_in(dialect, text).filter(|(_, token, _)| token.is_significant());
    code.map(|(at, _, own)| (at, own))
}

pub fn trim_end(text: &str) -> &str {
    let last = tokens(text).filter(|(_, token, own)| token.is_significant() && *own != ";").last();
    &text[..last.map_or(0, |(at, _, own)| at + own.len())]
}

pub fn is_pragma(sql: &str) -> bool {
    significant(sql).next().is_some_and(|word| word.eq_ignore_ascii_case("pragma"))
}

/// Returns the parameter that stands for a label, with `_` for whatever SQL could not spell.
pub fn parameter_for(label: &str) -> String {
    let spelled =
        label.chars().map(|c| if c.is_ascii_alphanumeric() || !c.is_ascii() { c } else { '_' });
    [':'].into_iter().chain(spelled).collect()
}

/// Returns the offset of a `/*` that is never closed.
pub fn runaway_comment(dialect: Dialect, sql: &str) -> Option<usize> {
    let (at, token, own) = sql.contains("/*").then(|| tokens_in(dialect, sql).last())??;
    (token == Token::Unclosed && own.starts_with("/*")).then_some(at)
}

pub fn only_reads(sql: &str) -> bool {
    match significant(sql).next() {
        Some(first) if is_in(first, "with") => !has_word(sql, "insert update delete into"),
        first => first.is_some_and(|first| is_in(first, "select values explain")),
    }
}

/// Yields the words that no parenthesis encloses, each with its offset and in lower case.
pub fn outermost(sql: &str) -> impl Iterator<Item = (usize, String)> {
    let mut depth = 0;
    let is_outermost = move |(_, token, own): &(usize, Token, &str)| {
        depth += i32::from(*own == "(") - i32::from(*own == ")");
        token.is_significant() && depth == 0 && *own != ")"
    };
    tokens(sql).filter(is_outermost).map(|(at, _, own)| (at, own.to_lowercase()))
}

pub fn end_of_order_by(sql: &str) -> Option<usize> {
    let mut words = outermost(sql).skip_while(|(_, word)| word != "order").peekable();
    words.peek()?;
    Some(words.find(|(_, word)| word == "limit").map_or(trim_end(sql).len(), |(at, _)| at))
}

/// Returns a word or a quoted name in lower case and without its quotes, for comparing.
pub fn unquoted(token: &str) -> String {
    token.trim_matches(['\'', '"', '`', '[', ']']).to_lowercase()
}

pub fn quote_text(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

pub fn quote_name(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Says whether `word` is in a list that blanks separate, ignoring case.
pub fn is_in(word: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|known| known.eq_ignore_ascii_case(word))
}

pub fn has_word(sql: &str, list: &str) -> bool {
    significant(sql).any(|word| is_in(word, list))
}

pub fn without_comments(sql: &str) -> String {
    tokens(sql).map(|(_, token, own)| if token == Token::Comment { " " } else { own }).collect()
}
