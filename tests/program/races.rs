//! Races: the clock, the locks, and how each step fares.

use serde_json::json;

use crate::support::{Book, assert_has, assert_lacks, block, each, steps};

fn race(script: &str) -> String {
    block("sql-race", &format!("CREATE TABLE t(n); INSERT INTO t VALUES (1);\n{script}"))
}

/// The steps after the two of the setup.
fn turns(script: &str) -> Vec<serde_json::Value> {
    steps(&race(script)).split_off(2)
}

#[test]
fn a_wait_ends_at_the_first_retry_after_the_lock_is_free() {
    let turns = turns(
        "A: BEGIN IMMEDIATE;\nB: PRAGMA busy_timeout = 5000; DELETE FROM t;\nA: .sleep 2000\nCOMMIT;\nB: SELECT time('now', 'subsec');",
    );
    assert_eq!(
        json!([turns[2]["waited_ms"], turns[2]["finished_after"], turns[2]["error"]]),
        json!([2028, 6, null])
    );
    assert_eq!(turns[5]["rows"], json!([["00:00:02.028"]]));
}

#[test]
fn steps_that_free_nothing_do_not_use_up_a_timeout() {
    let turns = turns(&format!(
        "A: BEGIN IMMEDIATE;\nB: .timeout 1\nDELETE FROM t;\nC: {}\nA: COMMIT;",
        "SELECT * FROM t;".repeat(5)
    ));
    assert_eq!(json!([turns[2]["waited_ms"], turns[2]["error"]]), json!([1, null]));
}

#[test]
fn locks_are_read_from_the_vfs() {
    let script = "A: BEGIN; SELECT * FROM t;\nB: BEGIN; DELETE FROM t; COMMIT;\nA: COMMIT;\nB: COMMIT; BEGIN EXCLUSIVE;";
    assert_eq!(
        each(&turns(script), "lock"),
        json!(["none", "shared", "none", "reserved", "pending", "none", "none", "exclusive"])
    );
    let in_wal = turns(
        "PRAGMA journal_mode = WAL;\nA: BEGIN; SELECT * FROM t;\nB: BEGIN; DELETE FROM t; COMMIT;\nA: COMMIT;",
    );
    assert_eq!(
        each(&in_wal[1..7], "lock"),
        json!(["none", "read", "none", "write", "none", "none"])
    );
}

#[test]
fn kill_works_on_a_waiting_client_and_its_next_step_starts_afresh() {
    let book = Book::new(&race(
        "A: BEGIN IMMEDIATE;\nB: .timeout 5000\nDELETE FROM t;\nA: .sleep 300\nB: .kill\nPRAGMA busy_timeout;\nfinally: SELECT * FROM t;",
    ));
    let steps = book.steps();
    assert_eq!(
        json!([
            steps[4]["waited_ms"],
            steps[4]["finished_after"],
            steps[7]["rows"],
            steps[8]["rows"]
        ]),
        json!([300, 6, [["0"]], [["1"]]])
    );
    assert_has(&book.html(), &["waited 300 ms, and never finished", "the process is killed"]);
}

#[test]
fn quit_lets_go_of_the_lock_and_bail_stops_the_clients_script() {
    let turns = turns(
        "A: BEGIN; DELETE FROM t;\nB: .bail on\nDELETE FROM t;\nA: .quit\nSELECT * FROM t;\nB: DROP TABLE t;",
    );
    assert_eq!(
        each(&turns, "sql"),
        json!([
            "BEGIN;",
            "DELETE FROM t;",
            ".bail on",
            "DELETE FROM t;",
            ".quit",
            "SELECT * FROM t;"
        ])
    );
    assert_eq!(turns[5]["rows"], json!([["1"]]));
}

#[test]
fn the_page_tells_the_three_fates_apart_and_says_who_is_in_the_way() {
    let script = "holder: BEGIN IMMEDIATE;\nhasty: DELETE FROM t;\n\"ran out\": .timeout 10\nDELETE FROM t;\n\
                  пишет: .timeout 900\nDELETE FROM t;\nholder: .sleep 50\nCOMMIT;";
    let book = Book::new(&race(script));
    let fates = [
        "refused at once",
        "waited 10 ms, then timed out",
        "waited 53 ms, then went on",
        "waits for holder",
        "blocked by holder",
        "holds RESERVED lock",
        "either may win",
    ];
    assert_has(&book.html(), &fates);
    assert_has(&book.run("run src/chapter.md").stdout, &fates);
    assert_lacks(
        &Book::new(&race("A: BEGIN IMMEDIATE;\nB: .timeout 10\nDELETE FROM t;")).html(),
        &["either may win"],
    );
}

#[test]
fn a_checkpoint_that_gives_up_has_timed_out_though_it_returns_a_row() {
    let script = "PRAGMA journal_mode = WAL;\nA: INSERT INTO t VALUES (2); BEGIN; SELECT * FROM t;\nB: .timeout 100\nPRAGMA wal_checkpoint(TRUNCATE);";
    assert_has(
        &Book::new(&race(script)).html(),
        &["waited 100 ms, then timed out", "blocked by A"],
    );
}

#[test]
fn an_assertion_that_is_locked_out_has_proved_nothing() {
    Book::new(&race("A: BEGIN EXCLUSIVE;\nB: .assert (SELECT n FROM t) = 1"))
        .run_chapter()
        .fails(&["chapter.md:4:", "SQLITE_BUSY"]);
}

#[test]
fn vary_runs_each_value_and_points_out_the_difference() {
    let book =
        Book::new(&race(".vary begin BEGIN \"BEGIN IMMEDIATE\"\nA: ${begin};\nB: DELETE FROM t;"));
    let runs = book.runs();
    assert_eq!(each(&runs, "vary"), json!([{ "begin": "BEGIN" }, { "begin": "BEGIN IMMEDIATE" }]));
    assert_eq!(
        json!([runs[0]["steps"][3]["error"], runs[1]["steps"][3]["error"]["code"]]),
        json!([null, "SQLITE_BUSY"])
    );
    let html = book.html();
    assert_eq!(["The results differ", ">differs<"].map(|text| html.matches(text).count()), [1, 2]);

    let chapter = block("sql-race name=many", ".vary n 1 2\nA: SELECT ${n};")
        + &block("sql-run from=many", "SELECT 1;");
    Book::new(&chapter).run_chapter().fails(&["leaves no single database"]);
}

#[test]
fn a_query_stays_open_until_a_row_past_its_last_is_asked_for() {
    let book = Book::new(&race(
        "A: .fetch 1 SELECT n FROM t;\nB: DELETE FROM t;\nA: .fetch 1\nB: DELETE FROM t;\nA: .fetch 1",
    ));
    let turns = book.steps().split_off(2);
    assert_eq!(each(&turns, "open_query"), json!([true, false, false, false, false]));
    assert_eq!(json!([turns[1]["error"]["code"], turns[3]["error"]]), json!(["SQLITE_BUSY", null]));
    assert_has(&book.html(), &["Reads 1 row of this query", "holds SHARED lock, query still open"]);
    for (script, reason) in [
        (".fetch 1", "no query is open"),
        (".fetch 1 SELECT 1;\n.fetch 1 SELECT 2;", "open already"),
    ] {
        Book::new(&block("sql-run", script)).run_chapter().fails(&[reason]);
    }
}

#[test]
fn a_typing_slip_is_named_before_the_advice_to_declare_its_error() {
    for (info, script, cause) in [
        ("sql-race", "A: SELECT 1;\nfinaly: SELECT 2;", "did you mean `finally:`?"),
        ("sql-race", "alice: BEGIN;\nalcie: COMMIT;", "`alice:` and `alcie:` are two separate"),
        ("sql-race explore", "bob: BEGIN;\nBob: COMMIT;", "`bob:` and `Bob:` are two separate"),
        ("sql-race", "alice: BEGIN;\nalice COMMIT;", "did you mean `alice:`?"),
        ("sql-run", "SELECT 1\nSELECT 2;", "`SELECT 2;` was read as part of this statement"),
        ("sql-run", "CREATE TABLE t(n)\n.import a.csv t", "`.import a.csv t` was read as part"),
        ("sql-run name = shop", "SELECT 1;", "remove the spaces"),
    ] {
        Book::new(&block(info, script)).run_chapter().fails(&[cause, "found 1 problem"]);
    }
    let series = Book::new(&block("sql-race", "web1: BEGIN;\nweb2: COMMIT;")).run_chapter();
    assert!(!series.fails(&["cannot commit"]).stderr.contains("misspelt"));
}
