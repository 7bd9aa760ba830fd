//! Digests of traces, for the orders that a snapshot covers without showing.
//! What goes into [`of_order`] is part of the snapshot format.

use sha2::{Digest, Sha256};

use crate::transcript::{Actor, Form, Output, PlanNode, Trace, Value};

pub type Fingerprint = [u8; 32];

#[derive(Default)]
struct Writer(Sha256);

impl Writer {
    fn number(&mut self, number: u64) {
        self.0.update(number.to_le_bytes());
    }

    fn bytes(&mut self, bytes: impl AsRef<[u8]>) {
        self.number(bytes.as_ref().len() as u64);
        self.0.update(bytes);
    }

    /// Writes how many items there are, so that neighbouring lists cannot be confused.
    fn list<T>(&mut self, items: impl IntoIterator<Item = T>, mut write: impl FnMut(&mut Self, T)) {
        let count = items.into_iter().map(|item| write(self, item)).count();
        self.number(count as u64);
    }

    fn value(&mut self, value: &Value) {
        self.bytes(match value {
            Value::Null => "null",
            Value::Integer(_) => "integer",
            Value::Real(..) => "real",
            Value::Text(_) => "text",
            Value::Blob(_) => "blob",
        });
        self.bytes(value.as_bytes().unwrap_or_default());
    }

    fn rows(&mut self, output: &Output) {
        self.list(&output.table, |writer, table| {
            writer.list(&table.columns, Self::bytes);
            writer.list(table.rows.iter().flatten(), Self::value);
            writer.list(&table.more_digest, Self::bytes);
        });
    }
}

/// Everything that happened in one order.
pub fn of_order(trace: &Trace) -> Fingerprint {
    let mut writer = Writer::default();
    writer.list(&trace.steps, |writer, step| {
        let output = &step.output;
        writer.bytes(trace.label(step.actor).unwrap_or_default());
        writer.rows(output);
        writer.bytes(&output.text);
        writer.list((!output.plan.is_empty()).then(|| PlanNode::draw(&output.plan)), Writer::bytes);
        writer.list(output.parameter.iter().map(|(_, value)| value), Writer::value);
        writer.list(
            output.error.iter().flat_map(|error| [error.code.name(), error.message.as_str()]),
            Writer::bytes,
        );
        writer
            .list(output.cost.iter().flat_map(|cost| [cost.vm_steps, cost.syncs]), Writer::number);
        writer.list(
            step.wait.iter().flat_map(|wait| [wait.ms, wait.finished_after as u64]),
            Writer::number,
        );
        writer.bytes(step.held.main.name());
    });
    writer.0.finalize().into()
}

/// What makes an outcome: what `finally:` gave, and which steps raised which errors.
pub fn of_outcome(trace: &Trace) -> Fingerprint {
    let mut writer = Writer::default();
    writer.list(trace.steps_of(Actor::Finally), |writer, step| {
        let output = &step.output;
        writer.rows(output);
        writer.bytes(&output.text);
        writer.bytes(PlanNode::draw(&output.plan));
        writer.list(output.parameter.iter().map(|(_, value)| value), Writer::value);
    });
    for actor in (0..trace.clients.len()).map(Actor::Client).chain([Actor::Finally]) {
        let errors = trace
            .steps_of(actor)
            .filter(|step| !matches!(step.source.form, Form::Sleep(_)))
            .enumerate()
            .filter_map(|(rank, step)| Some((rank, step.output.error.as_ref()?)));
        writer.list(errors, |writer, (rank, error)| {
            writer.number(rank as u64);
            writer.bytes(error.code.name());
            writer.bytes(&error.message);
        });
    }
    writer.0.finalize().into()
}
