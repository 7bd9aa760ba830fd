//! Reads the lines of Markdown that belongs to no book.
//!
//! No one parser would do: MkDocs indents the fences of a tab or an admonition, and Docusaurus puts
//! them straight below a tag. So a fence counts at any depth, and wherever it starts a line.

use std::ops::Range;

use regex::regex;

use super::fences::Opener;

pub struct Element<'a> {
    /// Lines are counted from 1.
    pub line: usize,
    /// The range starts after the margin, and ends before the last line end.
    pub range: Range<usize>,
    /// A further line in the same list, quote or tab starts with this.
    pub margin: String,
    pub kind: ElementKind<'a>,
}

pub enum ElementKind<'a> {
    Fence {
        info: &'a str,
        code: String,
        is_closed: bool,
    },
    /// The comment has its line to itself.
    Comment(Syntax, &'a str),
    /// Any other line that is not blank, unless it lies inside a longer comment.
    Text,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    Html,
    /// MDX has only this kind of comment, unless a site adds HTML's.
    Jsx,
}

impl Syntax {
    fn marks(self) -> (&'static str, &'static str) {
        match self {
            Self::Html => ("<!--", "-->"),
            Self::Jsx => ("{/*", "*/}"),
        }
    }

    pub fn comment(self, words: &str) -> String {
        let (open, close) = self.marks();
        format!("{open} {words} {close}")
    }

    /// Returns the words of a line that is one comment.
    pub fn read(line: &str) -> Option<(Self, &str)> {
        [Self::Html, Self::Jsx].into_iter().find_map(|syntax| {
            let (open, close) = syntax.marks();
            let (words, rest) = line.trim().strip_prefix(open)?.split_once(close)?;
            rest.is_empty().then(|| (syntax, words.trim()))
        })
    }

    fn left_open_by(line: &str) -> Option<Self> {
        [Self::Html, Self::Jsx].into_iter().find(|syntax| {
            let (open, close) = syntax.marks();
            line.rfind(open)
                .is_some_and(|at| !is_in_code_span(line, at) && !line[at..].contains(close))
        })
    }
}

pub fn is_in_code_span(line: &str, at: usize) -> bool {
    regex!("`+").find_iter(&line[..at]).count() % 2 == 1 && line[at..].contains('`')
}

/// Splits a line into the marks of its lists and quotes, and the rest.
pub fn split_margin(line: &str) -> (&str, &str) {
    let margin = regex!(r"^(?:[ \t>]|(?:[-+*:]|\d{1,9}[.)])[ \t])*").find(line);
    line.split_at(margin.map_or(0, |margin| margin.end()))
}

/// Returns `None` if the line has left a quote that `margin` is in.
pub fn without_margin<'a>(line: &'a str, margin: &str) -> Option<&'a str> {
    margin.chars().try_fold(line, |line, mark| match mark {
        '>' => line.trim_start_matches([' ', '\t']).strip_prefix('>'),
        _ => Some(line.strip_prefix([' ', '\t']).unwrap_or(line)),
    })
}

/// Returns the line end that the text has at this offset, or else the last that it has before.
pub fn line_end_at(text: &str, at: usize) -> &'static str {
    let end = text[at..].find('\n').map(|end| at + end).or_else(|| text.rfind('\n'));
    if end.is_some_and(|end| text[..end].ends_with('\r')) { "\r\n" } else { "\n" }
}

pub fn elements(text: &str) -> Vec<Element<'_>> {
    let preamble = regex!(
        r"^\u{feff}?(?:---[ \t\r]*\n[\w#](?s:.*?)\n(?:---|\.\.\.)[ \t\r]*\n|\+\+\+[ \t\r]*\n(?s:.*?)\n\+\+\+[ \t\r]*\n)?"
    );
    // A page may also start with a rule, and then what follows is no front matter.
    let preamble = preamble.find(text).map(|found| found.as_str());
    let mut next =
        preamble.filter(|own| !own.contains("```") && !own.contains("~~~")).map_or(0, str::len);
    let first = 1 + text[..next].matches('\n').count();
    let located = text[next..].split_inclusive('\n').zip(first..).map(|(whole, number)| {
        next += whole.len();
        (number, next - whole.len(), whole.trim_end_matches(['\r', '\n']))
    });
    let (mut lines, mut elements) = (located.peekable(), Vec::new());
    let mut open_comment: Option<Syntax> = None;
    while let Some((line, start, whole)) = lines.next() {
        let (marks, own) = split_margin(whole);
        let margin = marks.replace(|mark| !matches!(mark, '\t' | '>'), " ");
        let mut range = start + marks.len()..start + whole.len();
        let kind = if let Some((syntax, words)) = Syntax::read(own) {
            open_comment.take_if(|open| *open == syntax);
            ElementKind::Comment(syntax, words)
        } else if let Some(syntax) = open_comment {
            open_comment.take_if(|_| own.contains(syntax.marks().1));
            continue;
        } else if let Some(opener) = Opener::parse(own) {
            let (mut code, mut is_closed) = (String::new(), false);
            while !is_closed
                && let Some(&(_, start, whole)) = lines.peek()
                && let Some(inside) = without_margin(whole, &margin)
            {
                (range.end, is_closed) = (start + whole.len(), opener.is_closed_by(inside));
                code.extend([inside, "\n"].into_iter().filter(|_| !is_closed));
                lines.next();
            }
            ElementKind::Fence { info: opener.info.trim(), code, is_closed }
        } else if own.is_empty() {
            continue;
        } else {
            open_comment = Syntax::left_open_by(own);
            ElementKind::Text
        };
        elements.push(Element { line, range, margin, kind });
    }
    elements
}
