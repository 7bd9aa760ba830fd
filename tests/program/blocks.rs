//! `sql-run`, its options, and which database each block gets.

use serde_json::json;

use crate::support::{Book, assert_expected, assert_has, block, each, steps};

const TABLE: &str = "CREATE TABLE t(n INTEGER CHECK (n >= 0)); INSERT INTO t VALUES (1);";
const READ: &str = "SELECT group_concat(n) FROM t;";

fn last_value(chapter: &[String]) -> serde_json::Value {
    steps(&chapter.concat()).last().unwrap()["rows"][0][0].clone()
}

#[test]
fn a_transaction_spans_blocks() {
    let chapter = [
        block("sql-run", TABLE),
        block("sql-run", "BEGIN; DELETE FROM t;"),
        block("sql-run", &format!("ROLLBACK; {READ}")),
    ];
    assert_eq!(last_value(&chapter), "1");
}

#[test]
fn from_starts_where_a_block_ended_and_the_chapter_carries_on() {
    let chapter = [
        block("sql-run", TABLE),
        block("sql-run name=two", "INSERT INTO t VALUES (2);"),
        block("sql-run", "INSERT INTO t VALUES (3);"),
        block("sql-run from='two'", "INSERT INTO t VALUES (4);"),
        block("sql-run", READ),
    ];
    assert_eq!(last_value(&chapter), "1,2,4");
    assert_eq!(
        last_value(&[
            block("sql-run", TABLE),
            block("sql-run FRESH", "SELECT count(*) FROM sqlite_schema;")
        ]),
        "0"
    );
}

#[test]
fn a_race_gets_what_is_committed_and_changes_nothing() {
    for mode in ["DELETE", "WAL", "PERSIST"] {
        // So many pages that uncommitted ones spill into the files.
        let open = format!(
            "PRAGMA journal_mode = {mode}; PRAGMA cache_size = 2; {TABLE} BEGIN;\n.repeat 5000 INSERT INTO t VALUES (:i);"
        );
        let chapter = [
            block("sql-run", &open),
            block("sql-race", &format!("A: INSERT INTO t VALUES (7); {READ}")),
        ];
        assert_eq!(last_value(&chapter), "1,7", "{mode}");
        assert_eq!(
            last_value(&[chapter.concat(), block("sql-run", "COMMIT; SELECT count(*) FROM t;")]),
            "5001",
            "{mode}"
        );
    }
}

#[test]
fn a_copy_that_could_not_be_rolled_back_is_refused() {
    let chapter =
        block("sql-run", &format!("PRAGMA journal_mode = MEMORY; {TABLE} BEGIN; DELETE FROM t;"))
            + &block("sql-race", "A: SELECT 1;");
    Book::new(&chapter).run_chapter().fails(&[
        "chapter.md:5:",
        "cannot be copied safely",
        "MEMORY",
    ]);
}

#[test]
fn errors_must_be_declared_and_declared_errors_must_happen() {
    let run = |options: &str, sql: &str| {
        Book::new(&block(&format!("sql-run {options}"), &format!("{TABLE}\n{sql}"))).run_chapter()
    };
    let negative = "UPDATE t SET n = -1;";
    for options in [
        "error",
        "error=SQLITE_CONSTRAINT",
        "error=sqlite_constraint_check",
        "error=SQLITE_BUSY|SQLITE_CONSTRAINT_CHECK",
    ] {
        run(options, negative).succeeds();
    }
    run("", negative).fails(&["chapter.md:3:1", negative, "error=SQLITE_CONSTRAINT_CHECK"]);
    run("error=SQLITE_CONSTRAINT_UNIQUE", negative).fails(&["CHECK constraint failed"]);
    run("error=SQLITE_CONSTRAINT", &format!("{negative} SELEC 1;")).fails(&["syntax error"]);
    run("error", READ).fails(&["chapter.md:1:", "did not raise"]);
    run("error", ".assert 1 = 2").fails(&["assertion failed: 1 = 2"]);
    run("error", ".assert no_such_column").fails(&["no such column"]);
    run("error=ASSERT", ".assert NULL").succeeds();
}

#[test]
fn mistakes_in_a_block_name_their_line_and_the_remedy() {
    let mistakes = [
        ("sql-run eror", "SELECT 1;", 1, "did you mean `error`?"),
        ("sql_run", "SELECT 1;", 1, "did you mean `sql-run`?"),
        ("sql-run rows=few", "SELECT 1;", 1, "rows=N"),
        ("sql-run hide hide", "SELECT 1;", 1, "twice"),
        ("sql-run explore", "SELECT 1;", 1, "does not apply"),
        ("sql-run error=CHECK", "SELECT 1;", 1, "SQLITE_CONSTRAINT_CHECK"),
        ("sql-run sqlite=\">=3.0, <3.9\"", "SELECT 1;", 1, "needs SQLite"),
        ("sql-run from=nowhere", "SELECT 1;", 1, "no block in this chapter is named `nowhere`"),
        ("sql-run name=me from=me", "SELECT 1;", 1, "has not run yet"),
        ("sql-run error", "SELECT 1;\n  .shell ls", 3, "`.shell` is not supported"),
        ("sql-run", ".read |ls", 2, "cannot run programs"),
        ("sql-run", ".read .", 2, "not a regular file"),
        ("sql-run", "SELECT 1; /* open\nSELECT 2;", 2, "never closed"),
        ("sql-run", "SELECT 1 /* open;\nSELECT 2;", 2, "never closed"),
        ("sql-run", "SELECT 1; /* SELECT 2;", 2, "never closed"),
        ("sql-run", ".assert 1 /* open\n.assert 0", 2, "never closed"),
        ("sql-run", "-- only a comment", 1, "nothing to run"),
        ("sql,editable,sql-run", "SELECT 1;", 1, "did you mean `sql-run`?"),
        ("sql-run error", "A: SELECT 1;", 2, "`sql-race`"),
        ("sql-race", "SELECT 1;", 1, "has no labels"),
        (
            "sql-race error",
            "A: SELECT 1\nB: SELECT 2;",
            3,
            "the label `B:` is inside the statement",
        ),
        (
            "sql-race error",
            "A: SELECT 'open;\nA: SELECT 2;",
            3,
            "the label `A:` is inside the statement",
        ),
        ("sql-race error", "A: SELECT 1; B: SELECT 2;", 2, "must start a line"),
        ("sql-race", ".timeout 50\nA: SELECT 1;", 2, "move it under each label"),
        ("sql-race", "PRAGMA main.synchronous(0);\nA: SELECT 1;", 2, "move it under each label"),
        (
            "sql-race",
            ".vary m WAL MEMORY\nPRAGMA journal_mode = ${m};\nA: SELECT 1;",
            3,
            "move it under each label",
        ),
        ("sql-race", "finally: SELECT 1;\nA: SELECT 1;", 3, "comes after `finally:`"),
        ("sql-race", ".vary mode 1 2\nA: SELECT ${mode}, '${mdoe}';", 3, "did you mean `mode`?"),
    ];
    let mut said = String::new();
    for (info, body, line, remedy) in mistakes {
        said += &Book::new(&block(info, body))
            .run_chapter()
            .fails(&[&format!("chapter.md:{line}:"), remedy])
            .stderr;
    }
    assert_expected("diagnostics/blocks.txt", &said);
}

#[test]
fn a_mistake_in_one_block_does_not_fail_the_next() {
    let ran = Book::new(&(block("sql-run hdie", TABLE) + &block("sql-run", READ))).run_chapter();
    ran.fails(&["unknown option `hdie`", "found 1 problem"]);
}

#[test]
fn bail_ends_the_process_and_its_transaction() {
    let bails = block(
        "sql-run error",
        ".bail on\nBEGIN; INSERT INTO t VALUES (2); UPDATE t SET n = -1; COMMIT;",
    );
    let book = Book::new(&[block("sql-run", TABLE), bails, block("sql-run", READ)].concat());
    assert_eq!(book.steps()[0]["rows"], json!([["1"]]));
    assert_has(&book.html(), &["its open transaction rolls back", "not run</span> <samp>COMMIT;"]);
}

#[test]
fn defaults_are_stock_sqlites() {
    let script = "PRAGMA busy_timeout; PRAGMA foreign_keys; CREATE TABLE t(n UNIQUE); INSERT INTO t VALUES (1); ANALYZE;\n.tables sqlite%\n\
                  SELECT group_concat(name) FROM sqlite_schema WHERE name LIKE 'sqlite_stat%';";
    let steps = steps(&block("sql-run", script));
    assert_eq!(
        [&steps[0]["rows"], &steps[1]["rows"], &steps[6]["rows"]],
        [&json!([["0"]]), &json!([["0"]]), &json!([["sqlite_stat1"]])]
    );
}

#[test]
fn time_and_randomness_repeat_and_follow_their_settings() {
    let chapter = block("sql-run", ".sleep 1500")
        + &block(
            "sql-run",
            "SELECT datetime('now', 'localtime', 'subsec'); SELECT random(), hex(randomblob(4));\n\
            CREATE TABLE t(id INTEGER PRIMARY KEY); INSERT INTO t VALUES (9223372036854775807), (NULL) RETURNING id;",
        );
    let rows = |settings| each(&Book::new(&chapter).with(settings).steps(), "rows");
    assert_eq!(rows(""), rows(""));
    assert_eq!(rows("")[0], json!([["2025-01-01 00:00:01.500"]]));
    for now in ["now = '2030-06-01 10:00'", "now = 2030-06-01T12:00:00+02:00"] {
        assert_eq!(rows(now)[0], json!([["2030-06-01 10:00:01.500"]]));
    }
    assert_ne!(rows("seed = 1")[1], rows("")[1]);
}

#[test]
fn random_keys_never_collide_with_those_already_stored() {
    let insert = "INSERT INTO k VALUES (random());";
    let chapter = [
        block("sql-run name=one", &format!("CREATE TABLE k(n UNIQUE); {insert}")),
        block(
            "sql-race from=one name=two",
            &format!("{insert}\nA: {insert}\n.kill\n{insert}\nB: {insert}"),
        ),
        block("sql-race from=two name=three", &format!("A: {insert}")),
        block("sql-run from=three", &format!("{insert} SELECT count(*) FROM k;")),
    ];
    assert_eq!(last_value(&chapter), "7");
}

#[test]
fn read_runs_a_file_as_people_save_it() {
    let book = Book::new(&block("sql-run", ".read 'data/my schema.sql'\nSELECT 2;"));
    book.write(
        "src/data/my schema.sql",
        "\u{feff}.mode list\r\nSELECT 'a\r\nb';\r\n.quit\r\nSELECT 'never';\r\n",
    );
    assert_eq!(each(&book.steps(), "text"), json!([null, null, "a\nb\n", "2\n"]));
    book.write("src/data/my schema.sql", "SELECT 1;\nSELEC 2;\n");
    book.run_chapter().fails(&["src/data/my schema.sql:2:1", "SELEC 2;"]);
}

#[test]
fn parameters_live_in_the_process() {
    let script = format!(
        "{TABLE} BEGIN;\n.parameter set :n \"(SELECT n + 0.5 FROM t)\"\nROLLBACK; SELECT :n;\n.parameter set :m \"(SELECT n FROM gone)\""
    );
    let steps = steps(&block("sql-run error", &script));
    assert_eq!(steps[3]["parameter"], json!({ "name": ":n", "value": "1.5" }));
    assert_eq!(steps[5]["rows"], json!([["1.5"]]));
    assert_eq!(steps[6]["error"]["message"], "no such table: gone");
}

#[test]
fn repeat_timer_and_files_show_what_repeats_exactly() {
    let steps = steps(&block(
        "sql-run",
        "CREATE TABLE t(n);\n.timer on\n.repeat 3 INSERT INTO t\n  VALUES (:i) RETURNING n;\n.files",
    ));
    assert_eq!(steps[2]["rows"], json!([["1"], ["2"], ["3"]]));
    assert_eq!(steps[2]["cost"]["syncs"], 9);
    assert_eq!(steps[3]["rows"], json!([["main.db", "8192"]]));
}

#[test]
fn a_connection_that_waits_for_itself_times_out() {
    let steps = steps(&block(
        "sql-run error",
        &format!(
            "{TABLE} ATTACH 'main.db' AS twin;\n.timeout 40\nBEGIN EXCLUSIVE;\nSELECT strftime('%f');"
        ),
    ));
    assert_eq!(steps[4]["waited_ms"], 40);
    assert_eq!(steps[5]["rows"], json!([["00.040"]]));
}
