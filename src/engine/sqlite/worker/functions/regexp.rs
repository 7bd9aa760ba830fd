//! Translates the shell's `REGEXP` dialect for the `regex` crate, which would otherwise accept
//! patterns that the shell rejects and read others differently.

use std::iter::Peekable;
use std::str::Chars;

use regex::Regex;
use rusqlite::{Connection, Result};

use super::{PURE, failure};
use crate::engine::sqlite::ffi::value::text;

const TOO_BIG: &str = "REGEXP pattern too big";

pub fn register(connection: &Connection) -> Result<()> {
    for (name, folds_case) in [(c"regexp", false), (c"regexpi", true)] {
        connection.create_scalar_function(name, 2, PURE, move |context| {
            let regex = match context.get_aux::<Regex>(0)? {
                Some(regex) => regex,
                None => {
                    let Some(pattern) = text(&mut context[0]) else { return Ok(None) };
                    let regex = compile(&pattern, folds_case).map_err(failure)?;
                    context.set_aux(0, regex)?
                }
            };
            let matches = |subject: &str| {
                if folds_case {
                    regex.is_match(&subject.to_ascii_lowercase())
                } else {
                    regex.is_match(subject)
                }
            };
            Ok(text(&mut context[1]).map(|subject| matches(&subject)))
        })?;
    }
    Ok(())
}

type Translation<T> = std::result::Result<T, String>;

fn compile(pattern: &str, folds_case: bool) -> Translation<Regex> {
    // A leading `^` anchors every alternative, not just the first.
    let (anchor, pattern) = pattern.strip_prefix('^').map_or(("", pattern), |rest| (r"\A", rest));
    let body = Translator { rest: pattern.chars().peekable(), folds_case }.translate()?;
    Regex::new(&format!("(?s){anchor}(?:{body})")).map_err(|_| TOO_BIG.into())
}

struct Translator<'a> {
    rest: Peekable<Chars<'a>>,
    folds_case: bool,
}

impl Translator<'_> {
    fn translate(mut self) -> Translation<String> {
        let mut body = String::new();
        let (mut open_groups, mut has_operand) = (0_usize, false);
        while let Some(character) = self.rest.next() {
            match character {
                '(' => {
                    open_groups += 1;
                    body += "(?:";
                }
                ')' => {
                    open_groups = open_groups.checked_sub(1).ok_or("unrecognized character")?;
                    body.push(')');
                }
                '*' | '+' | '?' | '{' => {
                    let name =
                        if character == '{' { "{m,n}".into() } else { character.to_string() };
                    if !has_operand {
                        return Err(format!("'{name}' without operand"));
                    }
                    body += &if character == '{' { self.counts()? } else { name };
                    // The shell gets only these two lazy forms right, though it accepts the others.
                    if character == '?' || body.ends_with(".*") {
                        self.rest.next_if_eq(&'?');
                    }
                    if self.rest.peek().is_some_and(|next| "*+?{".contains(*next)) {
                        return Err("one quantifier cannot follow another".into());
                    }
                }
                '.' | '^' | '$' | '|' => body.push(character),
                '[' => body += &self.class()?,
                '\\' => match self.rest.next_if(|c| "bdDsSwW".contains(*c)) {
                    Some('b') => body += r"(?-u:\b)",
                    Some(letter) => body += shorthand(letter),
                    None if self.rest.peek().is_none() => body.push('$'),
                    None => body += &literal(self.escape()?),
                },
                _ => {
                    body += &literal(if self.folds_case {
                        character.to_ascii_lowercase()
                    } else {
                        character
                    })
                }
            }
            has_operand = !matches!(character, '(' | '|');
        }
        if open_groups == 0 { Ok(body) } else { Err("unmatched '('".into()) }
    }

    fn counts(&mut self) -> Translation<String> {
        let least = self.number();
        let most = if self.rest.next_if_eq(&',').is_some() { self.number() } else { least };
        match (least, most) {
            _ if least.max(most) > 25_000 => Err(TOO_BIG.into()),
            _ if self.rest.next() != Some('}') => Err("unmatched '{'".into()),
            (0, 0) => Err("both m and n are zero in '{m,n}'".into()),
            (_, 0) => Ok(format!("{{{least},}}")),
            _ if most < least => Err("n less than m in '{m,n}'".into()),
            _ => Ok(format!("{{{least},{most}}}")),
        }
    }

    fn number(&mut self) -> u32 {
        let digits = std::iter::from_fn(|| self.rest.next_if(char::is_ascii_digit)?.to_digit(10));
        digits.fold(0, |number: u32, digit| number.saturating_mul(10).saturating_add(digit))
    }

    /// The first member of a class may be a `]`.
    fn class(&mut self) -> Translation<String> {
        let is_negated = self.rest.next_if_eq(&'^').is_some();
        let mut ranges = String::new();
        loop {
            if self.rest.clone().take(2).eq("[:".chars()) {
                return Err("POSIX character classes not supported".into());
            }
            let first = self.member()?;
            let last = if self.rest.next_if_eq(&'-').is_some() { self.member()? } else { first };
            if first <= last {
                ranges.extend([&literal(first), "-", &literal(last)]);
            }
            if self.rest.next_if_eq(&']').is_some() {
                break;
            }
        }
        Ok(match (ranges.is_empty(), is_negated) {
            (true, true) => ".".into(),
            (true, false) => "[a&&b]".into(),
            (false, true) => format!("[^{ranges}]"),
            (false, false) => format!("[{ranges}]"),
        })
    }

    fn member(&mut self) -> Translation<char> {
        match self.rest.next().ok_or("unclosed '['")? {
            '\\' => self.escape(),
            character if self.folds_case => Ok(character.to_ascii_lowercase()),
            character => Ok(character),
        }
    }

    fn escape(&mut self) -> Translation<char> {
        let hexadecimal = |length: usize, rest: &mut Peekable<Chars<'_>>| {
            let code =
                (0..length).try_fold(0, |code, _| Some(code * 16 + rest.next()?.to_digit(16)?));
            code.map(|code| char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER))
        };
        let character = match self.rest.next() {
            None => None,
            Some('u') => hexadecimal(4, &mut self.rest),
            Some('x') => hexadecimal(2, &mut self.rest),
            Some(letter) => match "afnrtv".find(letter) {
                Some(index) => "\x07\x0c\n\r\t\x0b".chars().nth(index),
                None => r"\()*.+?[$^{|}]-".contains(letter).then_some(letter),
            },
        };
        character.ok_or_else(|| r"unknown \ escape".into())
    }
}

fn literal(character: char) -> String {
    format!(r"\x{{{:x}}}", u32::from(character))
}

/// The shell's classes know only ASCII.
fn shorthand(letter: char) -> &'static str {
    match letter {
        'd' => "[[:digit:]]",
        'D' => "[[:^digit:]]",
        's' => "[[:space:]]",
        'S' => "[[:^space:]]",
        'w' => "[[:word:]]",
        _ => "[[:^word:]]",
    }
}
