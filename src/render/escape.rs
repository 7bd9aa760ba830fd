//! Text and values as people read them.

use regex::regex;

pub use crate::snapshot::format::spelling::{Glyph, glyphs, line, lines, literal};
use crate::transcript::Value;

/// Printed output as a reader sees it. CSV ends its lines with CRLF, which is not worth showing.
pub fn without_crlf(text: &[u8]) -> Vec<u8> {
    let pairs = text.iter().zip(text.iter().skip(1).chain([&0]));
    pairs.filter(|pair| *pair != (&b'\r', &b'\n')).map(|(byte, _)| *byte).collect()
}

/// A value as it reads in a sentence.
pub fn bare(value: &Value) -> String {
    match value {
        Value::Text(bytes) => line(bytes),
        _ => literal(value),
    }
}

/// A value in a plain-text table: bare where that cannot be mistaken for anything else.
pub fn cell(value: &Value) -> String {
    let text = bare(value);
    let is_clear = |bytes: &[u8]| {
        text.as_bytes() == bytes
            && text.trim() == text
            && !matches!(&*text, "" | "NULL")
            && !text.starts_with('\'')
            && !text.starts_with("x'")
            && !text.contains('|')
    };
    match value {
        Value::Text(bytes) if !is_clear(bytes) => literal(value),
        _ => text,
    }
}

/// Text for a terminal, in which nothing is a command to a CI runner that reads the log: those
/// start a line with `::`, or have `##[` or `##vso[` anywhere.
pub fn for_log(text: &str) -> String {
    let command = regex!(r"(?m)^((?:\s|\x1b\[[0-9;]*m)*:)(:)|(##(?i:vso)?)(\[)");
    command.replace_all(text, r"$1$3\$2$4").into_owned()
}
