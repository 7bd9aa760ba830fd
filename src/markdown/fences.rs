//! Finds our fenced blocks, and every line that looks like the start of one but would not run.

use std::borrow::Cow;

use super::{CodeBlock, Outline, Scan, Site, holds};
use crate::problem::{Place, Problem};
use crate::script::{Fence, Found, Kind, Recognition};

const BYTE_ORDER_MARK: char = '\u{feff}';

pub struct Opener<'a> {
    mark: char,
    length: usize,
    pub info: &'a str,
}

impl<'a> Opener<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        let mark = line.chars().next().filter(|c| matches!(c, '`' | '~'))?;
        let info = line.trim_start_matches(mark);
        let length = line.len() - info.len();
        (length >= 3 && !(mark == '`' && info.contains('`'))).then_some(Self { mark, length, info })
    }

    /// Says whether this fence's own end would close `outer`.
    pub fn would_close(&self, outer: &Opener<'_>) -> bool {
        self.mark == outer.mark && self.length >= outer.length
    }

    pub fn is_closed_by(&self, line: &str) -> bool {
        let own = line.trim_start_matches(' ');
        line.len() - own.len() < 4
            && Opener::parse(own)
                .is_some_and(|end| end.info.trim().is_empty() && end.would_close(self))
    }

    fn is_ours(&self) -> bool {
        Kind::recognise(self.info).is_some()
    }
}

/// mdBook drops a chapter's byte order mark but not an included file's, where it would hide a
/// fence on the first line. Each is traded for blanks at the end of the line, so no offset moves.
pub fn without_byte_order_marks(text: &str) -> Cow<'_, str> {
    if !text.contains(BYTE_ORDER_MARK) {
        return text.into();
    }
    let mend = |line: &str| match line.split_once(BYTE_ORDER_MARK) {
        Some((before, after)) if Opener::parse(after).is_some_and(|opener| opener.is_ours()) => {
            let fence = after.trim_end();
            format!("{before}{fence}   {}", &after[fence.len()..])
        }
        _ => line.into(),
    };
    text.split_inclusive('\n').map(mend).collect::<String>().into()
}

pub fn find(outline: &Outline<'_>, scan: &mut Scan) {
    let unclosed = report_strays(outline, scan);
    for block in &outline.code_blocks {
        let Some((recognition, options)) = block.info.as_deref().and_then(Kind::recognise) else {
            continue;
        };
        let line = outline.lines.line_at(block.range.start);
        if unclosed.contains(&block.range.start) {
            continue;
        }
        if !is_closed(outline, block) {
            let help = "close it with a fence as long as this one; in a list or a block quote, \
                every line needs the same indent or `>`, including the lines of an included file";
            scan.problems.push(
                Problem::new(&Place::in_chapter(line), "this fence is never closed").help(help),
            );
            continue;
        }
        let lines =
            block.text.lines().flat_map(|line| [line.trim_start_matches(BYTE_ORDER_MARK), "\n"]);
        let fence = Fence { line, recognition, options: options.into(), text: lines.collect() };
        let end = block.range.start + outline.text[block.range.clone()].trim_end().len();
        scan.sites.push(Site { range: block.range.start..end, found: Some(Found::Fence(fence)) });
    }
}

fn is_closed(outline: &Outline<'_>, block: &CodeBlock) -> bool {
    outline.text[block.text_end.min(block.range.end)..block.range.end].contains(['`', '~'])
}

/// Reports each of our opening fences that opens nothing, unless it is plainly quoted. Returns the
/// offsets of the unclosed blocks that swallowed such a fence.
fn report_strays(outline: &Outline<'_>, scan: &mut Scan) -> Vec<usize> {
    let mut unclosed = Vec::new();
    let mut next = 0;
    for line in outline.text.split_inclusive(['\n', '\r']) {
        next += line.len();
        // Quote marks, list marks or a tag can stand before a fence on its line.
        let fence = line.find(['`', '~']).map(|at| line.split_at(at));
        let is_margin = |before: &str| {
            before.chars().all(|c| c.is_ascii_digit() || c.is_whitespace() || ">-+*.):".contains(c))
                || before.trim_end().ends_with('>')
        };
        let Some((_, fence)) = fence.filter(|(before, _)| is_margin(before)) else { continue };
        let Some(opener) = Opener::parse(fence) else { continue };
        let at = next - fence.len();
        let Some((Recognition::Exact(kind) | Recognition::NearMiss(kind), _)) =
            Kind::recognise(opener.info)
        else {
            continue;
        };
        let mut place = Place::in_chapter(outline.lines.line_at(at));
        let (why, help) = match outline.code_block_at(at) {
            Some(block) if block.info.is_none() => (
                "is indented too far",
                "indent it less; to show it as an example, put it inside a longer fence",
            ),
            Some(block) if block.range.start == at => continue,
            Some(block) => {
                let outer = Opener::parse(
                    outline.text[block.range.clone()].lines().next().unwrap_or_default(),
                );
                let would_close = outer.is_some_and(|outer| opener.would_close(&outer));
                if (is_closed(outline, block) && !would_close)
                    || unclosed.last() == Some(&block.range.start)
                {
                    continue;
                }
                unclosed.push(block.range.start);
                place.line = outline.lines.line_at(block.range.start);
                let title = format!(
                    "this fence is never closed, so the `{}` block below it would not run",
                    kind.name()
                );
                scan.problems.push(
                    Problem::new(&place, title)
                        .help("close this fence; to show the block as an example, make this fence longer than the block's"),
                );
                continue;
            }
            None if holds(&outline.comments, at) => continue,
            // mdBook's parser finds no fences in such a file.
            None if line.ends_with('\r') && !outline.text[next..].starts_with('\n') => {
                ("has a bare CR for a line end", "save the file with LF or CRLF line ends")
            }
            None if holds(&outline.html_blocks, at) => (
                "is part of the HTML above it",
                "put a blank line above the fence, and close any comment",
            ),
            None => (
                "is part of a paragraph",
                "start it on a line of its own, indented like the text above it",
            ),
        };
        scan.problems.push(
            Problem::new(
                &place,
                format!("this `{}` block would not run, because it {why}", kind.name()),
            )
            .help(help),
        );
    }
    unclosed
}
