//! Draws the shell's tables as text for a file. The page draws its own tables.

use unicode_width::UnicodeWidthStr;

use crate::transcript::Table;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frame {
    Box,
    Column,
    Markdown,
    Table,
}

pub fn draw(table: &Table, frame: Frame) -> String {
    let text = |value: &crate::transcript::Value| {
        value.to_text().or_else(|| table.null_text.clone()).unwrap_or_default()
    };
    let rows: Vec<Vec<String>> =
        table.rows.iter().map(|row| row.iter().map(text).collect()).collect();
    let set_width = |column: usize| table.widths.get(column).copied().unwrap_or(0);
    let width = |column: usize| {
        let widths = rows.iter().chain([&table.columns]).map(|row| row[column].width());
        widths.fold(set_width(column).unsigned_abs().into(), usize::max)
    };
    let widths: Vec<usize> = (0..table.columns.len()).map(width).collect();
    let [left, between, right] = match frame {
        Frame::Box => ["│ ", " │ ", " │"],
        Frame::Column => ["", "  ", ""],
        Frame::Markdown | Frame::Table => ["| ", " | ", " |"],
    };
    // `share` is how many halves of a cell's spare room go before its text.
    let line = |row: &[String], share: &dyn Fn(usize) -> usize| {
        let cell = |(column, text): (usize, &String)| {
            let spare = widths[column] - text.width();
            let before = spare * share(column) / 2;
            format!("{}{text}{}", " ".repeat(before), " ".repeat(spare - before))
        };
        let cells: Vec<_> = row.iter().enumerate().map(cell).collect();
        format!("{}\n", format!("{left}{}{right}", cells.join(between)).trim_end())
    };
    let rule = |[left, fill, between, right]: [&str; 4]| {
        let margin = if frame == Frame::Column { 0 } else { 2 };
        let cells: Vec<_> = widths.iter().map(|width| fill.repeat(width + margin)).collect();
        format!("{left}{}{right}\n", cells.join(between))
    };
    let plain = ["+", "-", "+", "+"];
    let (top, middle, bottom) = match frame {
        Frame::Box => {
            (rule(["╭", "─", "┬", "╮"]), rule(["╞", "═", "╪", "╡"]), rule(["╰", "─", "┴", "╯"]))
        }
        Frame::Column => (String::new(), rule(["", "-", "  ", ""]), String::new()),
        Frame::Markdown => (String::new(), rule(["|", "-", "|", "|"]), String::new()),
        Frame::Table => (rule(plain), rule(plain), rule(plain)),
    };
    let header =
        if table.hide_header { String::new() } else { line(&table.columns, &|_| 1) + &middle };
    let body = rows.iter().zip(&table.rows).map(|(row, values)| {
        line(row, &|column| if values[column].is_number() || set_width(column) < 0 { 2 } else { 0 })
    });
    if rows.is_empty() {
        String::new()
    } else {
        top + &header + &body.collect::<String>() + &bottom
    }
}
