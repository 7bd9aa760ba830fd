//! Draws the result of `.diagram`: a box for each table, and an arrow for each foreign key.

mod layout;

use maud::{Markup, html};
use unicode_width::UnicodeWidthStr;

use super::Html;
use crate::render::escape;
use crate::render::words::fill;
use crate::transcript::{Table, Value};
use layout::{Link, Point, Port, Size};

const LINE: i32 = 18;
/// A character of the 12-pixel font is this many pixels wide, rounded up.
const CHARACTER: f32 = 7.3;
const PADDING: i32 = 8;

struct Entity {
    name: String,
    columns: Vec<Column>,
}

struct Column {
    name: String,
    detail: String,
    is_key: bool,
}

fn text(value: &Value) -> String {
    escape::line(value.as_bytes().unwrap_or_default())
}

impl Entity {
    fn size(&self) -> Size {
        let lines = self.columns.iter().map(|column| {
            column.name.width() + column.detail.width() + if column.is_key { 4 } else { 2 }
        });
        let characters = lines.fold(self.name.width(), usize::max);
        Size {
            width: (characters as f32 * CHARACTER) as i32 + 2 * PADDING,
            height: LINE * (self.columns.len() as i32 + 1) + 6,
        }
    }
}

/// Returns how far down its box the middle of a column's line is. `None` means the table's name.
fn level(column: Option<usize>) -> i32 {
    column.map_or(LINE / 2 + 1, |index| LINE * (index as i32 + 1) + LINE / 2 + 4)
}

impl Html<'_> {
    pub(super) fn diagram(self, table: &Table) -> Markup {
        let rows: Vec<[String; 7]> = table
            .rows
            .iter()
            .filter_map(|row| row.iter().map(text).collect::<Vec<_>>().try_into().ok())
            .collect();
        let entities: Vec<Entity> = rows
            .chunk_by(|one, other| one[0] == other[0])
            .map(|own| {
                let column = |same: &[[String; 7]]| {
                    let [_, name, kind, key, ..] = &same[0];
                    let outside = same
                        .iter()
                        .map(|row| &row[5])
                        .filter(|to| !to.is_empty() && rows.iter().all(|row| row[0] != **to));
                    Column {
                        name: name.clone(),
                        detail: outside.fold(kind.clone(), |detail, to| format!("{detail} → {to}")),
                        is_key: key != "0",
                    }
                };
                Entity {
                    name: own[0][0].clone(),
                    columns: own.chunk_by(|one, other| one[1] == other[1]).map(column).collect(),
                }
            })
            .collect();
        let port = |table: &str, column: &str| {
            let node = entities.iter().position(|entity| entity.name == table)?;
            Some(Port {
                node,
                level: level(entities[node].columns.iter().position(|own| own.name == column)),
            })
        };
        let references = || rows.iter().filter(|row| !row[5].is_empty());
        // A key of several columns is one arrow.
        let mut seen = std::collections::HashSet::new();
        let links: Vec<_> = references()
            .filter(|row| seen.insert((&row[0], &row[4])))
            .filter_map(|[table, column, .., to_table, to_column]| {
                Some(Link { from: port(table, column)?, to: port(to_table, to_column)? })
            })
            .collect();
        let sizes: Vec<_> = entities.iter().map(Entity::size).collect();
        let drawing = layout::arrange(&sizes, &links);

        let described = |entity: &Entity| {
            let column = |column: &Column| {
                format!(
                    "{}{}",
                    column.name,
                    if column.is_key {
                        format!(" ({})", self.words.primary_key)
                    } else {
                        String::new()
                    }
                )
            };
            format!(
                "{}: {}.",
                entity.name,
                entity.columns.iter().map(column).collect::<Vec<_>>().join(", ")
            )
        };
        let referring = references().map(|[table, column, .., to_table, to_column]| {
            fill(
                self.words.refers,
                &[&format!("{table}.{column}"), &format!("{to_table}.{to_column}")],
            ) + "."
        });
        let alternative =
            entities.iter().map(described).chain(referring).collect::<Vec<_>>().join(" ");
        let Size { width, height } = drawing.size;
        let picture = html! {
            // The picture shrinks a little to fit, and then scrolls.
            svg.sqlite-diagram role="img" aria-label=(alternative) viewBox={ "0 0 " (width) " " (height) }
                style={ "max-width:" (width) "px;min-width:" (width * 3 / 4) "px" } {
                @for (index, route) in drawing.routes.iter().enumerate() { (arrow(route, index)) }
                @for ((entity, size), corner) in entities.iter().zip(&sizes).zip(&drawing.corners) { (frame(entity, *size, *corner)) }
            }
        };
        html! { (self.scroller(self.words.schema, picture)) div.sqlite-note { "◆ " (self.words.primary_key) } }
    }
}

fn frame(entity: &Entity, Size { width, height }: Size, Point { x, y }: Point) -> Markup {
    html! {
        g transform={ "translate(" (x) " " (y) ")" } {
            rect width=(width) height=(height) rx="4" {}
            rect.sqlite-title width=(width) height=(LINE + 2) rx="4" {}
            text.sqlite-key x=(PADDING) y=(level(None) + 4) { (entity.name) }
            @for (index, column) in entity.columns.iter().enumerate() {
                @let baseline = level(Some(index)) + 4;
                text.sqlite-key[column.is_key] x=(PADDING) y=(baseline) { (column.name) @if column.is_key { " ◆" } }
                text.sqlite-type x=(width - PADDING) y=(baseline) { (column.detail) }
            }
        }
    }
}

/// Colours take turns, so that lines which cross can be followed.
fn arrow(route: &[Point], index: usize) -> Markup {
    const COLOURS: [&str; 5] = ["blue", "amber", "green", "violet", "red"];
    let ([start, ..], [.., before, end]) = (route, route) else { return html! {} };
    let mut path = format!("M{} {}", start.x, start.y);
    for pair in route.windows(2) {
        let middle = (pair[0].x + pair[1].x) / 2;
        path += &format!("C{middle} {} {middle} {y} {} {y}", pair[0].y, pair[1].x, y = pair[1].y);
    }
    let back = if before.x < end.x { -8 } else { 8 };
    html! {
        g style={ "color:var(--sq-" (COLOURS[index % COLOURS.len()]) ")" } {
            path.sqlite-link d=(path) {}
            circle cx=(start.x) cy=(start.y) r="3.5" {}
            path d={ "M" (end.x) " " (end.y) "l" (back) " -4v8z" } {}
        }
    }
}
