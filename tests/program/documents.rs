//! `bless` and `check` on Markdown that belongs to no book.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use pulldown_cmark::{Event, Parser};

use crate::support::{Book, CHAPTER, assert_expected, assert_has, assert_lacks, block, repository};

const NOTES: &str = "notes.md";

fn marked(words: &str, sql: &str) -> String {
    format!("<!-- {words} -->\n```sql\n{sql}\n```\n\n")
}

fn notes(text: &str) -> Book {
    let book = Book::new("");
    book.write(NOTES, text);
    book
}

fn blessed(text: &str) -> Book {
    let book = notes(text);
    book.run("bless notes.md").succeeds();
    book
}

fn site() -> String {
    std::fs::read_to_string(repository("tests/inputs/site.md")).unwrap()
}

#[test]
fn bless_fills_in_each_output_and_then_changes_nothing() {
    let book = notes(&site());
    book.run("check notes.md").fails(&["no output in the file yet", "bless notes.md"]);
    assert_eq!(book.read(NOTES), site());
    book.run("bless notes.md").succeeds();
    assert_expected("documents/site.md", &book.read(NOTES));

    let (before, file) =
        (book.files(), || std::fs::metadata(book.path(NOTES)).unwrap().modified().unwrap());
    let first = file();
    assert_has(&book.run("bless notes.md").succeeds().stderr, &["changed 0 files"]);
    book.run("check notes.md").succeeds();
    assert!(book.files() == before && file() == first);
    assert!(!book.path("sql-snapshots").exists());
    assert_has(&book.run("run notes.md").succeeds().stdout, &["mace"]);
}

#[test]
fn line_ends_and_a_byte_order_mark_are_kept() {
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let (plain, other) = (blessed(&site()), blessed(&windows(&site())));
    assert_eq!(other.read(NOTES), windows(&plain.read(NOTES)));
    other.run("check notes.md").succeeds();
    let unended = blessed(marked("sql-run", "SELECT 1;").trim_end());
    assert!(unended.read(NOTES).ends_with("<!-- /sql-output -->"));
}

#[test]
fn a_changed_result_is_drift_and_a_changed_version_is_not() {
    let book = blessed(&marked("sql-run", "SELECT 41 AS n, 'SQLite 3.1.0' AS value;"));
    let (text, stamp) = (book.read(NOTES), format!("-- SQLite {}", rusqlite::version()));
    book.edit(NOTES, &stamp, "-- SQLite 3.40.1").run("check notes.md").succeeds();
    book.run("bless notes.md").succeeds();
    assert_eq!(book.read(NOTES), text);
    for (old, new) in
        [("41 AS", "42 AS"), ("| SQLite 3.1.0", "| SQLite 3.2.0"), ("-- SQLite", "-- MySQL")]
    {
        book.write(NOTES, text.replace(old, new));
        let mut in_actions = book.command("check notes.md");
        in_actions.env("GITHUB_ACTIONS", "true").env("GITHUB_WORKSPACE", book.path(""));
        book.finish(&mut in_actions, "").fails(&[
            "--> notes.md:1",
            "\n::error file=notes.md,line=1,title=the output of this block has changed",
        ]);
    }
}

#[test]
fn a_change_in_what_is_not_shown_is_drift() {
    for (words, code) in [
        ("sql-run rows=1", "VALUES (1), (1.25);"),
        ("sql-run", "SELECT printf('%.600c', 'x') || 1.25 AS long;"),
        (
            "sql-run",
            ".mode list\nSELECT printf('%.400c', 'x') AS a, printf('%.400c', 'x') AS b, printf('%.400c', 'x') || 1.25 AS c;",
        ),
        // The last line of this output only looks like a stamp.
        ("sh-run", "echo; echo -- total 1.25"),
    ] {
        if cfg!(windows) && words == "sh-run" {
            continue;
        }
        let book = notes(&marked(words, code)).with("sh = 'sh'");
        book.run("bless notes.md").succeeds();
        book.write(NOTES, book.read(NOTES).replacen("1.25", "1.75", 1));
        book.run("check notes.md").fails(&["has changed"]);
    }
}

#[test]
fn no_file_is_written_if_a_block_fails_or_a_file_is_read_only() {
    let book = Book::new("");
    book.write("docs/a.md", marked("sql-run", "SELECT 1;"))
        .write("docs/b.md", marked("sql-run", "SELECT 1;") + &marked("sql-run", "SELECT oops;"));
    let before = book.files();
    book.run("bless docs").fails(&["docs/b.md:8", "no such column: oops", "no file was changed"]);
    assert!(book.files() == before);

    let before = book.edit("docs/b.md", "oops", "2").files();
    book.set_read_only("docs/b.md", true);
    book.run("bless docs").fails(&["docs/b.md", "read-only"]);
    assert!(book.files() == before);
}

#[test]
fn a_folder_stands_for_its_own_markdown() {
    let (book, bad) = (Book::new(&block("sql-run", "SELECT 1;")), marked("sql-run", "OOPS;"));
    book.write("docs/a.md", marked("sql-run", "SELECT 1;"))
        .write("docs/deep/b.mdx", "{/* sql-run */}\n```sql\nSELECT 2;\n```\n")
        .write("docs/latin1.md", b"caf\xe9\n")
        .write("docs/.gitignore", "built/\n")
        .write("docs/.git/HEAD", "")
        .write("empty/prose.md", "No SQL.\n");
    for skipped in ["built/a.md", "node_modules/x/a.md", ".cache/a.md", "a.txt"] {
        book.write(&format!("docs/{skipped}"), &bad);
    }
    #[cfg(unix)]
    book.link("docs/link.md", book.path(CHAPTER));
    assert_has(&book.run("bless . docs").succeeds().stderr, &["3 outputs in 3 files"]);
    assert_has(&book.read("docs/deep/b.mdx"), &["{/* sql-output */}\n```text\n2\n"]);
    assert_has(&book.run("check docs").succeeds().stderr, &["2 outputs in 2 files"]);
    assert_has(&book.run("check src/chapter.md").succeeds().stderr, &["1 output in 1 chapter"]);
    assert_has(&book.run("check empty").exits(2).stderr, &["no Markdown file with a marked block"]);
    assert_has(&book.run("check empty/prose.md").exits(2).stderr, &["no block is marked"]);
    book.write("docs/latin1.md", [b"caf\xe9\n", bad.as_bytes()].concat());
    book.run("check docs").fails(&["docs/latin1.md:1", "not UTF-8"]);
}

#[test]
fn the_nearest_settings_apply_with_no_book() {
    let book = Book::new("");
    book.write(
        "site/book.toml",
        "[preprocessor.sqlite]\nfrom = 'shop'\ndatabases.shop = 'shop.sql'",
    )
    .write("site/shop.sql", "CREATE TABLE stock AS SELECT 'rope' AS item;")
    .write("site/docs/a.md", marked("sql-run", "SELECT * FROM stock;"));
    book.run("bless site").succeeds();
    assert_has(&book.read("site/docs/a.md"), &["rope"]);
    book.edit("site/book.toml", "from", "form").run("check site").fails(&["book.toml:2"]);
}

#[test]
fn a_mark_never_silently_does_nothing() {
    let (fence, output) = ("```sql\nSELECT 1;\n```\n", "<!-- sql-output -->\n");
    let whole = format!("<!-- sql-run -->\n{fence}");
    for (text, message) in [
        (format!("<!-- sql-run -->\nProse.\n{fence}"), "not followed by a fenced block"),
        (format!("<!-- sql_run -->\n{fence}"), "sql-run"),
        (format!("<!-- sql-run frsh -->\n{fence}"), "fresh"),
        (format!("Prose. <!-- sql-run -->\n{fence}"), "would have no effect"),
        (format!("<!-- sql-run\n-->\n{fence}"), "would have no effect"),
        (format!("<!--\nsql-run\n-->\n{fence}"), "would have no effect"),
        (format!("{{ /* sql-run */ }}\n{fence}"), "would have no effect"),
        (format!("<!— sql-run —>\n{fence}"), "would have no effect"),
        (format!("[//]: # (sql-run)\n{fence}"), "would have no effect"),
        (format!("A lone ` <!-- sql-run -->\n{fence}"), "would have no effect"),
        (block("sql sql-run", "SELECT 1;"), "would not run"),
        (block("sql", "<!-- sql-run -->\nSELECT 1;"), "would not run"),
        (format!("- ~~~sh\n\n{whole}\n~~~\n"), "never closed"),
        (
            "---\n# Title\n- <!-- sql-run -->\n  ```sql\n  OOPS;\n  ```\n---\n".into(),
            "syntax error",
        ),
        (format!("{whole}{fence}{output}<!-- /sql-output -->\n"), "belongs to no block"),
        (whole.replace('\n', "\r"), "bare CR"),
        ("<!-- sql-run -->\n```sql\nSELECT 1;\n".into(), "never closed"),
        (format!("```text\n{whole}"), "never closed"),
        (block("sql-run", "SELECT 1;"), "outside a book"),
        (format!("{whole}{output}\nMy own words.\n\n{whole}"), "no closing comment"),
        (format!("{output}<!-- /sql-output -->\n"), "belongs to no block"),
        (format!("{whole}<!-- /sql-output -->\n"), "no opening comment"),
        (marked("sql-run hide", "SELECT 1;"), "only in a book"),
        (marked("sql-run reveal", "SELECT 1;"), "only in a book"),
    ] {
        let book = notes(&text);
        book.run("bless notes.md").fails(&["notes.md:", message]);
        assert_eq!(book.read(NOTES), text);
    }
    Book::new(&whole).run("check").fails(&[CHAPTER, "would not run"]);
}

#[test]
fn a_quoted_mark_is_text() {
    let example = marked("sql-run", "OOPS;");
    let text = format!(
        "---\ntitle: <!-- sql-run -->\n---\nWrite `<!-- sql-run -->`:\n\n````\n{example}````\n"
    );
    let book = blessed(&(text.clone() + &marked("sql-run", "SELECT 1;")));
    assert!(book.read(NOTES).starts_with(&text));
}

#[test]
fn an_output_stays_unchecked_only_where_its_program_is_optional() {
    let text = marked("sql-run engine=postgres", "SELECT 1;")
        + "<!-- sql-output -->\nold\n<!-- /sql-output -->\n";
    let book = notes(&text).with("postgres = './none'");
    book.run("check notes.md").fails(&["PostgreSQL"]);
    let book = book.with("postgres = './none'\noptional-engines = ['postgres']");
    assert_has(&book.run("bless notes.md").succeeds().stderr, &["were not checked"]);
    assert_eq!(book.read(NOTES), text);
}

const HOSTILE: [&str; 15] = [
    ":::",
    "```",
    "````````",
    "~~~",
    "-->",
    "*/}",
    "<!-- /sql-output -->",
    "<!-- sql-run -->",
    "<script>",
    "--8<-- \"secret\"",
    "{{#include secret}}",
    "\n",
    "\r",
    "    ",
    "> ",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(6), failure_persistence: None, max_shrink_iters: 0, ..Default::default() })]

    /// A CommonMark parser is the judge: outside code and our two comments, the file reads as before.
    #[test]
    fn no_value_leaves_its_fence(
        values in prop::collection::vec(prop::collection::vec(select(&HOSTILE[..]), 1..5), 1..6),
        mode in select(&["", ".mode list\n", ".mode csv\n", ".mode markdown\n"][..]),
        (opening, margin) in select(&[("", ""), ("- Item\n\n", "  "), ("", "> "), ("> 1. Item\n>\n", ">    ")][..]),
    ) {
        let query = |parts: &Vec<&str>| format!("SELECT CAST(x'{}' AS TEXT) AS v;\n", hex::encode(parts.concat()));
        let own = marked("sql-run", &(mode.to_owned() + &values.iter().map(query).collect::<String>())) + "The end.";
        let text: String = opening.to_owned() + &own.lines().map(|line| format!("{margin}{line}\n")).collect::<String>();
        let book = blessed(&text);
        let after = book.read(NOTES);
        let outline = |text: &str| {
            let (mut events, mut is_ours) = (Vec::new(), false);
            for event in Parser::new(text) {
                match event {
                    Event::Html(html) if html.contains("sql-output") => is_ours = !html.contains('/'),
                    Event::Start(tag) if is_ours => assert!(format!("{tag:?}").contains("Block"), "{text}"),
                    Event::Text(words) | Event::Html(words) if !is_ours => events.push(words.to_string()),
                    _ => {}
                }
            }
            events
        };
        assert_eq!(outline(&after), outline(&text));
        assert_lacks(&after, &["--8<--", "{{#include", "\r"]);
        assert!(after.lines().all(|line| line.trim_start_matches([' ', '>']) != ":::" || line.matches('>').count() > margin.matches('>').count()));
        book.run("check notes.md").succeeds();
        book.run("bless notes.md").succeeds();
        assert_eq!(book.read(NOTES), after);
    }
}
