//! Each cell of the table of what fails where.

use crate::support::{Book, CHAPTER, Ran, SNAPSHOT, assert_has, assert_lacks, block};

fn recorded() -> Book {
    let book =
        Book::new(&(block("sql-run", ".read data.sql") + &block("sql-run", "SELECT n FROM t;")));
    book.write("src/data.sql", "CREATE TABLE t AS SELECT 41 AS n;");
    book.blessed()
}

fn ci_build(book: &Book) -> Ran {
    book.finish(book.command("build").env("CI", "true"), "")
}

#[track_caller]
fn assert_strict_runs_fail(book: &Book, texts: &[&str]) {
    let snapshot = book.read(SNAPSHOT);
    ci_build(book).fails(texts);
    book.run("check").fails(texts);
    assert_eq!(book.read(SNAPSHOT), snapshot);
}

#[test]
fn a_recorded_book_passes_everywhere_in_silence() {
    let book = recorded();
    for ran in [book.run("build"), ci_build(&book), book.run("check")] {
        assert_lacks(&ran.succeeds().stderr, &["note", "bless"]);
    }
    assert_lacks(&book.served(), &["\"sqlite-problem", "snapshot"]);
}

#[test]
fn a_fault_is_shown_by_serve_and_fails_the_rest() {
    let faults = [
        ("sql-run", "SELECT oops;", "no such column: oops"),
        ("sql-run", ".assert 0", "assertion failed"),
        ("sql-run rws=1", "SELECT 1;", "unknown option"),
    ];
    for (info, body, message) in faults {
        let book = recorded();
        book.write(CHAPTER, book.read(CHAPTER) + &block(info, body));
        assert_has(&book.served(), &["\"sqlite-problem", message, ">41<"]);
        book.run("build").fails(&[message]);
        assert_strict_runs_fail(&book, &[message]);
    }
}

#[test]
fn drift_is_shown_by_serve_and_fails_the_rest() {
    let book = recorded();
    book.edit("src/data.sql", "41", "42");
    let diff = ["src/chapter.md:5:1", "`````sql-run", "-   41", "+   42", "mdbook-sqlite bless"];
    assert_has(&book.served(), &diff);
    book.run("build").fails(&diff);
    assert_strict_runs_fail(&book, &diff);
    assert_has(&book.run("bless").succeeds().stderr, &diff[..4]);
    book.run("check").succeeds();
}

#[test]
fn a_block_with_no_snapshot_is_marked_noticed_and_fails_ci() {
    let book = recorded();
    book.write(CHAPTER, book.read(CHAPTER) + &block("sql-run", "SELECT 2;"));
    assert_eq!(book.served().matches("No snapshot yet").count(), 1);
    assert_has(
        &book.run("build").succeeds().stderr,
        &["note: src/chapter.md:9: this block has no snapshot yet"],
    );
    assert_lacks(&book.html(), &["No snapshot yet"]);
    assert_strict_runs_fail(&book, &["src/chapter.md:9:1", "no snapshot yet"]);
}

#[test]
fn a_snapshot_whose_block_or_chapter_is_gone_is_noticed_and_fails_ci() {
    let (without_block, without_chapter) = (recorded(), recorded());
    without_block.write(CHAPTER, block("sql-run", ".read data.sql"));
    without_chapter
        .write("src/SUMMARY.md", "- [Other](other.md)\n")
        .write("src/other.md", "Prose.");
    assert_lacks(&without_block.served(), &["no longer exists"]);
    assert_eq!(without_chapter.preprocess("html", true, &["other.md"]), ["Prose."]);
    for (book, what) in
        [(&without_block, "snapshot's block"), (&without_chapter, "snapshot's chapter")]
    {
        assert_has(&book.run("build").succeeds().stderr, &["note:", what]);
        assert_strict_runs_fail(book, &[SNAPSHOT, what]);
        book.run("bless").succeeds();
        book.run("check").succeeds();
    }
    assert!(!without_chapter.path(SNAPSHOT).exists());
}

#[test]
fn all_failures_come_in_one_go_with_one_word_on_accepting() {
    let book = recorded();
    book.write("src/SUMMARY.md", "- [A](chapter.md)\n- [B](b.md)\n").write(
        "src/b.md",
        block("sql-run", "SELECT one;\nSELECT two;") + &block("sql-run", "SELECT 3;"),
    );
    let ran = book.edit("src/data.sql", "41", "42").run("check").fails(&[
        "has changed",
        "column: one",
        "column: two",
        "no snapshot yet",
        "found 4 problems",
    ]);
    assert_eq!(ran.stderr.matches("mdbook-sqlite bless").count(), 1);
}

#[test]
fn ci_set_to_false_is_not_ci() {
    let book = Book::new(&block("sql-run", "SELECT 1;"));
    book.finish(book.command("build").env("CI", "false"), "").succeeds();
    ci_build(&book).fails(&["no snapshot yet"]);
}
