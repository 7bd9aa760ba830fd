//! `crash=kill` and `crash=power`. `cases.rs` holds them against recorded results.

use serde_json::{Value, json};

use crate::support::{Book, SNAPSHOT, assert_expected, assert_has, assert_lacks, block, each};

const LOG: &str = "CREATE TABLE log(n);";
const DURABLE: &str = "finally: .assert (SELECT count(*) FROM log) >= :committed";

fn outcomes(book: &Book) -> Vec<Value> {
    book.runs()[0]["outcomes"].as_array().unwrap().clone()
}

#[test]
fn a_false_assertion_or_corruption_fails_with_the_crash_that_caused_it() {
    let race = |options: &str, sync: &str| {
        let script = format!(
            "{LOG}\napp: PRAGMA synchronous = {sync}; INSERT INTO log VALUES (zeroblob(5000));\n{DURABLE}"
        );
        Book::new(&block(&format!("sql-race crash=power {options}"), &script)).run_chapter()
    };
    race("", "EXTRA").succeeds();
    race("error=ASSERT", "FULL").succeeds();
    race("error=ASSERT|SQLITE_CORRUPT", "OFF").succeeds();
    let refused = [
        race("", "FULL"),
        race("error=ASSERT", "OFF"),
        race("error=SQLITE_CORRUPT", "EXTRA"),
        race("explore", "FULL"),
    ];
    assert_expected("diagnostics/crashes.txt", &refused.map(|ran| ran.exits(1).stderr).concat());
}

#[test]
fn commits_are_counted_over_clients_turns_and_waits() {
    let script = format!(
        "PRAGMA journal_mode = WAL; {LOG}\nA: BEGIN; INSERT INTO log VALUES (0);\nB: .timeout 50\n.repeat 2 INSERT INTO log VALUES (:i);\n\
         A: COMMIT; SELECT * FROM log; BEGIN; DELETE FROM log; ROLLBACK; PRAGMA wal_checkpoint(TRUNCATE);\n\
         finally: SELECT count(*) - :committed FROM log;"
    );
    let outcomes = outcomes(&Book::new(&block("sql-race crash=power", &script)));
    assert_eq!(each(&outcomes, "committed"), json!([0, 0, 1, 1, 2, 2, 3]));
    assert!(
        outcomes
            .iter()
            .all(|outcome| matches!(outcome["steps"][0]["rows"][0][0].as_str(), Some("0" | "1")))
    );
}

#[test]
fn a_transaction_over_two_files_is_atomic_with_a_rollback_journal() {
    let attach = "ATTACH 'side.db' AS s;";
    let script = format!(
        "app: {attach} BEGIN; UPDATE a SET n = 2; UPDATE b SET n = 2; COMMIT;\nfinally: {attach}\n.assert SELECT a.n = b.n FROM a, b"
    );
    let book =
        Book::new(&block("sql-race crash=kill from=one", &script)).with("databases.one = 'one.db'");
    book.database("one.db", "CREATE TABLE a AS SELECT 1 AS n;");
    book.database("src/side.db", "CREATE TABLE b AS SELECT 1 AS n;");
    assert_eq!(each(&outcomes(&book), "committed"), json!([0, 1]));
}

#[test]
fn a_large_transaction_is_sampled_says_so_and_repeats() {
    let script = "CREATE TABLE t AS SELECT zeroblob(3000) AS b FROM generate_series(1, 1200);\n\
        app: UPDATE t SET b = randomblob(3000);\nfinally: .assert (SELECT count(DISTINCT substr(b, 1, 9)) FROM t) IN (1, 1200)";
    let book = Book::new(&block("sql-race crash=power", script)).blessed();
    assert_has(&book.read(SNAPSHOT), &["A sample of"]);
    let html = book.with("jobs = 1").html();
    assert_has(&html, &["A sample of power cuts: ", " of over 10^"]);
    assert_lacks(&html, &["every point"]);
}

#[test]
fn crashes_are_told_in_every_renderer_and_language() {
    let book = Book::new(&block(
        "sql-race crash=power",
        &format!("{LOG}\napp: INSERT INTO log VALUES (1);\nfinally: SELECT count(*) FROM log;"),
    ));
    assert_has(
        &book.preprocess("markdown", false, &["chapter.md"])[0],
        &["had not reached the disk: the deletion of main.db-journal"],
    );
    assert_has(
        &book.with("[book]\nlanguage = 'es'").html(),
        &["Un corte de luz en cada punto", "el borrado de main.db-journal"],
    );
}
