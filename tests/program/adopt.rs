//! `adopt`.

mod documents;
mod includes;
mod invariants;
mod products;

use crate::support::{Book, CHAPTER, assert_expected, assert_has, assert_lacks, block, repository};

const JARS: &str = "CREATE TABLE jar(name TEXT UNIQUE, grams INTEGER);\n\
    INSERT INTO jar VALUES ('salt', 40), ('bay leaf', 5), ('mace', 12);";
const ALL: &str = "SELECT * FROM jar;";
const COUNT: &str = "SELECT count(*) FROM jar;";

fn pasted_book() -> String {
    std::fs::read_to_string(repository("tests/inputs/pasted.md")).unwrap()
}

#[test]
fn it_reports_what_is_wrong_and_converts_what_runs() {
    let book = Book::new(&pasted_book());
    assert_has(&book.run("check").succeeds().stderr, &["mdbook-sqlite adopt"]);
    let before = book.files();
    assert_expected("adopt/report.txt", &book.run("adopt").succeeds().stderr);
    assert!(book.files() == before);

    book.run("adopt --write --replace").succeeds();
    let converted = book.read(CHAPTER);
    assert_expected("adopt/converted.md", &converted);
    assert_has(&book.run("adopt --write").succeeds().stderr, &["converted 0 blocks"]);
    assert_eq!(book.read(CHAPTER), converted);
    book.blessed().run("check").succeeds();
}

#[test]
fn a_file_keeps_its_byte_order_mark_and_line_ends() {
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let (plain, other) = (Book::new(&pasted_book()), Book::new(&windows(&pasted_book())));
    // It works before `install`, too.
    other.write("book.toml", "");
    plain.run("adopt --write").succeeds();
    assert_has(&other.run("adopt --write").succeeds().stderr, &["mdbook-sqlite install"]);
    assert_eq!(other.read(CHAPTER), windows(&plain.read(CHAPTER)));
}

#[test]
fn it_changes_nothing_that_a_live_block_gives() {
    let chapter = block("sql-run", "CREATE TABLE t(n);")
        + &block("sql", "INSERT INTO t VALUES (1);")
        + &block("sql-run", "SELECT count(*) FROM t;");
    let book = Book::new(&chapter);
    assert_has(&book.run("adopt --write").succeeds().stderr, &["chapter.md:5: it may change"]);
    assert_eq!(book.read(CHAPTER), chapter);
}

#[test]
fn a_table_that_markdown_would_not_take_is_still_output() {
    let book = Book::new("```sql\nSELECT 1 || 2;\n```\n\n| 1 || 2 |\n|---|\n| 12 | \n");
    assert_has(&book.run("adopt --write").succeeds().stderr, &["1 block, found 0 wrong"]);
    assert_eq!(book.read(CHAPTER), "```sql-run\nSELECT 1 || 2;\n```\n");
    book.write(CHAPTER, "```sql\rSELECT 1;\r```\r");
    assert_has(&book.run("adopt").succeeds().stderr, &["bare CR"]);
}

/// The report, and what has become of `examples`, which follow a block that makes the jars.
#[track_caller]
fn adopted(examples: &str, options: &str) -> (String, String) {
    let book = Book::new(&(block("sql", JARS) + examples));
    let report = book.run(&format!("adopt --write {options}")).succeeds().stderr;
    let chapter = book.read(CHAPTER);
    (report, chapter.strip_prefix(&block("sql-run", JARS)).unwrap().into())
}

fn with_output(sql: &str, output: &str) -> String {
    block("sql", sql) + &block("", output)
}

#[test]
fn the_authors_own_text_stays_beside_a_converted_block() {
    for example in [
        block("sql", ALL) + "| Column | Meaning |\n|---|---|\n| name | what is in it |\n",
        block("sql", COUNT) + "|x| is the absolute value of x.\n",
        block("sql", COUNT) + "| 3 |\nis how a box would show it.\n",
        block("sql", "SELECT 'a' || 'b';\n-- In SQLite, || joins text"),
        block("sql", &format!("{COUNT}\n-- Returns: the number of rows")),
        block("sql", &format!("{COUNT}\n-- Error: this is often misread")),
        block("sql", "SELECT name FROM jar WHERE 0;\n------------\n-- Next part\n------------"),
        block("sql", &format!("{COUNT}\n\n-- 3\n{ALL}")),
        block("sql", &format!("{COUNT}\nSELECT*FROM jar")),
        block("sql", &format!("{COUNT}\n/* Last: */\nSELECT name\nFROM jar")),
        block("sql", "CREATE TRIGGER t AFTER DELETE ON jar BEGIN\n  SELECT 1;\nEND;\nVACUUM"),
        with_output("DELETE FROM jar;", "cp a.db b.db"),
    ] {
        let (report, text) = adopted(&example, "--replace");
        assert_eq!(text, example.replace("`sql\n", "`sql-run\n"), "{report}");
        assert_lacks(&report, &["wrong:"]);
    }
}

#[test]
fn a_doubtful_block_stays_and_is_not_called_wrong() {
    const MORE: &str = "may include your own notes";
    const DATABASE: &str = "another database";
    let (names, typed) =
        ("SELECT name FROM jar WHERE grams = 40;", |text: String| block("", &text));
    let duplicate = "INSERT INTO jar VALUES ('salt', 1);";
    for (example, reason) in [
        (with_output(COUNT, "cp a.db b.db"), MORE),
        (with_output("SELECT name, name, name FROM jar;", "cp a.db b.db"), MORE),
        (with_output(names, "make"), MORE),
        (with_output(COUNT, "3   <- all of them"), MORE),
        (with_output(ALL, "salt|40\nbay leaf|5  (dried)\nmace|13"), MORE),
        (with_output(ALL, "salt mostly|40\nbay leaf|5\nmace|13"), MORE),
        (with_output(ALL, "salt|41\nbay leaf|5\nmace|12\nTotal, 58"), MORE),
        (with_output(ALL, "salt|40\nbay leaf|5\nmace|12\n(3 rows) in no time"), MORE),
        (with_output(COUNT, "3\nRun Time: real 9.1 user 8.0 sys 0.2"), MORE),
        (block("sql", COUNT) + "Now write a query that gives:\n\n" + &block("", "2"), MORE),
        (block("sql", &format!("{COUNT}\n-- 4")), MORE),
        (block("sql", &format!("{COUNT}\n-- Output: 3 (so far)")), MORE),
        (block("sql", &format!("{names}\nSHOW TABLES")), MORE),
        (typed(format!("sqlite> {names}\nVACUUM")), MORE),
        (typed(format!("sqlite> {COUNT}\n3  # three jars")), MORE),
        (typed(format!("sqlite> {COUNT}\n$")), MORE),
        (
            with_output(duplicate, "Error: UNIQUE constraint failed: jar.name, as planned"),
            "differs from the pasted one",
        ),
        (block("sql", COUNT) + "| count(*) |\n|---|\n| **3** |\n", "bold text"),
        (with_output(COUNT, "Error: no such table: jar"), "does not raise"),
        (with_output(ALL, "salt|41\n..."), "abridged"),
        (with_output(ALL, "salt|40\nbay leaf|5"), "abridged"),
        (with_output(ALL, "mace|12\nsalt|40\nbay leaf|5"), "in order or in formatting"),
        (with_output("SELECT sum(grams) / 7.0 FROM jar;", "8.14"), "in order or in formatting"),
        (with_output(ALL, "salt|40\nbay leaf|5\nmace|12\ndill|3"), DATABASE),
        (with_output("SELECT count(*) FROM jar WHERE name = 'dill';", "7"), DATABASE),
        (with_output("PRAGMA page_count;", "812"), DATABASE),
        (typed("sqlite> .tables\nusers  posts".into()), DATABASE),
        (with_output(".schema users", "CREATE TABLE users(id);"), DATABASE),
        (
            block("python", "db.execute('INSERT INTO jar VALUES (1, 2)')")
                + &with_output(COUNT, "4"),
            "depend",
        ),
        (block("sh", "sqlite3 jars.db < more.sql") + &with_output(COUNT, "40"), "depend"),
        (block("sql", "INSERT INTO jar VALUES (?, ?);") + &with_output(COUNT, "4"), "depend"),
        (block("sql", &format!(".quit\n{COUNT}")), "stops running before its last statement"),
        (block("sql", "SELECT 1;\n{{#include SUMMARY.md:misspelt}}"), "selects no lines"),
    ] {
        let (report, text) = adopted(&example, "--replace");
        assert_eq!(text, example, "{report}");
        assert!(report.contains(reason) && !report.contains("wrong:"), "{example}{report}");
    }
}

#[test]
fn what_an_earlier_block_stored_or_missed_is_not_called_wrong() {
    for (earlier, query, reason) in [
        (
            "CREATE TABLE log(at DEFAULT (unixepoch()));\nINSERT INTO log DEFAULT VALUES;",
            "SELECT at FROM log;",
            "on the time",
        ),
        ("UPDATE jar SET grams = random();", "SELECT max(grams) FROM jar;", "on random values"),
        (
            "CREATE VIEW heavy AS SELECT max(grams) FROM jar;\n`````\n\n`````sql\nUPDATE main.\"jar\" SET grams = 1::int;",
            "SELECT * FROM heavy;",
            "depend",
        ),
    ] {
        let last = with_output(query, "1551484800");
        let (report, text) = adopted(&(block("sql", earlier) + &last), "--replace");
        assert!(text.ends_with(&last) && report.contains(reason), "{text}{report}");
        assert_lacks(&report, &["wrong:"]);
    }
}

#[test]
fn stale_output_goes_only_on_request() {
    let both = format!("{COUNT}\n{ALL}");
    for (example, script) in [
        (with_output(COUNT, "4"), COUNT),
        (block("sql", COUNT) + "This gives:\n\n" + &block("text", "4"), COUNT),
        (block("sql", &format!("{COUNT}\n-- Output: 4")), COUNT),
        (block("sql", &format!("{COUNT}\n4")), COUNT),
        (block("console", &format!("sqlite> {COUNT}\n4")), COUNT),
        (with_output(ALL, "salt|40\nbay leaf|5\nmice|12"), ALL),
        (with_output(ALL, "name,grams\nsalt,41\n\"bay leaf\",5\nmace,12"), ALL),
        (with_output(ALL, "name      grams\n--------  -----\nsalt      41\nbay leaf  5"), ALL),
        (block("sql", ALL) + "| name | grams |\n|---|--:|\n| salt | 41 |\n\n", ALL),
        (with_output(&both, "3\nsalt|41\nbay leaf|5\nmace|12"), &both),
    ] {
        let (report, text) = adopted(&example, "");
        assert_has(&report, &["found 1 wrong output", "`--replace`"]);
        assert_eq!(text, example);
        let (_, text) = adopted(&example, "--replace");
        assert_eq!(text.replace("This gives:\n\n", ""), block("sql-run", script));
    }
}

#[test]
fn a_block_that_needs_a_wrong_one_waits_for_it() {
    let examples =
        with_output("CREATE TABLE lid(n);\nSELECT 1;", "2") + &block("sql", "SELECT * FROM lid;");
    let (report, text) = adopted(&examples, "");
    assert_has(&report, &["wrong: src/chapter.md:11", "no such table: lid"]);
    assert_eq!(text, examples);
    assert_has(&adopted(&examples, "--replace").0, &["converted 3 blocks"]);
}

#[test]
fn remarks_in_a_transcript_and_the_breaks_between_paragraphs_stay() {
    let transcript = block("", &format!("sqlite> {COUNT}\n3\n\n-- And now:\nsqlite> SELECT 1\n1"));
    assert_eq!(
        adopted(&transcript, "").1,
        block("sql-run", &format!("{COUNT}\n\n-- And now:\nSELECT 1"))
    );
    let (_, text) = adopted(&(block("sql", COUNT) + "We get:\n```\n3\n```\n---\n"), "");
    assert_eq!(text, block("sql-run", COUNT) + "We get:\n\n---\n");
    let (report, text) = adopted(&(block("sql", COUNT) + "**Output**\n\n" + &block("", "3")), "");
    assert_eq!(text, block("sql-run", COUNT));
    assert_lacks(&report, &["reword:"]);
}

#[test]
fn only_the_blocks_that_reach_a_live_one_are_held_back() {
    let chapter = |info| {
        block("sql-run", "CREATE TABLE t(n);")
            + &block(info, "CREATE TABLE other(n);")
            + "\\{{#sql SELECT count(*) FROM other}}\n\n"
            + &block("sql", "INSERT INTO t VALUES (1);")
            + &block("sql", ".mode csv")
            + "{{#sql SELECT count(*) FROM t}}\n\n"
            + &block("sql-run", "SELECT 1;")
    };
    let book = Book::new(&chapter("sql"));
    book.run("adopt --write").succeeds();
    assert_eq!(book.read(CHAPTER), chapter("sql-run"));
}

#[test]
fn a_long_chain_of_blocks_that_each_need_the_last_is_settled() {
    let link = |n: usize| {
        let script =
            format!("INSERT INTO t VALUES ({n});\nSELECT count(*) FROM t WHERE n = {n} - 1;");
        with_output(&script, "1")
    };
    let chain =
        block("sql", "INSERT INTO t VALUES (0);\nOOPS;") + &(1..30).map(link).collect::<String>();
    let (_, text) = adopted(&(block("sql", "CREATE TABLE t(n);") + &chain), "--replace");
    assert_eq!(text, block("sql-run", "CREATE TABLE t(n);") + &chain);
}

#[test]
fn a_read_only_chapter_stops_every_write() {
    let cases =
        [("src/more/last.md", "the file is read-only"), ("src/more", "its folder is read-only")];
    // On Windows a folder's read-only attribute stops nothing.
    for (locked, problem) in cases.into_iter().take(if cfg!(windows) { 1 } else { 2 }) {
        let book = Book::new(&block("sql", "SELECT 1;"));
        book.write("src/SUMMARY.md", "- [First](chapter.md)\n- [Last](more/last.md)\n")
            .write("src/more/last.md", block("sql", "SELECT 2;"));
        let before = book.files();
        book.set_read_only(locked, true);
        book.run("adopt").succeeds();
        let ran = book.run("adopt --write");
        book.set_read_only(locked, false);
        assert_has(&ran.exits(1).stderr, &["no file was changed", "src/more/last.md", problem]);
        assert!(book.files() == before);
    }
}

#[test]
fn a_statement_that_a_session_repeats_runs_once() {
    let raise = "UPDATE jar SET grams = grams + 1;";
    let session = block("", &format!("sqlite> {raise}\nsqlite> SELECT max(grams) FROM jar;\n41"));
    let (report, text) = adopted(&(block("sql", raise) + &session), "");
    assert_has(&report, &["converted 2 blocks, found 0 wrong", "repeats its SQL"]);
    assert!(text.starts_with(&block("sql", raise)));
}

#[test]
fn the_report_counts_lines_in_the_file_as_it_is_left() {
    let text = with_output("SELECT 1;", "1").repeat(2)
        + &block("sql", "CREATE TABLE t(n);\nOOPS;")
        + &block("sql", "SELECT 2;")
        + &block("sql", "DROP TABLE IF EXISTS t;");
    for file in [CHAPTER, "notes.md"] {
        let book = Book::new("");
        let left = |report: String| {
            Vec::from_iter(
                report.lines().filter(|line| line.starts_with("left:")).map(String::from),
            )
        };
        let first =
            left(book.write(file, &text).run(&format!("adopt --write {file}")).succeeds().stderr);
        assert_has(&first[1], &["is not converted: line"]);
        assert_eq!(first, left(book.run(&format!("adopt {file}")).succeeds().stderr));
    }
}

#[test]
fn a_template_holds_back_no_block_below_it() {
    let templates = block("sql", "INSERT INTO table(columns) VALUES (list);")
        + &block("sql", "UPDATE table SET column = value;")
        + &block("sql", "DELETE FROM <name>;");
    let script = "CREATE TABLE lid(n);\nINSERT INTO lid VALUES (1);\nUPDATE lid SET n = n < 2;";
    let (_, text) = adopted(&(templates.clone() + &block("sql", script)), "");
    assert_eq!(text, templates + &block("sql-run", script));
}

#[test]
fn a_doubt_outlasts_the_conversion_of_a_block_that_passed_it_on() {
    let last = with_output("SELECT count(*) FROM copy;", "4");
    let chapter = block("sql", JARS)
        + &block("sql", "INSERT INTO jar VALUES (?, ?);")
        + &block("sql", "CREATE TABLE copy AS SELECT * FROM jar;")
        + &last;
    let book = Book::new(&chapter);
    for converted in ["converted 2 blocks", "converted 0 blocks"] {
        assert_has(
            &book.run("adopt --write --replace").succeeds().stderr,
            &[converted, "may depend"],
        );
        assert!(book.read(CHAPTER).ends_with(&last));
    }
}

#[test]
fn output_that_looks_like_code_casts_no_doubt() {
    let examples = with_output("SELECT 'update jar';", "update jar") + &with_output(COUNT, "4");
    assert_has(&adopted(&examples, "").0, &["found 1 wrong output"]);
}

#[test]
fn the_right_words_in_the_wrong_cells_do_not_agree() {
    let examples = [
        ("SELECT 5 AS debit, NULL AS credit;", "| debit | credit |\n|---|---|\n| | 5 |\n"),
        ("SELECT 'Mary Ann' AS f, 'Lee' AS l;", "| f | l |\n|---|---|\n| Mary | Ann Lee |\n"),
        ("SELECT 1, NULL, 2;", "```\n1|2|\n```\n"),
        ("VALUES (1, 2), (3, 4);", "```\n1|2|3\n4\n```\n"),
    ];
    for (sql, pasted) in examples {
        let chapter = block("sql", sql) + pasted;
        let book = Book::new(&chapter);
        assert_has(&book.run("adopt --write").succeeds().stderr, &["converted 0 blocks"]);
        assert_eq!(book.read(CHAPTER), chapter);
    }
}

#[test]
fn text_that_only_resembles_output_is_kept() {
    let examples = [
        ("SELECT name, grams FROM jar LIMIT 1;", "```csv\npepper,12\n```\n", "pepper,12"),
        (
            "SELECT name, grams FROM jar LIMIT 1;",
            "Now save this as stock.csv:\n\n```csv\nsalt,40\n```\n",
            "salt,40",
        ),
        (
            "SELECT name FROM jar LIMIT 2;",
            "| name |\n|---|\n| Required |\n| Unique |\n",
            "Required",
        ),
        ("SELECT NULL = NULL;\n-- NULL = NULL", "", "-- NULL = NULL"),
        ("SELECT name, grams FROM jar WHERE 0;\n-- name, grams", "", "-- name, grams"),
        ("SELECT name FROM jar WHERE 0;", "```\n[] = {}, NULL\n```\n", "[] = {}"),
    ];
    for (sql, below, kept) in examples {
        let book = Book::new(&(block("sql", JARS) + &block("sql", sql) + below));
        assert_lacks(&book.run("adopt --write --replace").succeeds().stderr, &["wrong:"]);
        assert_has(&book.read(CHAPTER), &[kept]);
    }
}

#[test]
fn a_constraints_error_agrees_in_an_older_shells_wording() {
    let session = "sqlite> PRAGMA foreign_keys = ON;\nsqlite> CREATE TABLE t(id PRIMARY KEY, up REFERENCES t);\n\
        sqlite> INSERT INTO t VALUES (1, 2);\nSQL error: foreign key constraint failed";
    assert_has(
        &Book::new(&block("sql", session)).run("adopt --write").succeeds().stderr,
        &["converted 1 block"],
    );
}
