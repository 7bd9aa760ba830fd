//! Writes a value into the middle of an author's Markdown.

use std::fmt::Write;

/// Escapes `text` so that it stays text in a paragraph, a heading, a table cell or raw HTML.
/// `before` is what precedes it on its line.
///
/// Character references work in all those places, and smart punctuation leaves them alone. Harmless
/// punctuation is kept, so that `3.55.0` stays readable in Markdown output.
pub fn text(text: &str, before: &str) -> String {
    if text.is_empty() {
        // Without something here, the `**` on either side would meet.
        return "<span></span>".into();
    }
    // At the start of a line "1" could begin a list, and after `<` or `&` a word begins markup.
    let starts_line = before.chars().all(|c| c.is_ascii_digit() || " \t>-+*.)".contains(c));
    let starts_markup = (starts_line && text.bytes().all(|byte| byte.is_ascii_digit()))
        || before.ends_with(['<', '&', '/', '!']);
    let characters: Vec<char> = text.chars().collect();
    let is_word = |index: Option<usize>| {
        index.and_then(|index| characters.get(index)).is_some_and(|c| c.is_alphanumeric())
    };
    let mut escaped = String::new();
    for (index, &character) in characters.iter().enumerate() {
        let is_safe = match character {
            _ if index == 0 && starts_markup => false,
            ' ' => index > 0 && index + 1 < characters.len(),
            '.' | '-' => is_word(index.checked_sub(1)) && is_word(Some(index + 1)),
            ',' | '%' => true,
            _ => !character.is_ascii_punctuation() && !character.is_whitespace(),
        };
        if is_safe {
            escaped.push(character);
        } else {
            _ = write!(escaped, "&#{};", u32::from(character));
        }
    }
    escaped
}

pub fn marked(value: &str, reason: &str) -> String {
    format!("<mark title=\"{}\">{}</mark>", text(reason, "title"), text(value, "mark"))
}
