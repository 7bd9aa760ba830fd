//! Finds the code, the tables and the paragraphs of a page.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Tag};

use super::page::Form;
use super::pasted::is_rule;
use crate::markdown::{self, plain};

pub struct Element {
    pub range: Range<usize>,
    /// In a document, a further line in the same list, quote or tab starts with this.
    pub margin: String,
    pub kind: ElementKind,
}

pub enum ElementKind {
    /// An indented block has no `info`.
    Code {
        info: Option<String>,
        code: String,
    },
    Table,
    Paragraph,
}

pub fn find(text: &str, form: Form) -> Vec<Element> {
    let mut elements = if form == Form::Chapter { of_chapter(text) } else { of_document(text) };
    for Element { range, kind, .. } in &mut elements {
        if matches!(kind, ElementKind::Paragraph) && is_drawn_table(&text[range.clone()]) {
            *kind = ElementKind::Table;
        }
    }
    elements
}

fn of_chapter(text: &str) -> Vec<Element> {
    let mark = text.len() - text.trim_start_matches('\u{feff}').len();
    let (mut elements, mut is_in_code) = (Vec::new(), false);
    for (event, range) in markdown::events(&text[mark..]) {
        let kind = match (event, elements.last_mut()) {
            (Event::Text(more), Some(Element { kind: ElementKind::Code { code, .. }, .. }))
                if is_in_code =>
            {
                code.push_str(&more);
                continue;
            }
            (Event::Start(Tag::CodeBlock(kind)), _) => ElementKind::Code {
                info: match kind {
                    CodeBlockKind::Fenced(info) => Some(info.trim().into()),
                    CodeBlockKind::Indented => None,
                },
                code: String::new(),
            },
            (Event::Start(Tag::Table(_)), _) => ElementKind::Table,
            (Event::Start(Tag::Paragraph), _) => ElementKind::Paragraph,
            _ => {
                is_in_code = false;
                continue;
            }
        };
        is_in_code = matches!(kind, ElementKind::Code { .. });
        let end = range.start
            + text[mark..][range.clone()].trim_end_matches([' ', '\t', '\r', '\n']).len();
        let blanks = text[mark + end..].bytes().take_while(|byte| b" \t".contains(byte)).count();
        let range = mark + range.start..mark + end + blanks;
        elements.push(Element { range, margin: String::new(), kind });
    }
    elements
}

fn of_document(text: &str) -> Vec<Element> {
    let (mut elements, mut last_line) = (Vec::<Element>::new(), 0);
    let is_row = |range: &Range<usize>| text[range.clone()].starts_with('|');
    for plain::Element { line, range, margin, kind } in plain::elements(text) {
        let kind = match kind {
            plain::ElementKind::Comment(..) => continue,
            plain::ElementKind::Fence { info, code, .. } => {
                ElementKind::Code { info: Some(info.into()), code }
            }
            plain::ElementKind::Text => ElementKind::Paragraph,
        };
        let goes_on = |last: &&mut Element| {
            matches!((&last.kind, &kind), (ElementKind::Paragraph, ElementKind::Paragraph))
                && line == last_line + 1
                && (is_row(&last.range) || !is_row(&range))
        };
        match elements.last_mut().filter(goes_on) {
            Some(last) => last.range.end = range.end,
            None => elements.push(Element { range, margin, kind }),
        }
        last_line = line;
    }
    elements
}

/// Markdown takes a pasted table for a paragraph if its header has a `||`.
fn is_drawn_table(paragraph: &str) -> bool {
    let rows: Vec<_> = paragraph.lines().map(without_marks).collect();
    rows.get(1).is_some_and(|row| is_rule(row)) && rows.iter().all(|row| row.starts_with('|'))
}

pub fn without_marks(line: &str) -> &str {
    line.trim_start_matches([' ', '\t', '>'])
}

impl Element {
    /// Says whether only blanks stand between this element and the next.
    pub fn touches(&self, next: &Self, text: &str) -> bool {
        let gap = text.get(self.range.end..next.range.start);
        gap.is_some_and(|gap| gap.chars().all(|c| c.is_whitespace() || c == '>'))
    }
}
