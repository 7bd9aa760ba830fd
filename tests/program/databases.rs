//! The author's own databases.

use serde_json::json;

use crate::python;
use crate::support::{
    Book, CHAPTER, assert_expected, assert_has, assert_lacks, block, each, steps,
};

const BIRDS: &str = "CREATE TABLE bird(name); INSERT INTO bird VALUES ('wren'), ('rook');";
const COUNT: &str = "SELECT count(*) FROM bird;";
const DEFAULT: &str = "from = 'birds'\ndatabases.birds = 'data/birds.db'";

/// The last cell of each block of the chapter.
fn last_cells(book: &Book) -> serde_json::Value {
    let before = book.files();
    let json = book.run_chapter().succeeds().json();
    assert!(book.files() == before, "the author's files changed");
    let last = |block: &serde_json::Value| {
        block["runs"][0]["steps"].as_array().unwrap().last().unwrap()["rows"][0][0].clone()
    };
    json["blocks"].as_array().unwrap().iter().map(last).collect()
}

#[test]
fn every_chapter_starts_from_its_own_copy_of_the_default() {
    let chapter = [
        block("sql-race", &format!("A: DELETE FROM bird WHERE name = 'wren';\nB: {COUNT}")),
        block("sql-run name=read", COUNT),
        block("sql-run", &format!("DELETE FROM bird; {COUNT}")),
        block("sql-run from=birds", &format!("INSERT INTO bird VALUES ('tit'); {COUNT}")),
        block("sql-run from=read", COUNT),
        block("sql-run fresh", "SELECT count(*) FROM sqlite_schema;"),
    ];
    let book = Book::new(&chapter.concat()).with(DEFAULT);
    book.database("data/birds.db", BIRDS);
    assert_eq!(last_cells(&book), json!(["1", "2", "0", "3", "2", "0"]));
    book.write("src/SUMMARY.md", "- [A](chapter.md)\n- [B](b.md)\n")
        .write("src/b.md", "{{#sql SELECT count(*) FROM bird}} birds");
    book.run("build").succeeds();
    assert_has(&book.read("book/b.html"), &["2 birds"]);
}

#[test]
fn scripts_build_a_database_and_a_change_to_them_is_drift() {
    let book = Book::new(&block("sql-run from=zoo", COUNT))
        .with("databases.zoo = ['data/schema.sql', 'data/load.sql']");
    book.write("data/schema.sql", "CREATE TABLE bird(name);")
        .write("data/load.sql", ".import near.csv bird\n.import data/far.csv bird")
        .write("data/near.csv", "wren\n")
        .write("data/far.csv", "rook\n");
    let book = book.blessed();
    assert_has(&book.served(), &[">2<"]);
    assert_has(&book.write("data/far.csv", "rook\ntit\n").served(), &[">3<"]);
    book.run("check").fails(&["has changed"]);
}

#[test]
fn a_database_is_read_however_it_was_saved() {
    let kinds = [
        "",
        "PRAGMA encoding = 'UTF-16le';",
        "PRAGMA page_size = 65536;",
        "PRAGMA journal_mode = WAL;",
    ];
    for (kind, stays_open) in kinds.into_iter().flat_map(|kind| [(kind, false), (kind, true)]) {
        let write = format!("INSERT INTO bird VALUES ('tit'); {COUNT}");
        let chapter = [
            block("sql-run", &write),
            block(
                "sql-run fresh",
                &format!(".open ../data/birds.db\nPRAGMA mmap_size = 1000000; {COUNT} {write}"),
            ),
            block("sql-race", &format!("A: {write}\nB: {COUNT}")),
            block("sql-run", &format!(".open other.db\n.open ../data/birds.db\n{COUNT}")),
            block("sql-run fresh", &format!(".restore ../data/birds.db\n{COUNT}")),
            block(
                "sql-race fresh",
                &format!(
                    "{kind}\nA: ATTACH '../data/birds.db' AS b; DELETE FROM bird;\nB: ATTACH '../data/birds.db' AS b; {COUNT}"
                ),
            ),
        ];
        let book = Book::new(&chapter.concat()).with(DEFAULT);
        // Left open, a database in WAL mode has all its rows in the log.
        let _open =
            Some(book.database("data/birds.db", &format!("{kind}{BIRDS}"))).filter(|_| stays_open);
        let mut permissions = book.path("data/birds.db").metadata().unwrap().permissions();
        permissions.set_readonly(true);
        std::fs::set_permissions(book.path("data/birds.db"), permissions).unwrap();
        if kind.contains("UTF-16") {
            // SQLite attaches only a database of its main one's encoding.
            book.write(CHAPTER, chapter[..5].concat());
            assert_eq!(last_cells(&book), json!(["3", "3", "4", "3", "2"]));
        } else {
            assert_eq!(last_cells(&book), json!(["3", "3", "4", "3", "2", "0"]), "{kind}");
        }
    }
}

#[test]
fn a_file_that_cannot_be_used_says_why() {
    let commands = [
        ".open text.db",
        ".open pointer.db",
        "ATTACH 'short.db' AS s;",
        ".restore gone.db",
        ".read good.db",
        ".import good.db t",
        ".open ../../outside.db",
        "SELECT readfile('../../outside.db');",
        ".output ../x.txt",
        ".once main.db",
        ".once |sh",
    ];
    let mut said = String::new();
    let prepare = |book: Book| {
        book.database("src/good.db", &format!("{BIRDS} CREATE TABLE t(n);"));
        let good = std::fs::read(book.path("src/good.db")).unwrap();
        book.write("src/text.db", BIRDS)
            .write("src/short.db", &good[..5000])
            .write("../outside.db", &good);
        book.write(
            "src/pointer.db",
            "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n",
        );
        book.write("src/torn.db", [&good[..4096], &[7; 4096], &good[8192..]].concat())
            .write("bad.sql", "SELECT 1;\nSELEC 2;");
        book
    };
    for command in commands {
        said += &prepare(Book::new(&block("sql-run error", command)))
            .run_chapter()
            .fails(&["chapter.md:2:"])
            .stderr;
    }
    for file in ["src/text.db", "src/pointer.db", "src/torn.db", "gone.db", "gone.sql", "bad.sql"] {
        let book = prepare(
            Book::new(&block("sql-run", COUNT).repeat(2))
                .with(&format!("from = 'a'\ndatabases.a = '{file}'")),
        );
        book.write("src/SUMMARY.md", "- [A](chapter.md)\n- [B](b.md)\n")
            .write("src/b.md", block("sql-run", COUNT));
        said += &book.run("check").fails(&["found 1 problem"]).stderr;
    }
    for settings in
        ["from = 'shpo'\ndatabases.shop = 'a.db'", "databases.shop = 7", "databases.mine = 'a.db'"]
    {
        said += &Book::new(&block("sql-run name=mine", "SELECT 1;"))
            .with(settings)
            .run_chapter()
            .exits(1)
            .stderr;
    }
    assert_expected("diagnostics/databases.txt", &said);
}

#[test]
fn a_main_db_beside_the_chapter_is_used_only_when_it_is_opened() {
    let tables = "SELECT count(*) FROM sqlite_schema;";
    let book = Book::new(
        &(block("sql-run", tables)
            + &block("sql-run", &format!("VACUUM INTO 'copy.db';\n.open main.db\n{tables}"))),
    );
    book.database("src/main.db", BIRDS);
    book.database("src/copy.db", BIRDS);
    assert_eq!(last_cells(&book), json!(["0", "1"]));
}

#[test]
fn a_dump_that_the_chapter_writes_loads_again_whole() {
    let script = "CREATE TABLE \"a b\"(id INTEGER PRIMARY KEY AUTOINCREMENT, v, twice AS (id * 2));\n\
        INSERT INTO \"a b\"(v) VALUES ('it''s' || char(10)), (x'00ff'), (9e999), (0.1 + 0.2), (zeroblob(70000));\n\
        CREATE INDEX i ON \"a b\"(v); CREATE VIRTUAL TABLE f USING fts5(body); INSERT INTO f VALUES ('red kite');\n\
        .once d.sql\n.dump\n.open new.db\n.read d.sql\n.tables f\n";
    let checks = ".open new.db\nATTACH 'main.db' AS old;\n.assert SELECT a.v IS b.v FROM \"a b\" a FULL JOIN old.\"a b\" b USING (id)\nSELECT * FROM f('kite');";
    let steps = steps(&block("sql-run", &format!("{script}{checks}")));
    assert_eq!(steps[9]["text"], "f\n");
    assert_eq!(steps.last().unwrap()["rows"], json!([["red kite"]]));
    Book::new(&block("sql-run", &format!("{script}SELECT * FROM f;")))
        .run_chapter()
        .fails(&["add `.open new.db`"]);
}

#[test]
fn output_goes_to_a_scratch_file_with_every_row() {
    let script = ".mode csv\n.head on\n.output out/n.csv\nSELECT value AS n FROM generate_series(1, 99);\n.output\n.import out/n.csv t\n.mode col\nSELECT sum(n) FROM t;";
    let steps = steps(&block("sql-run rows=5", script));
    assert_eq!(each(&steps, "rows"), json!([[], [], [], [], [], [], [], [["4950"]]]));
}

#[test]
fn a_large_file_reports_each_error_at_its_own_line() {
    let book = Book::new(&block("sql-run", ".read big.sql\nSELECT count(*) FROM t;"));
    let row = |n: usize| {
        format!(
            "INSERT INTO t VALUES ({},\r\n'a;b');\r\n",
            if n.is_multiple_of(9000) { 1 } else { n }
        )
    };
    book.write(
        "src/big.sql",
        "CREATE TABLE t(n UNIQUE, s); BEGIN;\r\n".to_owned()
            + &(1..=20_000).map(row).collect::<String>(),
    );
    let json = book
        .run_chapter()
        .fails(&["big.sql:18000:1", "big.sql:36000:1", "found 2 problems"])
        .json();
    let steps = json["blocks"][0]["runs"][0]["steps"].as_array().unwrap();
    assert_eq!(json!([steps.len(), steps[5]["rows"]]), json!([6, [["19998"]]]));
}

#[test]
fn a_long_value_is_cut_short_and_checked_whole() {
    let book = Book::new(&block(
        "sql-run",
        "SELECT readfile('f') AS b, CAST(readfile('f') AS TEXT) AS t;",
    ));
    book.write("src/f", "é".repeat(20_000) + "1");
    let book = book.blessed();
    let html = book.html();
    assert_eq!(html.matches("cut short: 40001 bytes in all").count(), 2);
    assert!(html.len() < 2000 && book.read(crate::support::SNAPSHOT).len() < 1000);
    assert_lacks(&html, &["\\x"]);
    book.write("src/f", "é".repeat(20_000) + "2").run("check").fails(&["has changed"]);
}

#[test]
fn a_database_is_kept_only_while_something_can_use_it() {
    let pair = |n| {
        block(&format!("sql-run name=n{n}"), "CREATE TABLE IF NOT EXISTS t(n);")
            + &block(&format!("sql-run from=n{n}"), "SELECT 1;")
    };
    let count = block("python-run", "import glob; print(len(glob.glob('../*/main.db')))");
    let chapter = (0..9).map(pair).collect::<String>() + &count + "{{#sql from=n0 SELECT 1}}";
    let Some(book) = python::book(&chapter, "") else { return };
    assert!(book.steps()[0]["text"].as_str().unwrap().trim().parse::<u8>().unwrap() <= 3);
}

#[test]
fn python_gets_an_opened_file_under_its_own_name() {
    let python = "import sqlite3; c = sqlite3.connect('data/b.db'); print(c.execute('SELECT count(*) FROM bird').fetchone())";
    let chapter = block("sql-run", ".open data/b.db") + &block("python-run", python);
    let Some(book) = python::book(&chapter, "") else { return };
    book.database("src/data/b.db", BIRDS);
    assert_eq!(book.steps()[0]["text"], "(2,)\n");
}
