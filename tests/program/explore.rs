//! `explore`: every order.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::support::{Book, assert_has, block};

const SETUP: &str = "CREATE TABLE t(n); INSERT INTO t VALUES (100);\n";
const LOST_UPDATE: &str = "A: .parameter set :n \"(SELECT n FROM t)\"\nUPDATE t SET n = :n - 30;\n\
    B: .parameter set :n \"(SELECT n FROM t)\"\nUPDATE t SET n = :n - 50;\nfinally: SELECT n FROM t;\n";

/// What makes an outcome: the last rows, and which client's which step raised what.
fn outcome(steps: &Value) -> String {
    let steps = steps.as_array().unwrap();
    let errors = ["A", "B", "C"].map(|client| {
        let own = steps.iter().filter(|step| step["client"] == client);
        own.map(|step| step["error"].clone()).collect::<Vec<_>>()
    });
    json!([steps.last().unwrap()["rows"], errors]).to_string()
}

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
    let printed = ran
        .stderr
        .split("plain `sql-race` block:\n\n")
        .nth(1)
        .unwrap()
        .split("\n\n")
        .next()
        .unwrap();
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
fn too_many_orders_are_refused_with_their_count() {
    let steps = "SELECT 1;".repeat(6);
    let chapter =
        block("sql-race explore", &format!("A: .timeout 5\n{steps}\nB: {steps}\nC: {steps}"));
    Book::new(&chapter).run_chapter().fails(&[
        "chapter.md:1:",
        "17153136 orders",
        "`max-orders` = 100000",
    ]);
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
        .fails(&["chapter.md:5:", "Digest of them all"]);
}

fn interleavings(left: &[usize]) -> Vec<Vec<usize>> {
    let starting_with = |client: usize| {
        let mut left = left.to_vec();
        left[client] -= 1;
        interleavings(&left).into_iter().map(move |rest| [vec![client], rest].concat())
    };
    let orders: Vec<_> =
        (0..left.len()).filter(|&client| left[client] > 0).flat_map(starting_with).collect();
    if orders.is_empty() { vec![Vec::new()] } else { orders }
}

/// Whether a plain race never gave the turn to a waiting client while another could have moved.
/// The steps are the clients' statements, with their indexes in the whole run.
fn is_fair(steps: &[(usize, &Value)]) -> bool {
    steps.iter().enumerate().all(|(turn, (index, step))| {
        let (before, after) = steps.split_at(turn);
        let latest = |client: &Value| {
            before
                .iter()
                .rev()
                .find(|(_, earlier)| earlier["client"] == *client)
                .map(|(_, earlier)| *earlier)
        };
        let timed_out_here =
            |step: &Value| step["finished_after"] == index - 1 && step["error"].is_object();
        // Only running the clock ends a wait in a timeout, and that needs everyone left to be waiting.
        let clock_ran = before.iter().any(|(_, earlier)| timed_out_here(earlier));
        let was_waiting = |client: &Value| {
            latest(client)
                .and_then(|earlier| earlier["finished_after"].as_u64())
                .is_some_and(|end| end as usize >= index - 1)
        };
        !clock_ran
            || (was_waiting(&step["client"])
                && after.iter().all(|(_, later)| was_waiting(&later["client"])))
    })
}

fn program() -> impl Strategy<Value = Vec<&'static str>> {
    let first = vec!["BEGIN;", "BEGIN IMMEDIATE;", "BEGIN EXCLUSIVE;", "UPDATE t SET n = n * 2;"];
    let others = vec![
        "SELECT n FROM t;",
        "UPDATE t SET n = n + 1;",
        "UPDATE t SET n = n * 3;",
        "COMMIT;",
        "COMMIT;",
    ];
    (prop::sample::select(first), prop::collection::vec(prop::sample::select(others), 0..3))
        .prop_map(|(first, others)| [vec![first], others].concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(3), failure_persistence: None, max_shrink_iters: 20, ..Default::default() })]

    /// The oracle knows nothing of the explorer: it writes out every interleaving as a plain race,
    /// drops those that jump the queue, and counts the rest.
    #[test]
    fn exploration_agrees_with_every_order_written_out(
        mode in prop::sample::select(vec!["DELETE", "WAL"]),
        mut programs in prop::collection::vec(program(), 2),
        third in prop::option::of(prop::sample::select(vec!["SELECT n FROM t;", "UPDATE t SET n = 0;"])),
        timeouts in prop::collection::vec(prop::sample::select(vec![0, 200, 200]), 3),
    ) {
        programs.extend(third.map(|step| vec![step]));
        let race = |options: &str, order: &[usize]| {
            let mut left: Vec<_> = programs.iter().map(|steps| steps.iter()).collect();
            let names = ["A", "B", "C"];
            let settings: String = (0..programs.len()).map(|client| format!("{}: .timeout {}\n", names[client], timeouts[client])).collect();
            let turns: String = order.iter().map(|&client| format!("{}: {}\n", names[client], left[client].next().unwrap())).collect();
            // The last statement of the setup fails, so that every order may declare `error`.
            block(&format!("sql-race error {options}"), &format!("PRAGMA journal_mode = {mode};\n{SETUP}COMMIT;\n{settings}{turns}finally: SELECT n FROM t;"))
        };
        let orders = interleavings(&programs.iter().map(Vec::len).collect::<Vec<_>>());
        let chapter = race("explore", &orders[0]) + &orders.iter().map(|order| race("", order)).collect::<String>();
        let json = Book::new(&chapter).run_chapter().succeeds().json();
        let runs: Vec<_> = json["blocks"].as_array().unwrap().iter().map(|block| &block["runs"][0]).collect();

        let mut expected = BTreeMap::new();
        for run in &runs[1..] {
            let is_choice = |step: &Value| step["client"].as_str().unwrap().len() == 1 && !step["sql"].as_str().unwrap().starts_with('.');
            let choices: Vec<_> = run["steps"].as_array().unwrap().iter().enumerate().filter(|(_, step)| is_choice(step)).collect();
            if is_fair(&choices) {
                *expected.entry(outcome(&run["steps"])).or_insert(0) += 1;
            }
        }
        let explored: BTreeMap<_, _> = outcomes(runs[0]).map(|(steps, orders)| (outcome(steps), orders)).collect();
        prop_assert_eq!(explored, expected);
    }
}
