//! Claims that are false, and must not pass.

use serde_json::json;

use crate::support::{Book, assert_has, assert_lacks, block, each, printed_order};

const TABLE: &str = "CREATE TABLE t(x); INSERT INTO t VALUES (0);\n";

fn explored(options: &str, script: &str) -> Book {
    Book::new(&block(&format!("sql-race explore {options}"), &format!("{TABLE}{script}")))
}

/// The build fails, and the order that it prints breaks the assertion again as a plain race.
#[track_caller]
fn assert_is_refuted(script: &str) {
    let ran = explored("", script).run_chapter().fails(&["assertion failed"]);
    let order = &printed_order(&ran.stderr);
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
    for claim in [
        "(SELECT q FROM t) > 0",
        "1 AND abs((SELECT q FROM t))",
        "SELECT (SELECT q FROM t) > 0",
        "SELECT q <> 0 FROM t WHERE q = (SELECT q FROM t)",
        "WITH one AS (SELECT (SELECT q FROM t) AS q) SELECT q > 0 FROM one",
        "EXISTS (SELECT 1 FROM t JOIN t AS u ON (SELECT q FROM t) > 0)",
        "1 IN ((SELECT q FROM t), 5)",
        "1 IS NOT DISTINCT FROM (SELECT q FROM t)",
        "(SELECT (SELECT q FROM t) + max(q) FROM t) = 2",
        "(1, 1) = (SELECT q, q FROM t)",
        "SELECT value > 0 FROM json_each((SELECT q FROM t))",
    ] {
        run(claim).fails(&["chapter.md:3:", "FROM t` gives more than one row"]);
    }
    run("SELECT (SELECT u.q FROM t AS u WHERE u.q >= t.q) > 0 FROM t")
        .fails(&["more than one row"]);
    run("SELECT 1 = 1, 1 = 2").fails(&["chapter.md:3:", "must have one column"]);
    for claim in [
        "SELECT q <> 0 FROM t",
        "WITH n AS (SELECT q FROM t) SELECT q * q = 1 FROM n",
        "-1 IN (SELECT q FROM t) AND EXISTS (SELECT * FROM t)",
        "(SELECT q FROM t LIMIT 1) = (SELECT max(q) FROM t)",
        "-1 IN ((SELECT q FROM t))",
        "SELECT (SELECT u.q FROM t AS u WHERE u.q = -t.q) = -q FROM t",
        "SELECT count(*) = 8 FROM (SELECT q FROM t), (SELECT q FROM t) JOIN ((SELECT q FROM t))",
        "WITH n AS MATERIALIZED (SELECT q FROM t) SELECT (SELECT q FROM n WHERE q > 5) IS NULL",
        "(SELECT CAST(q AS TEXT) FROM t WHERE q = 1 -- its affinity counts\n) = 1",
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
        .fails(&["chapter.md:4:", "already has the parameter name `:per_row`"]);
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

#[cfg(unix)]
#[test]
fn a_client_that_holds_a_replaced_file_is_in_a_state_of_its_own() {
    let clients = "A: .open x.db\nCREATE TABLE a(x);\nB: .open --new x.db\nfinally: .open x.db\n";
    explored("error", &format!("{clients}.assert NOT EXISTS (SELECT * FROM sqlite_schema)"))
        .run_chapter()
        .fails(&["assertion failed"]);
    let writers =
        "A: .once f\nSELECT 'a';\nB: .once f\nSELECT 'b';\nfinally: SELECT readfile('f');";
    let run = explored("", writers).runs().remove(0);
    assert_eq!(each(run["outcomes"].as_array().unwrap(), "orders"), json!([3, 3]));
}

#[test]
fn expect_matches_whole_words_and_numbers_and_an_error_only_by_its_code_or_start() {
    let run = |sql: &str, text: &str| {
        Book::new(&block("sql-run", &format!("{TABLE}{sql};\n.expect {text}"))).run_chapter()
    };
    let (missing, refused) =
        ("SELECT status FROM paid_orders", "CREATE TABLE u(n CHECK (n)); INSERT INTO u VALUES (0)");
    let overflow = "SELECT abs(column1) FROM (VALUES (7), (-9223372036854775807 - 1))";
    let unmet = [
        (missing, "paid"),
        (missing, "paid_orders"),
        (missing, "no such tab"),
        (refused, "CHECK_"),
        (refused, "failed"),
        (overflow, "7"),
        ("SELECT 12", "2"),
        ("SELECT 21", "2"),
        ("SELECT -2", "2"),
        ("SELECT 2.5", "2"),
        ("SELECT 1.2", "2"),
        ("SELECT 1e20", "20"),
        ("SELECT 'unpaid'", "paid"),
        ("SELECT 'paid_out'", "paid"),
        ("SELECT 'pagué'", "pagu"),
        ("SELECT 11, 2", "1|2"),
        ("SELECT '1,000'", "1"),
        ("SELECT -9e999", "Inf"),
    ];
    for (sql, text) in unmet {
        run(sql, text).fails(&["chapter.md:4:", &format!("did not give `{text}`")]);
    }
    let met = [
        (missing, "no such table"),
        (missing, "SQLITE_ERROR"),
        (refused, "SQLITE_CONSTRAINT"),
        (refused, "SQLITE_CONSTRAINT_CHECK"),
        ("SELECT 12, 2", "2"),
        ("SELECT -2.5", "-2.5"),
        ("SELECT 'It is 2.'", "2"),
        ("SELECT '2025-01-02'", "02"),
        ("SELECT '11 1 1'", "1 1"),
        ("SELECT 'f(x)'", "(x)"),
    ];
    for (sql, text) in met {
        run(sql, text).succeeds();
    }
}

#[test]
fn variants_that_differ_in_anything_are_not_called_the_same() {
    let page = |values: &str, query: &str| {
        Book::new(&block("sql-race rows=2", &format!(".vary x {values}\nA: {query}"))).html()
    };
    let third = "SELECT * FROM (VALUES (1), (2), (${x}));";
    assert_has(&page("3 4", third), &["The rows that are not shown differ."]);
    assert_has(&page("3 1+2", third), &["Every variant gives the same results."]);
    for (values, query) in
        [("3 4", third), ("1 \"'1'\"", "SELECT ${x} AS v;"), ("1,2 1),(2", "VALUES (${x});")]
    {
        assert_lacks(&page(values, query), &["the same results"]);
    }
    let setup = block("sql-race", ".vary x 1 2\nSELECT ${x};\nA: SELECT 0;");
    assert_has(&Book::new(&setup).html(), &["After the setup, every variant"]);
}

#[test]
fn a_check_that_never_runs_fails() {
    let stops = "A: UPDATE t SET x = 1;\nB: UPDATE t SET x = x * 2;\nfinally: .bail on\nSELECT json(iif(x = 2, 'bad', 0)) FROM t;\n.assert 1";
    let books = [
        explored("error", stops),
        Book::new(&block(
            "sql-race crash=kill",
            "A: CREATE TABLE t(x);\nfinally: .quit\n.assert 0",
        )),
        Book::new(&block("sql-run hide", ".quit\n.assert 0")),
    ];
    for book in books {
        book.run_chapter().fails(&["| .assert ", "this check does not run"]);
    }
    explored("", "A: .bail on\nBEGIN IMMEDIATE;\n.assert 1\nB: BEGIN IMMEDIATE;")
        .run_chapter()
        .succeeds();
}

#[test]
fn errors_of_one_code_differ_if_their_messages_do() {
    let script = ".vary c a b\nCREATE TABLE t(a UNIQUE, b UNIQUE); INSERT INTO t VALUES (1, 1);\nA: INSERT INTO t(${c}) VALUES (1);";
    assert_has(&Book::new(&block("sql-race error", script)).html(), &["The results differ"]);
}
