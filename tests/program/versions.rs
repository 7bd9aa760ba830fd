//! `shells`: each script again in real `sqlite3` programs of other versions.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::Value;

use crate::support::{
    Book, CHAPTER, ENDLESS, SNAPSHOT, assert_expected, assert_expected_page, assert_has,
    assert_lacks, block, has_program,
};

const ALL: [&str; 4] = ["3.22", "3.32", "3.37", "3.45"];
const TABLE: &str = "CREATE TABLE t(n); INSERT INTO t VALUES (1), (2);";

fn setting(versions: &[&str]) -> String {
    format!(
        "shells = {:?}\n",
        Vec::from_iter(versions.iter().map(|version| format!("sqlite3-{version}")))
    )
}

/// `None` on a machine without these shells.
pub fn book(versions: &[&str], chapter: &str) -> Option<Book> {
    let has_all =
        versions.iter().all(|version| has_program(&format!("sqlite3-{version}"), version));
    has_all.then(|| Book::new(chapter).with(&setting(versions)))
}

fn script(book: &Book, name: &str, body: &str) {
    book.write(name, format!("#!/bin/sh\n{body}\n"));
    fs::set_permissions(book.path(name), PermissionsExt::from_mode(0o755)).unwrap();
}

/// Has the book's one shell log its input. The function returns what it was given since the last call.
fn logging(book: Book, version: &str) -> (Book, impl Fn() -> String + use<>) {
    let log = book.path("log");
    // A line is logged before the shell can answer it.
    let tee = format!(
        "while IFS= read -r line; do printf '%s\\n' \"$line\" >> {}; printf '%s\\n' \"$line\"; done",
        log.display()
    );
    script(&book, "logged", &format!("{tee} | sqlite3-{version} \"$@\""));
    let take = move || {
        let text = fs::read_to_string(&log).unwrap_or_default();
        fs::write(&log, "").unwrap();
        text
    };
    (book.with("shells = ['./logged']\nmax-seconds = 2"), take)
}

/// Each block of a passing chapter has a letter for each shell: same, wording, result, or not compared.
#[track_caller]
fn verdicts(book: &Book) -> Vec<String> {
    let letter = |shell: &Value| {
        let differences = shell["differences"].as_array().unwrap();
        match () {
            () if shell["agrees"] == true => 's',
            () if differences.is_empty() => '-',
            () if differences.iter().all(|own| own["only_wording"] == true) => 'w',
            () => 'r',
        }
    };
    let json = book.run_chapter().succeeds().json();
    let of_block = |block: &Value| block["shells"].as_array().unwrap().iter().map(letter).collect();
    json["blocks"].as_array().unwrap().iter().map(of_block).collect()
}

/// Runs blocks, each given as its options, its text and the verdicts that it must get.
#[track_caller]
fn assert_verdicts(versions: &[&str], blocks: &[(&str, &str, &str)]) {
    let chapter =
        blocks.iter().map(|(options, text, _)| block(&format!("sql-run {options}"), text));
    let Some(book) = book(versions, &chapter.collect::<String>()) else { return };
    book.write("src/data/rows.csv", "a,b\n1,x\n").write("rows.csv", "a,b\n2,y\n");
    for ((_, text, expected), got) in blocks.iter().zip(verdicts(&book)) {
        assert_eq!(got, *expected, "{text}");
    }
}

#[test]
fn a_wrong_or_missing_floor_fails_with_the_one_to_write() {
    let chapter = [
        block("sql-run sqlite=\">=3.20\"", "CREATE TABLE tight(n INTEGER) STRICT;"),
        block("sql-run fresh", "SELECT json_valid(NULL) AS valid;"),
        block("sql-run error", "SELECT \"no such column\";"),
        block("sql-run", "SELECT median(1);"),
    ];
    let Some(book) = book(&ALL[1..], &chapter.concat()) else { return };
    assert_expected(
        "floors.txt",
        &book
            .run("check")
            .exits(1)
            .stderr
            .split("error: ")
            .filter(|report| report.contains("on SQLite"))
            .collect::<Vec<_>>()
            .join("error: "),
    );
    book.run("bless").exits(1);
    book.edit(CHAPTER, ">=3.20", ">=3.37").edit(CHAPTER, "run fresh", "run fresh sqlite='>=3.45'");
    book.edit(CHAPTER, "run error", "run error sqlite='>=3.45'").edit(
        CHAPTER,
        "run\n",
        "run sqlite='>=3.55'\n",
    );
    assert_eq!(verdicts(&book), ["rss", "rrs", "rrw", "rrr"]);
}

#[test]
fn the_page_names_what_agrees_and_folds_the_rest() {
    let chapter = [
        block("sql-run", TABLE),
        block("sql-run sqlite='>=3.35'", "DELETE FROM t WHERE n = 1 RETURNING '<b>' AS tag;"),
        block("sql-run", "SELECT 0.1 + 0.2 AS sum;\nEXPLAIN QUERY PLAN SELECT * FROM t;"),
        block("sql-race sqlite='>=3.35'", "A: SELECT 1;"),
    ];
    let Some(book) = book(&ALL[1..], &chapter.concat()) else { return };
    assert_expected_page("versions.html", &book.html());
    let text = &book.preprocess("markdown", false, &["chapter.md"])[0];
    assert_has(
        text,
        &["same on 3.37.1, 3.45.1 · needs SQLite >=3.35\n", "Different on SQLite 3.32.3:"],
    );
    book.write(
        "book.toml",
        format!("[book]\nlanguage = 'es'\n[preprocessor.sqlite]\n{}", setting(&ALL[1..])),
    );
    assert_has(&book.html(), &["igual en 3.37.1", "Distinto en SQLite 3.32.3", "según el autor"]);
}

#[test]
fn without_shells_a_floor_is_the_authors_word() {
    let page = Book::new(&block("sql-run sqlite='>=3.20'", "SELECT 1;")).html();
    assert_has(&page, &["needs SQLite &gt;=3.20, according to the author"]);
    assert_lacks(&page, &["same on"]);
}

#[test]
fn every_kind_of_value_and_error_is_read_from_every_version() {
    assert_verdicts(
        &ALL,
        &[
            (
                "",
                r"SELECT NULL, -9223372036854775808, 1.5, 0.1, 1e100, -1e999, x'', x'00ff', '', 'NULL', 'it''s, \' || char(10, 1, 13) || '.quit' AS 'a,''b';",
                "ssss",
            ),
            (
                "",
                "SELECT CAST(x'ff41' AS TEXT) AS bytes, 'ñ😀' AS text, 'a' || char(0) || 'b' AS cut, 1 WHERE 1;\nSELECT 1 WHERE 0;",
                "ssss",
            ),
            ("", "SELECT 1 / 3.0 AS third, 'is ' || (0.1 + 0.2) AS text;", "wwww"),
            (
                "error",
                "CREATE TABLE u(n UNIQUE); INSERT INTO u VALUES (1), (1);\nSELEC 1;\nSELECT nothing_here FROM u;",
                "ssss",
            ),
            ("error", "CREATE TABLE c(n CHECK (n > 0)); INSERT INTO c VALUES (0);", "wwss"),
            ("rows=1", "SELECT 1 AS n UNION ALL SELECT 2 UNION ALL SELECT 3;", "ssss"),
            ("rows=1", "SELECT 1 AS n UNION ALL SELECT 'is ' || (1 / 3.0);", "----"),
            ("rows=1 sqlite='>=3.46'", "SELECT 1 AS n UNION ALL SELECT length(1 / 3.0);", "rrrr"),
            ("", "SELECT sqlite_version();", "wwww"),
            ("", "CREATE TABLE edit(n); INSERT INTO edit(n) VALUES (1);", "ssss"),
            ("", ".mode csv\n.headers on\nSELECT 1 AS a, 'x,y' AS b;\n.tables", "ssss"),
            ("sqlite='>=3.46'", "SELECT length(1 / 3.0) AS digits;", "rrrr"),
            ("", "SELECT 1 AS n;\n.assert (SELECT count(*) FROM u) = 0", "ssss"),
            ("sqlite='>=3.46'", ".assert length(1 / 3.0) > 17", "rrrr"),
        ],
    );
}

#[test]
fn a_block_starts_from_the_database_and_settings_that_ours_found() {
    let fails = ("sqlite='>=3.35'", "INSERT INTO t VALUES (3) RETURNING n;", "rs");
    assert_verdicts(
        &["3.32", "3.45"],
        &[
            ("name=base", TABLE, "ss"),
            (
                "",
                "PRAGMA foreign_keys = ON; PRAGMA case_sensitive_like = ON;\nATTACH 'side.db' AS side; CREATE TABLE side.s AS SELECT 5 AS n;\n\
              CREATE TEMP TABLE note AS SELECT 6 AS n;\n.parameter set :p 7",
                "ss",
            ),
            fails,
            (
                "",
                "PRAGMA foreign_keys; SELECT 'a' LIKE 'A', count(*), :p FROM t; SELECT * FROM s, note;",
                "ss",
            ),
            (
                "from=base",
                "SELECT count(*) FROM t; PRAGMA foreign_keys;\nSELECT 4 AS n;\n.keep :n\nINSERT INTO t VALUES (:n);",
                "ss",
            ),
            ("", "SELECT last_insert_rowid(), changes();", "ss"),
            fails,
            ("", "SELECT last_insert_rowid();", "-s"),
            ("", "BEGIN; INSERT INTO t VALUES (9);", "ss"),
            ("", "SELECT max(n) FROM t;", "ss"),
            fails,
            ("", "SELECT max(n) FROM t; ROLLBACK;", "-s"),
            ("", "SELECT max(n) FROM t;", "ss"),
            (
                "sqlite='>=3.37'",
                "CREATE TABLE tight(n TEXT PRIMARY KEY, m INT UNIQUE) STRICT, WITHOUT ROWID; CREATE INDEX by_n ON tight(n);\nINSERT INTO tight SELECT hex(zeroblob(9000)) || value, value FROM generate_series(1, 50);",
                "rs",
            ),
            ("", "SELECT count(*) FROM t; PRAGMA integrity_check;", "ss"),
            ("sqlite='>=3.37'", "SELECT count(*) FROM tight;", "rs"),
            ("sqlite='>=3.42'", "CREATE TABLE silent AS SELECT json_valid(NULL) AS valid;", "ss"),
            ("", "SELECT * FROM silent;", "ss"),
            (
                "fresh",
                ".import --csv data/rows.csv near\n.import --csv ../rows.csv far\nSELECT * FROM near, far;",
                "ss",
            ),
            ("error", ".bail on\nSELECT * FROM nowhere;\nSELECT 2;", "ss"),
            ("", ".open other.db\nCREATE TABLE o AS SELECT 1 AS n;\n.mode csv", "ss"),
            ("sqlite='>=3.35'", "DELETE FROM o RETURNING n;", "r-"),
            ("", "SELECT count(*), 'a,b' FROM o;", "ss"),
        ],
    );
}

#[test]
fn what_cannot_be_compared_never_agrees() {
    assert_verdicts(
        &["3.22", "3.45"],
        &[
            ("", "CREATE TABLE t(n, at DEFAULT CURRENT_TIMESTAMP);", "ss"),
            ("", "INSERT INTO t(n) VALUES (1);", "--"),
            ("", "SELECT * FROM t;", "ss"),
            ("", "SELECT random() IS NOT NULL;", "--"),
            ("sqlite='>=3.38'", "SELECT random(), unixepoch();", "r-"),
            ("", ".mode box\nSELECT 1;", "-s"),
            ("", ".import --colsep ; <<END parts\na;b\n1;2\nEND\nSELECT b FROM parts;", "--"),
            ("", ".repeat 3 INSERT INTO parts VALUES (:i, 0);\nSELECT sum(a) FROM parts;", "-s"),
            ("", "UPDATE t SET n = 2;\n.diff t", "--"),
            ("", ".once out.txt\nSELECT 1;\nSELECT 2;", "--"),
            ("", ".fetch 1 SELECT * FROM parts;\n.finish", "--"),
            ("", "BEGIN; DELETE FROM t;\n.kill\nSELECT count(*) FROM t;", "--"),
            ("error", "SELECT 'never closed", "--"),
            ("", ".parameter set :p 1", "-s"),
            ("", "SELECT :p;", "-s"),
            ("", "SELECT 1;", "ss"),
            ("", ".once out.txt\nSELECT 'kept';", "--"),
            ("", "SELECT length(readfile('out.txt')) > 0;", "ss"),
            ("sqlite='>=3.44'", ".mode box\nSELECT concat('a', 'b');", "rs"),
            ("rows=1", ".mode list\nVALUES (1), (2);", "--"),
            ("sqlite='>=3.44'", "SELECT strftime('%F', 'now');", "r-"),
        ],
    );
}

#[test]
fn samples_and_large_files_reach_the_shell_as_copies() {
    let chapter = [
        block("sql-run", ".read dump.sql\nSELECT count(*), sum(n) FROM big;"),
        block(
            "sql-run",
            "ATTACH 'data/own.db' AS own; DELETE FROM own.t WHERE n = 1; SELECT * FROM own.t;",
        ),
        block("sql-run sqlite='>=3.37'", "CREATE TABLE tight(n INT) STRICT;"),
        block("sql-run", "SELECT count(*) FROM big;"),
        block("sql-run from=tight sqlite='>=3.37'", "SELECT * FROM t;"),
    ];
    let Some(book) = book(&["3.32", "3.45"], &chapter.concat()) else { return };
    let inserts: String = (0..12_000).map(|n| format!("INSERT INTO big VALUES ({n});\n")).collect();
    book.write("src/dump.sql", format!("BEGIN; CREATE TABLE big(n);\n{inserts}COMMIT;"));
    book.database("src/data/own.db", TABLE);
    book.database("tight.db", &format!("{TABLE} CREATE TABLE tight(n INT) STRICT;"));
    let book = book.with(&(setting(&["3.32", "3.45"]) + "databases.tight = 'tight.db'"));
    let before = book.files();
    assert_eq!(verdicts(&book), ["ss", "ss", "rs", "ss", "rs"]);
    assert!(book.files() == before);
}

#[test]
fn a_shell_never_gets_what_could_leave_its_folder() {
    let Some(book) = book(&["3.32"], "") else { return };
    let (book, given) = logging(book, "3.32");
    let (own, target) = (book.path("own.db"), book.path("escaped"));
    book.database("own.db", TABLE);
    let [own, target] = [own, target].map(|path| path.display().to_string());
    let blocks = [
        ("error", format!("ATTACH '{target}' AS a;")),
        ("error", format!("VACUUM INTO '{target}';")),
        ("error", format!("SELECT writefile('{target}', 'x');")),
        ("error", format!("SELECT \"a string to old versions\", writefile('{target}', 'x');")),
        ("", format!("CREATE VIEW v AS SELECT writefile('{target}', 'x');")),
        ("error", "SELECT * FROM v;".into()),
        ("fresh", format!("CREATE TABLE d(a, b DEFAULT (writefile('{target}', 'x')));")),
        ("error", "INSERT INTO d(a) VALUES (1);".into()),
        ("fresh", ".import <<END \"t(a); ATTACH 'x' AS x\"\na\nEND".into()),
        ("error", "SELECT load_extension('nothing');".into()),
        ("fresh", format!("ATTACH '{own}' AS own; DELETE FROM own.t;")),
        (
            "fresh",
            format!(
                "ATTACH iif(sqlite_version() > '3.50', 'a.db', '{target}') AS a; CREATE TABLE a.t(n);"
            ),
        ),
        ("fresh", format!(".open {own}\nDELETE FROM t;")),
        ("fresh error=TIME_LIMIT", ENDLESS.into()),
    ];
    let chapter = blocks.iter().map(|(options, text)| {
        block(&format!("sql-run {options}"), &format!("SELECT 'canary';\n{text}"))
    });
    book.write(CHAPTER, chapter.collect::<String>() + &block("sql-run fresh", "SELECT 'last';"));
    let before = fs::read(&own).unwrap();
    assert_eq!(verdicts(&book).concat(), "-".repeat(blocks.len()) + "s");
    let given = given();
    assert_has(&given, &["'last'"]);
    assert_lacks(&given, &["canary", &own, &target]);
    assert!(fs::read(&own).unwrap() == before && !book.path("escaped").exists());
}

#[test]
fn a_program_that_is_no_shell_or_fails_is_named() {
    let Some(book) =
        book(&["3.45"], &(block("sql-run", "SELECT 'fatal';") + &block("sql-run", "SELECT 2;")))
    else {
        return;
    };
    let at_fatal = |action: &str| {
        format!(
            "while IFS= read -r line; do case $line in *fatal*) {action};; esac; printf '%s\\n' \"$line\"; done | sqlite3-3.45 \"$@\""
        )
    };
    script(&book, "dies", &at_fatal("exit"));
    script(&book, "hangs", &at_fatal("sleep 600"));
    script(&book, "silent", "exec sleep 600");
    script(&book, "floods", "exec yes");
    script(&book, "ancient", "sed -u \"s/sqlite_version()/'3.7.15.1'/\" | sqlite3-3.45 \"$@\"");
    book.write("text", "not a program");
    let mut book = book;
    for (shell, texts) in [
        ("./nothing", ["the sqlite3 shell `./nothing`, which was not found", "chapter.md:1"]),
        ("cat", ["`cat` does not work as a sqlite3 shell: it ended", "book.toml:2"]),
        ("./text", ["it cannot be started", "book.toml:2"]),
        (
            "./silent",
            ["does not work as a sqlite3 shell: it ran past the time limit", "book.toml:2"],
        ),
        ("./floods", ["`./floods` does not work as a sqlite3 shell", "ran past the"]),
        ("./ancient", ["is SQLite 3.7.15, and a shell must be 3.22 or later", "book.toml:2"]),
        (
            "./dies",
            ["`./dies` (SQLite 3.45.1) did not finish this block: it ended", "chapter.md:1"],
        ),
        ("./hangs", ["did not finish this block: it ran past the time limit", "chapter.md:1"]),
    ] {
        book = book.with(&format!("shells = ['{shell}']\nmax-seconds = 2\nmax-memory-mb = 4"));
        book.run("bless").fails(&texts).fails(&["found 1 problem"]);
    }
}

#[test]
fn the_users_sqliterc_has_no_effect() {
    let Some(book) = book(
        &["3.45"],
        &(block("sql-run", "PRAGMA foreign_keys;")
            + &block("sh-run", "sqlite3 main.db 'PRAGMA foreign_keys'")),
    ) else {
        return;
    };
    let book = book.with(&(setting(&["3.45"]) + "sh = 'sh'"));
    book.write("config/sqlite3/sqliterc", "PRAGMA foreign_keys = ON;\n");
    let mut alone = Command::new("sqlite3-3.45");
    let alone =
        alone.args([":memory:", "PRAGMA foreign_keys"]).env("XDG_CONFIG_HOME", book.path("config"));
    assert_eq!(alone.output().unwrap().stdout, b"1\n");
    let mut run = book.command("run src/chapter.md --format json");
    let json = book.finish(run.env("XDG_CONFIG_HOME", book.path("config")), "").succeeds().json();
    assert_eq!(json["blocks"][0]["shells"][0]["agrees"], true);
    assert_eq!(json["blocks"][1]["runs"][0]["steps"][0]["text"], "0\n");
}

#[test]
fn a_recording_stands_in_for_a_missing_shell_while_it_holds() {
    let chapter =
        block("sql-run", TABLE) + &block("sql-run sqlite='>=3.35'", "DELETE FROM t RETURNING n;");
    let Some(book) = book(&["3.32", "3.45"], &chapter) else { return };
    let book = book.blessed();
    let (page, snapshot) = (book.html(), book.read(SNAPSHOT));
    book.edit(SNAPSHOT, "\"3.45.1\" = \"same\"", "\"3.45.1\" = \"not compared\"");
    book.run("check").fails(&["this block's output on SQLite 3.45.1 has changed"]);
    book.write(SNAPSHOT, &snapshot);

    let book = book.with("shells = ['./gone', 'sqlite3-3.45']");
    book.run("check").fails(&["`./gone`, which was not found"]);
    let book =
        book.with("shells = ['./gone', 'sqlite3-3.45']\noptional-engines = ['shells']").blessed();
    book.run("check").succeeds();
    assert_eq!(book.read(SNAPSHOT), snapshot);
    assert_eq!(book.html().replace(", as recorded earlier", ""), page);

    // The second block keeps its id and its output, but starts from something else.
    book.edit(CHAPTER, "t(n);", "t(n INT) STRICT;")
        .run("bless")
        .fails(&["`./gone`, which was not found"]);
    assert_lacks(&book.served(), &["3.32.3"]);
}

#[test]
fn a_fold_shows_nothing_that_the_page_hides() {
    let vault = block("sql-run hide", "CREATE TABLE vault AS SELECT 'swordfish' AS word;");
    for (options, text) in [
        ("", "SELECT word FROM vault WHERE json_valid(NULL) IS NOT NULL;"),
        ("", "SELECT sqlite_version(), word FROM vault WHERE json_valid(NULL) IS NOT NULL;"),
        (
            "hide=sql",
            "SELECT 1 AS n FROM vault WHERE 1 ->> 'swordfish' IS NULL AND concat(word) > '';",
        ),
        ("hide=sql", "SELECT json_valid(NULL) AS valid -- swordfish\nFROM vault;"),
        ("hide=output", "SELECT word, json_valid(NULL) FROM vault;"),
    ] {
        let chapter = vault.clone() + &block(&format!("sql-run sqlite='>=3.42' {options}"), text);
        let Some(book) = book(&["3.37"], &chapter) else { return };
        let page = book.html();
        assert_lacks(
            &(page.clone() + &book.preprocess("markdown", false, &["chapter.md"])[0]),
            &["swordfish"],
        );
        assert_eq!(page.contains("Different on"), options != "hide=output");
        assert_lacks(&page, &["syntax error"]);
        assert_lacks(
            book.blessed().read(SNAPSHOT).split("[entry.shells]").last().unwrap(),
            &["swordfish"],
        );
    }
}

#[test]
fn under_serve_a_shell_gets_only_what_has_changed() {
    let chapter = [
        TABLE,
        "BEGIN; SELECT 'opens';",
        "SELECT 'inside';",
        "COMMIT; SELECT 'closes';",
        "SELECT 'last' FROM t;",
    ];
    let Some(book) = book(&["3.37"], &chapter.map(|text| block("sql-run", text)).concat()) else {
        return;
    };
    let (book, given) = logging(book, "3.37");
    let book = book.blessed();
    assert_has(&given(), &["'opens'", "'last'"]);
    book.write(CHAPTER, format!("Prose.\n\n{}", book.read(CHAPTER))).served();
    assert_eq!(given(), "");

    book.edit(CHAPTER, "'last'", "'final'").served();
    let text = given();
    assert_has(&text, &["'final'"]);
    assert_lacks(&text, &["CREATE TABLE", "'closes'"]);

    let warm = book.edit(CHAPTER, "'inside'", "'within'").served();
    assert_lacks(&given(), &["CREATE TABLE"]);
    book.cached_chapters().iter().try_for_each(fs::remove_file).unwrap();
    assert_eq!(warm, book.served());
    assert_eq!(warm.matches("same on 3.37.1").count(), chapter.len());
}

#[test]
fn a_recording_does_not_outlive_the_sql_of_a_file() {
    let Some(book) = book(&["3.32"], &block("sql-run", ".read view.sql\nSELECT * FROM v;")) else {
        return;
    };
    book.write("src/view.sql", "CREATE VIEW v AS SELECT 'ab' AS x;");
    let book = book.blessed().with("shells = ['./gone']\noptional-engines = ['shells']");
    book.run("check").succeeds();
    book.edit("src/view.sql", "'ab'", "concat('a', 'b')").run("check").fails(&["was not found"]);
}

#[test]
fn no_path_of_a_shell_or_its_folder_shows() {
    let chapter = block("sql-run", "ATTACH '../far.db' AS far;\n.databases")
        + &block("sh-run", "sqlite3 -nothing; true");
    let Some(book) = book(&["3.32"], &chapter) else { return };
    book.database("far.db", TABLE);
    let book = book.with(&(setting(&["3.32"]) + "sh = 'sh'")).blessed();
    book.run("check").succeeds();
    assert_has(&book.read(SNAPSHOT), &["far: ../far.db", "  sqlite3: Error"]);
}

#[test]
fn a_shell_that_cuts_columns_does_not_agree_under_that_mode() {
    let names = "SELECT 'a' AS name UNION ALL SELECT 'a name of some length';";
    assert_verdicts(
        &ALL,
        &[
            ("", &format!(".mode column\n{names}"), "--ss"),
            ("", names, "--ss"),
            ("", "CREATE TABLE t(n);", "ssss"),
            ("", &format!(".mode list\n{names}"), "ssss"),
        ],
    );
}

#[test]
fn a_floor_that_a_file_needs_is_reported_at_each_block_that_reads_it() {
    let Some(book) = book(&["3.22"], &block("sql-run", ".read new.sql").repeat(2)) else { return };
    book.write("src/new.sql", "SELECT 1;\nSELECT iif(1, 2, 3);\n");
    let title = "line 2 of `new.sql` fails on SQLite 3.22";
    book.run_chapter().fails(&[title, "chapter.md:1", "chapter.md:5"]);
}
