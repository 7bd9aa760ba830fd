//! Claims that are false, and must not pass.

use serde_json::json;

use crate::support::{Book, assert_has, block, each};

const TABLE: &str = "CREATE TABLE t(x); INSERT INTO t VALUES (0);\n";

fn explored(options: &str, script: &str) -> Book {
    Book::new(&block(&format!("sql-race explore {options}"), &format!("{TABLE}{script}")))
}

/// The build fails, and the order that it prints breaks the assertion again as a plain race.
#[track_caller]
fn assert_is_refuted(script: &str) {
    let ran = explored("", script).run_chapter().fails(&["assertion failed"]);
    let printed = ran.stderr.split("plain `sql-race` block:\n\n").nth(1).unwrap();
    let order = printed.split("\n\n").next().unwrap();
    Book::new(&block("sql-race error=ASSERT", order)).run_chapter().succeeds();
}

#[test]
fn every_turn_of_a_repeat_is_a_step() {
    let clients = "A: .repeat 2 UPDATE t SET x = x + :i;\nB: UPDATE t SET x = x * 10;\nfinally: ";
    assert_is_refuted(&format!("{clients}.assert (SELECT x FROM t) <> 12"));
    let run = explored("", &format!("{clients}SELECT x FROM t;")).runs().remove(0);
    assert_eq!(each(run["outcomes"].as_array().unwrap(), "orders"), json!([1, 1, 1]));
}

#[test]
fn others_move_and_time_out_during_a_sleep() {
    assert_is_refuted(
        "A: BEGIN IMMEDIATE;\n.sleep 5000\nCOMMIT;\n\
         B: .timeout 100\nUPDATE t SET x = 1;\nUPDATE t SET x = 1;\nUPDATE t SET x = 1;\n\
         finally: .assert (SELECT x FROM t) = 1",
    );
}

#[test]
fn a_lease_can_expire_during_a_sleep() {
    assert_is_refuted(
        "CREATE TABLE lease(until); INSERT INTO lease VALUES (unixepoch() + 1);\n\
         A: .sleep 5000\nUPDATE t SET x = x + 1 WHERE x = 10; \n\
         B: UPDATE t SET x = 10 WHERE unixepoch() > (SELECT until FROM lease);\n\
         finally: .assert (SELECT x FROM t) <> 11",
    );
}

#[test]
fn sleeps_overlap() {
    let client = ".sleep 600\nUPDATE t SET x = x + 1 WHERE time() = '00:00:00';";
    assert_is_refuted(&format!("A: {client}\nB: {client}\nfinally: .assert (SELECT x FROM t) < 2"));
}

#[test]
fn an_assertion_tests_every_row() {
    let run = |claim: &str| {
        let table = "CREATE TABLE t(q); INSERT INTO t VALUES (1), (-1);";
        Book::new(&block("sql-run", &format!("{table}\n.assert {claim}"))).run_chapter()
    };
    for claim in
        ["SELECT q > 0 FROM t", "((select q > 0 from t))", "SELECT 1 WHERE 0", "VALUES (1), (NULL)"]
    {
        run(claim).fails(&["chapter.md:3:", "assertion failed"]);
    }
    for claim in ["(SELECT q FROM t) > 0", "1 AND abs((SELECT q FROM t))"] {
        run(claim).fails(&["chapter.md:3:", "more than one row"]);
    }
    for claim in [
        "SELECT q <> 0 FROM t",
        "WITH n AS (SELECT q FROM t) SELECT q * q = 1 FROM n",
        "-1 IN (SELECT q FROM t) AND EXISTS (SELECT * FROM t)",
        "(SELECT q FROM t LIMIT 1) = (SELECT max(q) FROM t)",
    ] {
        run(claim).succeeds();
    }
}

#[test]
fn a_claim_cannot_use_a_name_that_has_no_value() {
    let set = block("sql-run", ".parameter set :seen 1");
    for claim in [block("sql-run error", ".assert :sene IS NOT 1"), "{{#sql SELECT :sene}}".into()]
    {
        Book::new(&format!("{set}{claim}"))
            .run_chapter()
            .fails(&["`:sene` has no value", "did you mean `:seen`?"]);
    }
}

#[test]
fn every_benchmark_case_has_a_parameter_that_sql_can_spell() {
    let cases = "\"per row\": SELECT 1;\none-go: SELECT 2;\n";
    let bench =
        |rest: &str| Book::new(&block("sql-bench runs=1", &format!("{cases}{rest}"))).run_chapter();
    bench("finally: .assert :per_row > 0 AND :one_go > 0").succeeds();
    bench("per_row: SELECT 3;")
        .fails(&["chapter.md:4:", "already a case that is bound as `:per_row`"]);
}

#[test]
fn outcomes_that_differ_only_in_text_are_apart() {
    for last in
        [".schema", ".parameter set :n \"(SELECT name FROM sqlite_schema WHERE rowid = 2)\""]
    {
        let book =
            explored("", &format!("A: CREATE TABLE a(n);\nB: CREATE TABLE b(n);\nfinally: {last}"));
        assert_eq!(book.runs()[0]["outcomes"].as_array().unwrap().len(), 2, "{last}");
    }
}

#[test]
fn a_setting_that_changes_the_page_is_drift() {
    for setting in [".nullvalue none", ".headers off"] {
        let book = Book::new(&block("sql-run", ".read style.sql\nSELECT NULL AS v;"));
        book.write("src/style.sql", ".timeout 0");
        let ran = book.blessed().write("src/style.sql", setting).run("check").exits(1);
        assert_has(&ran.stderr, &["has changed", "shown"]);
    }
}
