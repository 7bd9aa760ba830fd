//! What must be the same on every system. `.ci/run` also runs these tests under Wine.

use std::io::Write;
use std::process::Child;

use serde_json::json;

use crate::python;
use crate::support::{
    Book, CHAPTER, ENDLESS, Ran, assert_has, assert_lacks, block, each, eventually, has_program,
    repository, steps,
};

/// Windows takes each of these for a device, a stream, or another name for a neighbour.
const AWKWARD: [&str; 14] = [
    "a.db", "A.db", "a.db.", "a.db ", "a.db:x", "%41.db", "a?.db", "aux.db", "aux", "NUL", "COM1",
    "CONOUT$", "C:a.db", "É.db",
];

#[test]
fn each_name_is_a_file_of_its_own() {
    let write = |name: &str| {
        format!(
            "ATTACH '{name}' AS x; PRAGMA x.journal_mode = WAL; \
             CREATE TABLE x.t AS SELECT '{name}' AS name; DETACH x;\n"
        )
    };
    let read = |name: &str| format!("ATTACH '{name}' AS x; SELECT name FROM x.t; DETACH x;\n");
    let chapter = block("sql-run", &AWKWARD.map(write).concat())
        + &block("sql-race", &format!("A: {}.files", AWKWARD.map(read).concat()));
    let steps = steps(&chapter);
    let read = Vec::from_iter(steps.chunks_exact(3).map(|steps| steps[1]["rows"][0][0].clone()));
    assert_eq!(json!(read), json!(AWKWARD));
    let mut names = [&AWKWARD[..], &["main.db"]].concat();
    names.sort_unstable();
    let listed = steps.last().unwrap()["rows"].as_array().unwrap().iter().map(|row| &row[0]);
    assert_eq!(json!(Vec::from_iter(listed)), json!(names));
}

#[test]
fn a_device_name_is_raced_explored_and_crashed_as_any_other() {
    let outcomes = |file: &str, option: &str, mode: &str| {
        let chapter = block("sql-run", &format!(".open {file}\nCREATE TABLE t(n);"))
            + &block(
                &format!("sql-race {option}"),
                &format!(
                    "PRAGMA journal_mode = {mode};\nA: BEGIN; INSERT INTO t VALUES (1); COMMIT;\n\
                     B: INSERT INTO t VALUES (2);\nfinally: SELECT n FROM t;"
                ),
            );
        Book::new(&chapter).runs()[0]["outcomes"].to_string().replace(file, "FILE")
    };
    for (option, mode) in [("explore", "WAL"), ("crash=power", "DELETE")] {
        let plain = outcomes("plain.db", option, mode);
        assert_has(&plain, &[r#"[["1"]]"#]);
        assert_eq!(outcomes("Con.db", option, mode), plain);
    }
}

#[test]
fn no_name_reaches_a_device_or_leaves_the_book() {
    let book = Book::new("");
    book.database("../outside/secret.db", "CREATE TABLE t AS SELECT 'zanzibar' AS n");
    let outside = book.path("../outside/secret.db").display().to_string().replace('\\', "/");
    // These are UNC paths on Windows, though each leads to this same machine's disk.
    let paths = ["//./", "//?/", "/??/", ""].map(|start| format!("{start}{outside}"));
    let names = ["NUL", "CON", "CONIN$", "sub/nul", "../../outside/secret.db.", "//./NUL"];
    for name in paths.iter().map(String::as_str).chain(names) {
        let script =
            format!("SELECT readfile('{name}') IS NULL;\n.restore '{name}'\nSELECT * FROM t;");
        let ran =
            book.write(CHAPTER, block("sql-run", &script)).run_chapter().fails(&["cannot read"]);
        assert_lacks(&(ran.stdout + &ran.stderr), &["zanzibar", r#"[["0"]]"#]);
        book.write(CHAPTER, block("sql-run", &format!(".read '{name}'")));
        book.run_chapter().fails(&["chapter.md:2:", "cannot read"]);
    }
    let new = outside.replace("book/../", "").replace("secret", "new");
    for target in [format!("//./{new}"), format!("//?/{new}"), new, "C:/new.db".into()] {
        book.write(CHAPTER, block("sql-run error", &format!("VACUUM INTO '{target}';")));
        assert_eq!(book.steps()[0]["error"]["code"], "SQLITE_CANTOPEN");
        assert!(!book.path("../outside/new.db").exists());
    }
}

#[test]
fn a_path_that_only_some_systems_would_find_is_refused_on_all() {
    let book = Book::new("");
    book.write("src/data/rows.sql", "SELECT 1;").database("src/data/shop.db", "CREATE TABLE t(n)");
    book.database("src/Main.db", "CREATE TABLE t(n)");
    for (script, reason) in [
        (".read data/Rows.sql", "the name on disk is `rows.sql`"),
        (".import Data/rows.sql t", "the name on disk is `data`"),
        ("SELECT readfile('data/ROWS.sql');", "the name on disk is `rows.sql`"),
        ("ATTACH 'data/Shop.db' AS s;", "the name on disk is `shop.db`"),
        (r".read 'data\rows.sql'", "write `/` between folders"),
        (r"ATTACH 'data\shop.db' AS s;", "write `/` between folders"),
        (".open main.db", "the name on disk is `Main.db`"),
        (r"VACUUM INTO 'data\new.db';", "works only on Windows"),
        (r".once 'data\new.txt'", "works only on Windows"),
        (r"SELECT readfile('data\rows.sql');", "write `/` between folders"),
    ] {
        book.write(CHAPTER, block("sql-run error", script));
        book.run_chapter().fails(&["src/chapter.md:2:", reason]);
    }
    let book = book.with("from = 'shop'\ndatabases.shop = 'src/data/SHOP.db'");
    book.write(CHAPTER, block("sql-run", "SELECT * FROM t;"));
    book.run_chapter().fails(&["book.toml:3:", "the name on disk is `shop.db`"]);
}

#[test]
fn a_chapter_or_include_that_linux_would_not_find_fails_everywhere() {
    for (chapter, include) in
        [("d/x.md", "Q.sql"), ("d/x.md", r"..\d\q.sql"), ("d/X.md", "q.sql"), (r"d\x.md", "q.sql")]
    {
        let book = Book::new("");
        book.write("src/d/q.sql", "SELECT 1;")
            .write("src/d/x.md", block("sql-run", &format!("{{{{#include {include}}}}}")))
            .write("src/SUMMARY.md", format!("- [X]({chapter})\n"));
        let said = book.run("bless").exits(1).stderr;
        assert!(!cfg!(windows) || said.contains("would fail on Linux"), "{said}");
    }
}

#[test]
fn a_real_shell_agrees_about_line_ends() {
    if has_program("sqlite3", "3.") {
        let script =
            "SELECT char(99, 13, 10, 100);\n.import --csv rows.csv t\nSELECT length(b) FROM t;";
        let book = Book::new(&block("sql-run", script)).with("shells = ['sqlite3']");
        book.write("src/rows.csv", "a,b\r\n1,\"two\r\nlines\"\r\n");
        assert_has(&book.html(), &["same on 3."]);
    }
}

#[test]
fn snapshots_and_pages_have_slashes_and_survive_a_checkout_with_crlf() {
    let book = Book::new("")
        .with("snapshots = 'tests\\sql'\nplayground = true\ndatabases.shop = 'src\\data\\shop.db'");
    book.database("src/data/shop.db", "CREATE TABLE t AS SELECT 'a' AS n");
    let sql = "CREATE TABLE u(\n  n\n);\n.schema u\n.read ../data/more.sql\n.import ../data/n.csv u\n\
               SELECT hex('two\nlines'), hex(n) FROM u;";
    book.write("src/SUMMARY.md", "- [Deep](part/deep.md)\n")
        .write("src/part/deep.md", block("sql-run from=shop", sql) + &block("sql-run", "SELECT 1;"))
        .write("src/data/more.sql", "SELECT hex('three\nmore\nlines');\n")
        .write("src/data/n.csv", "\"b\nc\"\n");
    let (book, snapshot) = (book.blessed(), "tests/sql/part/deep.md.snap.toml");
    assert_has(&book.read(snapshot), &["source = \"../../../src\""]);
    book.run("build").succeeds();
    assert_has(&book.read("book/part/deep.html"), &["href=\"../data/shop.db\"", "part/deep.md"]);
    let texts =
        ["book.toml", "src/SUMMARY.md", "src/part/deep.md", "src/data/more.sql", "src/data/n.csv"];
    for file in texts.into_iter().chain([snapshot]) {
        book.edit(file, "\n", "\r\n");
    }
    book.run("check").succeeds();
    book.edit("src/data/n.csv", "b", "B").run("check").fails(&["src/part/deep.md:1:"]);
}

/// The values are the correctly rounded ones, from mpmath. Some C library gets each of them wrong.
#[test]
fn math_functions_agree_to_the_last_digit() {
    let table = std::fs::read_to_string(repository("tests/inputs/math.txt")).unwrap();
    let (calls, values): (Vec<_>, Vec<_>) =
        table.lines().map(|line| line.split_once(" = ").unwrap()).unzip();
    let steps = steps(&block("sql-run", &format!("SELECT {};", calls.join(", "))));
    let number = |text: &str| text.parse::<f64>().unwrap();
    let given = steps[0]["rows"][0].as_array().unwrap().iter();
    assert_eq!(
        Vec::from_iter(given.map(|value| number(value.as_str().unwrap()))),
        Vec::from_iter(values.into_iter().map(number))
    );
}

#[test]
fn local_time_is_utc_and_deep_recursion_is_an_ordinary_error() {
    let script = "SELECT datetime('2025-07-01 12:00', 'localtime');\n\
        PRAGMA recursive_triggers = ON; CREATE TABLE t(n);\n\
        CREATE TRIGGER again AFTER INSERT ON t BEGIN INSERT INTO t VALUES (1); END;\n\
        INSERT INTO t VALUES (1);";
    let deep = format!("SELECT 1{};", " + 1".repeat(998));
    let steps = steps(&block("sql-run error", &format!("{script}\n{deep}")));
    assert_eq!(
        each(&[steps[0].clone(), steps[5].clone()], "rows"),
        json!([[["2025-07-01 12:00:00"]], [["999"]]])
    );
    assert_eq!(steps[4]["error"]["message"], "triggers nested too deep");
}

#[test]
fn python_finds_and_leaves_files_under_the_authors_names() {
    let program = "import os, sqlite3\n\
        print(sorted(os.listdir()), os.listdir('data'))\n\
        for name in ['Side.db', 'data/Shop.db', 'New.db']:\n\
        \x20   sqlite3.connect(name).executescript('CREATE TABLE IF NOT EXISTS t(n); INSERT INTO t VALUES (2)')";
    let attach = "ATTACH 'Side.db' AS side; ATTACH 'data/Shop.db' AS shop;";
    let chapter = block("sql-run", &format!("{attach} CREATE TABLE side.t AS SELECT 1 AS n;"))
        + &block("python-run name=py", program)
        + &block(
            "sql-run from=py",
            &format!(
                "{attach} ATTACH 'New.db' AS new; SELECT (SELECT sum(n) FROM side.t), (SELECT sum(n) FROM shop.t), n FROM new.t;"
            ),
        );
    let Some(book) = python::book(&chapter, "") else { return };
    book.database("src/data/Shop.db", "CREATE TABLE t AS SELECT 10 AS n");
    let json = book.run_chapter().succeeds().json();
    let steps = |block: usize| &json["blocks"][block]["runs"][0]["steps"];
    assert_eq!(steps(1)[0]["text"], "['Side.db', 'data', 'main.db'] ['Shop.db']\n");
    assert_eq!(steps(2)[3]["rows"], json!([["3", "12", "2"]]));
}

#[test]
fn a_file_that_cannot_be_replaced_stays_readable() {
    let book = Book::new(&block("sql-run", ".open shop.db\n.once shop.db\nSELECT n FROM t;"));
    book.database("src/shop.db", "CREATE TABLE t AS SELECT 'kept' AS n");
    let ran = book.run_chapter().fails(&["this connection has open", "found 1 problem"]);
    assert_has(&ran.stdout, &[r#"[["kept"]]"#]);
}

#[test]
fn a_missing_server_is_drawn_from_the_snapshots_and_mentioned_once() {
    let book = Book::new("").with("postgres = './none'\noptional-engines = ['postgres']");
    let read = |path: &str| std::fs::read_to_string(repository(path)).unwrap();
    for name in ["one", "two"] {
        book.write(&format!("src/{name}.md"), read("book/manual/servers.md"));
        let snapshot = read("tests/snapshots/manual/servers.md.snap.toml");
        book.write(
            &format!("sql-snapshots/{name}.md.snap.toml"),
            snapshot.replace("../../../book", "../src"),
        );
    }
    book.write("src/SUMMARY.md", "- [One](one.md)\n- [Two](two.md)\n");
    let said = book.run("check").succeeds().stderr;
    assert_eq!(said.matches("so its results are from the snapshots").count(), 1, "{said}");
    book.with("postgres = './none'").run("check").fails(&[
        "one.md:",
        "two.md:",
        "`optional-engines`",
    ]);
}

/// Every process of ours shares the build's standard error, which closes when the last has ended.
fn assert_nothing_is_left(book: &Book, child: Child) {
    Ran::wait_for(child);
    book.assert_no_scratch();
}

fn stuck_race() -> Book {
    let race = format!("CREATE TABLE t(n);\nA: SELECT 1;\nB: ATTACH 'begun' AS b; {ENDLESS}");
    Book::new(&block("sql-race", &race)).with("max-seconds = 600")
}

fn wait_until_begun(book: &Book) {
    let files = || walkdir::WalkDir::new(book.scratch()).into_iter().flatten();
    eventually(|| files().find(|file| file.file_name() == "begun"));
}

#[test]
fn a_killed_build_leaves_no_client() {
    let book = stuck_race();
    let mut child = book.command("build").spawn().unwrap();
    wait_until_begun(&book);
    child.kill().unwrap();
    assert_nothing_is_left(&book, child);
}

#[test]
fn the_preprocessor_ends_when_mdbook_is_gone() {
    let book = stuck_race();
    let mut child = book.command("").spawn().unwrap();
    let input = book.protocol_input("html", false, &["chapter.md"]).to_string();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    wait_until_begun(&book);
    drop(child.stdout.take());
    assert_nothing_is_left(&book, child);
}

#[test]
fn a_killed_build_leaves_nothing_that_python_started() {
    let holder = "import os, sqlite3, time; held = sqlite3.connect(os.environ['HELD']); \
        held.execute('BEGIN EXCLUSIVE'); open('begun', 'w'); time.sleep(900)";
    let program =
        format!("import subprocess, sys\nsubprocess.run([sys.executable, '-c', {holder:?}])");
    let Some(book) = python::book(&block("python-run", &program), "max-seconds = 600") else {
        return;
    };
    let held = book.database("held.db", "CREATE TABLE t(n); PRAGMA busy_timeout = 0");
    let mut child = book.command("build").env("HELD", book.path("held.db")).spawn().unwrap();
    wait_until_begun(&book);
    assert!(held.execute_batch("BEGIN EXCLUSIVE").is_err());
    child.kill().unwrap();
    eventually(|| held.execute_batch("BEGIN EXCLUSIVE").ok());
    assert_nothing_is_left(&book, child);
}

#[test]
fn builds_of_one_book_at_once_do_not_disturb_each_other() {
    let book = Book::new(&block(
        "sql-race",
        "CREATE TABLE t(n);\nA: BEGIN IMMEDIATE;\nB: .timeout 100\nDELETE FROM t;",
    ))
    .blessed();
    let alone = book.html();
    let children: Vec<_> = ["build", "build", "check", "build", "bless"]
        .iter()
        .map(|command| book.command(command).spawn().unwrap())
        .collect();
    children.into_iter().for_each(|child| _ = Ran::wait_for(child).succeeds());
    assert!(book.read("book/chapter.html").contains(&alone[alone.find("<table").unwrap()..]));
}
