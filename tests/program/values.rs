//! `{{#sql …}}` and `{{#sqlite-version}}`.

use crate::support::{Book, CHAPTER, SNAPSHOT, assert_expected, assert_has, block, each};

const TABLE: &str = "CREATE TABLE t(n); INSERT INTO t VALUES (7);";

#[test]
fn values_work_wherever_prose_does() {
    let prose = "## Has {{#sql SELECT n FROM t}}\n\n- {{#sql SELECT n * 2 FROM t}}. Item\n\n\
        | a | b |\n|---|---|\n| {{#sql SELECT 'x' || '|' \\|\\| n FROM t}} | **{{#sql SELECT ''}}** |\n\n\
        > Quoted {{#sql SELECT n\n> + 1 FROM t;}} on {{#sqlite-version}}.\n\n\
        <p>Raw {{#sql PRAGMA journal_mode}}</p>\n\nTyped `{{#sql SELECT 1}}` and \\{{#sql SELECT 2}}\n\nLive {{#sql SELECT 3}} and \\{{#sql SELECT 3}}";
    let html = Book::new(&(block("sql-run", TABLE) + prose)).html();
    let quoted = format!("Quoted 8 on {}.", rusqlite::version());
    assert_has(
        &html,
        &[
            ">Has 7</a></h2>",
            "<li>14. Item</li>",
            "<td>x|7</td>",
            "<strong><span></span></strong>",
            &quoted,
            "<p>Raw delete</p>",
        ],
    );
    assert_has(
        &html,
        &["<code>{{#sql SELECT 1}}</code> and {{#sql SELECT 2}}", "Live 3 and {{#sql SELECT 3}}"],
    );
}

#[test]
fn a_value_stays_text_whatever_it_holds() {
    let values = [
        (
            "'<b>*x*</b> `c` [a](b) & \"q\" -- ...'",
            "&lt;b&gt;*x*&lt;/b&gt; `c` [a](b) &amp; \"q\" -- ...",
        ),
        ("'# no' || char(10, 10, 27) || '- list'", "# no\\n\\n\\u{1b}- list"),
        ("'{{' || '#include SUMMARY.md}}'", "{{#include SUMMARY.md}}"),
        ("CAST(x'41ff' AS TEXT)", "A\\xFF"),
        ("'1. one'", "1. one"),
        ("NULL", "NULL"),
    ];
    for (sql, shown) in values {
        assert_has(
            &Book::new(&format!("{{{{#sql SELECT {sql}}}}}\n")).html(),
            &[&format!("<p>{shown}</p>")],
        );
    }
}

#[test]
fn anything_but_one_value_that_only_reads_is_an_error_at_its_line() {
    let queries = [
        ("DELETE FROM t RETURNING n", "only reads"),
        ("BEGIN", "only reads"),
        ("PRAGMA busy_timeout = 5", "only reads"),
        ("PRAGMA journal_mode = WAL", "only reads"),
        ("ATTACH 'x.db' AS x", "only reads"),
        ("SELECT 1; DELETE FROM t", "more than one statement"),
        ("SELECT 1, 2", "2 columns"),
        ("SELECT 1 WHERE 0", "no rows"),
        ("VALUES (1), (2)", "more than one row"),
        ("SELECT 'open", "never closed"),
        ("", "needs a query"),
    ];
    let mut said = String::new();
    for (query, reason) in queries {
        let chapter = format!(
            "{}Text\nand {{{{#sql {query}}}}}.\n\n{}",
            block("sql-run", TABLE),
            block("sql-run", ".assert (SELECT n FROM t) = 7")
        );
        said += &Book::new(&chapter)
            .run_chapter()
            .fails(&["chapter.md:6:", reason, "found 1 problem"])
            .stderr;
    }
    assert_expected("diagnostics/values.txt", &said);
}

#[test]
fn from_asks_a_named_block_from_anywhere_and_is_required_after_a_copy() {
    let blocks = block("sql-run", TABLE) + &block("sql-race name=race", "A: UPDATE t SET n = 8;");
    let json = Book::new(&format!("{{{{#sql from=race SELECT n FROM t}}}}\n\n{blocks}"))
        .run_chapter()
        .succeeds()
        .json();
    assert_eq!(json["values"][0]["value"], "8");
    Book::new(&format!("{blocks}{{{{#sql SELECT n FROM t}}}}"))
        .run_chapter()
        .fails(&["chapter.md:9:", "from=race"]);
}

#[test]
fn a_value_sees_an_open_transaction_and_leaves_no_trace() {
    let (first, last) = (
        block("sql-run", &format!("{TABLE} BEGIN; UPDATE t SET n = 9;")),
        block("sql-run", "SELECT random(), changes();"),
    );
    let with_value =
        Book::new(&format!("{first}{{{{#sql SELECT n + 0 * random() FROM t}}}}\n\n{last}"));
    assert_eq!(with_value.run_chapter().json()["values"][0]["value"], "9");
    assert_eq!(
        each(&with_value.steps(), "rows"),
        each(&Book::new(&(first + &last)).steps(), "rows")
    );
}

#[test]
fn values_drift_like_blocks_but_not_when_rewrapped() {
    let book = Book::new(&(block("sql-run", TABLE) + "Has {{#sql SELECT n FROM t}}.")).blessed();
    assert_has(&book.read(SNAPSHOT), &["query = \"SELECT n FROM t\"\noutput = \"7\""]);
    book.edit(CHAPTER, "SELECT n FROM", "SELECT n\nFROM").run("check").succeeds();
    book.edit(CHAPTER, "(7)", "(8)").run("build").fails(&[
        "chapter.md:5:",
        "value has changed",
        "- 7",
        "+ 8",
    ]);
    assert_has(&book.served(), &[">8</mark>", "value has changed"]);
}
