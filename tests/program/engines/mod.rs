//! PostgreSQL and MySQL. A server takes seconds to start, so each test asks much of one.

mod adoption;
mod background;
mod cases;
mod copies;
mod decisions;
mod own_queries;
mod packaged;
mod pastes;
mod programs;
mod resets;
mod rights;
mod samples;
mod scripts;

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::{Book, SNAPSHOT, assert_has, assert_lacks, block, each, has_program};

pub const SERVERS: &str = "postgres = 'postgres'\nmysql = 'mysqld'\n";
const TANK: &str = "CREATE TABLE tank(id INTEGER PRIMARY KEY, n INTEGER);\nINSERT INTO tank VALUES (1, 60), (2, 40);";

/// `None` on a machine without the servers.
pub fn book(chapter: &str, settings: &str) -> Option<Book> {
    let has_servers = has_program("postgres", "PostgreSQL") && has_program("mysqld", "");
    has_servers.then(|| {
        let book = Book::new(chapter).with(&format!("{SERVERS}{settings}"));
        // Under root the servers run as another user.
        std::fs::set_permissions(
            book.scratch().parent().unwrap(),
            PermissionsExt::from_mode(0o755),
        )
        .unwrap();
        book
    })
}

/// Has the book start its servers through scripts. The function counts the starts since its last call.
pub fn counting_starts(book: Book) -> (Book, impl Fn() -> usize) {
    let log = tempfile::NamedTempFile::new().unwrap();
    std::fs::set_permissions(&log, PermissionsExt::from_mode(0o666)).unwrap();
    for name in ["postgres", "initdb", "mysqld"] {
        let note = format!("echo {name} $* >> {}", log.path().display());
        book.write(name, format!("#!/bin/sh\n{note}\nexec {name} \"$@\"\n"));
        std::fs::set_permissions(book.path(name), PermissionsExt::from_mode(0o755)).unwrap();
    }
    // The pristine data of these programs is of no use to another test.
    std::fs::remove_file(book.cache().join("servers")).unwrap();
    let count = move || {
        let calls = std::fs::read_to_string(&log).unwrap();
        std::fs::write(&log, "").unwrap();
        calls.lines().filter(|call| !call.ends_with("--version")).count()
    };
    (book.with("postgres = './postgres'\nmysql = './mysqld'\njobs = 1"), count)
}

fn steps(run: &Value) -> &[Value] {
    run["steps"].as_array().unwrap()
}

/// Runs a chapter that must pass, and gives the steps of each block's first run.
#[track_caller]
fn steps_of_blocks(book: &Book) -> Vec<Vec<Value>> {
    let json = book.run_chapter().succeeds().json();
    let first = |block: &Value| block["runs"][0]["steps"].as_array().cloned().unwrap_or_default();
    json["blocks"].as_array().unwrap().iter().map(first).collect()
}

#[test]
fn our_own_commands_mean_the_same_on_every_engine() {
    let all = "engine=sqlite|postgres|mysql";
    let chapter = [
        block(&format!("sql-run {all} name=tank"), &format!("{TANK}\nCREATE VIEW total AS SELECT sum(n) AS n FROM tank;")),
        block(&format!("sql-run {all}"), "BEGIN;\n.repeat 3 INSERT INTO tank VALUES (:i + 2, 1);\n.parameter set :text \"'it''s :i'\"\nSELECT :text AS text, n FROM total;"),
        block(&format!("sql-race {all} name=killed"), "A: BEGIN;\nUPDATE tank SET n = 0 WHERE id = 1;\nB: .timeout 5000\nUPDATE tank SET n = n + 1 WHERE id = 1;\nA: .kill\nfinally: .assert (SELECT n FROM total) = 101"),
        block(&format!("sql-race {all} from=tank explore"), ".vary by 2 3\nA: UPDATE tank SET n = n + 1;\nB: UPDATE tank SET n = n * ${by};\nfinally: SELECT n FROM total;"),
        block(&format!("sql-run {all} from=tank error=ASSERT"), ".assert (SELECT n FROM total) = 0"),
        "{{#sql engine=mysql from=killed SELECT n FROM total}} {{#sql engine=postgres from=tank SELECT n FROM total}}".into(),
    ];
    let Some(book) = book(&chapter.concat(), "") else { return };
    let json = book.run_chapter().succeeds().json();
    let runs = |block: usize| json["blocks"][block]["runs"].as_array().unwrap();
    assert_eq!(
        each(each(runs(1), "engine").as_array().unwrap(), "name"),
        json!(["sqlite", "postgres", "mysql"])
    );
    for run in runs(1) {
        assert_eq!(steps(run)[3]["rows"], json!([["it's :i", "103"]]));
    }
    for run in runs(2) {
        assert_eq!(steps(run)[3]["finished_after"], 4);
    }
    let totals = |run: &Value| {
        let total = |outcome: &Value| {
            steps(outcome).last().unwrap()["rows"][0][0].as_str().unwrap().to_owned()
        };
        let mut totals: Vec<_> = run["outcomes"].as_array().unwrap().iter().map(total).collect();
        totals.sort();
        totals.join(" ")
    };
    assert_eq!(runs(3).iter().map(totals).collect::<Vec<_>>(), ["202 204", "302 306"].repeat(3));
    assert_eq!(each(json["values"].as_array().unwrap(), "value"), json!(["101", "100"]));
}

#[test]
fn a_wait_or_a_statement_that_never_ends_is_an_error() {
    let endless = format!("{TANK}\nA: BEGIN;\nUPDATE tank SET n = 0;\nB: UPDATE tank SET n = 1;");
    let chapter = [
        block("sql-race engine=postgres", &endless),
        block("sql-race engine=mysql", &endless),
        block("sql-run engine=postgres fresh", "SELECT pg_sleep(600);"),
        block("sql-run engine=mysql fresh", "SELECT SLEEP(600);"),
    ];
    let Some(book) = book(&chapter.concat(), "max-seconds = 5") else { return };
    let ran = book.run_chapter().fails(&["chapter.md:6:1"]);
    assert_eq!(ran.stderr.matches("nothing can end that wait").count(), 2, "{}", ran.stderr);
    assert_eq!(ran.stderr.matches("max-seconds").count(), 2, "{}", ran.stderr);
}

#[test]
fn a_very_short_wait_and_a_parallel_workers_wait_are_both_shown() {
    let function = "CREATE FUNCTION total() RETURNS int PARALLEL SAFE LANGUAGE plpgsql AS 'BEGIN RETURN sum(n) FROM tank; END';";
    let race = |setting| {
        let steps = format!("A: BEGIN; LOCK tank;\nB: SET {setting}; SELECT total();\nA: COMMIT;");
        block("sql-race engine=postgres", &format!("{TANK}\n{function}\n{steps}"))
    };
    let Some(book) =
        book(&["lock_timeout = 20", "debug_parallel_query = on"].map(race).concat(), "")
    else {
        return;
    };
    let blocks = steps_of_blocks(&book);
    assert_eq!(
        [&blocks[1][6]["rows"], &blocks[1][6]["finished_after"]],
        [&json!([["100"]]), &json!(7)]
    );
    assert_has(&book.html(), &["waited 20 ms, then timed out"]);
}

#[test]
fn a_missing_server_is_drawn_from_the_snapshot() {
    let deadlock = "A: BEGIN;\nUPDATE tank SET n = 1 WHERE id = 1;\nB: BEGIN;\nUPDATE tank SET n = 2 WHERE id = 2;\nA: UPDATE tank SET n = 1 WHERE id = 2;\nB: UPDATE tank SET n = 2 WHERE id = 1;";
    let chapter = [
        block(
            "sql-run engine=sqlite|postgres|mysql",
            &format!("{TANK}\nSELECT 7 / 2 AS half, '<b>' AS tag, NULL AS blank;"),
        ),
        "It has {{#sql engine=postgres SELECT sum(n) FROM tank}}.\n\n".into(),
        block("sql-race engine=postgres", deadlock),
        block(
            "sql-race engine=mysql explore",
            "A: UPDATE tank SET n = 1;\nB: UPDATE tank SET n = 2;\nfinally: SELECT * FROM tank;",
        ),
    ];
    let Some(book) = book(&chapter.concat(), "") else { return };
    let book = book.blessed();
    let (live, snapshot) = (book.html(), book.read(SNAPSHOT));
    assert_has(
        &live,
        &["waits for B", "deadlock_detected", "PostgreSQL 1", "&lt;b&gt;", "It has 100."],
    );
    assert_lacks(&live, &["no lock"]);

    let missing = "postgres = 'no-postgres'\nmysql = 'no-mysqld'";
    let book = book.with(missing);
    book.run("check").fails(&["chapter.md:1:", "optional-engines"]);
    let book = book.with(&format!("{missing}\noptional-engines = ['postgres', 'mysql']"));
    book.run("check").succeeds();
    let (drawn, note) = (
        book.html(),
        regex::Regex::new("<div class=\"sqlite-remark\">[^<]* was not available[^<]*</div>\n")
            .unwrap(),
    );
    assert!(note.is_match(&drawn));
    assert_eq!(note.replace_all(&drawn, ""), live);
    assert_eq!(book.blessed().read(SNAPSHOT), snapshot);
}

#[test]
fn a_server_that_cannot_be_used_says_why() {
    let fails_with = |engine: &str, script: &str, texts: &[&str]| {
        let book = Book::new(&block(&format!("sql-run engine={engine}"), "SELECT 1;"))
            .with(&format!("{engine} = './server'"));
        std::fs::set_permissions(
            book.scratch().parent().unwrap(),
            PermissionsExt::from_mode(0o755),
        )
        .unwrap();
        for (name, script) in
            [("server", script), ("initdb", "mkdir data; echo 18 > data/PG_VERSION")]
        {
            book.write(name, format!("#!/bin/sh\n{script}\n"));
            std::fs::set_permissions(book.path(name), PermissionsExt::from_mode(0o755)).unwrap();
        }
        book.run_chapter().fails(texts);
    };
    fails_with("mysql", "echo 'mysqld Ver 10.11.6-MariaDB'", &["chapter.md:1:", "this is MariaDB"]);
    fails_with("mysql", "echo 'out of cheese' >&2; exit 1", &["chapter.md:1:", "out of cheese"]);
    let postgres = "echo 'postgres (PostgreSQL) 18.1'; echo 'out of cheese' >&2; exit 1";
    fails_with("postgres", postgres, &["did not start", "out of cheese"]);
    Book::new(&block("sql-run engine=mysql", "SELECT 1;"))
        .run_chapter()
        .fails(&["mysql = \"mysqld\""]);
}

#[test]
fn what_only_sqlite_can_do_is_refused_by_name() {
    let chapter = block("sql-run engine=sqlite|postgres", ".dump")
        + &block("sql-race engine=mysql crash=kill", "A: SELECT 1;");
    Book::new(&chapter).with(SERVERS).run_chapter().fails(&[
        "`.dump`",
        "PostgreSQL",
        "`crash=kill` cannot run on MySQL",
    ]);
}

#[test]
fn no_false_proof_passes_on_a_server() {
    let counter = "CREATE TABLE t(n INTEGER); INSERT INTO t VALUES (1);\n";
    let rivals = "A: BEGIN; UPDATE t SET n = n + 1; COMMIT;\nB: UPDATE t SET n = n * 3;\nC: UPDATE t SET n = n + 10;\n\
        finally: .assert (SELECT n FROM t) <> 36";
    let blocks = [
        (
            "sql-race explore engine=postgres",
            format!("{counter}{rivals}"),
            "assertion failed: (SELECT n FROM t) <> 36",
        ),
        (
            "sql-race explore engine=postgres",
            "A: SELECT 1;\nfinally: SELECT pg_backend_pid();".into(),
            "two different results on PostgreSQL",
        ),
        (
            "sql-race explore engine=mysql",
            "A: SELECT uuid();\nB: SELECT 1;".into(),
            "two different results on MySQL",
        ),
        (
            "sql-race explore engine=postgres",
            "A: SELECT random();\nfinally: .assert 1 = 2".into(),
            "assertion failed: 1 = 2",
        ),
        ("sql-run engine=postgres", ".assert SELECT 1 = 1, 1 = 2".into(), "must have one column"),
        ("sql-run engine=mysql", ".assert SELECT 1 = 1, 1 = 2".into(), "different column counts"),
    ];
    let chapter: String = blocks.iter().map(|(info, script, _)| block(info, script)).collect();
    let Some(book) = book(&chapter, "") else { return };
    book.run_chapter().fails(&blocks.map(|(.., complaint)| complaint));
}

#[test]
fn comparisons_say_whose_each_result_is_and_when_it_came() {
    const ALL: &str = "engine=sqlite|postgres|mysql";
    let three = |last: &str| format!("SELECT 1 AS n UNION ALL SELECT 2 UNION ALL SELECT {last};");
    let waits = "A: BEGIN; UPDATE tank SET n = 70 WHERE id = 1;\nB: SELECT n AS seen FROM tank WHERE id = 1 FOR UPDATE;\nA: COMMIT;";
    let lost = "A: .parameter set :n \"(SELECT n FROM tank WHERE id = 1)\"\nUPDATE tank SET n = :n + 1 WHERE id = 1;\n\
        B: UPDATE tank SET n = n * 2 WHERE id = 1;\nfinally: SELECT n FROM tank WHERE id = 1;\n.assert (SELECT n FROM tank WHERE id = 1) > 61";
    let chapter = [
        block(&format!("sql-run {ALL}"), TANK),
        block(&format!("sql-run {ALL} rows=2"), &three("3")),
        block(&format!("sql-run {ALL} rows=2"), &three("CASE WHEN 'a' = 'A' THEN 4 ELSE 3 END")),
        block(&format!("sql-run {ALL} error"), "INSERT INTO tank VALUES (1, 0);"),
        block("sql-race engine=postgres|mysql", waits),
        block("sql-race engine=postgres|mysql explore error=ASSERT", lost),
        block("sql-run engine=sqlite|postgres error", "SELECT 1 / 0 + length(md5('a'));"),
        block(&format!("sql-run {ALL} error"), "SELECT * FROM nowhere;"),
    ];
    let Some(book) = book(&chapter.concat(), "") else { return };
    let html = book.html();
    let blocks: Vec<_> = html.split("<div class=\"sqlite\"").skip(1).collect();
    assert_lacks(blocks[0], &["<details", "the same results", "sqlite-whose"]);
    assert_has(blocks[1], &["SQLite · PostgreSQL · MySQL", "gives the same results"]);
    assert_has(
        blocks[2],
        &[">SQLite · PostgreSQL<", ">MySQL<", "not shown differ", "This bar marks"],
    );
    assert_has(blocks[3], &["duplicate key", "Duplicate entry", "does not count as a difference"]);
    assert_lacks(blocks[3], &["sqlite-parting"]);
    let order = [">PostgreSQL · MySQL<", "waits for A", "COMMIT;", ">70<"]
        .map(|text| blocks[4].find(text).unwrap());
    assert!(order.is_sorted(), "{}", blocks[4]);
    assert_has(blocks[6], &["The results differ"]);
    assert_lacks(blocks[7], &["The results differ"]);
    assert_eq!(blocks[5].matches("<details open").count(), 1);
    assert!(blocks[5].find("the check fails") < blocks[5].find("<details open"));
}
