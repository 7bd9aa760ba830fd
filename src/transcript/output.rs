//! What one statement or command gave.

use serde::{Deserialize, Serialize};

use super::{Error, Value};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Table {
    pub columns: Vec<String>,
    /// The rows to show.
    pub rows: Vec<Vec<Value>>,
    /// How many rows followed those.
    pub more: u64,
    /// Covers the cells of the rows that followed, where there were any.
    pub more_digest: Option<String>,
    /// Covers the text of those cells, which is all that two engines can agree on. SQLite works it
    /// out only for a block that compares engines.
    pub more_text_digest: Option<String>,
    /// A text mode printed the rows, so the page shows that text in their place.
    pub printed: bool,
    /// `.headers off`
    pub hide_header: bool,
    /// `.nullvalue`
    pub null_text: Option<String>,
    /// `.width`, where a negative one aligns right and 0 is as wide as need be.
    pub widths: Vec<i16>,
}

impl Table {
    /// Whether the column holds numbers and nothing else but NULLs.
    pub fn is_numeric(&self, column: usize) -> bool {
        let mut values =
            self.rows.iter().map(|row| &row[column]).filter(|value| **value != Value::Null);
        values.next().is_some_and(Value::is_number) && values.all(Value::is_number)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlanNode {
    pub detail: String,
    pub children: Vec<PlanNode>,
}

impl PlanNode {
    /// A plan as the `sqlite3` shell draws it.
    pub fn draw(nodes: &[Self]) -> String {
        fn draw(nodes: &[PlanNode], indent: &str, text: &mut String) {
            for (index, node) in nodes.iter().enumerate() {
                let is_last = index + 1 == nodes.len();
                let (branch, below) = if is_last { ("`--", "   ") } else { ("|--", "|  ") };
                text.extend([indent, branch, &node.detail, "\n"]);
                draw(&node.children, &format!("{indent}{below}"), text);
            }
        }
        let mut text = String::from("QUERY PLAN\n");
        draw(nodes, "", &mut text);
        text
    }
}

/// What `.timer on` shows: the costs that repeat exactly.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cost {
    pub waited_ms: u64,
    pub vm_steps: u64,
    pub syncs: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Output {
    /// Present when the statement has columns, even with no rows.
    pub table: Option<Table>,
    pub plan: Vec<PlanNode>,
    /// What a command or a text mode printed.
    #[serde(with = "super::value")]
    pub text: Vec<u8>,
    /// What `.parameter set` stored, and under which name.
    pub parameter: Option<(String, Value)>,
    pub error: Option<Error>,
    pub cost: Option<Cost>,
    /// Of a batch of statements, the one that gave all this.
    pub part: Option<std::ops::Range<usize>>,
}

impl Output {
    pub fn is_empty(&self) -> bool {
        self.table.is_none()
            && self.plan.is_empty()
            && self.text.is_empty()
            && self.parameter.is_none()
            && self.error.is_none()
            && self.cost.is_none()
    }
}

impl From<Error> for Output {
    fn from(error: Error) -> Self {
        Self { error: Some(error), ..Self::default() }
    }
}

/// What a row of a `.diff` is. A changed row comes twice: before, and then after.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RowChange {
    Added,
    Removed,
    Before,
    After,
}

impl RowChange {
    pub fn value(self) -> Value {
        Value::Text(
            match self {
                Self::Added => "added",
                Self::Removed => "removed",
                Self::Before => "before",
                Self::After => "after",
            }
            .into(),
        )
    }

    pub fn of(row: &[Value]) -> Option<Self> {
        [Self::Added, Self::Removed, Self::Before, Self::After]
            .into_iter()
            .find(|change| row.first() == Some(&change.value()))
    }
}
