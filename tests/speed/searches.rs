//! Every order of a race, against one Python process that replays orders one by one; and crashes.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::books::output_of;
use crate::{report, report_peak, run, side_by_side};

const SETUP: &str = "PRAGMA journal_mode = WAL; CREATE TABLE purse(id INTEGER PRIMARY KEY, coins); INSERT INTO purse VALUES (1, 1000);";
const READ: &str = "SELECT coins FROM purse;";
/// Python replays this many orders, picked at random, and its time is scaled up to them all.
const SAMPLE: u32 = 2000;

fn clients(count: u32) -> Vec<[String; 4]> {
    let write = |n| format!("UPDATE purse SET coins = coins - {} WHERE id = 1;", 7_u32.pow(n));
    (0..count).map(|n| ["BEGIN;".into(), READ.into(), write(n), "COMMIT;".into()]).collect()
}

/// Explores the race, and says how many states it has.
pub fn ours(folder: &Path, count: u32, orders: u64) -> u64 {
    let labelled =
        (0..).zip(clients(count)).map(|(n, steps)| format!("C{n}: {}\n", steps.join(" ")));
    let run = run(
        folder,
        "sql-race explore",
        &format!("{SETUP}\n{}finally: {READ}", labelled.collect::<String>()),
    );
    let counts = run["outcomes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|outcome| outcome["orders"].as_u64().unwrap());
    assert_eq!(counts.sum::<u64>(), orders);
    run["states"].as_u64().unwrap()
}

pub fn explore() {
    let folder = tempfile::tempdir().unwrap();
    for (count, orders, goal) in
        [(3, 34_650, 40.0), (4, 63_063_000, 2000.0), (5, 305_540_235_000, 2e6)]
    {
        let script =
            json!({ "setup": SETUP, "clients": clients(count), "finally": READ, "orders": SAMPLE });
        let python = || {
            _ = output_of(
                Command::new("python3")
                    .args(["-c", include_str!("replay.py")])
                    .arg(folder.path())
                    .arg(script.to_string()),
            )
        };
        let mut states = 0;
        let (own, sampled) = side_by_side(|| states = ours(folder.path(), count, orders), python);
        let what = format!("{count} x 4, {states} states: ours, Python for all orders");
        report(
            &what,
            (own, sampled * orders as f64 / f64::from(SAMPLE)),
            &format!("at least {goal}"),
            |ratio| ratio >= goal,
        );
    }
    report_peak("Largest process, 5 x 4", folder.path(), 200);
}

/// Three workers each claim a job and finish it, with three attempts at both, and any one may be killed.
pub fn queue() {
    const QUEUE: &str = "PRAGMA journal_mode = WAL;
CREATE TABLE job(id INTEGER PRIMARY KEY, owner TEXT, done INTEGER DEFAULT 0);
INSERT INTO job(id) VALUES (1), (2), (3);
A, B, C: .retry 3
           BEGIN IMMEDIATE;
           UPDATE job SET owner = :client WHERE id = (SELECT min(id) FROM job WHERE owner IS NULL) RETURNING id;
           .keep :job
           COMMIT;
         .end
         .retry 3
           UPDATE job SET done = 1 WHERE id = :job;
         .end
finally: .assert (SELECT sum(done) FROM job) = :A_done + :B_done + :C_done";
    let (folder, mut explored) = (tempfile::tempdir().unwrap(), json!(null));
    let (seconds, _) =
        side_by_side(|| explored = run(folder.path(), "sql-race explore=kills", QUEUE), || {});
    let outcomes = explored["outcomes"].as_array().unwrap().iter();
    let orders: u64 = outcomes.map(|outcome| outcome["orders"].as_u64().unwrap()).sum();
    let what = format!("A queue: {orders} orders, {} states", explored["states"]);
    println!("{what:<52}{:>9.1} ms", seconds * 1e3);
}

pub const TRANSFER: &str = "CREATE TABLE a AS SELECT 100 AS n; CREATE TABLE b AS SELECT 50 AS n;\n\
    app: BEGIN; UPDATE a SET n = n - 30; UPDATE b SET n = n + 30; COMMIT;\nfinally: SELECT * FROM a, b;";

pub fn crashes() {
    const LARGE: &str = "CREATE TABLE t AS SELECT zeroblob(3000) AS b FROM generate_series(1, 5000);\n\
        app: UPDATE t SET b = randomblob(3000);\nfinally: SELECT count(*) FROM t;";
    let folder = tempfile::tempdir().unwrap();
    for (what, script) in [("a transfer", TRANSFER), ("5,000 pages", LARGE)] {
        let mut images = 0.0;
        let (seconds, _) = side_by_side(
            || {
                images = run(folder.path(), "sql-race crash=power sample", script)["images"]
                    .as_f64()
                    .unwrap()
            },
            || {},
        );
        println!(
            "{:<52}{:>9.1} ms{:>9.0} a second",
            format!("Power cuts in {what}: {images} images"),
            seconds * 1e3,
            images / seconds
        );
    }
}

pub fn kills() {
    let folder = tempfile::tempdir().unwrap();
    for (what, padding, commits) in [
        ("Every kill: 100 commits, 1,000", 0, 100),
        ("Every kill, 16 MB: 6 commits, 60", 16_000_000, 6),
    ] {
        let kills = |commits| {
            assert!(kill_everywhere(folder.path(), padding, commits) > 10 * commits as u64)
        };
        report(
            what,
            side_by_side(|| kills(commits), || kills(10 * commits)),
            "at most 12",
            |ratio| ratio <= 12.0,
        );
    }
}

/// Every kill in some commits, after `padding` bytes of other data. Says how many kills there were.
fn kill_everywhere(folder: &Path, padding: usize, commits: usize) -> u64 {
    let script = format!(
        "CREATE TABLE pad AS SELECT zeroblob(1000) FROM generate_series(1, {});\nCREATE TABLE log(n);\n\
         app: .repeat {commits} INSERT INTO log VALUES (randomblob(500));\nfinally: .assert (SELECT count(*) FROM log) >= :committed",
        padding / 1000
    );
    let run = run(folder, "sql-race crash=kill", &script);
    run["outcomes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|outcome| outcome["crashes"].as_u64().unwrap())
        .sum()
}
