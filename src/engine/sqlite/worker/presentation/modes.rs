//! The text modes, byte for byte as the `sqlite3` 3.53 shell prints them.

use unicode_width::UnicodeWidthStr;

use super::drawing::{Frame, draw};
use crate::engine::sqlite::ffi::statement::Explain;
use crate::engine::sqlite::worker::query::quote_if_needed;
use crate::problem::suggest;
use crate::script::Mistake;
use crate::transcript::{Output, PlanNode, Table, Value};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// The page draws a table, and a file gets a list.
    #[default]
    Unset,
    Table(Frame),
    Text(TextMode),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextMode {
    List,
    Csv,
    Tabs,
    Json,
    Line,
    Quote,
    Insert,
}

const MODES: [(&str, Mode); 11] = [
    ("box", Mode::Table(Frame::Box)),
    ("column", Mode::Table(Frame::Column)),
    ("markdown", Mode::Table(Frame::Markdown)),
    ("table", Mode::Table(Frame::Table)),
    ("csv", Mode::Text(TextMode::Csv)),
    ("insert", Mode::Text(TextMode::Insert)),
    ("json", Mode::Text(TextMode::Json)),
    ("line", Mode::Text(TextMode::Line)),
    ("list", Mode::Text(TextMode::List)),
    ("quote", Mode::Text(TextMode::Quote)),
    ("tabs", Mode::Text(TextMode::Tabs)),
];

impl Mode {
    pub fn named(word: &str) -> Result<Self, Mistake> {
        let exact =
            MODES.iter().find(|(name, _)| *name == word || word.strip_suffix('s') == Some(name));
        let mut begun = MODES.iter().filter(|(name, _)| name.starts_with(word));
        let mode = exact.or_else(|| begun.next().filter(|_| begun.next().is_none()));
        mode.map(|(_, mode)| *mode).ok_or_else(|| {
            Mistake(
                format!("the mode `{word}` is not supported"),
                suggest(word, MODES.map(|(name, _)| name)),
            )
        })
    }
}

pub struct Style {
    mode: Mode,
    /// While this is `None`, tables have headers and text modes do not.
    pub headers: Option<bool>,
    pub null_text: Option<String>,
    pub import_separator: u8,
    /// The first separator goes between columns, and the second after each row.
    separators: (Option<String>, Option<String>),
    /// `.mode insert` names this table.
    table: String,
    pub widths: Vec<i16>,
}

impl Default for Style {
    fn default() -> Self {
        Self {
            mode: Mode::Unset,
            headers: None,
            null_text: None,
            import_separator: b',',
            separators: (None, None),
            table: String::new(),
            widths: Vec::new(),
        }
    }
}

impl Style {
    pub fn set_separators(&mut self, column: String, row: Option<String>) {
        if let [byte] = column.as_bytes() {
            self.import_separator = *byte;
        }
        self.separators = (Some(column), row.or(self.separators.1.take()));
    }

    pub fn take_as_text(&self, output: &mut Output) -> Vec<u8> {
        let plan = std::mem::take(&mut output.plan);
        let plan = if plan.is_empty() { String::new() } else { PlanNode::draw(&plan) };
        let table = output.table.take().filter(|table| !table.printed && !table.rows.is_empty());
        let table = table.map(|table| match self.mode {
            Mode::Table(frame) => draw(&table, frame).into(),
            _ => self.separated(&table, TextMode::List),
        });
        [plan.into(), table.unwrap_or_default(), std::mem::take(&mut output.text)].concat()
    }

    fn column_separator(&self, mode: TextMode) -> Vec<u8> {
        self.separators.0.clone().map_or_else(|| vec![separator(mode)], String::into_bytes)
    }

    pub fn set_mode(&mut self, mode: Mode, table: Option<&str>) {
        (self.mode, self.table) = (mode, table.unwrap_or("tab").into());
        (self.null_text, self.separators) = (None, (None, None));
        if let Mode::Text(
            mode @ (TextMode::List | TextMode::Csv | TextMode::Tabs | TextMode::Quote),
        ) = mode
        {
            self.import_separator = separator(mode);
        }
    }

    /// Bytecode is shown as a table in every mode.
    pub fn present(&self, mut table: Table, explain: Explain, output: &mut Output) {
        match self.mode {
            Mode::Text(mode) if explain == Explain::No => {
                table.printed = true;
                output.text = match mode {
                    _ if table.rows.is_empty() => Vec::new(),
                    TextMode::Json => self.json(&table),
                    TextMode::Line => self.lines(&table),
                    TextMode::Insert => self.inserts(&table),
                    _ => self.separated(&table, mode),
                };
            }
            _ => {
                table.hide_header = self.headers == Some(false);
                table.null_text.clone_from(&self.null_text);
                table.widths.clone_from(&self.widths);
            }
        }
        output.table = Some(table);
    }

    fn separated(&self, table: &Table, mode: TextMode) -> Vec<u8> {
        let names: Vec<_> =
            table.columns.iter().map(|name| Value::Text(name.clone().into())).collect();
        let header = (self.headers == Some(true)).then_some(&names);
        let line = |row: &Vec<Value>| {
            let cells: Vec<_> = row.iter().map(|value| self.cell(value, mode)).collect();
            let end = self.separators.1.as_deref().unwrap_or(if mode == TextMode::Csv {
                "\r\n"
            } else {
                "\n"
            });
            wrap("", &cells.join(self.column_separator(mode).as_slice()), end)
        };
        header.into_iter().chain(&table.rows).flat_map(line).collect()
    }

    fn inserts(&self, table: &Table) -> Vec<u8> {
        let mut target = quote_if_needed(&self.table);
        if self.headers == Some(true) {
            target += &format!(
                "({})",
                table
                    .columns
                    .iter()
                    .map(|name| quote_if_needed(name))
                    .collect::<Vec<_>>()
                    .join(",")
            );
        }
        table.rows.iter().flat_map(|row| insert(&target, row)).collect()
    }

    fn json(&self, table: &Table) -> Vec<u8> {
        let object = |row: &Vec<Value>| {
            let member = |(name, value): (&String, &Value)| {
                [json_string(name.as_bytes()), self.cell(value, TextMode::Json)].join(&b':')
            };
            wrap(
                "{",
                &table.columns.iter().zip(row).map(member).collect::<Vec<_>>().join(&b','),
                "}",
            )
        };
        wrap("[", &table.rows.iter().map(object).collect::<Vec<_>>().join(b",\n".as_slice()), "]\n")
    }

    fn lines(&self, table: &Table) -> Vec<u8> {
        let width = table.columns.iter().map(|name| name.width()).max().unwrap_or(0);
        let separator = self.separators.0.as_deref().unwrap_or(": ");
        let continuation = format!("\n{}", " ".repeat(width + separator.width()));
        let line = |(name, value): (&String, &Value)| {
            let cell = self.cell(value, TextMode::Line);
            let cell =
                replace(cell.strip_suffix(b"\n").unwrap_or(&cell), b'\n', continuation.as_bytes());
            wrap(&format!("{}{name}{separator}", " ".repeat(width - name.width())), &cell, "\n")
        };
        let record =
            |row: &Vec<Value>| table.columns.iter().zip(row).flat_map(line).collect::<Vec<u8>>();
        table.rows.iter().map(record).collect::<Vec<_>>().join(&b'\n')
    }

    fn cell(&self, value: &Value, mode: TextMode) -> Vec<u8> {
        let Some(bytes) = value.as_bytes() else {
            return match (mode, self.null_text.as_deref()) {
                (TextMode::Json, _) => "null",
                (_, Some(text)) => text,
                (TextMode::Quote, None) => "NULL",
                (_, None) => "",
            }
            .into();
        };
        // The shell is written in C, and stops at a NUL.
        let text = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
        match (mode, value) {
            _ if value.is_number() => text.into(),
            (TextMode::Json, Value::Blob(blob)) => wrap(
                "\"",
                blob.iter().map(|byte| format!("\\u{byte:04x}")).collect::<String>().as_bytes(),
                "\"",
            ),
            (TextMode::Json, _) => json_string(text),
            (TextMode::Quote | TextMode::Insert, Value::Blob(_)) => sql_literal(value),
            (TextMode::Quote | TextMode::Insert, _) => sql_string(text),
            (TextMode::Csv | TextMode::Tabs, _) => {
                caret_controls(&csv_field(text, &self.column_separator(mode)))
            }
            (TextMode::List | TextMode::Line, _) => caret_controls(text),
        }
    }
}

fn separator(mode: TextMode) -> u8 {
    match mode {
        TextMode::List => b'|',
        TextMode::Tabs => b'\t',
        _ => b',',
    }
}

fn wrap(before: &str, bytes: &[u8], after: &str) -> Vec<u8> {
    [before.as_bytes(), bytes, after.as_bytes()].concat()
}

fn replace(bytes: &[u8], old: u8, new: &[u8]) -> Vec<u8> {
    bytes.split(|&byte| byte == old).collect::<Vec<_>>().join(new)
}

fn csv_field(text: &[u8], separator: &[u8]) -> Vec<u8> {
    let is_special = |&byte: &u8| {
        byte <= b' ' || byte >= 0x7f || [b'"', b'\''].contains(&byte) || separator.contains(&byte)
    };
    if text.is_empty() || text.iter().any(is_special) {
        wrap("\"", &replace(text, b'"', b"\"\""), "\"")
    } else {
        text.into()
    }
}

fn caret_controls(text: &[u8]) -> Vec<u8> {
    let mut shown = Vec::with_capacity(text.len());
    for (index, &byte) in text.iter().enumerate() {
        match byte {
            b'\r' if text.get(index + 1) == Some(&b'\n') => shown.push(byte),
            b'\t' | b'\n' | b' '.. => shown.push(byte),
            _ => shown.extend([b'^', byte + 0x40]),
        }
    }
    shown
}

fn escaped(text: &[u8], escape: impl Fn(u8) -> Option<&'static str>) -> Vec<u8> {
    let spell = |&byte: &u8| match escape(byte) {
        Some(spelling) => spelling.into(),
        None if byte < b' ' => format!("\\u{byte:04x}").into(),
        None => vec![byte],
    };
    text.iter().flat_map(spell).collect()
}

fn json_string(text: &[u8]) -> Vec<u8> {
    let escape = |byte| match byte {
        b'"' => Some("\\\""),
        b'\\' => Some("\\\\"),
        8 => Some("\\b"),
        b'\t' => Some("\\t"),
        b'\n' => Some("\\n"),
        12 => Some("\\f"),
        b'\r' => Some("\\r"),
        _ => None,
    };
    wrap("\"", &escaped(text, escape), "\"")
}

fn sql_string(text: &[u8]) -> Vec<u8> {
    let text = replace(text, b'\'', b"''");
    if text.iter().any(|&byte| byte < b' ') {
        wrap("unistr('", &escaped(&text, |byte| (byte == b'\\').then_some("\\\\")), "')")
    } else {
        wrap("'", &text, "'")
    }
}

fn sql_literal(value: &Value) -> Vec<u8> {
    match value {
        Value::Null => "NULL".into(),
        Value::Real(number, _) if number.is_infinite() => {
            format!("{}9.0e+999", if *number < 0.0 { "-" } else { "" }).into()
        }
        Value::Integer(_) | Value::Real(..) => value.as_bytes().unwrap_or_default().into(),
        Value::Text(text) => sql_string(text),
        Value::Blob(blob) => format!("x'{}'", hex::encode(blob)).into(),
    }
}

pub fn insert(target: &str, row: &[Value]) -> Vec<u8> {
    wrap(
        &format!("INSERT INTO {target} VALUES("),
        &row.iter().map(sql_literal).collect::<Vec<_>>().join(&b','),
        ");\n",
    )
}
