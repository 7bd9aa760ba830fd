//! Finds a chapter's plain SQL blocks, called examples, and the text that may be their output.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Tag};
use regex::regex;

use super::lines::{self, Line, Role};
use super::passage::{LeadIn, Passage, PassageKind};
use super::pasted::is_rule;
use super::tables::Uses;
use crate::script::lex::is_in;

pub struct Example {
    pub line: usize,
    info: Range<usize>,
    lines: Vec<Line>,
    pub script: String,
    pub uses: Uses,
    /// These blocks in other languages, since the example above, seem to write. Each has its line.
    pub other_code: Vec<(usize, Uses)>,
    /// The passages are in the order of the text.
    pub passages: Vec<Passage>,
    /// An obstacle rules out conversion, whatever the example gives.
    pub obstacle: Option<&'static str>,
}

pub type Edit = (Range<usize>, String);

impl Example {
    /// Turns the example into a live block in which every line keeps its number.
    pub fn edits_for_trial(&self, info: String) -> impl Iterator<Item = Edit> {
        let lines = self.lines.iter().map(|line| match line.role {
            Role::Script | Role::Comment => (line.content.clone(), line.text.clone()),
            Role::Output | Role::Noise => (line.content.clone(), String::new()),
        });
        lines.chain([(self.info.clone(), info)])
    }

    /// Converts the example, removing only prompts, the shell's greeting and the given passages.
    pub fn edits(&self, info: String, removed: &[&Passage]) -> Vec<Edit> {
        let mut is_removed = vec![false; self.lines.len()];
        removed.iter().for_each(|passage| is_removed[passage.lines.clone()].fill(true));
        let lines = self.lines.iter().zip(is_removed).map(|(line, is_removed)| {
            if is_removed || line.role == Role::Noise {
                (line.whole.clone(), String::new())
            } else {
                (line.content.clone(), line.text.clone())
            }
        });
        let below =
            removed.iter().filter_map(|passage| Some((passage.below.clone()?, String::new())));
        lines.chain(below).chain([(self.info.clone(), info)]).collect()
    }
}

struct MarkdownElement {
    range: Range<usize>,
    kind: ElementKind,
}

enum ElementKind {
    Code(Option<String>, String),
    Table,
    Paragraph,
}

fn elements(text: &str) -> Vec<MarkdownElement> {
    let mark = text.len() - text.trim_start_matches('\u{feff}').len();
    let (mut elements, mut is_in_code) = (Vec::new(), false);
    for (event, range) in crate::markdown::events(&text[mark..]) {
        let kind = match (event, elements.last_mut()) {
            (Event::Text(more), Some(MarkdownElement { kind: ElementKind::Code(_, code), .. }))
                if is_in_code =>
            {
                code.push_str(&more);
                continue;
            }
            (Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))), _) => {
                ElementKind::Code(Some(info.trim().into()), String::new())
            }
            (Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)), _) => {
                ElementKind::Code(None, String::new())
            }
            (Event::Start(Tag::Table(_)), _) => ElementKind::Table,
            (Event::Start(Tag::Paragraph), _) if is_drawn_table(&text[mark..][range.clone()]) => {
                ElementKind::Table
            }
            (Event::Start(Tag::Paragraph), _) => ElementKind::Paragraph,
            _ => {
                is_in_code = false;
                continue;
            }
        };
        is_in_code = matches!(kind, ElementKind::Code(..));
        let end = range.start
            + text[mark..][range.clone()].trim_end_matches([' ', '\t', '\r', '\n']).len();
        let blanks = text[mark + end..].bytes().take_while(|byte| b" \t".contains(byte)).count();
        elements.push(MarkdownElement { range: mark + range.start..mark + end + blanks, kind });
    }
    elements
}

/// Markdown takes a pasted table for a paragraph if its header has a `||`.
fn is_drawn_table(paragraph: &str) -> bool {
    let rows: Vec<_> = paragraph.lines().map(without_marks).collect();
    rows.get(1).is_some_and(|row| is_rule(row)) && rows.iter().all(|row| row.starts_with('|'))
}

fn without_marks(line: &str) -> &str {
    line.trim_start_matches([' ', '\t', '>'])
}

fn is_transcript(code: &str) -> bool {
    code.lines().any(|line| line.trim_start().starts_with("sqlite>"))
}

pub fn find(text: &str) -> Vec<Example> {
    let elements = elements(text);
    let line_ends: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
    let line_at = |at: usize| 1 + line_ends.partition_point(|&end| end < at);
    let mut other_code = Vec::new();
    let example = |(index, element): (usize, &MarkdownElement)| {
        let ElementKind::Code(info, code) = &element.kind else { return None };
        let words = info.as_deref().unwrap_or_default().to_lowercase();
        let language = words.split([' ', ',', '{']).next().unwrap_or_default();
        let is_sql = is_in(language, "sql sqlite sqlite3");
        let is_other_dialect =
            is_in(language, "postgres postgresql pgsql psql plpgsql mysql tsql plsql");
        let is_terminal =
            ["", "text", "txt", "console", "shell", "shell-session", "sh", "bash", "plaintext"]
                .contains(&language);
        if !(is_sql || is_other_dialect || is_terminal && is_transcript(code)) {
            let uses = Uses::of_other_code(code).filter(|_| !language.starts_with("sql-"));
            other_code.extend(uses.map(|uses| (line_at(element.range.start), uses)));
            return None;
        }
        let opening = text[element.range.clone()].lines().next().unwrap_or_default();
        let info_range = element.range.start + opening.len()
            - opening.trim_start_matches(['`', '~']).len()
            ..element.range.start + opening.trim_end().len();
        let located = lines::locate(text, element.range.clone(), code);
        let obstacle = [
            (is_other_dialect, "it is marked as another dialect"),
            (info.is_none(), "it has no fence"),
            (words != language, "its fence has other words, which may matter to another tool"),
            (located.is_none(), "its fence is not closed, or its lines are indented with tabs"),
        ]
        .into_iter()
        .find_map(|(holds, reason)| holds.then_some(reason));
        let (line, mut lines) = (line_at(element.range.start), located.unwrap_or_default());
        let (sorted, kind) = if is_transcript(code) {
            (lines::sort_transcript(&mut lines), PassageKind::BetweenPrompts)
        } else {
            lines::sort_script(&mut lines);
            (None, PassageKind::BelowStatement)
        };
        let mut passages = lines::passages(&lines, line + 1, kind);
        if !is_transcript(code) {
            passages.extend(passage_below(text, &elements[index..], lines.len(), line_at));
        }
        let script: String = lines
            .iter()
            .filter(|line| line.role == Role::Script)
            .flat_map(|line| [&line.text, "\n"])
            .collect();
        Some(Example {
            line,
            info: info_range,
            lines,
            uses: Uses::of_script(&script),
            other_code: std::mem::take(&mut other_code),
            script,
            passages,
            obstacle: obstacle.or(sorted),
        })
    };
    elements.iter().enumerate().filter_map(example).collect()
}

fn passage_below(
    text: &str,
    elements: &[MarkdownElement],
    line_count: usize,
    line_at: impl Fn(usize) -> usize,
) -> Option<Passage> {
    let announcement = regex!(
        r"(?i)^\W*(?:(?:and|the|this|that|which|it|query|you|we|will|should) )*(?:outputs?|results?|returns?|gives?|prints?|produces?|yields?|get|see)(?: (?:is|are|in|this|the following))?\W*$"
    );
    let touch = |one: &MarkdownElement, next: &MarkdownElement| {
        text.get(one.range.end..next.range.start)
            .is_some_and(|gap| gap.chars().all(|c| c.is_whitespace() || c == '>'))
    };
    let file_pattern = regex!(r"(?i)\b(?:save|file)\b|\w\.(?:csv|tsv|txt|json|sql)\b");
    let leads_in = |element: &MarkdownElement| {
        text[element.range.clone()].trim_end_matches(['*', '_']).ends_with(':')
    };
    let (before, output, between) = match elements {
        [block, between @ MarkdownElement { kind: ElementKind::Paragraph, .. }, output, ..]
            if touch(block, between) && leads_in(between) =>
        {
            (between, output, Some(between))
        }
        [block, output, ..] => (block, output, None),
        _ => return None,
    };
    let (kind, pasted) = match &output.kind {
        ElementKind::Code(info, code)
            if ["", "text", "txt", "output", "console", "plain", "plaintext", "csv"]
                .contains(&info.as_deref().unwrap_or_default())
                && !is_transcript(code)
                && !code.starts_with("$ ") =>
        {
            (PassageKind::Fence, code.clone())
        }
        ElementKind::Table => {
            let plain = |row| without_marks(row).replace(['`', '\\'], "").replace("**", "") + "\n";
            (PassageKind::Table, text[output.range.clone()].lines().map(plain).collect())
        }
        _ => return None,
    };
    // With no blank line left, the paragraph above would run on into what follows.
    let next_line = text[output.range.end..].lines().nth(1).map(without_marks);
    let keeps_gap = between.is_some() && next_line.is_some_and(|line| !line.is_empty());
    let start = if keeps_gap { output.range.start } else { before.range.end };
    touch(before, output).then(|| Passage {
        line: line_at(output.range.start),
        lines: line_count..line_count,
        below: Some(start..output.range.end),
        text: pasted,
        kind,
        lead_in: between.map(|paragraph| LeadIn {
            line: line_at(paragraph.range.start),
            only_announces: announcement.is_match(&text[paragraph.range.clone()]),
            names_file: file_pattern.is_match(&text[paragraph.range.clone()]),
        }),
    })
}
