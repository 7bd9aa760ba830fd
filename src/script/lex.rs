//! Just enough of SQL's tokens to tell code from strings and comments.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token {
    Space,
    Newline,
    Comment,
    /// A string or a quoted name.
    Quoted,
    /// A quote or a comment that the text never closes. It runs to the end.
    Unclosed,
    Word,
    /// Any other single character.
    Mark,
}

impl Token {
    pub fn is_significant(self) -> bool {
        !matches!(self, Self::Space | Self::Newline | Self::Comment)
    }
}

/// The token that `text` starts with, and its text.
pub fn first(text: &str) -> Option<(Token, &str)> {
    let is_space = |c: char| c != '\n' && (c.is_ascii_whitespace() || c == '\u{feff}');
    let is_word = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '$') || !c.is_ascii();
    let until = |end: Option<usize>| end.unwrap_or(text.len());
    let (token, length) = match text.chars().next()? {
        '\n' => (Token::Newline, 1),
        '-' if text.starts_with("--") => (Token::Comment, until(text.find('\n'))),
        '/' if text.starts_with("/*") => text[2..]
            .find("*/")
            .map_or((Token::Unclosed, text.len()), |at| (Token::Comment, at + 4)),
        // A doubled quote reads as two strings side by side, which serves as well.
        open @ ('\'' | '"' | '`' | '[') => {
            match text[1..].find(if open == '[' { ']' } else { open }) {
                Some(at) => (Token::Quoted, at + 2),
                None => (Token::Unclosed, text.len()),
            }
        }
        c if is_space(c) => (Token::Space, until(text.find(|c| !is_space(c)))),
        c if is_word(c) => (Token::Word, until(text.find(|c| !is_word(c)))),
        _ => (Token::Mark, 1),
    };
    Some((token, &text[..length]))
}

/// Each token of `text`, with its offset and its own text.
pub fn tokens(text: &str) -> impl Iterator<Item = (usize, Token, &str)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let (token, own) = first(&text[next..])?;
        next += own.len();
        Some((next - own.len(), token, own))
    })
}

/// The tokens of `text` that are not blank or comments.
pub fn significant(text: &str) -> impl Iterator<Item = &str> {
    tokens(text).filter(|(_, token, _)| token.is_significant()).map(|(_, _, own)| own)
}

/// `text` without the comments, blanks and semicolons that end it.
pub fn trim_end(text: &str) -> &str {
    let last = tokens(text).filter(|(_, token, own)| token.is_significant() && *own != ";").last();
    &text[..last.map_or(0, |(at, _, own)| at + own.len())]
}

pub fn is_pragma(sql: &str) -> bool {
    significant(sql).next().is_some_and(|word| word.eq_ignore_ascii_case("pragma"))
}

/// The parameter that stands for a label, with `_` for whatever SQL could not spell.
pub fn parameter_for(label: &str) -> String {
    let spelled =
        label.chars().map(|c| if c.is_ascii_alphanumeric() || !c.is_ascii() { c } else { '_' });
    [':'].into_iter().chain(spelled).collect()
}

/// Where a `/*` that is never closed starts.
pub fn runaway_comment(sql: &str) -> Option<usize> {
    let (at, token, own) = sql.contains("/*").then(|| tokens(sql).last())??;
    (token == Token::Unclosed && own.starts_with("/*")).then_some(at)
}
