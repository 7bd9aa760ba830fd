//! `.keep`, `.if`, `.retry`, shared labels, and what `finally:` sees of the clients.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::cases::cases;
use crate::support::{
    Book, assert_expected, assert_expected_page, assert_has, assert_lacks, block, each,
    printed_order, steps,
};

const POT: &str = "CREATE TABLE pot(coins INTEGER);\nINSERT INTO pot VALUES (100);\n";

/// Each step after the setup as `client: text`, with an attempt's event in place of its text.
pub fn story(steps: &[Value]) -> Vec<String> {
    let line = |step: &Value| {
        let attempt = &step["attempt"];
        let text = attempt["event"].as_str().map(|event| format!("{event} {}", attempt["number"]));
        let text = text.as_deref().or(step["sql"].as_str()).unwrap();
        format!("{}: {text}", step["client"].as_str().unwrap_or_default())
    };
    steps.iter().filter(|step| step["client"] != "setup").map(line).collect()
}

/// Every result that the last step of `finally:` gives.
pub fn endings(run: &Value) -> BTreeSet<String> {
    let last =
        |outcome: &Value| outcome["steps"].as_array().unwrap().last().unwrap()["rows"].to_string();
    run["outcomes"].as_array().unwrap().iter().map(last).collect()
}

fn last_row(chapter: &str) -> Value {
    steps(chapter).last().unwrap()["rows"][0].clone()
}

#[test]
fn races_that_decide_end_as_was_recorded() {
    for (name, case) in cases("tests/cases/deciding") {
        let info = format!("sql-race {}", case["options"].as_str().unwrap());
        let runs = Book::new(&block(&info, case["race"].as_str().unwrap())).runs();
        let recorded = case["outcomes"].as_array().unwrap().iter().map(Value::to_string);
        assert_eq!(endings(&runs[0]), recorded.collect(), "{name}");
    }
}

#[test]
fn a_row_is_kept_with_its_types_whether_or_not_it_is_shown() {
    let script = "SELECT :a IS NULL;\n.keep :first\n.mode csv\n.once out.csv\nSELECT 1, 2.5, '3', x'04', 5;\n.print between\n.keep :a :b :c :d\n\
        BEGIN;\nSELECT 7 WHERE 0;\n.keep :none\nSELECT oops;\n.keep :failed\n.repeat 3 SELECT :i;\n.keep :turn\nROLLBACK;\n\
        .fetch 1 VALUES (8), (9);\n.keep :fetched\n.finish\n.mode table";
    let look = "SELECT :first, quote(:a), quote(:b), quote(:c), quote(:d), :none, :failed, :turn, :fetched;";
    assert_eq!(
        last_row(&(block("sql-run rows=0 error", script) + &block("sql-run", look))),
        json!(["1", "1", "2.5", "'3'", "X'04'", null, null, "3", "8"])
    );
}

#[test]
fn changes_counts_only_the_last_statement() {
    let counted = [
        "UPDATE pot SET coins = 1;",
        "SELECT * FROM pot;",
        "INSERT INTO pot VALUES (2), (3) RETURNING 1;",
        "CREATE TABLE other(n);",
        "WITH x AS (SELECT 1) DELETE FROM pot;",
        "INSERT INTO nowhere VALUES (1);",
    ];
    let script: String = counted
        .iter()
        .map(|sql| format!("{sql}\n.assert 1\nSELECT :changes AS changes;\n"))
        .collect();
    let steps = steps(&block("sql-run error", &format!("{POT}{script}")));
    let counts = steps
        .iter()
        .filter(|step| step["columns"] == json!(["changes"]))
        .map(|step| step["rows"][0][0].clone());
    assert_eq!(counts.collect::<Value>(), json!(["1", "0", "2", "0", "3", "0"]));
}

#[test]
fn a_script_branches_and_retries_and_the_next_block_runs_after_it_gives_up() {
    let script = "CREATE TABLE t(n);\n.retry 5\nINSERT INTO t VALUES (1);\nSELECT count(*) FROM t;\n.keep :n\n\
        .if :n < 2\n.again\n.else\n.print enough\n.end\n.end\n.retry 1\nBEGIN;\nDELETE FROM t;\n.again\n.end\nDROP TABLE t;";
    let json =
        Book::new(&(block("sql-run", script) + &block("sql-run", "SELECT count(*), :n FROM t;")))
            .run_chapter()
            .succeeds()
            .json();
    let first = &json["blocks"][0]["runs"][0];
    let steps = first["steps"].as_array().unwrap();
    assert_eq!(story(steps)[5..8], [": .if :n < 2", ": failed 1", ": began 2"]);
    assert_eq!(
        story(steps)[12..],
        [
            ": .print enough",
            ": began 1",
            ": BEGIN;",
            ": DELETE FROM t;",
            ": failed 1",
            ": ROLLBACK;",
            ": gave_up 1"
        ]
    );
    assert_eq!(
        (&steps[4]["kept"], &steps[5]["test"]),
        (&json!([{"name": ":n", "value": "1"}]), &json!(true))
    );
    assert_eq!(each(first["not_run"].as_array().unwrap(), "sql"), json!(["DROP TABLE t;"]));
    assert_eq!(json["blocks"][1]["runs"][0]["steps"][0]["rows"], json!([["2", "2"]]));
}

#[test]
fn a_failed_attempt_rolls_back_at_once_and_the_next_runs_at_its_end() {
    let race = "A: .bail on\n.retry 2\nBEGIN;\nSELECT coins FROM pot;\n.keep :seen\nB: BEGIN;\nUPDATE pot SET coins = 50;\n\
        A: UPDATE pot SET coins = :seen - 30;\nB: COMMIT;\nA: COMMIT;\nB: SELECT 1;\nA: .end\nfinally: SELECT coins, :A_seen, :A_done FROM pot;";
    let steps = steps(&block("sql-race", &format!("{POT}{race}")));
    assert_eq!(
        story(&steps)[8..13],
        ["A: failed 1", "A: ROLLBACK;", "B: COMMIT;", "B: SELECT 1;", "A: began 2"]
    );
    assert_eq!(steps.iter().filter(|step| step["caught"] == true).count(), 1);
    assert_eq!(steps.last().unwrap()["rows"], json!([["20", "50", "1"]]));
}

#[test]
fn what_follows_a_waiting_step_does_not_make_it_time_out() {
    let race = "A: BEGIN IMMEDIATE;\nUPDATE pot SET coins = 7;\nB: .timeout 100\n.retry 2\nUPDATE pot SET coins = coins + 1 RETURNING coins;\n\
        .expect 8\n.keep :left\n.if :left IS NULL\n.again\n.end\n.end\nA: COMMIT;\nfinally: SELECT :B_left, :B_done;";
    assert_eq!(last_row(&block("sql-race", &format!("{POT}{race}"))), json!(["8", "1"]));
}

#[test]
fn finally_sees_each_client_however_it_ended_and_a_books_own_parameter_wins() {
    let race = "A, \"b 2\", C, D: SELECT :client;\n.keep :name\nA: .kill\nC: .bail on\nSELECT oops;\n\
        D: .parameter set :client 5\n.parameter set :done 6\nSELECT :client;\n.keep :name\n\
        finally: .parameter set :C_name mine\nSELECT :A_name, :A_done, :b_2_name, :b_2_done, :C_name, :C_done, :D_name, :D_done;";
    assert_eq!(
        last_row(&block("sql-race error", race)),
        json!(["A", "0", "b 2", "1", "mine", "0", "5", "6"])
    );
}

#[test]
fn after_a_crash_finally_sees_what_the_client_knew_by_then() {
    let race = |sync| {
        format!(
            "PRAGMA journal_mode = WAL;\n{POT}A: PRAGMA synchronous = {sync};\nUPDATE pot SET coins = 70 RETURNING coins;\n.keep :left\n\
        .if :left = 70\nUPDATE pot SET coins = 40;\n.end\nfinally: SELECT coins, :A_left, :A_done FROM pot;"
        )
    };
    let endings = |info, sync| endings(&Book::new(&block(info, &race(sync))).runs()[0]);
    let honest = [
        r#"[["100",null,"0"]]"#,
        r#"[["70",null,"0"]]"#,
        r#"[["70","70","0"]]"#,
        r#"[["40","70","0"]]"#,
        r#"[["40","70","1"]]"#,
    ];
    assert_eq!(endings("sql-race crash=kill", "NORMAL"), honest.map(String::from).into());
    assert_eq!(endings("sql-race crash=power", "FULL"), honest.map(String::from).into());
    assert!(endings("sql-race crash=power", "NORMAL").contains(r#"[["100","70","1"]]"#));
}

#[test]
fn a_kill_leaves_an_expected_error_declared_and_a_branch_may_never_run_its_check() {
    let race = "A: SELECT oops;\n.expect SQLITE_ERROR\n.keep :x\nSELECT 1;\n.if :x IS NOT NULL\n.assert 0\n.end\nfinally: SELECT :A_done;";
    assert_eq!(endings(&Book::new(&block("sql-race explore=kills", race)).runs()[0]).len(), 2);
}

#[test]
fn the_same_error_in_another_branch_is_another_outcome() {
    let race = "A: SELECT coins FROM pot;\n.keep :n\n.if :n = 100\nSELECT oops;\n.expect SQLITE_ERROR\n.else\nSELECT oops;\n.end\nB: UPDATE pot SET coins = 0;";
    Book::new(&block("sql-race explore", &format!("{POT}{race}")))
        .run_chapter()
        .fails(&["no such column: oops", "chapter.md:10"]);
}

#[test]
fn mistakes_are_reported_at_their_lines() {
    let deep = format!("{}{}", ".if 1\n".repeat(9), ".end\n".repeat(9));
    let chapter = [
        ("sql-race", "A, B: SELECT 1;\n.if 1\nSELECT 2;"),
        ("sql-race", "A: .retry 2\nSELECT 1;\nB: .end"),
        ("sql-run", ".if 1\n.again\n.end"),
        ("sql-run", ".retry 2\n.else\n.end"),
        ("sql-run", ".retry 101\n.end"),
        ("sql-run", &deep),
        ("sql-run", ".keep :early\nSELECT 1;"),
        ("sql-run", "SELECT 1;\n.keep job\n.keep :a :a"),
        (
            "sql-run",
            ".if EXISTS (SELECT 1 FROM job)\n.end\n.if job.id = 1\n.end\n.if owner IS NULL\n.end",
        ),
        ("sql-run", ".if random() > 0\n.end\n.if date('now') > '2000'\n.end\n.if 1) OR (1\n.end"),
        (
            "sql-race",
            "A: SELECT 1;\n.keep :job\nSELECT :jbo;\nfinally: SELECT :A_jbo;\n.assert :B_job",
        ),
        ("sql-race", "A: SELECT :unset;\nfinally: SELECT :unset, :a_done;"),
        ("sql-race", "A, A: SELECT 1;\nB, finally: SELECT 1;\nC: SELECT 1;"),
        ("sql-race", "\"a b\", a_b: SELECT 1;\nfinally: SELECT :a_b_done;"),
        ("sql-bench", "A: SELECT 1;\n.keep :x"),
        ("sql-race explore=deaths", "A: SELECT 1;"),
        ("sql-race explore", "A: .retry 100\n.repeat 11 SELECT 1;\n.end"),
        (
            "sql-race",
            "A: VALUES (1), (2);\n.keep :x\nSELECT 1;\n.keep :x :y\n.if json(:client)\n.end",
        ),
    ];
    let chapter: String = chapter.iter().map(|(info, body)| block(info, body)).collect();
    assert_expected(
        "diagnostics/decisions.txt",
        &Book::new(&chapter).run("run src/chapter.md").exits(1).stderr,
    );
}

#[test]
fn a_kept_name_with_another_prefix_does_not_pass_for_null() {
    for name in ["$job", "@job", "?"] {
        let error = format!("`{name}` is never given a value");
        for (info, label) in [("sql-run", ""), ("sql-race explore", "A, B: ")] {
            for user in
                [format!("SELECT {name};"), format!(".parameter set :next '(SELECT {name})'")]
            {
                let body = format!("{label}SELECT 7;\n.keep :job\n{user}");
                Book::new(&block(info, &body)).run_chapter().fails(&[&error, "chapter.md:4"]);
            }
        }
    }
    let earlier = block("sql-run", ".parameter set $a 1\n.parameter set @b 2\n.parameter set ?1 3");
    let later = |body| Book::new(&(earlier.clone() + &block("sql-run", body))).run_chapter();
    later(
        "SELECT ? + $a + @b, '$c' AS c$d; -- @e\n.keep :sum\n.parameter set :to ann@example.org\n.assert :sum = 6",
    )
    .succeeds();
    later("SELECT :a;\n.keep :b").fails(&["`:a` is never given a value", "did you mean `$a`?"]);
}

#[test]
fn a_search_that_finds_too_many_orders_is_refused() {
    let book = Book::new(&block("sql-race explore=kills", "A, B: SELECT 1;\nSELECT 2;"));
    let orders = book.runs()[0]["outcomes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|own| own["orders"].as_u64().unwrap())
        .sum::<u64>();
    let book = book.with(&format!("max-orders = {orders}"));
    book.run_chapter().succeeds();
    book.with(&format!("max-orders = {}", orders - 1)).run_chapter().fails(&["too many orders"]);
}

const QUEUE: &str = "CREATE TABLE job(id, owner);\nINSERT INTO job VALUES ('<b>1', NULL);\n\
    A, B: .retry 2\n  BEGIN IMMEDIATE;\n  SELECT id FROM job WHERE owner IS NULL;\n  .keep :job\n  .if :job IS NOT NULL\n    \
    UPDATE job SET owner = :client WHERE id = :job;\n  .else\n    .again\n  .end\n  COMMIT;\n.end\nfinally: SELECT :A_job, :B_done;";

#[test]
fn the_page_and_the_text_read_as_a_program() {
    let book = Book::new(&block("sql-race", QUEUE)).blessed();
    assert_expected_page("decisions.html", &book.html());
    assert_expected("decisions.md", &book.preprocess("markdown", false, &["chapter.md"])[0]);
}

#[test]
fn a_proof_says_what_it_covers_in_both_languages() {
    let book = Book::new(&block("sql-race explore=kills", QUEUE)).blessed();
    let page = book.html();
    assert_eq!(page.matches("owner = :client").count(), 1);
    assert_has(
        &page,
        &[
            "up to 2 attempts",
            "Any one client may be killed",
            "A was killed",
            "B gave up",
            "attempt 2 of 2",
        ],
    );
    book.edit("book.toml", "[preprocessor", "[book]\nlanguage = 'es'\n[preprocessor");
    let page = book.html();
    assert_has(&page, &["hasta 2 intentos", "se mató a A", "B desistió", "intento 2 de 2"]);
    assert_lacks(&page, &["attempts", "gave up", "killed"]);
}

#[test]
fn a_kept_value_that_changes_is_drift() {
    let book =
        Book::new(&block("sql-run rows=0", "SELECT CAST(readfile('n.txt') AS TEXT);\n.keep :n"));
    book.write("src/n.txt", "one").run("bless").succeeds();
    book.write("src/n.txt", "two").run("check").fails(&[":n = 'one'", ":n = 'two'"]);
}

#[test]
fn a_value_kept_out_of_sight_is_not_published() {
    for hide in ["hide", "hide=output"] {
        let chapter = [
            block("sql-run hide", "CREATE TABLE vault AS SELECT 'swordfish' AS word;"),
            block(
                &format!("sql-run {hide}"),
                "SELECT word FROM vault;\n.keep :word\nSELECT length(:word);",
            ),
            block(
                "sql-run",
                "SELECT length(:word) AS n;\n.retry 1\nSELECT 1;\n.keep :word\n.again\n.end",
            ),
        ];
        let book = Book::new(&chapter.concat()).blessed();
        assert_lacks(&book.html(), &["swordfish"]);
        assert_has(&book.with("share-data = true").html(), &["length('swordfish')"]);
    }
}

#[test]
fn no_other_way_publishes_an_unseen_value() {
    let retry = ".retry 1\n.parameter set :word 1\n.again\n.end";
    for (hidden, shown) in [
        (block("sql-run hide", ".parameter set :word \"'swordfish'\""), retry),
        (
            block(
                "sql-run hide=output",
                ".import --csv ../vault.csv v\nSELECT * FROM v;\n.keep :word",
            ),
            "SELECT length(:word) AS n;",
        ),
        (
            block(
                "sql-run hide",
                "CREATE TABLE t(n); INSERT INTO t SELECT * FROM generate_series(1, 7351);",
            ),
            "SELECT :changes > 0 AS any;",
        ),
    ] {
        let book = Book::new(&(hidden + &block("sql-run", shown)));
        book.write("vault.csv", "word\nswordfish\n");
        assert_lacks(&book.html(), &["swordfish", "7351"]);
    }
}

#[test]
fn a_client_is_done_before_the_waiter_that_it_frees_goes_on() {
    let race = "CREATE TABLE t(x);
        C: BEGIN IMMEDIATE; INSERT INTO t VALUES (1);
        A: .timeout 5000
           .repeat 2 UPDATE t SET x = -x;
        C: COMMIT;
        finally: .assert NOT :C_done OR (SELECT x FROM t) = 1";
    Book::new(&block("sql-race crash=kill", race)).run_chapter().fails(&["assertion failed"]);
}

#[test]
fn branches_that_differ_only_in_bailing_are_different_states() {
    let race = "CREATE TABLE t(x UNIQUE); INSERT INTO t VALUES (0);
        A: UPDATE t SET x = x WHERE x = 1;
           .if :changes
             .quit
             .bail on
           .else
             .quit
           .end
           INSERT INTO t SELECT x FROM t;
           .expect SQLITE_CONSTRAINT
        B: UPDATE t SET x = 1;
        finally: SELECT :A_done;";
    let run = &Book::new(&block("sql-race explore error", race)).runs()[0];
    assert_eq!(endings(run).len(), 2);
}

#[test]
fn neither_a_kill_nor_another_client_runs_a_check() {
    let stops = "CREATE TABLE t(x UNIQUE); INSERT INTO t VALUES (1);";
    for (info, clients) in [
        (
            "sql-race explore=kills error",
            "A: .bail on\nSELECT 1;\nINSERT INTO t VALUES (1);\n.assert 0",
        ),
        ("sql-race error", "A, B: .bail on\nINSERT INTO t VALUES (2);\n.assert 1"),
    ] {
        let book = Book::new(&block(info, &format!("{stops}\n{clients}")));
        book.run_chapter().fails(&["this check does not run"]);
    }
}

#[test]
fn the_page_lists_a_statement_that_no_order_runs() {
    let race = "A, B: SELECT 1;\n.keep :x\n.if :client = 'A'\nSELECT 2;\n.end\n.if :x != NULL\nUPDAT t;\n.end";
    let book = Book::new(&block("sql-race explore", race));
    assert_eq!(book.runs()[0]["never_run"], json!(["UPDAT t;"]));
    assert_has(&book.html(), &["never runs, in any order"]);
    assert_lacks(
        &Book::new(&block("sql-race explore hide=sql", race)).html(),
        &["never runs, in any order"],
    );
}

#[test]
fn a_printed_order_repeats_what_tests_and_attempts_did() {
    for clients in [
        "A: .if 0\nDELETE FROM t;\n.end\nB: SELECT 1;\nfinally: .assert NOT :A_done",
        "A: .retry 1\n.assert (SELECT x FROM t)\n.end\nB: BEGIN EXCLUSIVE;\nfinally: .assert :A_done",
        "A: UPDATE t SET x = 1;\n.retry 2\nINSERT INTO t VALUES (:changes);\n.end\n\
         B: BEGIN IMMEDIATE; COMMIT;\nfinally: .assert (SELECT min(x) FROM t)",
    ] {
        let race = format!("CREATE TABLE t(x); INSERT INTO t VALUES (1);\n{clients}");
        let failure = Book::new(&block("sql-race explore", &race)).run_chapter().exits(1);
        let again = block("sql-race error=ASSERT", &printed_order(&failure.stderr));
        Book::new(&again).run_chapter().succeeds();
    }
}

#[test]
fn a_kept_number_is_not_written_where_it_would_name_a_column() {
    let script = "SELECT 2;\n.keep :n\nSELECT 1 AS a, 2 AS b ORDER BY :n DESC;";
    let page = Book::new(&block("sql-run", script)).html();
    assert_has(&page, &[r#".parameter set :n "2""#]);
    assert_lacks(&page, &["ORDER BY 2"]);
}
