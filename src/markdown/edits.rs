//! Changes parts of a text, and follows its lines through the change.

use std::ops::Range;

/// An edit puts the text in the place of the range.
pub type Edit = (Range<usize>, String);

/// The edits must not overlap.
pub fn edited(text: &str, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    let (mut edited, mut copied) = (String::with_capacity(text.len()), 0);
    for (range, new) in edits {
        edited.extend([&text[copied..range.start], &new]);
        copied = range.end;
    }
    edited + &text[copied..]
}

/// Each pair is the line at which an edit ends, before and after the edits.
pub struct Renumbering(Vec<(usize, usize)>);

impl Renumbering {
    pub fn new(text: &str, edits: &[Edit]) -> Self {
        let mut edits = Vec::from_iter(edits);
        edits.sort_by_key(|(range, _)| (range.start, range.end));
        let line_ends = |text: &str| text.matches('\n').count();
        let (mut copied, mut before, mut after) = (0, 1, 1);
        let end = |(range, new): &Edit| {
            before += line_ends(&text[copied..range.end]);
            after += line_ends(&text[copied..range.start]) + line_ends(new);
            copied = range.end;
            (before, after)
        };
        Self(edits.into_iter().map(end).collect())
    }

    pub fn line_after(&self, line: usize) -> usize {
        let above = self.0[..self.0.partition_point(|(before, _)| *before <= line)].last();
        above.map_or(line, |(before, after)| after + line - before)
    }
}
