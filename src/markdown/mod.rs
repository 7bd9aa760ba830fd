//! Finds our blocks and values in a chapter, and puts other text in their places.
//! Only byte ranges are ever replaced: a chapter is never written back from parser events.

mod directives;
mod edits;
mod fences;
pub mod includes;
mod lines;
pub mod marked;
mod origin;
mod placement;
pub mod plain;
mod rewritten;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::path::Path;

use pulldown_cmark::{CodeBlockKind, Event, Tag, TagEnd};
use regex::regex;

pub use edits::{Edit, Renumbering, edited};
pub use lines::Lines;
pub use origin::{Excerpt, Origin};

use crate::problem::{Place, Problem};
use crate::process::os::Resolve;
use crate::script::Found;

/// A site is a range of the chapter's bytes that we replace.
pub struct Site {
    pub range: Range<usize>,
    /// Only `{{#sqlite-version}}` has `None` here.
    pub found: Option<Found>,
}

#[derive(Default)]
pub struct Scan {
    /// The sites are in the order of the text.
    pub sites: Vec<Site>,
    pub problems: Vec<Problem>,
    pub unexpanded: Vec<Problem>,
}

/// Parses with mdBook's options, so that we see the very blocks that it does.
pub fn events(text: &str) -> impl Iterator<Item = (Event<'_>, Range<usize>)> {
    mdbook_markdown::new_cmark_parser(text, &Default::default()).into_offset_iter()
}

/// `content` is the file at `path` after any other preprocessor has been over it.
pub fn scan_file(path: &Path, content: &str, source: &Path) -> Scan {
    let origin = Origin::new(path, content);
    let mut scan = scan(content, |line, onward| origin.is_escaped(line, onward));
    rewritten::restore_queries(&mut scan, || std::fs::read_to_string(path).unwrap_or_default());
    scan.problems.extend(origin.faulty_includes());
    scan.problems.extend(marks_in_chapter(content, &origin, source));
    scan
}

/// A file outside the source folder, such as a README, may be included and be checked by itself.
fn marks_in_chapter(content: &str, origin: &Origin<'_>, source: &Path) -> Vec<Problem> {
    if !regex!(r"<!--\s*\w+-(?:run|race|bench)").is_match(content) {
        return Vec::new();
    }
    let places =
        marked::find(content).blocks.into_iter().map(|own| Place::in_chapter(own.comment_line));
    let is_in_source = |place: &Place| {
        let paths = origin.excerpt(place).path.resolved().ok().zip(source.resolved().ok());
        paths.is_some_and(|(path, source)| path.starts_with(source))
    };
    let problem = |place| {
        Problem::new(&place, "in a book, a block marked with a comment would not run").help(
            "replace the fence's `sql` with the comment's text, such as `sql-run`, and delete the comment and any output",
        )
    };
    places.filter(is_in_source).map(problem).collect()
}

/// `is_escaped` gets a line's number and the text from a directive on. It says whether the author
/// wrote a backslash before the directive, which mdBook has removed by now.
fn scan(text: &str, is_escaped: impl Fn(usize, &str) -> bool) -> Scan {
    let mut scan = Scan::default();
    let text = fences::without_byte_order_marks(text);
    let outline = Outline::of(&text);
    fences::find(&outline, &mut scan);
    directives::find(&outline, &is_escaped, &mut scan);
    placement::check(&outline, &mut scan);
    scan.sites.sort_by_key(|site| site.range.start);
    scan
}

/// Replaces each site in `text`. `replacement` also gets what precedes the site on its line.
pub fn splice(
    text: &str,
    sites: &[Site],
    mut replacement: impl FnMut(&Site, &str) -> String,
) -> String {
    let (mut spliced, mut copied) = (String::with_capacity(text.len()), 0);
    for site in sites {
        spliced.push_str(&text[copied..site.range.start]);
        let before = last_line(&text[..site.range.start]);
        // A fence in a quote or a list continues with the marks that its closing line has.
        let closing = last_line(&text[site.range.clone()]);
        let marks = if is_marks(before) {
            before
        } else {
            &closing[..closing.find(['`', '~']).unwrap_or(0)]
        };
        spliced.push_str(&replacement(site, before).replace('\n', &format!("\n{marks}")));
        copied = site.range.end;
    }
    spliced + &text[copied..]
}

fn last_line(text: &str) -> &str {
    text.rsplit('\n').next().unwrap_or_default()
}

fn is_marks(text: &str) -> bool {
    text.chars().all(|c| matches!(c, ' ' | '\t' | '>'))
}

struct CodeBlock {
    range: Range<usize>,
    /// Indented code has no info string.
    info: Option<String>,
    text: String,
    text_end: usize,
}

/// An outline lists, in order, the parts of a chapter that mdBook's parser does not see as prose.
struct Outline<'a> {
    text: &'a str,
    lines: Lines,
    code_blocks: Vec<CodeBlock>,
    code_spans: Vec<Range<usize>>,
    comments: Vec<Range<usize>>,
    html_blocks: Vec<Range<usize>>,
    tables: Vec<Range<usize>>,
}

impl<'a> Outline<'a> {
    fn of(text: &'a str) -> Self {
        let mut outline = Self {
            text,
            lines: Lines::of(text),
            code_blocks: vec![],
            code_spans: vec![],
            comments: vec![],
            html_blocks: vec![],
            tables: vec![],
        };
        let mut open: Option<CodeBlock> = None;
        for (event, range) in events(text) {
            match (event, &mut open) {
                (Event::Start(Tag::CodeBlock(kind)), _) => {
                    let info = if let CodeBlockKind::Fenced(info) = kind {
                        Some(info.into_string())
                    } else {
                        None
                    };
                    let text_end =
                        text[range.clone()].find('\n').map_or(range.end, |at| range.start + at + 1);
                    open = Some(CodeBlock { range, info, text: String::new(), text_end });
                }
                (Event::Text(code), Some(block)) => {
                    block.text.push_str(&code);
                    block.text_end = block.text_end.max(range.end);
                }
                (Event::End(TagEnd::CodeBlock), _) => outline.code_blocks.extend(open.take()),
                (Event::Code(_), _) => outline.code_spans.push(range),
                (Event::Start(Tag::Table(_)), _) => outline.tables.push(range),
                (Event::InlineHtml(_), _) => outline.add_comments(range),
                (Event::Start(Tag::HtmlBlock), _) => {
                    outline.add_comments(range.clone());
                    outline.html_blocks.push(range);
                }
                _ => {}
            }
        }
        outline
    }

    /// A comment that is never closed does not count, or it would hide the rest without a word.
    fn add_comments(&mut self, mut html: Range<usize>) {
        while let Some(start) = self.text[html.clone()].find("<!--").map(|at| html.start + at)
            && let Some(length) = self.text[start + 2..html.end].find("-->")
        {
            html.start = start + 2 + length + 3;
            self.comments.push(start..html.start);
        }
    }

    fn code_block_at(&self, offset: usize) -> Option<&CodeBlock> {
        let index = self.code_blocks.partition_point(|block| block.range.end <= offset);
        self.code_blocks.get(index).filter(|block| block.range.contains(&offset))
    }
}

/// The ranges must be in order.
fn holds(ranges: &[Range<usize>], offset: usize) -> bool {
    ranges
        .get(ranges.partition_point(|range| range.end <= offset))
        .is_some_and(|range| range.contains(&offset))
}
