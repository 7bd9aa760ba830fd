//! Finds the SQL in a chapter that was written without us, and the output that was pasted with it.

use std::ops::Range;
use std::sync::LazyLock;

use mdbook_markdown::{MarkdownOptions, new_cmark_parser};
use pulldown_cmark::{CodeBlockKind, Event, Tag};
use regex::Regex;

use crate::script::lex::{self, Token};

pub struct Example {
    /// Of its opening fence.
    pub line: usize,
    pub info: Range<usize>,
    pub lines: Vec<Line>,
    pub output: Option<Pasted>,
    /// Why it cannot be converted, whatever it gives.
    pub obstacle: Option<&'static str>,
}

pub struct Line {
    /// With the marks of any list or quote, and its line end.
    pub whole: Range<usize>,
    pub content: Range<usize>,
    /// What stays of it, or the output that it holds.
    pub text: String,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Script,
    Output,
    /// A comment after a statement, which is output only if it reads as the output does.
    Comment,
    /// The shell's greeting, and the like.
    Noise,
}

/// Output that follows the block.
pub struct Pasted {
    /// With the blank lines before it.
    pub range: Range<usize>,
    pub line: usize,
    pub text: String,
    /// The line of a paragraph that leads up to it.
    pub lead_in: Option<usize>,
}

struct Element {
    range: Range<usize>,
    kind: Kind,
}

enum Kind {
    /// With its info, if it is fenced, and its text.
    Code(Option<String>, String),
    Table,
    Paragraph,
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

static PROMPT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:\s*sqlite>|\s*[^\s]{0,3}\.\.\.>) ?"));
static STATEMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^\s*(?:(?:alter|analyze|attach|begin|commit|create|delete|detach|drop|end|explain|insert|pragma|reindex|release|replace|rollback|savepoint|select|update|vacuum|values|with)(?:[\s;(]|$)|\.[a-z]|/\*|\{\{#)",
    )
});
static LABEL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)^(?:(?:output|results?|returns|gives|prints)\s*(?::|$)|=>|->|→)\s*")
});

fn elements(text: &str) -> Vec<Element> {
    let mark = text.len() - text.trim_start_matches('\u{feff}').len();
    let (mut elements, mut is_in_code) = (Vec::new(), false);
    for (event, range) in
        new_cmark_parser(&text[mark..], &MarkdownOptions::default()).into_offset_iter()
    {
        let kind = match (event, elements.last_mut()) {
            (Event::Text(more), Some(Element { kind: Kind::Code(_, code), .. })) if is_in_code => {
                code.push_str(&more);
                continue;
            }
            (Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))), _) => {
                Kind::Code(Some(info.trim().into()), String::new())
            }
            (Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)), _) => {
                Kind::Code(None, String::new())
            }
            (Event::Start(Tag::Table(_)), _) => Kind::Table,
            // A `||` in its header keeps a pasted table from being one.
            (Event::Start(Tag::Paragraph), _) if text[mark + range.start..].starts_with('|') => {
                Kind::Table
            }
            (Event::Start(Tag::Paragraph), _) => Kind::Paragraph,
            _ => {
                is_in_code = false;
                continue;
            }
        };
        is_in_code = matches!(kind, Kind::Code(..));
        let end = range.start
            + text[mark..][range.clone()].trim_end_matches([' ', '\t', '\r', '\n']).len();
        let blanks = text[mark + end..].bytes().take_while(|byte| b" \t".contains(byte)).count();
        elements.push(Element { range: mark + range.start..mark + end + blanks, kind });
    }
    elements
}

fn is_transcript(code: &str) -> bool {
    code.lines().any(|line| line.trim_start().starts_with("sqlite>"))
}

pub fn find(text: &str) -> Vec<Example> {
    let (elements, line_at) = (elements(text), |at: usize| 1 + text[..at].matches('\n').count());
    let example = |(index, element): (usize, &Element)| {
        let Kind::Code(info, code) = &element.kind else { return None };
        let words = info.as_deref().unwrap_or_default().to_lowercase();
        let language = words.split([' ', ',', '{']).next().unwrap_or_default();
        let is_sql = ["sql", "sqlite", "sqlite3"].contains(&language);
        let is_other_dialect =
            ["postgres", "postgresql", "pgsql", "psql", "plpgsql", "mysql", "tsql", "plsql"]
                .contains(&language);
        let is_terminal =
            ["", "text", "txt", "console", "shell", "shell-session", "sh", "bash", "plaintext"]
                .contains(&language);
        if !(is_sql || is_other_dialect || is_terminal && is_transcript(code)) {
            return None;
        }
        let opening = text[element.range.clone()].lines().next().unwrap_or_default();
        let info_range = element.range.start + opening.len()
            - opening.trim_start_matches(['`', '~']).len()
            ..element.range.start + opening.trim_end().len();
        let located = locate(text, element.range.clone(), code);
        let obstacle = [
            (is_other_dialect, "it is marked as another dialect"),
            (info.is_none(), "it has no fence"),
            (words != language, "its fence has other words, which may matter to another tool"),
            (located.is_none(), "its fence is not closed, or its lines are indented with tabs"),
        ]
        .into_iter()
        .find_map(|(holds, reason)| holds.then_some(reason));
        let mut lines = located.unwrap_or_default();
        let sorted = if is_transcript(code) {
            sort_transcript(&mut lines)
        } else {
            sort_script(&mut lines);
            None
        };
        let output = output_after(text, &elements[index..]).filter(|_| !is_transcript(code)).map(
            |(range, start, text, lead_in)| Pasted {
                range,
                line: line_at(start),
                text,
                lead_in: lead_in.map(line_at),
            },
        );
        Some(Example {
            line: line_at(element.range.start),
            info: info_range,
            lines,
            output,
            obstacle: obstacle.or(sorted),
        })
    };
    elements.iter().enumerate().filter_map(example).collect()
}

/// Where each line of a fenced block's code lies.
fn locate(text: &str, block: Range<usize>, code: &str) -> Option<Vec<Line>> {
    let mut raw = text[block.clone()].split_inclusive('\n');
    let mut start = block.start + raw.next()?.len();
    let line = |own: &str| {
        let whole = raw.next()?;
        let end = start + whole.trim_end_matches(['\r', '\n']).strip_suffix(own)?.len() + own.len();
        let range = start..start + whole.len();
        start = range.end;
        Some(Line {
            whole: range,
            content: end - own.len()..end,
            text: own.into(),
            role: Role::Script,
        })
    };
    let lines = code.lines().map(line).collect::<Option<Vec<_>>>()?;
    raw.next().map(|_| lines)
}

/// Says what is in the way, if anything is.
fn sort_transcript(lines: &mut [Line]) -> Option<&'static str> {
    static START: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^[$%] sqlite3(?: +[\w./:][\w./:-]*)? *$"));
    static NOISE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"^(?:SQLite version 3|Enter ".help"|Enter SQL statements|Connected to a transient|Use ".open|\s*sqlite>\s*$|[$%] *$)"#,
        )
    });
    let mut has_begun = false;
    for line in lines {
        if NOISE.is_match(&line.text) || !has_begun && line.text.trim().is_empty() {
            line.role = Role::Noise;
        } else if let Some(prompt) = PROMPT.find(&line.text).map(|prompt| prompt.end()) {
            has_begun = true;
            line.text.drain(..prompt);
        } else if !has_begun && START.is_match(&line.text) {
            line.text.insert_str(0, "-- ");
        } else if !has_begun || line.text.starts_with("$ ") {
            return Some("it holds more than one session of sqlite3");
        } else {
            line.role = Role::Output;
        }
    }
    None
}

fn sort_script(lines: &mut [Line]) {
    static OUTPUT: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\||│|^(?i:(?:parse |runtime )?error)\b.*:"));
    // The text since the last whole statement, and whether output may come next.
    let (mut open, mut follows_statement, mut is_in_output) = (String::new(), false, false);
    for line in lines {
        let own = line.text.trim();
        let is_rule = own.starts_with("---") && own.chars().all(|c| "-+| ".contains(c));
        if own.is_empty() {
            (follows_statement, is_in_output) = (follows_statement && !is_in_output, false);
        } else if !open.is_empty() || !follows_statement || STATEMENT.is_match(own) {
            open.extend([own, "\n"]);
            let last = lex::tokens(&open).filter(|(_, token, _)| token.is_significant()).last();
            let is_in_trigger = open.to_lowercase().contains(" trigger ")
                && !own.to_lowercase().trim_end_matches([';', ' ']).ends_with("end");
            follows_statement = open.starts_with('.')
                || !is_in_trigger
                    && last.is_some_and(|(_, token, own)| own == ";" && token != Token::Unclosed);
            if follows_statement || lex::significant(&open).next().is_none() && !open.contains("/*")
            {
                open.clear();
            }
            is_in_output = false;
        } else if let Some(comment) = own.strip_prefix("--").filter(|_| !is_rule).map(str::trim) {
            is_in_output |= LABEL.is_match(comment) || OUTPUT.is_match(comment);
            line.role = if is_in_output { Role::Output } else { Role::Comment };
            if is_in_output {
                line.text = LABEL.replace(comment, "").into_owned();
            }
        } else if !own.ends_with(';')
            || own.starts_with('^')
            || line.text.starts_with("  ") && is_in_output
        {
            (line.role, is_in_output) = (Role::Output, true);
        }
    }
}

/// Its range, its start, its text, and the start of any paragraph between.
fn output_after(
    text: &str,
    elements: &[Element],
) -> Option<(Range<usize>, usize, String, Option<usize>)> {
    let touch = |one: &Element, next: &Element| {
        text.get(one.range.end..next.range.start)
            .is_some_and(|gap| gap.chars().all(|c| c.is_whitespace() || c == '>'))
    };
    let leads_in =
        |element: &Element| text[element.range.clone()].trim_end_matches(['*', '_']).ends_with(':');
    let (before, output, lead_in) = match elements {
        [block, between @ Element { kind: Kind::Paragraph, .. }, output, ..]
            if touch(block, between) && leads_in(between) =>
        {
            (between, output, Some(between.range.start))
        }
        [block, output, ..] => (block, output, None),
        _ => return None,
    };
    let pasted = match &output.kind {
        Kind::Code(info, code)
            if ["", "text", "txt", "output", "console", "plain", "plaintext", "csv"]
                .contains(&info.as_deref().unwrap_or_default())
                && !is_transcript(code)
                && !code.starts_with("$ ") =>
        {
            code.clone()
        }
        Kind::Table => text[output.range.clone()]
            .lines()
            .map(|row| {
                row.trim_start_matches([' ', '>']).replace(['`', '\\'], "").replace("**", "") + "\n"
            })
            .collect(),
        _ => return None,
    };
    touch(before, output).then_some((
        before.range.end..output.range.end,
        output.range.start,
        pasted,
        lead_in,
    ))
}
