//! What the reader gets. `tests/browser` looks at the same in a real browser.

use crate::support::{Book, SNAPSHOT, assert_has, assert_lacks, block};

fn html(info: &str, body: &str) -> String {
    Book::new(&block(info, body)).html()
}

#[test]
fn statements_without_output_stay_together_with_their_comments() {
    let html = html(
        "sql-run sqlite='>=3.35'",
        "-- first\nCREATE TABLE t(n); BEGIN; -- why\n\n  .print hi\nSELECT 1",
    );
    assert_has(
        &html,
        &[">-- first\nCREATE TABLE t(n); BEGIN; -- why\n\n.print hi</code>", ">SELECT 1;</code>"],
    );
    assert_has(&html, &[&format!("SQLite {} · needs SQLite &gt;=3.35", rusqlite::version())]);
}

#[test]
fn look_alike_values_can_be_told_apart() {
    let html = html("sql-run", "SELECT NULL, 'NULL', '', x'', ' a b', 1, '1'; SELECT 1 WHERE 0;");
    let special = |text| format!("<td><span class=\"sqlite-special\">{text}</span></td>");
    assert_has(
        &html,
        &[&special("NULL"), "<td>NULL</td>", &special("empty text"), &special("x''"), "no rows"],
    );
    assert_has(
        &html,
        &[
            "<td><span class=\"sqlite-blank\"> </span>a b</td>",
            "<td class=\"sqlite-number\">1</td><td>1</td>",
        ],
    );
}

#[test]
fn hostile_text_stays_text_in_the_page_the_snapshot_and_the_terminal() {
    let value = "'<script>*a* -- \"q\"' || char(10, 10, 27, 0) || '``` {{' || '#include x}}' || CAST(x'ff' AS TEXT)";
    let script = format!(
        "\"<i>\": SELECT {value} AS \"<b>\";\n.mode list\nSELECT {value};\nSELECT * FROM \"<u>\";"
    );
    let book = Book::new(&block("sql-race error", &script)).blessed();
    let html = book.html();
    assert_has(
        &html,
        &[
            "&lt;script&gt;*a*",
            "--",
            "\"q\"",
            "\\u{1b}",
            "\\xFF",
            "&lt;i&gt;",
            "&lt;b&gt;",
            "&lt;u&gt;",
            "{{#include",
        ],
    );
    assert_lacks(&html, &["<script", "<i>", "<u>", "<em>", "\u{1b}", "\0"]);
    assert_lacks(&book.preprocess("html", false, &["chapter.md"])[0], &["{{"]);
    for text in [book.read(SNAPSHOT), book.run("run src/chapter.md").stdout] {
        assert_has(&text, &["<script>*a* -- \"q\"\\n\\n\\u{1b}\\u{0}``` {{#include x}}\\xFF"]);
        assert_lacks(&text, &["\u{1b}", "\0"]);
    }
}

#[test]
fn hide_reveal_and_rows_shape_every_kind_of_block() {
    for (kind, label) in [("sql-run", ""), ("sql-race", "A: "), ("sql-race explore", "A: ")] {
        let page = |options: &str| {
            html(
                &format!("{kind} {options}"),
                &format!("{label}SELECT 6 * value AS v FROM generate_series(7, 9);"),
            )
        };
        assert_has(&page(""), &["SELECT 6", ">42<", ">54<"]);
        assert_lacks(&page("hide"), &["SELECT 6", ">42<", "SQLite"]);
        assert!(page("hide=sql").contains(">42<") && !page("hide=sql").contains("SELECT 6"));
        assert!(!page("hide=output").contains(">42<") && page("hide=output").contains("SELECT 6"));
        assert!(page("rows=1").contains("and 2 more rows") && !page("rows=1").contains(">54<"));
        let folded = page("reveal");
        let (before, inside) = folded.split_once("<details class=\"sqlite-reveal\">").unwrap();
        assert!(before.contains("SELECT 6") && !before.contains(">42<") && inside.contains(">42<"));
    }
    assert_has(
        &html("sql-run", "SELECT * FROM generate_series(1, 51);"),
        &[">50<", "and 1 more row"],
    );
}

#[test]
fn a_page_has_one_stylesheet_and_no_script_or_id() {
    let chapter = [
        block("sql-run hide", "SELECT 1;"),
        block("sql-run", "EXPLAIN QUERY PLAN SELECT 1;"),
        block("sql-bench runs=1", "A: SELECT 1;"),
    ]
    .concat();
    let page = Book::new(&chapter).preprocess("html", false, &["chapter.md"]).remove(0);
    assert_eq!(page.matches("<style>").count(), 1);
    assert_has(&page, &["<ul><li>SCAN CONSTANT ROW</li></ul>"]);
    assert_lacks(&page, &["<script", " id="]);
}

#[test]
fn our_words_follow_the_books_language() {
    let chapter = block(
        "sql-race reveal",
        "A: BEGIN IMMEDIATE;\nB: BEGIN IMMEDIATE;\nfinally: SELECT 1 WHERE 0;",
    );
    let html = Book::new(&chapter).with("[book]\nlanguage = 'es-MX'").html();
    assert_has(
        &html,
        &[
            "Mostrar el resultado",
            "rechazado al instante",
            "tiene bloqueo RESERVED",
            "ninguna fila",
            "database is locked",
        ],
    );
    assert_lacks(&html, &["refused at", "holds", "Afterwards"]);
}
