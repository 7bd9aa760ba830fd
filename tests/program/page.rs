//! What the reader gets. `tests/browser` looks at the same in a real browser.

use crate::support::{
    Book, SNAPSHOT, assert_expected, assert_expected_page, assert_has, assert_lacks, block,
    repository,
};

fn html(info: &str, body: &str) -> String {
    Book::new(&block(info, body)).html()
}

/// Each chapter in `tests/expected/pages` gives the page, the plain text and the snapshot beside it.
#[test]
fn whole_pages_are_as_expected() {
    let paths = std::fs::read_dir(repository("tests/expected/pages"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let chapters: Vec<_> = paths.filter(|path| path.extension().unwrap() == "md").collect();
    assert!(chapters.len() >= 3);
    for path in chapters {
        let name = format!("pages/{}", path.file_stem().unwrap().display());
        let book = Book::new(&std::fs::read_to_string(path).unwrap()).blessed();
        assert_expected_page(&format!("{name}.html"), &book.html());
        assert_expected(&format!("{name}.txt"), &book.run("run src/chapter.md").succeeds().stdout);
        assert_expected(&format!("{name}.toml"), &book.read(SNAPSHOT));
    }
}

#[test]
fn a_later_preprocessor_finds_no_directive_in_a_value() {
    let book = Book::new(&block("sql-run", "SELECT '{{' || '#include x}}' AS v;"));
    let page = book.preprocess("html", false, &["chapter.md"]).remove(0);
    assert_has(&page, &["&#123;&#123;#include x}}"]);
    assert_lacks(&page, &["{{"]);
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
