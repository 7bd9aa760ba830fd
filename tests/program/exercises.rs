//! What the build tells the author of an exercise. `tests/browser` has what it tells the reader.

use crate::support::{Book, assert_has, assert_lacks, block};

const TOOLS: &str = "CREATE TABLE tool(name TEXT COLLATE NOCASE, price);
INSERT INTO tool VALUES ('awl', 1), ('saw', 5), ('axe', 5), ('adze', 5), ('drill', 9), ('DRILL', 8);";

/// The answer starts on line 7.
fn book(answer: &str) -> Book {
    Book::new(&(block("sql-run hide", TOOLS) + &block("sql-run exercise", answer)))
}

fn assert_refused(answer: &str, texts: &[&str]) {
    let ran = book(answer).with("playground = true").run("build");
    assert!(ran.stderr.contains("would reject answers"), "{answer}\n{}", ran.stderr);
    ran.fails(texts);
}

#[test]
fn a_limit_that_cuts_through_a_tie_is_refused() {
    for answer in [
        "SELECT name FROM tool ORDER BY price LIMIT 2;",
        "SELECT name FROM tool ORDER BY price LIMIT -1 OFFSET 2;",
        "SELECT name FROM tool WHERE price > 5 ORDER BY name LIMIT 1;",
        "SELECT upper(name) FROM (SELECT * FROM tool ORDER BY price LIMIT 3) ORDER BY 1;",
        "WITH cheap AS (SELECT name FROM tool ORDER BY price LIMIT 2) SELECT max(name) FROM cheap;",
        "SELECT (SELECT name FROM tool WHERE price > t.price ORDER BY price LIMIT 1) FROM tool AS t;",
        "DELETE FROM tool WHERE rowid IN (SELECT rowid FROM tool ORDER BY price LIMIT 2);",
        "CREATE VIEW cheap AS SELECT name FROM tool ORDER BY price LIMIT 2;",
    ] {
        assert_refused(answer, &["chapter.md:7:", "add a term to the ORDER BY"]);
    }
}

#[test]
fn so_is_an_offset_that_takes_the_middle_of_a_tie() {
    // Of saw, axe and adze, axe is in the middle as they are stored, and as they sort either way.
    for answer in [
        "SELECT name FROM tool ORDER BY price LIMIT 1 OFFSET 2;",
        "SELECT (SELECT name FROM tool ORDER BY price LIMIT 2, 1);",
        "SELECT name, price FROM tool UNION ALL SELECT 'lathe', 90 ORDER BY price LIMIT 1 OFFSET 2;",
    ] {
        assert_refused(answer, &["chapter.md:7:"]);
    }
}

#[test]
fn so_is_a_limit_with_no_order() {
    assert_refused("SELECT name FROM tool LIMIT 2;", &["chapter.md:7:", "add an ORDER BY"]);
}

#[test]
fn the_error_points_at_the_limit_that_is_to_blame() {
    let answer = "SELECT 1;\n-- The cheapest.\nSELECT * FROM (SELECT name FROM tool ORDER BY price -- by price\n  limit 2)\nORDER BY name LIMIT 5;";
    let ran = book(answer).with("playground = true").run("build").exits(1);
    assert_has(&ran.stderr, &["chapter.md:10:3"]);
    assert_lacks(&ran.stderr, &["chapter.md:11:"]);
}

#[test]
fn a_limit_that_leaves_one_right_result_is_accepted() {
    let answers = [
        "SELECT name FROM tool ORDER BY price LIMIT 4;",
        "SELECT name FROM tool ORDER BY price LIMIT 3 OFFSET 1;",
        "SELECT name FROM tool ORDER BY price, name LIMIT 2;",
        "SELECT price FROM tool ORDER BY price LIMIT 2;",
        "SELECT name FROM tool LIMIT 10;",
        "SELECT count(*), 'limit 1' FROM (SELECT * FROM tool LIMIT 2);",
        "SELECT EXISTS (SELECT name FROM tool LIMIT 1);",
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 3 OFFSET 1) SELECT i FROM n;",
        "EXPLAIN QUERY PLAN SELECT name FROM tool ORDER BY price LIMIT 2;",
        "INSERT INTO tool SELECT name, random() FROM tool ORDER BY price LIMIT 1 OFFSET 0;",
    ];
    let exercises = answers.map(|answer| block("sql-run exercise", answer)).concat();
    let book = Book::new(&(block("sql-run hide", TOOLS) + &exercises)).with("playground = true");
    assert_eq!(book.html().matches("data-sandbox").count(), answers.len());
}

#[test]
fn check_finds_a_tie_only_where_readers_are_judged() {
    let book = book("SELECT name FROM tool ORDER BY price LIMIT 2;").blessed();
    book.run("check").succeeds();
    book.with("playground = true").run("check").fails(&["chapter.md:7:", "rows that tie"]);
}
