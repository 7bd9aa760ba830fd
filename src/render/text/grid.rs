//! Text in aligned columns.

use unicode_width::UnicodeWidthStr;

use super::Text;

impl Text<'_> {
    pub(super) fn grid(
        &self,
        header: Option<Vec<String>>,
        rows: Vec<Vec<String>>,
        aligns_right: impl Fn(usize) -> bool,
    ) -> String {
        // One long value should not pad every other row.
        const WIDEST: usize = 60;
        let all = || header.iter().chain(&rows);
        let columns = 0..all().next().map_or(0, Vec::len);
        let layout: Vec<_> = columns
            .map(|column| {
                (
                    all().map(|row| self.width(&row[column])).max().unwrap_or(0).min(WIDEST),
                    aligns_right(column),
                )
            })
            .collect();
        let line = |row: &Vec<String>| {
            let cells: Vec<_> = row
                .iter()
                .zip(&layout)
                .map(|(cell, (width, right))| self.padded(cell, *width, *right))
                .collect();
            format!("{}\n", cells.join(" | ").trim_end())
        };
        let rule: Vec<_> = layout.iter().map(|(width, _)| "-".repeat(*width)).collect();
        header
            .iter()
            .map(|names| format!("{}{}\n", line(names), rule.join("-+-")))
            .chain(rows.iter().map(line))
            .collect()
    }

    /// Display widths change with Unicode's tables, and a snapshot must not.
    pub(super) fn width(&self, text: &str) -> usize {
        if self.is_exact { text.chars().count() } else { text.width() }
    }

    pub(super) fn padded(&self, text: &str, width: usize, aligns_right: bool) -> String {
        let padding = " ".repeat(width.saturating_sub(self.width(text)));
        if aligns_right { padding + text } else { format!("{text}{padding}") }
    }
}
