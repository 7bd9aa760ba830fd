//! Compares the outputs that a document holds with the real ones, and writes those in.

use regex::regex;

use super::Renewal;
use crate::chapter::review::Baseline;
use crate::chapter::{Finding, ItemResult, Product};
use crate::markdown::marked::{END_OF_OUTPUT, MarkedBlock, OUTPUT};
use crate::markdown::{Edit, plain};
use crate::problem::{Detail, Problem};
use crate::render::Words;
use crate::render::document::{self, Shown};
use crate::script::Item;

pub struct Outputs<'a> {
    blocks: &'a [MarkedBlock],
    words: &'a Words,
    /// Each of these blocks has run without a problem, and comes with its output.
    real: Vec<(&'a MarkedBlock, String)>,
}

/// Editors strip the blanks at the ends of lines.
fn trimmed(output: &str) -> String {
    output.trim_end().lines().flat_map(|line| [line.trim_end(), "\n"]).collect()
}

/// Another version in the stamp is no drift.
fn without_versions(output: &str, has_stamp: bool) -> String {
    let last_line = output.trim_end().rfind('\n').filter(|_| has_stamp);
    let (results, stamp) = output.split_at(last_line.unwrap_or(output.len()));
    results.to_owned() + &regex!(r"(\pL) \d+\.[^\s,]+").replace_all(stamp, "$1")
}

impl<'a> Outputs<'a> {
    pub fn new(blocks: &'a [MarkedBlock], words: &'a Words) -> Self {
        Self { blocks, words, real: Vec::new() }
    }

    pub fn block_at(&self, fence_line: usize) -> Option<&'a MarkedBlock> {
        let index = self.blocks.binary_search_by_key(&fence_line, |block| block.fence_line);
        Some(&self.blocks[index.ok()?])
    }

    pub fn edits(&self, text: &str, renewal: Renewal) -> Vec<Edit> {
        let edit = |(block, real): &(&MarkedBlock, String)| -> Option<Edit> {
            let fence = document::fenced(real);
            let (range, margin, lines) = match &block.output {
                Some(held) if trimmed(&held.text) == *real => return None,
                Some(held) if renewal == Renewal::OnlyEmpty && !held.text.is_empty() => {
                    return None;
                }
                Some(held) => (held.inside.clone(), &held.margin, fence),
                None => {
                    let [opening, closing] =
                        [OUTPUT, END_OF_OUTPUT].map(|words| block.syntax.comment(words));
                    let end = block.range.end;
                    (end..end, &block.margin, format!("{opening}\n{fence}{closing}"))
                }
            };
            let line_end = plain::line_end_at(text, range.start);
            let line = |line| format!("{line_end}{}", format!("{margin}{line}").trim_end());
            Some((range, lines.lines().map(line).collect()))
        };
        self.real.iter().filter_map(edit).collect()
    }
}

impl<'a> Baseline<'a> for Outputs<'_> {
    fn compare(&mut self, item: &'a Item, result: &ItemResult) -> Vec<(Finding, Problem)> {
        let (Item::Block(block), Product::Block(runs), Some(marked)) =
            (item, &result.product, self.block_at(item.place().line))
        else {
            return Vec::new();
        };
        let Shown { text, has_stamp } = match block.options.hide_output {
            true => Shown::default(),
            false => document::output(runs, block.options.sqlite.as_ref(), self.words),
        };
        let now = trimmed(&text);
        self.real.push((marked, now.clone()));
        let recorded = marked.output.as_ref().map(|held| trimmed(&held.text));
        let (finding, title) = match recorded.as_deref() {
            Some(held)
                if without_versions(held, has_stamp) == without_versions(&now, has_stamp) =>
            {
                return Vec::new();
            }
            None | Some("") => (Finding::Unrecorded, "this block has no output in the file yet"),
            Some(_) => (Finding::Drift, "the output of this block has changed"),
        };
        let diff = Detail::Diff { recorded: recorded.unwrap_or_default(), now };
        vec![(finding, Problem::new(&block.place, title).detail(diff))]
    }

    fn holds_output_of(&self, item: &Item) -> bool {
        self.block_at(item.place().line).is_some_and(|block| block.output.is_some())
    }
}
