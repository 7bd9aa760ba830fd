//! Spells out what would otherwise be invisible, or would act on a terminal.

use crate::transcript::Value;

/// A character of some text, or the spelling of a byte or character that cannot stand for itself.
pub enum Glyph {
    Plain(char),
    Spelled(String),
}

fn is_hidden(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{200b}' | '\u{2060}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
        || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `keep` lists the hidden characters that may pass.
pub fn glyphs<'a>(bytes: &'a [u8], keep: &'a str) -> impl Iterator<Item = Glyph> + 'a {
    bytes.utf8_chunks().flat_map(move |chunk| {
        let valid = chunk.valid().chars().map(move |character| match character {
            _ if !is_hidden(character) || keep.contains(character) => Glyph::Plain(character),
            _ => Glyph::Spelled(character.escape_default().to_string()),
        });
        valid.chain(chunk.invalid().iter().map(|byte| Glyph::Spelled(format!("\\x{byte:02X}"))))
    })
}

fn spell(bytes: &[u8], keep: &str, doubled: &str) -> String {
    let is_plain = |byte: &u8| {
        matches!(byte, b' '..=b'~') && !doubled.as_bytes().contains(byte)
            || keep.as_bytes().contains(byte)
    };
    if bytes.iter().all(is_plain) {
        return String::from_utf8_lossy(bytes).into_owned();
    }
    let mut text = String::with_capacity(bytes.len());
    for glyph in glyphs(bytes, keep) {
        match glyph {
            Glyph::Plain(character) if doubled.contains(character) => text.extend([character; 2]),
            Glyph::Plain(character) => text.push(character),
            Glyph::Spelled(spelling) => text.push_str(&spelling),
        }
    }
    text
}

/// Makes text safe to print, and keeps its tabs and line ends.
pub fn lines(text: impl AsRef<[u8]>) -> String {
    spell(text.as_ref(), "\n\t", "")
}

/// Makes text safe to print on one line.
pub fn line(text: impl AsRef<[u8]>) -> String {
    spell(text.as_ref(), "", "")
}

/// Spells text so that no two texts look alike, and no line ends in a blank for an editor to strip.
pub fn exact_lines(text: &[u8]) -> String {
    spell(text, "\n\t", "\\").replace(" \n", "\\x20\n").replace("\t\n", "\\t\n")
}

/// Writes a value so that its type shows. No two values give the same result.
pub fn literal(value: &Value) -> String {
    match value {
        Value::Null => "NULL".into(),
        Value::Integer(number) => number.to_string(),
        Value::Real(_, text) => text.clone(),
        Value::Text(bytes) => format!("'{}'", spell(bytes, "", "\\'")),
        Value::Blob(bytes) => format!("x'{}'", hex::encode(bytes)),
    }
}
