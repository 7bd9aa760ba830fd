//! Decides whether a step's output satisfies an `.expect`.

use regex::regex;

use crate::transcript::{Code, Error, Output, PlanNode, Reply, Value};

pub fn unmet(text: &str, output: &Output) -> Option<Error> {
    const LONGEST_QUOTED: usize = 400;
    let hint = match &output.error {
        // An `.expect` declares the error before it, so no row or stray word may match an error.
        Some(error) if error.code.is_declared_by(text) => return None,
        Some(error) if whole_occurrences(&error.message, text).next() == Some(0) => return None,
        Some(Error { code, message, .. }) => format!(
            "it failed with {}: {message}\nto expect an error, give its code or the start of its message",
            code.name()
        ),
        None => {
            // A bare number must not match the `0` of `INSERT 0 1`.
            let Reply { tag, summary, .. } = &output.reply;
            let mut summaries = tag.iter().chain(summary).flat_map(|summary| summary.lines());
            if summaries.any(|line| whole_occurrences(line, text).next().is_some())
                && text.contains(char::is_alphabetic)
            {
                return None;
            }
            let given = as_text(output);
            if whole_occurrences(&given, text).next().is_some() {
                return None;
            }
            let is_cut = output.table.as_ref().is_some_and(|table| table.more > 0);
            let shown = format!("{given}\n{}", summary.as_deref().unwrap_or_default());
            let quoted: String = shown.trim().chars().take(LONGEST_QUOTED).collect();
            format!(
                "it gave{}: {}{}",
                if is_cut { ", in the rows that are shown" } else { "" },
                if quoted.is_empty() { "nothing" } else { &quoted },
                if given.contains(text) { "\nonly whole words and numbers match" } else { "" }
            )
        }
    };
    Some(Error::new(Code::Assert, format!("the step before did not give `{text}`")).hint(hint))
}

/// Yields each offset of `text` in `given` at which neither end is inside a word or a number.
fn whole_occurrences<'a>(given: &'a str, text: &'a str) -> impl Iterator<Item = usize> + 'a {
    // A number includes its sign, thousands, fraction and exponent. The dash in a date is no sign.
    let word_pattern =
        regex!(r"(\B-)?(Inf|(\B\.)?\d+(,\d{3}\b)*(\.\d+)*([eE][+-]\d+)?)\w*|\w+(\.\d+)*");
    let mut is_inside_word = vec![false; given.len() + 1];
    for word in word_pattern.find_iter(given) {
        is_inside_word[word.start() + 1..word.end()].fill(true);
    }
    given.char_indices().map(|(start, _)| start).filter(move |&start| {
        given[start..].starts_with(text)
            && !is_inside_word[start]
            && !is_inside_word[start + text.len()]
    })
}

fn as_text(output: &Output) -> String {
    let cell = |value: &Value| value.to_text().unwrap_or("NULL".into());
    let rows = output.tables().flat_map(|table| &table.rows);
    let mut lines: Vec<_> =
        rows.map(|row| row.iter().map(cell).collect::<Vec<_>>().join("|")).collect();
    lines.extend((!output.plan.is_empty()).then(|| PlanNode::draw(&output.plan)));
    lines.push(
        output.reply.preface() + &String::from_utf8_lossy(&output.text) + &output.reply.remarks(),
    );
    lines.extend(output.parameter.iter().map(|(_, value)| cell(value)));
    lines.join("\n")
}
