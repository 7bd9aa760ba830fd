//! Turns a chapter's plain SQL into blocks that run. Text is removed only if it agrees with the
//! real output or, on request, can only be stale output. In any doubt the block stays as it is.

mod examples;
mod grid;
mod lines;
mod passage;
mod pasted;
mod rounds;
mod tables;
mod trial;
mod verdict;

use std::path::Path;

use anyhow::Result;

use examples::Edit;
use rounds::Rounds;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stale {
    Keep,
    Replace,
}

pub struct Adoption {
    pub text: String,
    /// The remarks are sorted by their line numbers.
    pub remarks: Vec<(usize, Remark)>,
    pub converted: usize,
}

pub enum Remark {
    Wrong {
        pasted: String,
        real: String,
    },
    Left(String),
    /// A paragraph leads up to output that is removed.
    LeadIn,
}

pub fn has_plain_sql(text: &str) -> bool {
    !examples::find(text).is_empty()
}

pub fn adopt(path: &Path, text: &str, stale: Stale) -> Result<Adoption> {
    let examples = examples::find(text);
    if examples.is_empty() && has_plain_sql(&text.replace('\r', "\n")) {
        let remark = Remark::Left("mdBook finds no fence where lines end in a bare CR".into());
        return Ok(Adoption { text: text.into(), remarks: vec![(1, remark)], converted: 0 });
    }
    let (conversions, staying) = Rounds::settle(path, text, &examples, stale)?;
    let (converted, mut edits) = (conversions.len(), Vec::new());
    let mut remarks: Vec<_> = staying.into_values().flatten().collect();
    for conversion in conversions.into_values() {
        remarks.extend(conversion.lead_ins.into_iter().map(|line| (line, Remark::LeadIn)));
        remarks.extend(conversion.wrong);
        edits.extend(conversion.edits);
    }
    remarks.sort_by_key(|(line, _)| *line);
    Ok(Adoption { text: edited(text, edits), remarks, converted })
}

fn edited(text: &str, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|(range, _)| range.start);
    let (mut edited, mut copied) = (String::with_capacity(text.len()), 0);
    for (range, new) in edits {
        edited.extend([&text[copied..range.start], &new]);
        copied = range.end;
    }
    edited + &text[copied..]
}
