//! What one step gave: rows, text, a plan, an error.

use super::{Text, note};
use crate::render::escape;
use crate::transcript::{Error, Output, PlanNode, Step, Table, Trace, Value};

impl Text<'_> {
    pub fn result(&self, trace: &Trace, step: &Step) -> String {
        let verdict = self
            .words
            .verdict(step)
            .into_iter()
            .chain(self.words.cause(trace, step))
            .collect::<Vec<_>>();
        let mut text = if verdict.is_empty() { String::new() } else { note(&verdict.join(": ")) };
        text += &self.output(&step.output);
        text.extend(step.is_true_assertion().then(|| note(self.words.holds_true)));
        text.extend(step.ending.map(|ending| note(&self.words.ending(ending))));
        text
    }

    fn output(&self, output: &Output) -> String {
        let mut text = String::new();
        // Text loses the types, so a snapshot holds the table as well.
        let table = output.table.as_ref().filter(|table| self.is_exact || !table.printed);
        text.extend(table.map(|table| self.table(table)));
        if !output.plan.is_empty() {
            text += &escape::lines(PlanNode::draw(&output.plan));
        }
        text += &self.printed(&output.text);
        if let Some(table) = output.table.as_ref().filter(|_| table.is_none()) {
            text += &self.table_end(table);
        }
        text.extend(
            output.parameter.as_ref().map(|(name, value)| {
                format!("{} = {}\n", escape::line(name), escape::literal(value))
            }),
        );
        text.extend(output.error.as_ref().map(|error| self.error(error)));
        text.extend(output.cost.map(|cost| note(&self.words.costs(cost))));
        text
    }

    pub(super) fn printed(&self, bytes: &[u8]) -> String {
        let mut bytes = if self.is_exact { bytes.into() } else { escape::without_crlf(bytes) };
        if bytes.last().is_some_and(|last| *last != b'\n') {
            bytes.push(b'\n');
        }
        if self.is_exact { escape::exact_lines(&bytes) } else { escape::lines(bytes) }
    }

    pub(super) fn error(&self, error: &Error) -> String {
        format!(
            "{}: {} ({})\n",
            self.words.error,
            escape::line(&error.message),
            escape::line(&*error.code.name())
        )
    }

    fn table(&self, table: &Table) -> String {
        let cell = |value: &Value| match (value, &table.null_text) {
            _ if self.is_exact => escape::literal(value),
            (Value::Null, Some(text)) => escape::line(text),
            _ => escape::cell(value),
        };
        let header = (self.is_exact || !table.hide_header)
            .then(|| table.columns.iter().map(escape::line).collect());
        let rows = table.rows.iter().map(|row| row.iter().map(cell).collect()).collect();
        let mut text =
            self.grid(header, rows, |column| table.is_numeric(column)) + &self.table_end(table);
        if self.notes_style {
            text.extend(table.hide_header.then(|| note("shown without its header")));
            text.extend(table.null_text.as_ref().map(|null| {
                note(&format!(
                    "NULL is shown as {}",
                    escape::literal(&Value::Text(null.clone().into()))
                ))
            }));
        }
        text
    }

    fn table_end(&self, table: &Table) -> String {
        match &table.more_digest {
            Some(digest) if self.is_exact => {
                note(&format!("{}, with the digest {digest}", self.words.more(table.more)))
            }
            Some(_) => note(&self.words.more(table.more)),
            None if table.rows.is_empty() => note(self.words.no_rows),
            None => String::new(),
        }
    }
}
