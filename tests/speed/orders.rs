//! Every order on a server, and the start of a run's first server.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::books::{output_of, program};
use crate::servers::packaged::Packaged;
use crate::{report, seconds, side_by_side};

const ENGINES: [&str; 2] = ["postgres", "mysql"];
const SETUP: &str = "CREATE TABLE account(id int PRIMARY KEY, n int); INSERT INTO account VALUES (1, 0), (2, 0), (3, 0);";
const READ: &str = "SELECT sum(n) FROM account;";

/// No client waits, so every order is possible.
fn clients(steps: [&[&str]; 3]) -> Vec<Vec<String>> {
    let client = |(id, steps): (u8, &[&str])| {
        let spelt = |step: &&str| match *step {
            "read" => READ.into(),
            "write" => format!("UPDATE account SET n = n + 1 WHERE id = {id};"),
            other => format!("{other};"),
        };
        steps.iter().map(spelt).collect()
    };
    (1..).zip(steps).map(client).collect()
}

struct Lab(TempDir);

impl Lab {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(
            folder.path().join("book.toml"),
            "[preprocessor.sqlite]\npostgres = 'postgres'\nmysql = 'mysqld'",
        )
        .unwrap();
        Self(folder)
    }

    fn run(&self, info: &str, body: &str) -> String {
        let chapter = self.0.path().join("chapter.md");
        fs::write(&chapter, format!("```{info}\n{body}\n```\n")).unwrap();
        output_of(
            program().arg("run").arg(chapter).env("XDG_CACHE_HOME", self.0.path().join("cache")),
        )
    }

    fn explore(&self, engine: &str, clients: &[Vec<String>], orders: &str) {
        let labelled = (0..).zip(clients).map(|(n, steps)| format!("C{n}: {}\n", steps.join(" ")));
        let body = format!("{SETUP}\n{}finally: {READ}", labelled.collect::<String>());
        assert!(self.run(&format!("sql-race explore engine={engine}"), &body).contains(orders));
    }

    fn input(&self, text: &str) -> File {
        fs::write(self.0.path().join("input"), text).unwrap();
        File::open(self.0.path().join("input")).unwrap()
    }
}

/// With no permutation named, `isolationtester` runs them all.
fn spec(clients: &[Vec<String>]) -> String {
    let mut spec = format!("setup {{ {SETUP} }}\nteardown {{ {READ} DROP TABLE account; }}\n");
    for (client, steps) in clients.iter().enumerate() {
        spec += &format!("session c{client}\n");
        spec.extend(
            steps
                .iter()
                .enumerate()
                .map(|(step, sql)| format!("step c{client}s{step} {{ {sql} }}\n")),
        );
    }
    spec
}

pub fn few() {
    let (lab, write) = (Lab::new(), &["BEGIN", "write", "COMMIT"][..]);
    let race = clients([write, write, &["read", "write"]]);
    for engine in ENGINES {
        let server = Packaged::start(engine);
        // A race of one order costs the set-up and the servers' starts, which the baseline is spared.
        let (start, whole) = side_by_side(
            || lab.explore(engine, &race[..1], "1 order"),
            || lab.explore(engine, &race, "560 orders"),
        );
        let (mut baseline, input, name) = match engine {
            "postgres" => {
                let makefile = output_of(Command::new("pg_config").arg("--pgxs"));
                let folder = Path::new(makefile.trim()).ancestors().nth(2).unwrap();
                let mut tester = Command::new(folder.join("test/isolation/isolationtester"));
                tester.arg(format!("host={} user=postgres dbname=book", server.folder().display()));
                (tester, spec(&race), "`isolationtester`")
            }
            // MySQL has no such program, so its client runs one order's statements 560 times.
            _ => {
                let order = format!("{SETUP}{}{READ}DROP TABLE account;\n", race.concat().concat());
                (server.client("book"), order.repeat(560), "`mysql`")
            }
        };
        let (theirs, _) = side_by_side(|| _ = output_of(baseline.stdin(lab.input(&input))), || {});
        let goal = if engine == "postgres" { 1.0 } else { f64::INFINITY };
        let goal_text = if goal.is_finite() { "at most 1" } else { "none" };
        report(
            &format!("560 orders on {engine}: {name}, ours"),
            (theirs, whole - start),
            goal_text,
            |ratio| ratio <= goal,
        );
    }
}

pub fn many() {
    let (lab, race) = (Lab::new(), clients([&["BEGIN", "read", "write", "COMMIT"]; 3]));
    for engine in ENGINES {
        let took = seconds(|| lab.explore(engine, &race, "34,650 orders"));
        println!("{:<52}{took:>9.1} s", format!("34,650 orders on {engine}, one run"));
    }
}

pub fn start() {
    let lab = Lab::new();
    for engine in ENGINES {
        let first_block = || _ = lab.run(&format!("sql-run engine={engine}"), "SELECT 1;");
        let with_no_cache = || {
            _ = fs::remove_dir_all(lab.0.path().join("cache"));
            first_block();
        };
        let (cold, cached) = side_by_side(with_no_cache, first_block);
        report(&format!("A first block on {engine}: cached, not"), (cached, cold), "none", |_| {
            true
        });
    }
}
