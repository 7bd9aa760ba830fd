//! Reads the rows of `EXPLAIN QUERY PLAN` as a tree.

use super::query::remaining_strings;
use crate::engine::sqlite::ffi::statement::{Failure, Statement};
use crate::transcript::PlanNode;

/// Drops the rows' ids, which vary between versions.
pub fn read(statement: &mut Statement<'_>) -> Result<Vec<PlanNode>, Failure> {
    fn children(parent: &str, rows: &[Vec<String>]) -> Vec<PlanNode> {
        let node = |(index, row): (usize, &Vec<String>)| PlanNode {
            detail: row[3].clone(),
            children: children(&row[0], &rows[index + 1..]),
        };
        rows.iter().enumerate().filter(|(_, row)| row[1] == parent).map(node).collect()
    }
    Ok(children("0", &remaining_strings(statement)?))
}
