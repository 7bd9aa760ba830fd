//! `adopt`.

use crate::support::{Book, CHAPTER, assert_expected, assert_has, block, repository};

fn pasted_book() -> String {
    std::fs::read_to_string(repository("tests/inputs/pasted.md")).unwrap()
}

#[test]
fn it_reports_what_is_wrong_and_converts_what_runs() {
    let book = Book::new(&pasted_book());
    assert_has(&book.run("check").succeeds().stderr, &["mdbook-sqlite adopt"]);
    let before = book.files();
    assert_expected("adopt/report.txt", &book.run("adopt").succeeds().stderr);
    assert!(book.files() == before);

    book.run("adopt --write").succeeds();
    let converted = book.read(CHAPTER);
    assert_expected("adopt/converted.md", &converted);
    assert_has(&book.run("adopt --write").succeeds().stderr, &["converted 0 blocks"]);
    assert_eq!(book.read(CHAPTER), converted);
    book.blessed().run("check").succeeds();
}

#[test]
fn a_file_keeps_its_byte_order_mark_and_line_ends() {
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let (plain, other) = (Book::new(&pasted_book()), Book::new(&windows(&pasted_book())));
    // It works before `install`, too.
    other.write("book.toml", "");
    plain.run("adopt --write").succeeds();
    assert_has(&other.run("adopt --write").succeeds().stderr, &["mdbook-sqlite install"]);
    assert_eq!(other.read(CHAPTER), windows(&plain.read(CHAPTER)));
}

#[test]
fn it_changes_nothing_that_a_live_block_gives() {
    let chapter = block("sql-run", "CREATE TABLE t(n);")
        + &block("sql", "INSERT INTO t VALUES (1);")
        + &block("sql-run", "SELECT count(*) FROM t;");
    let book = Book::new(&chapter);
    assert_has(&book.run("adopt --write").succeeds().stderr, &["chapter.md:5: it would change"]);
    assert_eq!(book.read(CHAPTER), chapter);
}

#[test]
fn a_table_that_markdown_would_not_take_is_still_output() {
    let book = Book::new("```sql\nSELECT 1 || 2;\n```\n\n| 1 || 2 |\n|---|\n| 12 | \n");
    assert_has(&book.run("adopt --write").succeeds().stderr, &["1 block, 0 with wrong"]);
    assert_eq!(book.read(CHAPTER), "```sql-run\nSELECT 1 || 2;\n```\n");
    book.write(CHAPTER, "```sql\rSELECT 1;\r```\r");
    assert_has(&book.run("adopt").succeeds().stderr, &["bare CR"]);
}
