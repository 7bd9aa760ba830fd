//! Formats text and values for people to read.

use regex::regex;

pub use crate::snapshot::format::spelling::{Glyph, glyphs, line, lines, literal};
use crate::transcript::Value;

/// CSV ends its lines with CRLF, and the CR is not worth showing.
pub fn without_crlf(text: &[u8]) -> Vec<u8> {
    let pairs = text.iter().zip(text.iter().skip(1).chain([&0]));
    pairs.filter(|pair| *pair != (&b'\r', &b'\n')).map(|(byte, _)| *byte).collect()
}

/// Cuts text short after this many characters.
pub fn shortened(text: &str, length: usize) -> String {
    match text.char_indices().nth(length) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

pub fn bare(value: &Value) -> String {
    match value {
        Value::Text(bytes) => line(bytes),
        _ => literal(value),
    }
}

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

/// Defuses commands to a CI runner that reads the log. Such a command starts a line with `::`, or
/// has `##[` or `##vso[` anywhere.
pub fn for_log(text: &str) -> String {
    let command = regex!(r"(?m)^((?:\s|\x1b\[[0-9;]*m)*:)(:)|(##(?i:vso)?)(\[)");
    command.replace_all(text, r"$1$3\$2$4").into_owned()
}
