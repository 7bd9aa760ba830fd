//! Under `mdbook serve`, a save runs only what it can have changed, and gives a cold build's page.

use std::fs;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

#[cfg(all(postgres, mysql))]
use crate::engines;
use crate::support::{Book, CHAPTER, assert_has, assert_lacks, block};

/// A block that prints `mark` and this letter, which its text does not spell.
fn marked(info: &str, letter: char, sql: &str) -> String {
    let label = if info.contains("race") { "A: SELECT 0;\nfinally: " } else { "" };
    block(info, &format!("{label}{sql}\nSELECT concat('ma', 'rk', '{letter}') AS letter;"))
}

/// Spoils the marks in the cache, and serves. Only a block that runs can then show its true mark.
fn letters_run(book: &Book) -> String {
    for path in book.cached_chapters() {
        let mut bytes = fs::read(&path).unwrap();
        let places: Vec<_> =
            (0..bytes.len()).filter(|at| bytes[*at..].starts_with(b"mark")).collect();
        places.into_iter().for_each(|at| bytes[at] = b'M');
        fs::write(path, bytes).unwrap();
    }
    let page = book.served();
    assert_has(&page.to_lowercase(), &[">marka<"]);
    ('a'..='z').filter(|letter| page.contains(&format!(">mark{letter}<"))).collect()
}

#[test]
fn a_save_runs_the_edited_block_what_starts_from_it_and_what_leads_to_its_database() {
    let chapter = [
        "Prose {{#sql SELECT 1 + 1}}.\n\n".into(),
        marked("sql-run name=one", 'a', "CREATE TABLE t(n); -- first"),
        marked("sql-race explore", 'b', "SELECT 'proof';"),
        marked("sql-run", 'c', "INSERT INTO t VALUES (3);"),
        marked("sql-race crash=kill", 'd', ""),
        marked("sql-run fresh", 'e', "SELECT 'apart';"),
        marked("sql-race from=one", 'f', "SELECT 'branch';"),
    ];
    for settings in ["", "playground = true"] {
        let book = Book::new(&chapter.concat()).with(settings);
        assert_eq!(letters_run(&book), "abcdef");
        let edits = [
            ("Prose", "More\n\nlines of prose", ""),
            ("1 + 1", "1\n+ 1", ""),
            ("'proof'", "'proved'", "ab"),
            ("VALUES (3)", "VALUES (4)", "acd"),
            ("'apart'", "'alone'", "e"),
            ("'branch'", "'twig'", "af"),
            ("-- first", "-- top", "abcdf"),
        ];
        for (old, new, letters) in edits {
            assert_eq!(letters_run(book.edit(CHAPTER, old, new)), letters, "{new} {settings}");
        }
    }
}

#[cfg(all(postgres, mysql))]
#[test]
fn a_server_starts_only_for_a_block_that_needs_it() {
    let chapter = [
        marked("sql-run engine=sqlite|postgres", 'a', "CREATE TABLE t(n int);"),
        marked("sql-race engine=postgres explore", 'b', "SELECT 'server';"),
        marked("sql-race", 'c', "SELECT 'bundled';"),
    ];
    let Some(book) = engines::book(&chapter.concat(), "") else { return };
    let (book, starts) = engines::counting_starts(book);
    let starts_server = || (letters_run(&book), starts() > 0);
    book.run("bless").succeeds();
    assert!(starts() > 0);
    assert_eq!(starts_server(), (String::new(), false));
    book.edit(CHAPTER, "'bundled'", "'built in'");
    assert_eq!(starts_server(), ("ac".into(), false));
    book.edit(CHAPTER, "'server'", "'client'");
    assert_eq!(starts_server(), ("ab".into(), true));
}

#[test]
fn serve_after_bless_runs_nothing_and_no_other_command_reuses_anything() {
    let bench = block(
        "sql-bench runs=1 name=timed",
        "one: SELECT 1;\nfinally: SELECT concat('ma', 'rkc');",
    );
    let chapter = marked("sql-run", 'a', "") + &marked("sql-race explore", 'b', "") + &bench;
    let book = Book::new(&chapter).with("playground = true");
    book.run("build").succeeds();
    assert!(book.cached_chapters().is_empty());
    assert_has(&book.served(), &[">No snapshot yet"]);
    let book = book.blessed();
    assert_eq!(letters_run(&book), "");
    assert_has(&book.served(), &[">Marka<", ">Markc<"]);
    assert_lacks(&book.html(), &["Marka"]);
    book.run("check").succeeds();
    assert_has(&book.run("bless").succeeds().stderr, &["changed 0 snapshot files"]);
    assert_lacks(&book.served(), &["Marka", ">No snapshot yet"]);
}

#[test]
fn whatever_a_block_reads_is_part_of_its_key() {
    let read = block("sql-run", ".read a.sql\n.import b.csv t\nSELECT *, date() FROM t;");
    let chapter = block("sql-race", "A: SELECT 1;") + &block("sql-run", "SELECT * FROM s;") + &read;
    let settings = "from = 'shop'\ndatabases = { shop = 'shop.sql' }";
    let book = Book::new(&chapter).with(settings);
    book.write("src/a.sql", "SELECT 'first';").write("src/b.csv", "n\nred\n");
    let first = book.write("shop.sql", "CREATE TABLE s AS SELECT 'bolt';").served();
    assert_eq!(book.served(), first);
    assert_has(&book.edit("src/a.sql", "first", "other").served(), &[">other<"]);
    assert_has(&book.edit("src/b.csv", "red", "tan").served(), &[">tan<"]);
    assert_has(&book.edit("shop.sql", "bolt", "nut").served(), &[">nut<"]);
    assert_has(&book.with(&format!("{settings}\nnow = '2031-01-01'")).served(), &["2031-01-01"]);
}

#[cfg(all(postgres, mysql))]
#[test]
fn copying_a_server_takes_transaction_ids_whether_or_not_its_race_runs() {
    if let Some(book) = engines::book("", "") {
        // The edits add a script below the race, add a second race, and remove both.
        assert_is_always_as_cold(
            &book,
            &ON_SERVER,
            vec![8, 6, 1],
            &[(8, 0, 0), (3, 2, 8), (0, 2, 6), (5, 1, 0), (5, 1, 0)],
        );
    }
}

#[test]
fn a_damaged_cache_only_costs_time() {
    let book = Book::new(&marked("sql-run", 'a', ""));
    let page = book.served();
    let path = book.cached_chapters().remove(0);
    let bytes = fs::read(&path).unwrap();
    fs::write(&path, &bytes[..bytes.len() / 2]).unwrap();
    assert_eq!(book.served(), page);
}

#[test]
fn a_wrong_setting_is_shown_and_does_not_stop_the_server() {
    let book = Book::new(&marked("sql-run", 'a', "")).with("sed = 1");
    assert_has(&book.served(), &["book.toml:2:", "did you mean `seed`?", ">marka<"]);
}

/// Each is a fence's options and its text, or else prose. Many are wrong, or are where they stand.
const PIECES: [(&str, &str); 30] = [
    ("", "Prose."),
    ("", "Prose\nof several\n\nlines."),
    ("", "There are {{#sql SELECT count(*) FROM t}}."),
    ("", "There were {{#sql from=one SELECT sum(n)\nFROM t}}."),
    ("sql-run", "CREATE TABLE IF NOT EXISTS t(n);\nINSERT INTO t VALUES (1), (1);"),
    ("sql-run name=one", "CREATE TABLE IF NOT EXISTS t(n);\nINSERT INTO t VALUES (random() % 9);"),
    ("sql-run fresh", "CREATE TABLE t(n);\nSELECT 1;"),
    ("sql-run from=one", "SELECT * FROM t;"),
    ("sql-run from=two", "UPDATE t SET n = n + 1;\n.diff t"),
    ("sql-run from=shop", "SELECT * FROM t;"),
    ("sql-run hide", "CREATE TEMP TABLE own AS SELECT 5;\nINSERT INTO t VALUES (7);"),
    ("sql-run hide from=one", "PRAGMA foreign_keys = ON;"),
    ("sql-run", "BEGIN;\nDELETE FROM t;"),
    ("sql-run", ".mode csv\n.nullvalue none\nSELECT NULL;"),
    ("sql-run", ".parameter set :n 4\n.sleep 1000\n.quit"),
    ("sql-run", "SELECT :n, time(), random() % 9;\n\nSELECT * FROM absent;"),
    ("sql-run", ".read data.sql"),
    ("sql-run fresh", ".read data.sql\n.import data.csv rows\nSELECT * FROM rows;"),
    ("sql-run", ".once data.sql\nSELECT 'SELECT 9;';"),
    ("sql-run exercise", "SELECT rowid FROM t\nORDER BY n\nLIMIT 1;"),
    ("sql-run rowz=1", "SELECT 1;"),
    ("sql-race name=two", "A: BEGIN; INSERT INTO t VALUES (2);\nB: SELECT * FROM t;\nA: COMMIT;"),
    ("sql-race from=one", ".vary x 1 2\nA: SELECT ${x} FROM t;\n.read data.sql"),
    (
        "sql-race explore",
        "A: UPDATE t SET n = n + 1;\nB: UPDATE t SET n = n * 2;\nfinally: .assert (SELECT max(n) FROM t) = 4",
    ),
    ("sql-race fresh explore", "A: .repeat 2000 SELECT 1;"),
    (
        "sql-race crash=kill",
        "A: INSERT INTO t VALUES (3);\nfinally: .bail on\nSELECT * FROM absent;\n.assert 1",
    ),
    ("sql-bench runs=1 fresh", "one: SELECT 1;\nfinally: SELECT name FROM results;"),
    (
        "python-run",
        "import sqlite3\nprint(sqlite3.connect('main.db').execute('SELECT * FROM t').fetchall())",
    ),
    ("sql-run engine=sqlite|postgres", "SELECT 1 AS n;"),
    ("sql-run engine=mysql", "SELECT 1;"),
];

#[cfg(all(postgres, mysql))]
const ON_SERVER: [(&str, &str); 9] = [
    ("", "Prose\nof two lines, and {{#sql engine=postgres SELECT count(*) FROM t}}."),
    ("", "Prose."),
    (
        "sql-run engine=sqlite|postgres name=one",
        "CREATE TABLE t(n int);\nINSERT INTO t VALUES (1);",
    ),
    ("sql-run engine=postgres", "BEGIN;\nUPDATE t SET n = n + 1;"),
    ("sql-run engine=postgres fresh hide", "CREATE TABLE t AS SELECT 5 AS n;"),
    ("sql-run engine=postgres|sqlite from=one", "SELECT * FROM t;\nSELECT absent;"),
    ("sql-race engine=postgres", "A: UPDATE t SET n = n * 2;\nB: SELECT * FROM t;"),
    ("sql-run", "SELECT * FROM t;"),
    (
        "sql-run engine=postgres",
        "CREATE UNLOGGED TABLE IF NOT EXISTS u(n int);\nSELECT txid_current();",
    ),
];

const SETTINGS: [&str; 4] =
    ["", "playground = true", "share-data = true\nfrom = 'shop'", "from = 'shop'"];

/// Each edit is its kind, a place in the chapter, and a piece.
type Edit = (usize, usize, usize);

fn assert_is_always_as_cold(
    book: &Book,
    pieces: &[(&str, &str)],
    mut chapter: Vec<usize>,
    edits: &[Edit],
) {
    book.write("src/data.csv", "n\n1\n").write("src/data.sql", "SELECT 1;");
    book.write("shop.sql", "CREATE TABLE t(n); INSERT INTO t VALUES (8);");
    for (number, &(kind, place, piece)) in edits.iter().enumerate() {
        let (place, piece) = (place % chapter.len(), piece % pieces.len());
        match kind {
            0..=2 => chapter.insert(place, piece),
            3 | 4 => chapter[place] = piece,
            5 if chapter.len() > 1 => _ = chapter.remove(place),
            6 => chapter[..=place].rotate_left(1),
            7 => {
                _ = book.write(
                    ["src/data.sql", "shop.sql"][piece % 2],
                    format!("CREATE TABLE t AS SELECT {number} AS n;"),
                )
            }
            8 => _ = book.write("src/data.csv", format!("n\n{number}\n")),
            _ => _ = book.run("bless"),
        }
        let text = |&index: &usize| match pieces[index] {
            ("", prose) => format!("{prose}\n\n"),
            (info, text) => block(info, text),
        };
        book.write(CHAPTER, chapter.iter().map(text).collect::<String>());
        let served = book.served();
        let kept = Vec::from_iter(
            book.cached_chapters().into_iter().map(|path| (fs::read(&path).unwrap(), path)),
        );
        kept.iter().for_each(|(_, path)| fs::remove_file(path).unwrap());
        let cold = book.served();
        snapbox::assert_data_eq!(served, snapbox::Data::text(cold).raw());
        kept.iter().for_each(|(bytes, path)| fs::write(path, bytes).unwrap());
    }
}

fn edits(count: usize) -> impl Strategy<Value = Vec<Edit>> {
    prop::collection::vec((0..10_usize, 0..99_usize, 0..999_usize), count)
}

fn seeded(cases: u32) -> ProptestConfig {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    let (rng_seed, failure_persistence) = (RngSeed::Fixed(24), None);
    ProptestConfig {
        cases,
        rng_seed,
        failure_persistence,
        max_shrink_iters: 0,
        ..Default::default()
    }
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn after_random_edits_a_served_page_is_a_cold_one(
        settings in prop::sample::select(&SETTINGS[..]),
        chapter in prop::collection::vec(0..PIECES.len(), 6),
        edits in edits(8),
    ) {
        let python = if crate::python::is_installed() { "python = 'python3'" } else { "" };
        let others = "postgres = './absent'\ndatabases = { shop = 'shop.sql' }";
        let book = Book::new("").with(&format!("{settings}\n{python}\n{others}"));
        assert_is_always_as_cold(&book, &PIECES, [vec![5], chapter].concat(), &edits);
    }
}

#[cfg(all(postgres, mysql))]
proptest! {
    #![proptest_config(seeded(2))]

    #[test]
    fn so_is_a_page_with_a_server(edits in edits(6)) {
        if let Some(book) = engines::book("", "") {
            assert_is_always_as_cold(&book, &ON_SERVER, vec![2, 0, 6, 7, 5], &edits);
        }
    }
}
