//! What `bless` shows an author before it records a change.

use crate::support::{Book, CHAPTER, SNAPSHOT, assert_has, assert_lacks, block};

fn counting(rows: u32) -> String {
    block(
        "sql-run hide",
        &format!("CREATE TABLE t AS SELECT value FROM generate_series(1, {rows});"),
    )
}

#[test]
fn a_renamed_chapter_keeps_its_outputs_and_its_times() {
    let rest = block("sql-run", "SELECT count(*) FROM t;")
        + &block("sql-bench fresh runs=1", "a: SELECT 1;");
    let book = Book::new(&(counting(3) + &rest)).blessed();
    book.edit(SNAPSHOT, "machine = \"", "machine = \"the old ");
    book.write("src/SUMMARY.md", "- [New](new.md)").write("src/new.md", counting(4) + &rest);
    book.run("build").fails(&[
        "new.md:5:1",
        "has changed since it was recorded in",
        "-          3",
        "+          4",
    ]);
    assert_has(&book.run("bless").succeeds().stderr, &["1 output moved here", "output unchanged"]);
    assert_has(&book.read("sql-snapshots/new.md.snap.toml"), &["the old "]);
    assert!(!book.path(SNAPSHOT).exists());
}

#[test]
fn a_block_is_followed_to_another_chapter_but_a_copy_is_new() {
    let (stays, moves) = (block("sql-run", "SELECT 'stays';"), block("sql-run", "SELECT 'moves';"));
    let book = Book::new(&format!("{stays}{moves}")).blessed();
    book.write("src/SUMMARY.md", "- [A](chapter.md)\n- [B](b.md)")
        .write(CHAPTER, &stays)
        .write("src/b.md", format!("{stays}{moves}"));
    let shown = book.run("bless").succeeds().stderr;
    assert_has(
        &shown,
        &["1 output moved from here", "b.md:5: 1 output moved here", "+ > SELECT 'stays'"],
    );
    assert_lacks(&shown, &["SELECT 'moves'"]);
}

#[test]
fn an_edit_shows_as_a_difference_or_as_none() {
    let book = Book::new(
        &(block("sql-run", "SELECT 1 AS a;")
            + &block("sql-run", "SELECT 'same' AS b;\nSELECT 2 AS c;")),
    )
    .blessed();
    book.edit(CHAPTER, "sql-run\nSELECT 1", "sql-run name=one\n-- why\nSELECT 1")
        .edit(CHAPTER, "2 AS c", "3 AS c");
    let shown = book.run("bless").succeeds().stderr;
    assert_has(
        &shown,
        &["chapter.md:1: this block was edited", "output unchanged", "-   2", "+   3"],
    );
    assert_lacks(&shown, &["no longer exists", "was removed", "+   'same'"]);
}

#[test]
fn after_a_conflict_each_side_is_compared() {
    let book =
        Book::new(&(block("sql-run", "SELECT 'calm';") + &block("sql-run", "SELECT 5 + 0 AS n;")))
            .blessed();
    book.edit(
        SNAPSHOT,
        "\n  5\n",
        "\n<<<<<<< ours\n  5\n||||||| base\n  3\n=======\n  4\n>>>>>>> theirs\n",
    );
    let shown = book.run("bless").succeeds().stderr;
    assert_has(&shown, &["from the conflict's second side", "-   4", "+   5"]);
    assert_lacks(&shown, &["first side", "calm"]);
}

#[test]
fn drift_past_the_rows_shown_names_the_statement_and_the_counts() {
    let book =
        Book::new(&(counting(60) + &block("sql-run", "SELECT 1;\nSELECT * FROM t;"))).blessed();
    let ran = book
        .edit(CHAPTER, "60", "70")
        .run("check")
        .fails(&["`SELECT * FROM t;` gave 60 rows, and now gives 70"]);
    assert_lacks(&ran.stderr, &["digest"]);
    assert_has(&book.run("bless").succeeds().stderr, &["gave 60 rows, and now gives 70"]);
}

#[test]
fn one_typo_is_one_problem() {
    let uses = block("sql-run", "INSERT INTO stock VALUES (1);\nSELECT * FROM stock;")
        + "{{#sql SELECT count(*) FROM stock}}\n\n";
    let unrelated = block("sql-run", "SELECT * FROM other;");
    Book::new(&(block("sql-run", "CREATE TABEL stock(n);") + &uses + &unrelated))
        .run_chapter()
        .fails(&["TABEL", "3 later problems", "other", "found 2 problems"]);
    Book::new(&(block("sql-run", "CREATE TABLE stok(n);") + &uses)).run_chapter().fails(&[
        "did you mean `stok`?",
        "2 later problems",
        "found 1 problem",
    ]);
}

#[test]
fn install_has_serve_watch_the_snapshots_and_inputs() {
    let book = Book::new(&block("sql-run", ".read ../scripts/a.sql"))
        .with("databases.shop = 'data/shop.sql'");
    book.write("scripts/a.sql", "SELECT 1;").write("data/shop.sql", "SELECT 1;");
    book.run("install").succeeds();
    assert_has(
        &book.read("book.toml"),
        &[r#"extra-watch-dirs = ["data", "scripts", "sql-snapshots"]"#],
    );
    assert_has(&book.run("install").succeeds().stderr, &["already has"]);
}

#[test]
fn each_value_that_drifts_on_a_line_is_shown() {
    let values = "{{#sql SELECT max(value) FROM t}} {{#sql SELECT 2 * max(value) FROM t}} {{#sql SELECT max(value) FROM t}}";
    let book =
        Book::new(&(block("sql-run", "CREATE TABLE t AS SELECT 60 AS value;") + values)).blessed();
    let shown = book.edit(CHAPTER, "60", "70").run("bless").succeeds().stderr;
    assert_eq!(["+ 70", "+ 140"].map(|line| shown.matches(line).count()), [2, 1], "{shown}");
}

#[test]
fn a_conflict_is_followed_through_a_rename_or_a_move() {
    let moving = block("sql-run", "SELECT 5 + 0 AS n;");
    for stays in [None, Some(block("sql-run", "SELECT 'calm';"))] {
        let book = Book::new(&(stays.clone().unwrap_or_default() + &moving)).blessed();
        book.edit(SNAPSHOT, "\n  5\n", "\n<<<<<<< ours\n  5\n=======\n  4\n>>>>>>> theirs\n");
        let old = if stays.is_some() { "- [Old](chapter.md)\n" } else { "" };
        book.write("src/SUMMARY.md", format!("{old}- [New](new.md)\n"))
            .write("src/new.md", &moving);
        book.write(CHAPTER, stays.clone().unwrap_or_default());
        book.run("check").fails(&["chapter.md.snap.toml"]);
        let shown = book.run("bless").succeeds().stderr;
        assert_has(
            &shown,
            &["new.md:1:1", "second side since it was recorded in", "-   4", "+   5"],
        );
        assert_eq!(book.path(SNAPSHOT).exists(), stays.is_some());
        book.run("check").succeeds();
    }
}

#[test]
fn when_one_of_two_identical_blocks_goes_the_other_is_compared_with_it() {
    let (table, count) = (
        block("sql-run", "CREATE TABLE t AS VALUES (1), (2), (3);"),
        block("sql-run", "SELECT 100 * count(*) FROM t;"),
    );
    let book = Book::new(&format!(
        "{table}{count}{}{count}",
        block("sql-run", "DELETE FROM t WHERE column1 > 1;")
    ))
    .blessed();
    let shown = book.write(CHAPTER, table + &count).run("bless").succeeds().stderr;
    assert_has(
        &shown,
        &[
            "one of several identical blocks was removed",
            "-              100",
            "+              300",
        ],
    );
}

#[test]
fn an_edit_is_unchanged_only_if_each_result_is() {
    let (two, one) = ("SELECT 1 AS x UNION ALL SELECT 2;", "SELECT 1 AS x;");
    for (info, old, new, verdict) in [
        ("sql-run rows=1", format!("{two}\n{one}"), format!("{one}\n{two}"), "its output differs"),
        ("sql-race", format!("A: {one}"), format!("Z: .timeout 5\n{one}"), "output unchanged"),
    ] {
        let book = Book::new(&block(info, &old)).blessed();
        assert_has(&book.edit(CHAPTER, &old, &new).run("bless").succeeds().stderr, &[verdict]);
    }
}

#[test]
fn a_block_that_is_edited_into_an_error_is_not_also_called_gone() {
    let book = Book::new(&block("sql-run", "SELECT 1;")).blessed();
    book.edit(CHAPTER, "1", "oops").run("check").fails(&["no such column", "found 1 problem"]);
}
