//! Lays text out in columns and margins. The terminal uses this too, with its own measure of width.

/// The function measures how many columns a text takes.
#[derive(Clone, Copy)]
pub struct Layout(pub fn(&str) -> usize);

impl Layout {
    pub fn grid(
        self,
        header: Option<Vec<String>>,
        rows: Vec<Vec<String>>,
        aligns_right: impl Fn(usize) -> bool,
    ) -> String {
        // One long value should not pad every other row.
        const WIDEST: usize = 60;
        let all = || header.iter().chain(&rows);
        let width =
            |column: usize| all().map(|row| self.0(&row[column])).max().unwrap_or(0).min(WIDEST);
        let columns = 0..all().next().map_or(0, Vec::len);
        let layout: Vec<_> = columns.map(|column| (width(column), aligns_right(column))).collect();
        let line = |row: &Vec<String>| {
            let cells: Vec<_> = row
                .iter()
                .zip(&layout)
                .map(|(cell, (width, right))| self.padded(cell, *width, *right))
                .collect();
            format!("{}\n", cells.join(" | ").trim_end())
        };
        let rule: Vec<_> = layout.iter().map(|(width, _)| "-".repeat(*width)).collect();
        let header = header.iter().map(|names| format!("{}{}\n", line(names), rule.join("-+-")));
        header.chain(rows.iter().map(line)).collect()
    }

    pub fn labelled(self, parts: &[(String, String)]) -> String {
        let margin = parts.iter().map(|(label, _)| self.0(label)).max().unwrap_or(0);
        let part = |(label, text): &(String, String)| {
            prefixed(
                text,
                &format!("{} | ", self.padded(label, margin, false)),
                &format!("{:margin$} | ", ""),
            )
        };
        parts.iter().map(part).collect()
    }

    fn padded(self, text: &str, width: usize, aligns_right: bool) -> String {
        let padding = " ".repeat(width.saturating_sub(self.0(text)));
        if aligns_right { padding + text } else { format!("{text}{padding}") }
    }
}

pub fn prefixed(text: &str, first: &str, rest: &str) -> String {
    let prefixes = [first].into_iter().chain(std::iter::repeat(rest));
    let mut prefixed = String::with_capacity(2 * text.len());
    for (line, prefix) in text.lines().map(str::trim_end).zip(prefixes) {
        prefixed.extend([if line.is_empty() { prefix.trim_end() } else { prefix }, line, "\n"]);
    }
    prefixed
}

pub fn indented(text: &str) -> String {
    prefixed(text, "  ", "  ")
}
