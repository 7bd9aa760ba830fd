//! `sql-bench`. Every assertion here is about counts or records, never about real times.

use serde_json::json;

use crate::support::{Book, CHAPTER, SNAPSHOT, assert_has, assert_lacks, block, each};

const CASES: &str = "single: .repeat 4 INSERT INTO t VALUES (:i);\n\"<batch>\": BEGIN;\n.repeat 4 INSERT INTO t VALUES (:i);\nCOMMIT;";

/// A key is unique, so a run that did not get a new copy would fail.
fn book(finally: &str) -> Book {
    let bench = block("sql-bench name=load runs=3", &format!("{CASES}\n{finally}"));
    Book::new(
        &(block("sql-run", "CREATE TABLE t(n UNIQUE);")
            + &bench
            + "Took {{#sql from=load SELECT :single}}."),
    )
}

/// Replaces the recorded times, as if they came from a much slower machine.
fn with_slow_record(book: Book) -> Book {
    let book = book.blessed();
    let mut snapshot: toml::Table = book.read(SNAPSHOT).parse().unwrap();
    for (case, ms) in [(0, 2_000_000.0), (1, 10_000.0)] {
        for field in ["median_ms", "min_ms", "max_ms"] {
            snapshot["entry"][1]["measured"]["case"][case][field] = ms.into();
        }
    }
    snapshot["entry"][2]["output"] = "2000000.0".into();
    book.write(SNAPSHOT, snapshot.to_string());
    book
}

#[test]
fn counts_leave_out_leading_pragmas_and_include_closing() {
    let wal =
        "wal: PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; INSERT INTO t VALUES (1);";
    let runs = Book::new(&block(
        "sql-bench runs=2",
        &format!("CREATE TABLE t(n UNIQUE);\n{CASES}\n{wal}"),
    ))
    .runs();
    let results = runs[0]["results"].as_array().unwrap();
    assert_eq!(each(results, "name"), json!(["single", "<batch>", "wal"]));
    // In WAL mode: the log's header, then the log and the database at the closing checkpoint.
    assert_eq!(each(results, "syncs"), json!([12, 3, 3]));
    assert_eq!(each(results, "files_created"), json!([4, 1, 1]));
    for case in results {
        let [least, median, most] =
            ["min_ms", "median_ms", "max_ms"].map(|time| case[time].as_f64().unwrap());
        assert!(0.0 < least && least <= median && median <= most, "{case}");
    }
}

#[test]
fn the_page_shows_the_record_until_it_is_remeasured() {
    let book = with_slow_record(book(""));
    let record = book.read(SNAPSHOT);
    assert_has(
        &book.html(),
        &[
            "Took 2000000.0.",
            "200×",
            "<svg",
            "&lt;batch&gt;: 10000 ms",
            "logarithmic",
            "runs per case: 3",
        ],
    );
    assert_has(&book.served(), &["Took 2000000.0."]);
    book.run("check").succeeds();
    book.run("bless").succeeds();
    assert_eq!(book.read(SNAPSHOT), record);
    book.run("bless --remeasure").succeeds();
    assert_lacks(&book.read(SNAPSHOT), &["2000000.0"]);
}

#[test]
fn a_build_does_not_run_a_recorded_benchmark_and_check_does() {
    let book = book("").blessed();
    book.edit(CHAPTER, "t(n UNIQUE)", "t(n CHECK (0))").run("build").succeeds();
    book.run("check").fails(&["chapter.md:6:", "cannot be timed"]);
}

#[test]
fn changed_counts_are_drift_and_bless_measures_anew() {
    let book = with_slow_record(book(""));
    book.edit(CHAPTER, "t(n UNIQUE)", "t(n)").run("check").fails(&[
        "chapter.md:5:",
        "has changed",
        "bytes_written",
    ]);
    book.run("bless").succeeds();
    assert_lacks(&book.read(SNAPSHOT), &["2000000.0"]);
}

#[test]
fn check_tests_assertions_on_what_it_measures_and_a_build_on_the_record() {
    // A file's text is not part of the block's id, so the record stays while the assertion changes.
    let book = book("finally: .read claim.sql");
    book.write("src/claim.sql", ".assert :single > 0");
    let book = with_slow_record(book);
    book.write("src/claim.sql", ".assert :single > 1000000").run("build").succeeds();
    book.run("check").fails(&["claim.sql:1:", "assertion failed"]);
}

#[test]
fn serve_never_measures() {
    let endless = block("sql-bench name=slow", &format!("forever: {}", crate::support::ENDLESS));
    let page = Book::new(&(endless + "{{#sql from=slow SELECT :forever}}")).served();
    assert_eq!(page.matches("Not measured yet").count(), 2);
}

#[test]
fn a_false_assertion_fails_and_records_nothing() {
    let book = book("finally: .assert (SELECT syncs FROM results WHERE name = 'single') < 5");
    book.run("bless").fails(&["chapter.md:10:", "assertion failed"]);
    assert!(!book.path(SNAPSHOT).exists());
}
