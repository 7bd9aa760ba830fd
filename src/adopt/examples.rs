//! Reads one plain SQL block, called an example, and works out the edits that make it run.

use std::ops::Range;

use regex::regex;

use super::below::{self, Further};
use super::elements::{Element, ElementKind};
use super::lines::{self, Line, Role};
use super::page::{Form, Page};
use super::passage::{Passage, PassageKind};
use super::products::Product;
use super::remark::Reason;
use super::sessions::Client;
use super::tables::Uses;
use crate::markdown::{Edit, plain};
use crate::script::lex::is_in;
use crate::transcript::Dialect;

pub struct Example {
    pub line: usize,
    pub start: usize,
    pub product: Product,
    pub is_session: bool,
    opening: Opening,
    lines: Vec<Line>,
    pub script: String,
    pub uses: Uses,
    /// These blocks in other languages, since the example above, seem to write. Each has its line.
    pub other_code: Vec<(usize, Uses)>,
    /// The passages are in the order of the text.
    pub passages: Vec<Passage>,
    /// These stand between the example and the next block of code.
    pub further: Vec<Further>,
    /// The paragraphs next to the example speak of how long it takes.
    pub is_about_speed: bool,
    /// An obstacle rules out conversion, whatever the example gives.
    pub obstacle: Option<Reason>,
}

/// Says how an example is made to run.
enum Opening {
    /// In a chapter, the options replace this info string.
    Info(Range<usize>),
    /// In a document, a comment goes above the fence. A session's fence also becomes `sql`.
    Comment { syntax: plain::Syntax, line_break: String, language: Option<Edit> },
}

impl Example {
    /// Another product's example never runs, and is read as SQLite would read it.
    pub fn dialect(&self) -> Dialect {
        self.product.dialect().unwrap_or_default()
    }

    fn opening_edits(&self, options: String) -> Vec<Edit> {
        match &self.opening {
            Opening::Info(info) => vec![(info.clone(), options)],
            Opening::Comment { syntax, line_break, language } => {
                let comment = (self.start..self.start, syntax.comment(&options) + line_break);
                [comment].into_iter().chain(language.clone()).collect()
            }
        }
    }

    /// Turns the example into a live block in which every line keeps its distance from the fence.
    pub fn edits_for_trial(&self, options: String) -> impl Iterator<Item = Edit> {
        let lines = self.lines.iter().filter_map(|line| match line.role {
            Role::Script | Role::Comment => line.edit(),
            Role::Output | Role::Noise => Some((line.content.clone(), String::new())),
        });
        lines.chain(self.opening_edits(options))
    }

    /// Converts the example, removing only prompts, the client's greeting and the given passages.
    pub fn edits(&self, options: String, removed: &[&Passage]) -> Vec<Edit> {
        let mut is_removed = vec![false; self.lines.len()];
        removed.iter().for_each(|passage| is_removed[passage.lines.clone()].fill(true));
        let lines = self.lines.iter().zip(is_removed).filter_map(|(line, is_removed)| {
            match is_removed || line.role == Role::Noise {
                true => Some((line.whole.clone(), String::new())),
                false => line.edit(),
            }
        });
        let below = removed.iter().filter_map(|passage| passage.below.clone());
        lines.chain(below).chain(self.opening_edits(options)).collect()
    }
}

/// A block of code that holds SQL or a session.
pub struct SqlBlock<'a> {
    info: Option<&'a str>,
    /// The language stands at this range of the info string.
    language: Range<usize>,
    code: &'a str,
    client: Option<Client>,
    /// The prompts or the language name this product.
    pub product: Option<Product>,
}

impl<'a> SqlBlock<'a> {
    pub fn of(element: &'a Element) -> Option<Self> {
        let ElementKind::Code { info, code } = &element.kind else { return None };
        let (info, client) = (info.as_deref(), Client::of(code));
        let found = regex!(r"^[{.\s]*([\w+-]*)(?:[^\w+=-]|$)").captures(info.unwrap_or_default());
        let found = found.and_then(|found| found.get(1));
        let language = found.map_or("", |found| found.as_str()).to_lowercase();
        let name = language.trim_end_matches("-console");
        let named = Product::all_in(name).next().filter(|_| !name.contains('-'));
        let is_terminal = name.is_empty()
            || is_in(name, "text txt console shell shell-session sh bash zsh plaintext");
        let is_sql = name == "sql" || named.is_some();
        (is_sql && !below::is_printed(code) || (is_sql || is_terminal) && client.is_some()).then(
            || Self {
                info,
                language: found.map_or(0..0, |found| found.range()),
                code,
                client,
                product: client.and_then(Client::product).or(named),
            },
        )
    }
}

/// Makes examples of the elements of a page.
pub struct Reader<'a> {
    pub page: &'a Page,
    pub elements: &'a [Element],
}

impl Reader<'_> {
    pub fn example(&self, index: usize, block: &SqlBlock<'_>, product: Product) -> Example {
        let (text, element) = (&self.page.text, &self.elements[index]);
        let (start, dialect) = (element.range.start, product.dialect().unwrap_or_default());
        let located = lines::locate(text, element.range.clone(), block.code);
        let (is_located, line) = (located.is_some(), self.page.line_at(start));
        let mut lines = located.unwrap_or_default();
        let (unsorted, kind) = match block.client {
            Some(client) => (client.sort(&mut lines, dialect), PassageKind::BetweenPrompts),
            None => {
                lines::sort_script(&mut lines, dialect);
                (None, PassageKind::BelowStatement)
            }
        };
        let mut passages = lines::passages(&lines, line + 1, kind);
        if block.client.is_none() || passages.is_empty() {
            passages.extend(below::passage(self.page, &self.elements[index..], lines.len()));
        }
        let script = lines.iter().filter(|line| line.role == Role::Script);
        let script: String = script.flat_map(|line| [&line.text, "\n"]).collect();

        let info = block.info.unwrap_or_default();
        let has_other_words = match self.page.form {
            Form::Chapter => block.language.len() < info.len(),
            // The lines that these words pick would move.
            Form::Document(_) => {
                regex!(r"hl_lines|\{\s*\d").is_match(info) && script.lines().count() < lines.len()
            }
        };
        let context = self.context(index);
        let other_session = regex!(
            r"(?i)\b(?:(?:in|from|on|open|start)(?: up| an?| the)* (?:another|second|other|separate|different|two) (?:\w+ )?(?:session|terminal|connection)s?|(?:session|terminal|connection) #?[B2])\b"
        );
        let speaks_of_two = other_session.is_match(&context) || other_session.is_match(block.code);
        let obstacle = [
            (block.info.is_none(), "it is indented code, not a fenced block"),
            (
                self.is_quoted(element),
                "it seems to be an example of Markdown, inside indented code",
            ),
            (
                has_other_words,
                "its fence has words after the language, which another tool may need",
            ),
            (!is_located, "its fence is not closed, or its lines are indented with tabs"),
            (
                dialect != Dialect::Sqlite && speaks_of_two,
                "it may be one of two concurrent sessions, which need a `sql-race` block",
            ),
        ]
        .into_iter()
        .find_map(|(holds, reason)| holds.then_some(reason));
        Example {
            line,
            start,
            product,
            is_session: block.client.is_some(),
            opening: self.opening(element, block),
            lines,
            uses: Uses::of_script(&script, dialect),
            other_code: Vec::new(),
            script,
            passages,
            further: below::further(self.page, &self.elements[index + 1..]),
            is_about_speed: regex!(
                r"(?i)\b(?:fast|slow|quick|speed|took|takes|timing|millisecond|\d+ ?ms\b)"
            )
            .is_match(&context),
            obstacle: obstacle.or(unsorted).map(Reason::from),
        }
    }

    /// Says whether a fence is indented far below a line that opens no list, tab or admonition.
    fn is_quoted(&self, Element { range, margin, .. }: &Element) -> bool {
        let above = self.page.text[..range.start].lines().rev().skip(1);
        let mut lines = above.filter(|line| !line.trim().is_empty());
        let depth = |line: &str| line.len() - line.trim_start_matches(' ').len();
        depth(margin) >= 4
            && lines.find(|line| depth(line) < depth(margin)).is_some_and(|line| {
                let (marks, own) = plain::split_margin(line);
                marks.trim().is_empty()
                    && marks.len() + 4 <= depth(margin)
                    && !own.starts_with(['=', '!', '?', '<', '{', ':', '/', '['])
            })
    }

    /// Returns the paragraphs on either side of an element.
    fn context(&self, index: usize) -> String {
        let near = self.elements.iter().skip(index.saturating_sub(1)).take(2 + index.min(1));
        let paragraphs = near.filter(|element| matches!(element.kind, ElementKind::Paragraph));
        let words = paragraphs.flat_map(|own| self.page.text[own.range.clone()].split_whitespace());
        Vec::from_iter(words).join(" ")
    }

    fn opening(&self, element: &Element, block: &SqlBlock<'_>) -> Opening {
        let (text, start) = (&self.page.text, element.range.start);
        let line = text[element.range.clone()].lines().next().unwrap_or_default();
        let after_marks = line.trim_start_matches(['`', '~']);
        let Form::Document(syntax) = self.page.form else {
            return Opening::Info(
                start + line.len() - after_marks.len()..start + line.trim_end().len(),
            );
        };
        let info = start + line.len() - after_marks.trim_start().len();
        let range = info + block.language.start..info + block.language.end;
        let is_joined = range.is_empty() && !after_marks.trim().is_empty();
        Opening::Comment {
            syntax,
            line_break: plain::line_end_at(text, start).to_owned() + &element.margin,
            language: block.client.map(|_| (range, if is_joined { "sql " } else { "sql" }.into())),
        }
    }
}
