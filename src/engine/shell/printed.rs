//! Reads the rows and errors that a shell of any version prints.

use regex::regex;
use serde::{Deserialize, Serialize};

use crate::transcript::{Code, Error, Value};

#[derive(Serialize, Deserialize)]
pub struct Printed {
    /// On Windows each line ends in CRLF, except inside a value under `.mode quote`.
    pub text: Vec<u8>,
    pub errors: String,
}

impl Printed {
    /// Returns the first error, without the line number, the code and the excerpt that some versions add.
    pub fn error(&self) -> Option<Error> {
        let prefix = regex!(
            r"(?m)^(?:(?:Parse error|Runtime error|Error):?(?: near line \d+[^:\n]*:)?|line \d+:) (?:in prepare, |stepping, )?"
        );
        let first = prefix.split(&self.errors).map(str::trim_end).find(|part| !part.is_empty())?;
        let additions =
            regex!(r"(?s)(?: \(\d+\))?(?:\n  [^\n]*\n +(?:\^--- error here|error here ---\^))?$");
        Some(Error::new(Code::Unstated, additions.replace(first, "")))
    }

    /// Reads what `.mode quote` prints. Each real keeps the spelling of that mode.
    pub fn rows(&self) -> Option<Vec<Vec<Value>>> {
        let (mut rest, mut rows, mut row) = (&self.text[..], Vec::new(), Vec::new());
        while !rest.is_empty() {
            row.push(value(&mut rest)?);
            rest = rest.strip_prefix(b"\r").unwrap_or(rest);
            match rest.split_off_first()? {
                b',' => {}
                b'\n' => rows.push(std::mem::take(&mut row)),
                _ => return None,
            }
        }
        Some(rows)
    }
}

fn value(rest: &mut &[u8]) -> Option<Value> {
    let length = rest.iter().position(|byte| b"',\r\n".contains(byte))?;
    let word = str::from_utf8(rest.split_off(..length)?).ok()?;
    Some(match word {
        "NULL" => Value::Null,
        "" => Value::Text(quoted(rest)?),
        "X" | "x" => Value::Blob(hex::decode(quoted(rest)?).ok()?),
        "unistr(" => {
            let text = unescaped(&quoted(rest)?);
            *rest = rest.strip_prefix(b")")?;
            Value::Text(text)
        }
        _ => word
            .parse()
            .map(Value::Integer)
            .ok()
            .or_else(|| Some(Value::Real(word.parse().ok()?, word.into())))?,
    })
}

fn quoted(rest: &mut &[u8]) -> Option<Vec<u8>> {
    let mut parts = Vec::new();
    while let Some(inner) = rest.strip_prefix(b"'") {
        let length = inner.iter().position(|byte| *byte == b'\'')?;
        parts.push(&inner[..length]);
        *rest = &inner[length + 1..];
    }
    (!parts.is_empty()).then(|| parts.join(&b'\''))
}

/// The shell escapes only backslashes and control characters.
fn unescaped(text: &[u8]) -> Vec<u8> {
    let character = |found: &regex::bytes::Captures<'_>| {
        found.get(1).and_then(|digits| hex::decode(digits.as_bytes()).ok()).unwrap_or(vec![b'\\'])
    };
    regex::bytes::regex!(r"\\(?:\\|u00([0-7][0-9a-f]))").replace_all(text, character).into()
}
