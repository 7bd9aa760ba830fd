//! `adopt`, on one chapter of many examples.

use std::fs;

use tempfile::TempDir;

use crate::books::{SETUP, output_of, program};
use crate::{report, side_by_side};

fn example(sql: &str, output: &str) -> String {
    format!("Next:\n\n```sql\n{sql}\n```\n\n```text\n{output}\n```\n\n")
}

fn right(index: usize) -> String {
    example(
        &format!("SELECT qty + {index} FROM stock WHERE item = 'bolt';"),
        &(7 + index).to_string(),
    )
}

/// A third each are right, are wrong, and fail. Those of the last two kinds write first.
fn mixed(index: usize) -> String {
    match index % 3 {
        0 => right(index),
        1 => example("INSERT INTO tally VALUES (1);\nSELECT 1;", "2"),
        _ => example("INSERT INTO log VALUES (1);\nSELECT now();", "2"),
    }
}

fn book(examples: usize, example: fn(usize) -> String) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let examples: String = (0..examples).map(example).collect();
    fs::create_dir(folder.path().join("src")).unwrap();
    for (name, text) in [
        ("book.toml", "[preprocessor.sqlite]\n"),
        ("src/SUMMARY.md", "- [Chapter](chapter.md)\n"),
        (
            "src/chapter.md",
            &format!(
                "```sql\n{SETUP}CREATE TABLE log(n);\nCREATE TABLE tally(n);\n```\n\n{examples}"
            ),
        ),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

pub fn scale() {
    let adopt = |book: &TempDir| _ = output_of(program().arg("adopt").arg(book.path()));
    let kinds = [("all right", right as fn(usize) -> String), ("most wrong or left", mixed)];
    for (kind, example) in kinds {
        let (small, large) = (book(500, example), book(5000, example));
        report(
            &format!("500 examples to adopt, 5,000: {kind}"),
            side_by_side(|| adopt(&small), || adopt(&large)),
            "at most 12",
            |ratio| ratio <= 12.0,
        );
    }
}
