//! `adopt` outside a book.

use super::{ALL, COUNT, JARS, pasted_book};
use crate::support::{Book, assert_expected, assert_has, assert_lacks, block};

#[track_caller]
fn adopted(name: &str, text: &str) -> (String, String) {
    let book = Book::new("");
    let report =
        book.write(name, text).run(&format!("adopt --write --replace {name}")).succeeds().stderr;
    let text = book.read(name);
    book.run(&format!("check {name}")).succeeds();
    assert_has(&book.run(&format!("adopt --write {name}")).succeeds().stderr, &["converted 0"]);
    assert_has(&book.run(&format!("bless {name}")).succeeds().stderr, &["changed 0 files"]);
    (report, text)
}

#[test]
fn blocks_are_marked_and_get_their_real_output_at_once() {
    let (report, text) = adopted("notes.md", &pasted_book());
    assert_has(&report, &["converted 8 blocks, found 2 wrong outputs"]);
    assert_lacks(&report, &["reword:"]);
    assert_expected("adopt/marked.md", &text);
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(adopted("notes.md", &windows(&pasted_book())).1, windows(&text));
}

#[test]
fn the_real_output_takes_the_place_of_the_pasted_one() {
    let tabs = "=== \"Query\"\n\n    ```sql title=\"a.sql\"\n    SELECT 7;\n    ```\n\n=== \"Result\"\n\n    ```\n    7\n    ```\n";
    assert_has(
        &adopted("tabs.md", tabs).1,
        &[
            "    <!-- sql-run -->\n    ```sql title=\"a.sql\"\n    SELECT 7;\n    ```\n\n=== \"Result\"\n\n    <!-- sql-output -->\n    ```text\n    7\n",
        ],
    );
    let tabs = "<TabItem value=\"a\">\n```sql\nSELECT 7;\n```\n</TabItem>\n\n<TabItem value=\"b\" label=\"Output\">\n\n| 7 |\n|---|\n| 7 |\n\n</TabItem>\n";
    let text = adopted("tabs.mdx", tabs).1;
    assert_has(
        &text,
        &["{/* sql-run */}\n```sql\n", "\"Output\">\n\n{/* sql-output */}\n```text\n7\n"],
    );
    assert_lacks(&text, &["<!--", "| 7 |"]);
}

#[test]
fn nothing_is_marked_in_a_comment_or_between_a_block_and_its_output() {
    let text = format!(
        "<!--\n{}-->\n<!-- sql-run -->\n{}{}<!-- sql-output -->\n<!-- /sql-output -->\n",
        block("sql", "SELECT 1;"),
        block("sql", JARS),
        block("sqlite", COUNT)
    );
    let (report, after) = adopted("notes.md", &(text.clone() + &block("sql", ALL)));
    assert!(after.starts_with(&text), "{after}");
    assert_has(&report, &["converted 1 block"]);
    assert_has(&after, &["bay leaf |"]);
}

#[test]
fn a_long_pasted_result_comes_back_whole() {
    let rows = Vec::from_iter((1001..=1060).map(|n| n.to_string())).join("\n");
    let text = block("sql", "SELECT value FROM generate_series(1001, 1060);") + &block("", &rows);
    assert_has(&adopted("notes.md", &text).1, &["<!-- sql-run rows=60 -->", " 1060\n"]);
    let long = "x".repeat(600);
    let text = block("sql", &format!("SELECT '{long}' AS v;")) + &block("", &long);
    assert_stays(&text, "cut short");
}

#[track_caller]
fn assert_stays(text: &str, reason: &str) {
    let book = Book::new("");
    assert_has(
        &book.write("a.md", text).run("adopt --write --replace a.md").succeeds().stderr,
        &[reason],
    );
    assert_eq!(book.read("a.md"), text);
}

#[test]
fn no_pasted_output_is_left_beside_the_real_one() {
    let (query, table) = (block("sql", "SELECT 1 AS a;"), "| a |\n|---|\n| 2 |\n");
    assert_stays(&format!("{query}> A note.\n\n{table}"), "further down the page: line 7");
    assert_stays(
        &format!("{query}A note.\n\n**Result:**\n\n![A table](a.png)\n"),
        "further down the page: line 7",
    );
    assert_has(
        &adopted("a.md", &format!("{query}The output of this query is:\n\n{table}")).0,
        &["1 wrong"],
    );
}

#[test]
fn a_fence_that_indented_code_quotes_is_not_marked() {
    assert_stays("Type this:\n\n    ```sql\n    SELECT 1;\n    ```\n", "inside indented code");
}

#[test]
fn a_page_of_docusaurus_gets_the_comments_of_mdx() {
    let text = "import Tabs from '@theme/Tabs';\n\n".to_owned() + &block("sql", "SELECT 1;");
    assert_lacks(&adopted("page.md", &text).1, &["<!--"]);
}
