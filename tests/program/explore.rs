//! `explore`: every order.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::{Book, assert_has, block, printed_order};

const SETUP: &str = "CREATE TABLE t(n); INSERT INTO t VALUES (100);\n";
const LOST_UPDATE: &str = "A: .parameter set :n \"(SELECT n FROM t)\"\nUPDATE t SET n = :n - 30;\n\
    B: .parameter set :n \"(SELECT n FROM t)\"\nUPDATE t SET n = :n - 50;\nfinally: SELECT n FROM t;\n";

fn outcomes(run: &Value) -> impl Iterator<Item = (&Value, u64)> {
    run["outcomes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|outcome| (&outcome["steps"], outcome["orders"].as_u64().unwrap()))
}

#[test]
fn the_lost_update_has_six_orders_and_three_outcomes() {
    let run =
        Book::new(&block("sql-race explore", &format!("{SETUP}{LOST_UPDATE}"))).runs().remove(0);
    let mut endings: Vec<_> = outcomes(&run)
        .map(|(steps, orders)| (steps[6]["rows"][0][0].as_str().unwrap(), orders))
        .collect();
    endings.sort_unstable();
    assert_eq!(endings, [("20", 2), ("50", 2), ("70", 2)]);
}

#[test]
fn an_outcome_shows_an_order_with_a_wait_if_it_has_one() {
    let steps = ".timeout 50\nBEGIN IMMEDIATE; COMMIT;";
    let html = Book::new(&block("sql-race explore", &format!("A: {steps}\nB: {steps}"))).html();
    assert_has(&html, &["4 orders, 1 outcome", "waited 1 ms, then went on"]);
}

#[test]
fn a_broken_assertion_prints_a_script_that_breaks_it_again() {
    let script = format!(
        "{SETUP}{}.assert (SELECT n FROM t) <> 70",
        LOST_UPDATE.replace("B:", "\"B \"\"2\"\"\":")
    );
    let ran = Book::new(&block("sql-race explore", &script))
        .run("check")
        .fails(&["chapter.md:8:1", "assertion failed"]);
    let printed = &printed_order(&ran.stderr);
    let steps = Book::new(&block("sql-race error=ASSERT", printed)).steps();
    assert_eq!(steps[6]["rows"], json!([["70"]]));
}

#[test]
fn a_declared_assertion_must_fail_in_every_variant() {
    let script =
        format!(".vary most 20 100\n{SETUP}{LOST_UPDATE}.assert (SELECT n FROM t) <= ${{most}}");
    Book::new(&block("sql-race explore error=ASSERT", &script))
        .run_chapter()
        .fails(&["every assertion held, with most = 100"]);
}

#[test]
fn too_much_work_is_refused_with_its_setting() {
    let race = |clients, step: &str| {
        block(
            "sql-race explore",
            &(0..clients).map(|n| format!("C{n}: {}\n", step.repeat(6))).collect::<String>(),
        )
    };
    let refusals = [
        ("", race(7, "SELECT 1;"), "`max-states` = 250000"),
        (
            "max-orders = 100000",
            race(3, "SELECT 1;"),
            "17153136 orders to explore (`max-orders` = 100000)",
        ),
        (
            "max-states = 60",
            block("sql-run", SETUP) + &race(2, "UPDATE t SET n = n * 3 + random() % 9;"),
            "`max-states` = 60",
        ),
        ("", race(1, "\n.repeat 9999999999 SELECT 1;"), "at most 1000"),
    ];
    for (setting, chapter, reason) in refusals {
        Book::new(&chapter).with(setting).run_chapter().fails(&[reason]);
    }
}

#[test]
fn a_deadlock_is_explored_and_the_assumption_is_stated() {
    let client = |first, second| {
        format!(
            "ATTACH 'side.db' AS s;\n.timeout 50\nBEGIN; DELETE FROM {first}; DELETE FROM {second};"
        )
    };
    let script = format!(
        "{SETUP}ATTACH 'side.db' AS s; CREATE TABLE s.u(n);\nA: {}\nB: {}",
        client("t", "u"),
        client("u", "t")
    );
    let html = Book::new(&block("sql-race explore", &script)).html();
    assert_has(
        &html,
        &[
            "A wait times out only when nothing else can run.",
            "waits for A",
            "waits for B",
            "RESERVED lock on side.db",
        ],
    );
}

#[test]
fn the_number_of_jobs_changes_nothing() {
    // Enough orders for threads to be pinned to cores.
    let chapter = block(
        "sql-race explore",
        &format!("{SETUP}C: BEGIN; SELECT n, random() FROM t; COMMIT;\n{LOST_UPDATE}"),
    );
    let [one, many] = ["jobs = 1", "jobs = 7"].map(|jobs| Book::new(&chapter).with(jobs).blessed());
    assert_has(&many.read(crate::support::SNAPSHOT), &["210 orders"]);
    assert_eq!(one.read(crate::support::SNAPSHOT), many.read(crate::support::SNAPSHOT));
    assert_eq!(one.html(), many.html());
}

#[test]
fn drift_in_an_order_that_is_not_shown_is_drift() {
    let chapter = block("sql-run", "CREATE TABLE t(n); INSERT INTO t VALUES (1);")
        + &block("sql-race explore", "A: DELETE FROM t;\nB: SELECT n FROM t;");
    let book = Book::new(&chapter).blessed();
    book.edit(crate::support::CHAPTER, "(1)", "(2)")
        .run("build")
        .fails(&["chapter.md:5:", "Digest of their choices"]);
}

const PURSE: &str = "PRAGMA journal_mode = WAL; CREATE TABLE purse(id INTEGER PRIMARY KEY, coins); INSERT INTO purse VALUES (1, 1000);";

#[test]
fn three_clients_of_four_steps_have_their_exact_counts() {
    let client = |n| {
        format!(
            "take{n}: BEGIN; SELECT coins FROM purse; UPDATE purse SET coins = coins - {n} WHERE id = 1; COMMIT;\n"
        )
    };
    let script =
        format!("{PURSE}\n{}finally: SELECT coins FROM purse;", [1, 7, 49].map(client).concat());
    let run = Book::new(&block("sql-race explore", &script)).runs().remove(0);
    let mut counts = BTreeMap::new();
    for (steps, orders) in outcomes(&run) {
        *counts.entry(steps[15]["rows"][0][0].as_str().unwrap()).or_insert(0) += orders;
    }
    let expected = [
        ("943", 270),
        ("944", 3000),
        ("950", 3000),
        ("951", 8460),
        ("992", 3000),
        ("993", 8460),
        ("999", 8460),
    ];
    assert_eq!(counts, BTreeMap::from(expected));
    assert!(run["states"].as_u64().unwrap() < 1000);
}

#[test]
fn counts_do_not_overflow() {
    let book =
        Book::new(&block("sql-race explore", "A: .repeat 35 SELECT 1;\nB: .repeat 35 SELECT 2;"));
    // 70 choose 35, which is more than 64 bits hold.
    assert_has(&book.run_chapter().succeeds().stdout, &["\"orders\":112186277816662845432,"]);
}

#[test]
fn a_fix_that_ignores_a_timeout_holds_only_while_steps_take_no_time() {
    let client = |n| {
        format!(
            ".timeout 50\nBEGIN IMMEDIATE;\n.parameter set :n \"(SELECT n FROM t)\"\nUPDATE t SET n = :n - {n}; COMMIT;"
        )
    };
    let script = format!(
        "{SETUP}A: {}\nB: {}\nfinally: .assert (SELECT n FROM t) = 20",
        client(30),
        client(50)
    );
    Book::new(&block("sql-race explore", &script)).run_chapter().succeeds();
    let ran = Book::new(&block("sql-race explore=timeouts error=SQLITE_ERROR", &script))
        .run_chapter()
        .fails(&["assertion failed"]);
    let order = ran.stderr.split("block:\n\n").nth(1).unwrap().split("\n\n").next().unwrap();
    Book::new(&block("sql-race error=SQLITE_ERROR|ASSERT", order)).run_chapter().succeeds();
}
