//! Finds the text below a block that may be its output.

use regex::regex;

use super::elements::{Element, ElementKind, without_marks};
use super::page::{Form, Page};
use super::passage::{LeadIn, Passage, PassageKind};
use super::pasted::is_rule;
use super::replies::is_tag;
use super::sessions::Client;
use crate::markdown::marked::{END_OF_OUTPUT, OUTPUT};
use crate::markdown::plain;
use crate::script::lex::is_in;

/// Says whether code starts as a client's output does. Authors fence such output as `sql` too.
pub fn is_printed(code: &str) -> bool {
    let start =
        regex!(r"^(?:ERROR(?::  | \d+ \()|Query OK, |Empty set|-\[ RECORD |\*+ 1\. row|[+┌╭][-─])");
    let mut lines = code.lines().map(str::trim).filter(|line| !line.is_empty());
    let (Some(first), second) = (lines.next(), lines.next()) else { return false };
    let is_header = !code.contains(';') && !first.starts_with("--") && second.is_some_and(is_rule);
    start.is_match(first)
        || is_header
        || second.is_none() && is_tag(first) && first.starts_with("INSERT")
}

/// Says whether a paragraph, a tab or a tag says no more than "This gives".
fn only_announces(paragraph: &str) -> bool {
    const VERBS: &str = "output outputs result results return returns give gives print prints produce produces yield yields get see";
    const FILLERS: &str = "and the this that which it query statement command above below following follows you we will should here is are be in of as look looks like";
    let markup =
        regex!(r#"<\w[^>]*\blabel="([^"]*)"[^>]*>|</?\w[^>]*>|^[!?]{3}\+? *\w+ |^:::+\w+"#);
    let bare = markup.replace_all(paragraph, " $1");
    let words = || bare.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    words().any(|word| is_in(word, VERBS))
        && words().all(|word| is_in(word, VERBS) || is_in(word, FILLERS))
}

/// Text that is too far from a block to be removed, but would be a second copy if it were output.
pub struct Further {
    pub line: usize,
    /// A paragraph that only announces output has no text.
    pub text: Option<String>,
}

/// `elements` start after a block.
pub fn further(page: &Page, elements: &[Element]) -> Vec<Further> {
    const FURTHEST: usize = 8;
    let read = |element: &Element| {
        let (line, own) = (page.line_at(element.range.start), &page.text[element.range.clone()]);
        Some(match element.kind {
            ElementKind::Paragraph => {
                own.lines().any(only_announces).then_some(Further { line, text: None })
            }
            _ => Some(Further { line, text: Some(text_of(&page.text, element)?) }),
        })
    };
    elements.iter().take(FURTHEST).map_while(read).flatten().collect()
}

/// `elements` start at a block. Returns the text below it, unless that may be about something else.
pub fn announced_text(text: &str, elements: &[Element]) -> Option<String> {
    let (output, between) = output(text, elements)?;
    text_of(text, output)
        .filter(|_| between.is_none_or(|own| only_announces(&text[own.range.clone()])))
}

/// `elements` start at a block. Returns the next element, and any paragraph that leads up to it.
fn output<'a>(text: &str, elements: &'a [Element]) -> Option<(&'a Element, Option<&'a Element>)> {
    let is_paragraph = |element: &&Element| matches!(element.kind, ElementKind::Paragraph);
    // Tags that close one tab and open the next may be several paragraphs.
    let count = elements[1..].iter().take(4).take_while(is_paragraph).count();
    let (output, between) = (elements.get(count + 1)?, &elements[1..=count]);
    let leads_in = |(first, last): (&Element, &Element)| {
        let words = &text[first.range.start..last.range.end];
        count == 1 && words.trim_end_matches(['*', '_']).ends_with([':', '：'])
            || only_announces(words)
    };
    let touch = elements[..count + 2].windows(2).all(|pair| pair[0].touches(&pair[1], text));
    (touch && between.first().zip(between.last()).is_none_or(leads_in))
        .then_some((output, between.last()))
}

/// Returns `None` unless the element is of a kind that holds output.
fn text_of(text: &str, output: &Element) -> Option<String> {
    match &output.kind {
        ElementKind::Code { info, code } => {
            let title = regex!(r#"(?i)\s*title="(?:query )?(?:output|results?)"$"#);
            let language = title.replace(info.as_deref().unwrap_or_default(), "");
            let is_plain = language.is_empty()
                || is_in(&language, "text txt output console plain plaintext csv");
            let is_mislabelled = is_in(&language, "sql psql postgresql mysql sqlite sh bash shell")
                && is_printed(code);
            ((is_plain || is_mislabelled) && Client::of(code).is_none() && !code.starts_with("$ "))
                .then(|| code.clone())
        }
        ElementKind::Table => {
            let plain = |row| without_marks(row).replace(['`', '\\'], "").replace("**", "") + "\n";
            Some(text[output.range.clone()].lines().map(plain).collect())
        }
        ElementKind::Paragraph => None,
    }
}

/// `elements` start at a block of `line_count` lines.
pub fn passage(page: &Page, elements: &[Element], line_count: usize) -> Option<Passage> {
    let text = &page.text;
    let (output, between) = output(text, elements)?;
    let is_label = |paragraph: &&Element| {
        regex!(r"(?i)^[*_]*(?:output|results?)[*_:]*\s*$").is_match(&text[paragraph.range.clone()])
    };
    // In a document the real output takes the place of the pasted one, below its label.
    let stranded = between.filter(|own| {
        page.form == Form::Chapter && !(is_label(own) && elements[0].touches(own, text))
    });
    let edit = match page.form {
        Form::Document(syntax) => {
            let [opening, closing] = [OUTPUT, END_OF_OUTPUT].map(|words| syntax.comment(words));
            let line_end = plain::line_end_at(text, output.range.start);
            (output.range.clone(), format!("{opening}{line_end}{}{closing}", output.margin))
        }
        Form::Chapter => {
            // With no blank line left, the paragraph above would run on into what follows.
            let next_line = text[output.range.end..].lines().nth(1).map(without_marks);
            let keeps_gap = stranded.is_some() && next_line.is_some_and(|line| !line.is_empty());
            let above = stranded.unwrap_or(&elements[0]).range.end;
            (if keeps_gap { output.range.start } else { above }..output.range.end, String::new())
        }
    };
    let lead_in = |paragraph: &Element| {
        let words = &text[paragraph.range.clone()];
        LeadIn {
            line: page.line_at(paragraph.range.start),
            is_stranded: stranded.is_some(),
            only_announces: only_announces(words),
            names_file: regex!(r"(?i)\b(?:save|file)\b|\w\.(?:csv|tsv|txt|json|sql)\b")
                .is_match(words),
        }
    };
    Some(Passage {
        line: page.line_at(output.range.start),
        lines: line_count..line_count,
        below: Some(edit),
        text: text_of(text, output)?,
        kind: if matches!(output.kind, ElementKind::Table) {
            PassageKind::Table
        } else {
            PassageKind::Fence
        },
        lead_in: between.map(lead_in),
        has_emphasis: matches!(output.kind, ElementKind::Table)
            && text[output.range.clone()].lines().skip(2).any(|row| row.contains("**")),
    })
}
