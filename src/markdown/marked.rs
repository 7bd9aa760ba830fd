//! Finds the blocks that a comment marks, and the comments that hold their output.

use std::ops::Range;

use regex::regex;

use super::fences::Opener;
use super::plain::{self, Element, ElementKind, Syntax};
use super::{Scan, Site};
use crate::problem::{Place, Problem};
use crate::script::{Fence, Found, Kind, Recognition};

pub const OUTPUT: &str = "sql-output";
pub const END_OF_OUTPUT: &str = "/sql-output";

pub struct MarkedBlock {
    pub comment_line: usize,
    pub fence_line: usize,
    /// The range runs from the comment to the end of the fence.
    pub range: Range<usize>,
    pub syntax: Syntax,
    pub margin: String,
    pub output: Option<Output>,
}

impl MarkedBlock {
    pub fn end(&self) -> usize {
        self.output.as_ref().map_or(self.range.end, |output| output.inside.end)
    }
}

pub struct Output {
    /// The range runs from the end of the first comment to the start of the second one's line end.
    pub inside: Range<usize>,
    pub margin: String,
    /// This is the text of the fence between the comments, or else all that stands there.
    pub text: String,
}

#[derive(Default)]
pub struct Marked {
    pub blocks: Vec<MarkedBlock>,
    /// The scan has a site for each of the blocks.
    pub scan: Scan,
    /// An `sql` fence with no mark has followed the last block.
    is_past_other_sql: bool,
}

pub fn find(text: &str) -> Marked {
    let (mut marked, elements) = (Marked::default(), plain::elements(text));
    let mut rest = &elements[..];
    while let Some(element) = rest.split_off_first() {
        let problem = match element.kind {
            ElementKind::Comment(_, OUTPUT) => marked.take_output(text, element, &mut rest).err(),
            ElementKind::Comment(_, END_OF_OUTPUT) => Some(
                problem(element, "this comment closes an output that has no opening comment")
                    .help(format!("put a `{OUTPUT}` comment above the output")),
            ),
            ElementKind::Comment(syntax, words) => {
                marked.take_block(element, syntax, words, &mut rest).err()
            }
            ElementKind::Fence { info, ref code, is_closed } => {
                marked.is_past_other_sql |= info.split_whitespace().next() == Some("sql");
                stray_fence(text, element, info, code, is_closed)
            }
            ElementKind::Text => stray_comment(text, element),
        };
        marked.scan.problems.extend(problem);
    }
    marked
}

fn problem(element: &Element<'_>, title: impl Into<String>) -> Problem {
    Problem::new(&Place::in_chapter(element.line), title)
}

fn marks_block(words: &str) -> bool {
    matches!(Kind::recognise(words), Some((Recognition::Exact(_), _)))
}

impl Marked {
    fn take_block(
        &mut self,
        comment: &Element<'_>,
        syntax: Syntax,
        words: &str,
        rest: &mut &[Element<'_>],
    ) -> Result<(), Problem> {
        // An author's own comment may speak of a kind of block further on.
        let first_words = regex!(r"^\S*\s*\S*").find(words).map_or("", |found| found.as_str());
        let Some((recognition, options)) = Kind::recognise(first_words).and(Kind::recognise(words))
        else {
            return Ok(());
        };
        let Some(fence @ Element { kind: ElementKind::Fence { code, is_closed, .. }, .. }) =
            rest.first()
        else {
            return match recognition {
                Recognition::NearMiss(_) => Ok(()),
                Recognition::Exact(_) => {
                    Err(problem(comment, "this comment is not followed by a fenced block")
                        .help("put it directly above the block's fence"))
                }
            };
        };
        rest.split_off_first();
        let swallows = |line| Syntax::read(line).is_some_and(|(_, words)| words == OUTPUT);
        if !is_closed || code.lines().any(swallows) {
            return Err(problem(fence, "this fence is never closed")
                .help("close it with a fence of the same length and indentation"));
        }
        let (line, range) = (fence.line, comment.range.start..fence.range.end);
        let found = Fence { line, recognition, options: options.into(), text: code.clone() };
        self.scan.sites.push(Site { range: range.clone(), found: Some(Found::Fence(found)) });
        self.is_past_other_sql = false;
        self.blocks.push(MarkedBlock {
            comment_line: comment.line,
            fence_line: line,
            range,
            syntax,
            margin: fence.margin.clone(),
            output: None,
        });
        Ok(())
    }

    fn take_output(
        &mut self,
        text: &str,
        opening: &Element<'_>,
        rest: &mut &[Element<'_>],
    ) -> Result<(), Problem> {
        // Stopping at any comment of ours keeps a lost end from taking the author's text with it.
        let is_ours = |element: &Element<'_>| {
            matches!(element.kind, ElementKind::Comment(_, words)
                if [OUTPUT, END_OF_OUTPUT].contains(&words) || marks_block(words))
        };
        let (inside, after) = rest.split_at(rest.iter().position(is_ours).unwrap_or(rest.len()));
        let [closing @ Element { kind: ElementKind::Comment(_, END_OF_OUTPUT), .. }, after @ ..] =
            after
        else {
            return Err(problem(opening, "this output has no closing comment").help(format!(
                "close any fence in the output, and put a `{END_OF_OUTPUT}` comment below it"
            )));
        };
        *rest = after;
        let Some(block) = self
            .blocks
            .last_mut()
            .filter(|block| block.output.is_none() && !self.is_past_other_sql)
        else {
            return Err(problem(opening, "this output belongs to no block")
                .help("mark the block above it with a `sql-run` comment, or delete the output"));
        };
        let above = &text[..text[..closing.range.start].rfind('\n').unwrap_or_default()];
        block.output = Some(Output {
            inside: opening.range.end..above.trim_end_matches('\r').len(),
            margin: opening.margin.clone(),
            text: match inside {
                [Element { kind: ElementKind::Fence { code, is_closed: true, .. }, .. }] => {
                    code.clone()
                }
                _ => inside.iter().flat_map(|own| [&text[own.range.clone()], "\n"]).collect(),
            },
        });
        Ok(())
    }
}

/// Reports a fence that is written as in a book, or that a missing end makes swallow a block.
fn stray_fence(
    text: &str,
    fence: &Element<'_>,
    info: &str,
    code: &str,
    is_closed: bool,
) -> Option<Problem> {
    if let Some((Recognition::Exact(kind), _)) = Kind::recognise(info) {
        let (name, language) = (kind.name(), kind.language());
        let title = format!("outside a book, a `{name}` fence would not run");
        let comment = Syntax::Html.comment(info);
        return Some(
            problem(fence, title)
                .help(format!("write `{comment}` above a plain `{language}` fence")),
        );
    }
    let first_line = code.lines().next().filter(|_| info.starts_with("sql")).and_then(Syntax::read);
    if regex!(r"[\s-]sql-(?:run|race)\b").is_match(info)
        || first_line.is_some_and(|(_, words)| marks_block(words))
    {
        return Some(
            problem(fence, "this block would not run").help(
                "mark it with a comment on the line above the fence, as in `<!-- sql-run -->`",
            ),
        );
    }
    let outer = Opener::parse(text[fence.range.clone()].lines().next()?)?;
    let is_mark = |line: &str| Syntax::read(line).is_some_and(|(_, words)| marks_block(words));
    let mut lines = text[fence.range.clone()].lines().skip(1).map(plain::split_margin);
    let (margin, _) = lines.by_ref().find(|(_, line)| is_mark(line))?;
    let inner = lines.find(|(_, line)| !line.is_empty()).and_then(|(_, line)| Opener::parse(line));
    // The end of a list item closes a fence too.
    let has_left_item = margin.len() < fence.margin.len();
    (!is_closed || has_left_item || inner.is_some_and(|inner| inner.would_close(&outer))).then(
        || {
            problem(fence, "this fence is never closed, so the marked block below it would not run")
                .help("close this fence; to show the block as an example, make this fence longer than the block's")
        },
    )
}

fn stray_comment(text: &str, element: &Element<'_>) -> Option<Problem> {
    let ours = regex!(
        r"(?i)(?:<![-–—]+|(?:\{\s*)?/\*|\]: *(?:#|<>) *[(\x22])\s*/?(?:sql-(?:run|race|bench|output)|python-run|sh-run)\b"
    );
    let own = &text[element.range.clone()];
    // A comment's first word may be on its second line.
    let next_lines = text[element.range.end..].split_inclusive('\n').take(2).map(str::len);
    let onward = &text[element.range.start..element.range.end + next_lines.sum::<usize>()];
    let mut found = ours.find_iter(onward).take_while(|found| found.start() < own.len());
    let found =
        found.find(|found| own.contains('\r') || !plain::is_in_code_span(own, found.start()))?;
    let help = match own.contains('\r') {
        true => "save the file with LF or CRLF line ends, in place of a bare CR",
        false => "write it as `<!-- sql-run -->` or `{/* sql-run */}`, alone on one line",
    };
    Some(problem(element, "this comment would have no effect").focus(found.as_str()).help(help))
}
