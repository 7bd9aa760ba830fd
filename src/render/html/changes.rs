//! Draws the result of `.diff`. Each kind of change has a word and a sign, as well as a colour.

use maud::{Markup, html};

use super::Html;
use super::result::icon;
use crate::render::escape;
use crate::transcript::{RowChange, Table, Value};

impl Html<'_> {
    pub(super) fn changes(self, table: &Table) -> Markup {
        let row = |index: usize, cells: &[Value]| {
            let (class, sign, word, old) = match RowChange::of(cells)? {
                RowChange::Before => return None,
                RowChange::Added => ("sqlite-added", "+", self.words.added, cells),
                RowChange::Removed => ("sqlite-removed", "−", self.words.removed, cells),
                RowChange::After => (
                    "sqlite-changed",
                    "~",
                    self.words.changed,
                    table.rows.get(index.checked_sub(1)?)?.as_slice(),
                ),
            };
            Some(html! {
                tr.(class) {
                    th scope="row" { (icon(sign)) (word) }
                    @for (old, new) in old.iter().zip(cells).skip(1) {
                        td.sqlite-number[new.is_number()] {
                            @if old == new { (self.value(new, None)) }
                            @else { del { (self.value(old, None)) } " → " ins { (self.value(new, None)) } }
                        }
                    }
                }
            })
        };
        let markup = html! {
            table.sqlite-table.sqlite-changes {
                thead { tr { td {} @for name in table.columns.iter().skip(1) { th scope="col" { (escape::line(name)) } } } }
                tbody { @for row in table.rows.iter().enumerate().filter_map(|(index, cells)| row(index, cells)) { (row) } }
            }
        };
        self.scroller(self.words.result, markup)
    }
}
