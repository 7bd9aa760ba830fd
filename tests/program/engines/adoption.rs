//! `adopt` on sessions of `psql` and `mysql`.

use super::book;
use crate::support::{CHAPTER, assert_expected, assert_has, assert_lacks, block, repository};

#[test]
fn sessions_are_converted_on_their_own_engines() {
    let sessions = std::fs::read_to_string(repository("tests/inputs/sessions.md")).unwrap();
    let Some(book) = book(&sessions, "") else { return };
    assert_expected("adopt/sessions.txt", &book.run("adopt --write --replace").succeeds().stderr);
    assert_expected("adopt/sessions.md", &book.read(CHAPTER));
    book.run("bless").succeeds();
}

#[test]
fn a_session_stays_unless_the_page_will_say_all_that_it_does() {
    const VARIES: &str = "on the time, on random values";
    let psql = |session: &str| block("", &format!("shop=# {session}"));
    let one = "SELECT 1 AS n;\n n\n---\n 1\n(1 row)";
    let cases = [
        (psql(&format!("{one}\nTime: 2500.1 ms (00:02.500)")), "a timing that may matter"),
        (
            psql(&format!("{one}\nTime: 0.1 ms")) + "That was faster.\n\n",
            "a timing that may matter",
        ),
        (psql(&format!("{one} -- as promised")), "your own notes"),
        (psql(&one.replace("1 row", "2 rows")), "in order or in formatting"),
        (psql("SELECT 1 / 0;\nERROR:  division by zero\nCONTEXT:  somewhere"), "has a CONTEXT"),
        (psql("SELECT 1;\nERROR:  permission denied"), "does not raise"),
        (psql("DO '  BEGIN END';\nNOTICE:  hello\nDO"), "a pasted message"),
        (psql("SELECT 1;\nother=# SELECT 2;"), "more than one session"),
        ("In another session:\n\n".to_owned() + &psql(one), "one of two concurrent sessions"),
        (psql("\\timing\nTiming is on."), "not supported"),
        (psql("SELECT n FROM seen LIMIT 1;\n n\n---\n 2"), "may pick other rows"),
        (
            psql("SELECT n, n / 9 AS k FROM seen ORDER BY k LIMIT 1;\n n | k\n---+---\n 2 | 0"),
            "may pick other rows",
        ),
        (psql("SELECT user;\n user\n------\n ada"), "another database"),
        (
            psql("SELECT timestamptz '2020-01-01' AS t;\n t\n---\n 2020-01-01 00:00:00-06"),
            "time zone",
        ),
        (psql("SELECT 1 AS id, true AS ok;\n id | ok\n----+----\n 1 | true"), "in formatting"),
        (
            psql("DELETE FROM seen WHERE n = 1;\nshop=# DELETE FROM seen WHERE n = 9;\nDELETE 1"),
            "another database",
        ),
        (psql("SELECT 1 WHERE false;\nshop=# SELECT 7;\n(0 rows)"), "another database"),
        (
            psql(&format!("{one}\nYou are now connected to database \"a\" as user \"b\".")),
            "a pasted message",
        ),
        (block("sql", "SELECT 2;\nSELECT 1"), "another database"),
        (block("sql", "SELECT extract(year FROM now());"), VARIES),
        (block("sql", "SELECT at FROM seen;"), VARIES),
        (block("sql", "SELECT day FROM seen;"), VARIES),
        (block("sql", "SELECT luck FROM seen;"), VARIES),
        (block("sql", "BEGIN;\nSELECT oops;"), "it fails"),
    ];
    let settings = "engine = 'postgres'\nfrom = 'log'\ndatabases.log = 'log.sql'";
    let Some(book) = book("", settings) else { return };
    let sample = "CREATE TABLE seen AS SELECT n, now() AS at, current_date AS day, random() AS luck FROM generate_series(1, 2) n;";
    let summary: String = (0..cases.len()).map(|n| format!("- [{n}]({n}.md)\n")).collect();
    let last = |info| "---\n\nThe end.\n\n".to_owned() + &block(info, "SELECT 3;");
    book.write("log.sql", sample).write("src/SUMMARY.md", summary);
    for (n, (chapter, _)) in cases.iter().enumerate() {
        book.write(&format!("src/{n}.md"), chapter.clone() + &last("sql"));
    }
    let report = book.run("adopt --write --replace").succeeds().stderr;
    assert_lacks(&report, &["wrong:"]);
    for (n, (chapter, reason)) in cases.iter().enumerate() {
        assert_eq!(
            book.read(&format!("src/{n}.md")),
            chapter.clone() + &last("sql-run"),
            "{report}"
        );
        assert_has(
            report.lines().find(|line| line.contains(&format!("src/{n}.md"))).unwrap(),
            &[reason],
        );
    }
}
