//! Markdown as people save it.

use serde_json::json;

use crate::support::{Book, CHAPTER, assert_expected, assert_has, assert_lacks, block};

#[test]
fn a_block_gives_the_same_result_and_stays_inside_its_container() {
    let chapters = [
        ("~~~~ sql-run\nSELECT 'a\n b';\n~~~~\nAfter", "</div></div>\n<p>After</p>"),
        ("\u{feff}```sql-run\r\nSELECT 'a\r\n b';\r\n```\r\nAfter", "<p>After</p>"),
        (
            "- one\n  - two\n    ```sql-run\n    SELECT 'a\n     b';\n    ```\n  - After\n",
            "<li>After</li>\n</ul>\n</li>",
        ),
        ("1.\tone\n\n\t```sql-run\n\tSELECT 'a\n\t b';\n\t```\n\tAfter\n", "<p>After</p>\n</li>"),
        (
            "> [!TIP]\n> ```sql-run\n> SELECT 'a\n>  b';\n> ```\n> After\n",
            "<p>After</p>\n</blockquote>",
        ),
        (
            "Text[^n]\n\n[^n]: Note\n\n    ```sql-run\n    SELECT 'a\n     b';\n    ```\n    After\n",
            "<p>After <a href=\"#fr-n-1\">",
        ),
    ];
    for (chapter, after) in chapters {
        let book = Book::new(chapter);
        assert_eq!(book.steps()[0]["rows"], json!([["a\n b"]]), "{chapter}");
        assert_has(&book.html().replace('\n', ""), &["sqlite-table", &after.replace('\n', "")]);
    }
}

#[test]
fn other_renderers_get_labelled_fences_inside_the_same_container() {
    let book = Book::new("> - ````sql-run\n>   SELECT '```' AS v;\n>   ````\n");
    let stamp = format!("-- SQLite {}", rusqlite::version());
    let expected = format!(
        "> - ````sql\n>   SELECT '```' AS v;\n>   ````\n>   ````text\n>   v\n>   ---\n>   ```\n>   {stamp}\n>   ````\n"
    );
    assert_eq!(book.preprocess("markdown", false, &["chapter.md"]), [expected]);
}

#[test]
fn a_block_that_would_silently_not_run_is_an_error() {
    let chapters = [
        ("<details>\n```sql-run\nSELECT 1;\n```\n</details>\n", 2, "part of the HTML above it"),
        (
            "<details><summary>x</summary>```sql-run\nSELECT 1;\n```\n",
            1,
            "part of the HTML above it",
        ),
        ("<!-- never closed\n\n```sql-run\nSELECT 1;\n```\n", 3, "close any comment"),
        ("Text\n\n\t```sql-run\n\tSELECT 1;\n\t```\n", 3, "indented too far"),
        ("Text\n     ```sql-run\n     SELECT 1;\n     ```\n", 2, "part of a paragraph"),
        ("Text\r\r```sql-run\rSELECT 1;\r```\r", 1, "LF or CRLF"),
        ("Text\n\n```sql-run\nSELECT 1;\n", 3, "never closed"),
        ("- ```sql-run\n  SELECT 1;\nText\n", 1, "never closed"),
        ("```sql\nSELECT 1;\n\n```sql-run\nSELECT 2;\n```\n", 1, "never closed"),
        ("```sql-run error\nSELECT 1;\n\nText\n\n```sql-run\nSELECT 2;\n```\n", 1, "never closed"),
        ("Text\n\n{{#include gone.md}}\n", 3, "was not expanded"),
        ("```sql-run error\n{{#include gone.sql}}\n```\n", 2, "was not expanded"),
        ("Text {{#sqlite_version}}\n", 1, "did you mean `{{#sqlite-version`?"),
    ];
    let mut said = String::new();
    for (chapter, line, reason) in chapters {
        said += &Book::new(chapter)
            .run("build")
            .fails(&[&format!("chapter.md:{line}:"), reason])
            .stderr;
    }
    assert_expected("diagnostics/markdown.txt", &said);
}

#[test]
fn quoted_blocks_and_escaped_includes_stay_text() {
    let chapter = "````md\n```sql-run\nSELECT oops;\n```\n````\n\n<!--\n```sql-run\nSELECT oops;\n```\n-->\n\n\\{{#include x.md}} `{{#include y.md}}`\n";
    let html = Book::new(chapter).html();
    assert_has(&html, &["```sql-run", "{{#include x.md}}"]);
    assert_lacks(&html, &["sqlite-stamp"]);
}

#[test]
fn errors_name_the_authors_own_file_and_line_through_includes() {
    let book = Book::new(
        "{{#include parts/intro.md}}\n\n```sql-run\nSELECT 1;\n{{#include parts/q.sql:second}}\nSELECT in_chapter;\n```\n",
    );
    book.write("src/parts/intro.md", "\u{feff}```sql-run\r\n{{#include q.sql:2:2}}\r\nSELECT in_intro;\r\n```\r\n\r\nMore\r\nlines\r\n");
    book.write("src/parts/q.sql", "SELECT 1;\nSELECT in_range;\nSELECT in_anchor;\n-- ANCHOR: second\nSELECT in_anchor;\n-- ANCHOR_END: second\n");
    book.run("check").fails(&[
        "src/parts/q.sql:2:1",
        "src/parts/intro.md:3:1",
        "src/parts/q.sql:5:1",
        "src/chapter.md:6:1",
        "found 4 problems",
    ]);
}

#[test]
fn an_included_script_may_start_with_a_byte_order_mark() {
    let book = Book::new(&block("sql-run", "{{#include q.sql}}"));
    book.write("src/q.sql", "\u{feff}.print hello\r\n");
    assert_eq!(book.steps()[0]["text"], "hello\n");
}

#[test]
fn a_file_is_read_alike_whatever_its_line_ends() {
    for end in ["\n", "\r\n", "\r"] {
        let book = Book::new(&block("sql-run", ".read q.sql"));
        book.write("src/q.sql", "\u{feff}-- Note\nSELECT 'a\nb';\n".replace('\n', end));
        assert_eq!(book.steps()[1]["rows"], json!([["a\nb"]]));
    }
}

#[test]
fn chapters_are_known_by_their_own_files_whatever_the_name() {
    let book = Book::new("");
    let chapter = block("sql-run", "CREATE TABLE t(n);");
    book.write("src/SUMMARY.md", "[Start](README.md)\n\n- [A](<año 1/mi lección.md>)\n  - [Draft]()\n  - [B](./chapter.md)\n");
    book.write("src/README.md", &chapter)
        .write("src/año 1/mi lección.md", &chapter)
        .write(CHAPTER, &chapter);
    let book = book.blessed();
    for name in ["README.md", "año 1/mi lección.md", "chapter.md"] {
        assert_has(&book.read(&format!("sql-snapshots/{name}.snap.toml")), &["CREATE TABLE"]);
    }
    book.run("check").succeeds();
}

#[test]
fn an_include_that_selects_nothing_of_ours_is_an_error() {
    let in_block = block("sql-run", "SELECT 1;\n{{#include q.sql:frist}}");
    for (chapter, line) in [(in_block.as_str(), 3), ("{{#include part.md:9:}}", 1)] {
        let book = Book::new(chapter);
        book.write("src/q.sql", "-- ANCHOR: first\nSELECT 2;\n-- ANCHOR_END: first\n");
        book.write("src/part.md", block("sql-run", "SELECT 3;"));
        book.run("build").fails(&[&format!("chapter.md:{line}:"), "selects no lines"]);
    }
}

#[test]
fn two_includes_on_one_line_each_keep_their_own_file() {
    let book = Book::new(&block("sql-run", "{{#include a.sql}} {{#include b.sql}}"));
    book.write("src/a.sql", "SELECT in_a;\nSELECT 1;")
        .write("src/b.sql", "SELECT 2;\nSELECT in_b;");
    book.run("check").fails(&["src/a.sql:1:1", "src/b.sql:2:1"]);
}
