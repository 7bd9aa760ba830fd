//! What `.tables` and `.diagram` have in common on every engine.

use unicode_width::UnicodeWidthStr;

use crate::transcript::{Code, Error};

/// Lays names out as the `sqlite3` shell does.
pub fn in_columns(names: &[String]) -> String {
    const SCREEN: usize = 80;
    let widths = |rows: usize| -> Vec<usize> {
        names
            .chunks(rows)
            .map(|column| column.iter().map(|name| name.width()).max().unwrap_or(0))
            .collect()
    };
    let fits =
        |rows: &usize| widths(*rows).iter().map(|width| width + 2).sum::<usize>() <= SCREEN + 2;
    let candidates = (2..=names.len()).map(|columns| names.len().div_ceil(columns));
    let rows = candidates.take_while(fits).last().unwrap_or(names.len());
    let widths = widths(rows.max(1));
    let gap =
        (SCREEN.saturating_sub(widths.iter().sum()) / widths.len().saturating_sub(1).max(1)).min(5);
    let line = |row: usize| {
        let cells = names.iter().skip(row).step_by(rows).zip(&widths);
        let line: String = cells
            .map(|(name, width)| format!("{name}{}", " ".repeat(width + gap - name.width())))
            .collect();
        format!("{}\n", line.trim_end())
    };
    (0..rows).map(line).collect()
}

pub fn nothing_to_draw() -> Error {
    Error::new(Code::Input, "there is no table to draw")
        .hint("`.diagram` matches table names with a LIKE pattern, as in `.diagram order%`")
}
