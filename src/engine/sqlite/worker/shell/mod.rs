//! What the `sqlite3` shell adds to SQLite: its commands, and its ways to print.

mod catalog;
pub mod commands;
mod import;
mod modes;
pub mod switches;

use modes::Style;

/// What the shell remembers about how to show a result.
#[derive(Default)]
pub struct Settings {
    pub style: Style,
    pub shows_changes: bool,
    pub shows_costs: bool,
    /// For the step that is running: how many rows to keep, and whether another follows on its line.
    pub rows: usize,
    pub shares_line: bool,
}
