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
    let book = Book::new(&block("sql-race crash=power sample", script)).blessed();
    assert_has(&book.read(SNAPSHOT), &["A sample of"]);
    let html = book.with("jobs = 1").html();
    assert_has(&html, &["A sample of power cuts: ", " of over 10^"]);
    assert_lacks(&html, &["every point", ">safe<"]);
}

#[test]
fn crashes_are_told_in_every_renderer_and_language() {
    let book = Book::new(&block(
        "sql-race crash=power",
        &format!("{LOG}\napp: INSERT INTO log VALUES (1);\nfinally: SELECT count(*) FROM log;"),
    ));
    assert_has(
        &book.preprocess("markdown", false, &["chapter.md"])[0],
        &["and the disk loses the deletion of main.db-journal"],
    );
    assert_has(
        &book.with("[book]\nlanguage = 'es'").html(),
        &["Un corte de luz en cada punto", "el borrado de main.db-journal"],
    );
}

#[test]
fn a_sample_proves_nothing_unless_the_block_asks_for_one() {
    let run = |options: &str, sync: &str, finally: &str| {
        let script = format!(
            "CREATE TABLE t AS SELECT zeroblob(3000) AS b FROM generate_series(1, 20);\n\
            app: PRAGMA synchronous = {sync}; UPDATE t SET b = randomblob(3000);\n{finally}"
        );
        Book::new(&block(&format!("sql-race {options}"), &script)).run_chapter()
    };
    let holds = "finally: .assert (SELECT count(*) FROM t) < 1000";
    run("crash=power", "FULL", "").fails(&[
        "chapter.md:1:",
        "cannot prove that no power cut corrupts",
        "add the option `sample`",
    ]);
    run("crash=power error=SQLITE_CORRUPT", "OFF", holds)
        .fails(&["cannot prove that `.assert (SELECT count(*) FROM t) < 1000` holds"]);
    run("crash=power error=SQLITE_CORRUPT", "OFF", "").succeeds();
    run("crash=kill sample", "FULL", "").fails(&["chapter.md:1:", "only to `crash=power`"]);
}

#[test]
fn every_kill_is_tried_however_large_the_database() {
    let script = "CREATE TABLE pad AS SELECT zeroblob(4000000) FROM generate_series(1, 4);\n\
        CREATE TABLE log(n); CREATE TABLE a AS SELECT 100 AS n; CREATE TABLE b AS SELECT 50 AS n;\n\
        app: .repeat 6 INSERT INTO log VALUES (:i);\nUPDATE a SET n = n - 30; UPDATE b SET n = n + 30;\n\
        finally: .assert SELECT a.n + b.n = 150 FROM a, b";
    let json = Book::new(&block("sql-race crash=kill", script))
        .run_chapter()
        .fails(&["assertion failed"])
        .json();
    let run = &json["blocks"][0]["runs"][0];
    let crashes = run["outcomes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|outcome| outcome["crashes"].as_u64().unwrap());
    // Each of the 8 commits makes 17 changes, syncs and returns, and there is the start.
    assert_eq!((&run["sampled"], crashes.sum::<u64>()), (&json!(false), 8 * 17 + 1));
}

#[test]
fn only_commits_that_change_rows_or_schema_in_a_file_are_counted() {
    let counts = [
        (
            "PRAGMA journal_mode = WAL; PRAGMA user_version = 3; PRAGMA optimize = 0x10002; VACUUM; REINDEX;",
            0,
        ),
        (
            "CREATE TEMP TABLE m(n); INSERT INTO m VALUES (1); ATTACH ':memory:' AS x; CREATE TABLE x.y(n);",
            0,
        ),
        ("BEGIN IMMEDIATE; COMMIT; DELETE FROM log WHERE 0; CREATE TABLE IF NOT EXISTS log(n);", 0),
        (
            "BEGIN; SAVEPOINT s; INSERT INTO log VALUES (2); ROLLBACK TO s; PRAGMA user_version = 1; COMMIT;",
            0,
        ),
        (
            ".backup copy.db\nPRAGMA user_version = 1; VACUUM INTO 'other.db'; PRAGMA user_version = 2;",
            0,
        ),
        (".backup copy.db\nINSERT INTO log VALUES (2);\n.restore copy.db", 2),
        ("BEGIN; PRAGMA user_version = 1; CREATE VIEW v AS SELECT 1; COMMIT; DELETE FROM log;", 2),
        (
            "ATTACH 'side.db' AS s; CREATE TABLE s.w(k PRIMARY KEY) WITHOUT ROWID; INSERT INTO w VALUES (1);",
            2,
        ),
        (
            "CREATE TEMP TRIGGER r AFTER INSERT ON log BEGIN SELECT 1; END; UPDATE log SET rowid = 9;",
            1,
        ),
        ("PRAGMA journal_mode = MEMORY; SAVEPOINT s; UPDATE log SET n = 5; RELEASE s;", 1),
    ];
    for (steps, count) in counts {
        let script =
            format!("{LOG} CREATE INDEX i ON log(n); INSERT INTO log VALUES (1);\napp: {steps}");
        let json = Book::new(&block("sql-race crash=kill", &script)).run_chapter().json();
        let outcomes = json["blocks"][0]["runs"][0]["outcomes"].as_array().unwrap();
        assert_eq!(outcomes.last().unwrap()["committed"], count, "{steps}");
    }
}

#[test]
fn a_lost_commit_and_half_a_transaction_are_named_whatever_finally_shows() {
    const PURSES: &str = "CREATE TABLE a AS SELECT 100 AS n; CREATE TABLE b AS SELECT 50 AS n;";
    let harms = |disaster: &str, setting: &str, finally: &str| {
        let script = format!(
            "{PURSES}\napp: PRAGMA {setting}; BEGIN; UPDATE a SET n = 70; UPDATE b SET n = 80; COMMIT;\n{finally}"
        );
        let outcomes = outcomes(&Book::new(&block(&format!("sql-race crash={disaster}"), &script)));
        // The balances tell the same without our help.
        for outcome in outcomes.iter().filter(|_| !finally.is_empty()) {
            let balances = outcome["steps"][0]["rows"][0][0].as_str().unwrap();
            let all_if = |is_so: bool| if is_so { outcome["crashes"].clone() } else { json!(0) };
            assert_eq!(
                outcome["lost_commit"],
                all_if(balances == "100 50" && outcome["committed"] == 1)
            );
            assert_eq!(outcome["half_done"], all_if(!["100 50", "70 80"].contains(&balances)));
        }
        ["lost_commit", "half_done"].map(|harm| outcomes.iter().any(|outcome| outcome[harm] != 0))
    };
    for finally in ["finally: SELECT a.n || ' ' || b.n FROM a, b;", ""] {
        assert_eq!(harms("power", "synchronous = EXTRA", finally), [false, false]);
        assert_eq!(harms("power", "synchronous = FULL", finally), [true, false]);
        assert_eq!(harms("kill", "journal_mode = MEMORY", finally), [false, true]);
    }
}

#[test]
fn a_letter_means_one_thing_in_every_row_of_a_table() {
    let script = format!(
        ".vary sync OFF EXTRA FULL\n{LOG}\napp: PRAGMA synchronous = ${{sync}}; INSERT INTO log VALUES (1);\nfinally: SELECT count(*) AS n FROM log;"
    );
    let html = Book::new(&block("sql-race crash=power error=SQLITE_CORRUPT", &script)).html();
    let table = html.split_once("</table>").unwrap().0;
    assert_has(table, &["What a power cut can leave", "safe<", "lost commit<", "corrupt<"]);
    let mut meanings = std::collections::HashMap::new();
    for aftermath in table.split("<div class=\"sqlite-aftermath\">").skip(1) {
        let (letter, meaning) =
            aftermath.split_once("</div>").unwrap().0.split_once("</b>").unwrap();
        let letter = letter.rsplit_once('>').unwrap().1;
        assert_eq!(*meanings.entry(letter).or_insert(meaning), meaning, "{letter}");
    }
    assert_eq!(meanings.len(), 4, "{meanings:?}");
}

#[test]
fn a_file_that_is_replaced_under_another_client_is_refused() {
    Book::new(&block("sql-race crash=kill", "A: .open x.db\nB: .open --new x.db"))
        .run_chapter()
        .fails(&[
            "chapter.md:3:",
            if cfg!(unix) {
                "replaces a file that another client has open"
            } else {
                "Windows cannot replace an open file"
            },
        ]);
}

#[test]
fn a_lost_commit_is_named_even_if_a_later_one_would_undo_it_or_it_is_not_counted() {
    for steps in [
        "INSERT INTO log VALUES (1); PRAGMA synchronous = EXTRA; DELETE FROM log;",
        "PRAGMA user_version = 7;",
    ] {
        let book = Book::new(&block("sql-race crash=power", &format!("{LOG}\napp: {steps}")));
        assert!(outcomes(&book).iter().any(|outcome| outcome["lost_commit"] != 0), "{steps}");
        assert_lacks(&book.html(), &["safe<"]);
    }
}

#[test]
fn steps_that_make_several_commits_are_not_called_safe_as_a_whole() {
    let page = |steps: &str| {
        Book::new(&block("sql-race crash=kill", &format!("{LOG}\napp: {steps}"))).html()
    };
    let two = "INSERT INTO log VALUES (-30); INSERT INTO log VALUES (30);";
    assert_has(&page(two), &[">each commit is safe<", "a crash can come between two"]);
    assert_has(&page(&format!("BEGIN; {two} COMMIT;")), &[">safe<"]);
}

#[test]
fn what_finally_writes_does_not_reach_the_next_crash() {
    let script = format!(
        "{LOG}\napp: .repeat 3 INSERT INTO log VALUES (:i);\n\
         finally: .assert SELECT count(*) <= :committed + 1 AND readfile('f') IS NULL FROM log\n\
         .repeat 9 INSERT INTO log VALUES (zeroblob(9000));\n.once f\nSELECT 1;\nBEGIN; DELETE FROM log;\n.kill"
    );
    assert_eq!(
        each(&outcomes(&Book::new(&block("sql-race crash=kill", &script))), "committed"),
        json!([0, 1, 2, 3])
    );
}

#[test]
fn finally_sees_a_journal_that_sqlite_ignores() {
    let book = Book::new(&block(
        "sql-race crash=kill",
        &format!("{LOG}\napp: INSERT INTO log VALUES (1);\nfinally: .files"),
    ));
    let sizes = outcomes(&book)
        .into_iter()
        .filter_map(|outcome| Some(outcome["steps"][0]["rows"].get(1)?[1].clone()));
    assert!(sizes.count() > 3);
}

#[test]
fn finally_may_write_more_than_the_memory_limit() {
    let script = format!(
        "{LOG}\n.repeat 100 INSERT INTO log VALUES (zeroblob(100000));\napp: SELECT 1;\nfinally: VACUUM;"
    );
    Book::new(&block("sql-race crash=kill", &script))
        .with("max-memory-mb = 16")
        .run("bless")
        .succeeds();
}

#[test]
fn every_database_that_is_written_is_examined_and_no_other_file_is() {
    let committed = |script: &str| {
        each(&outcomes(&Book::new(&block("sql-race crash=kill", script))), "committed")
    };
    assert_eq!(committed(".once a.txt\nSELECT 1;\napp: .once a.txt\nSELECT 2;"), json!([0]));
    let logged = "ATTACH 'b.db' AS b; PRAGMA b.journal_mode = WAL; CREATE TABLE b.t(n);\n\
        app: ATTACH 'b.db' AS b; INSERT INTO t VALUES (1);\n.kill";
    assert_eq!(committed(logged), json!([0, 1]));
}
