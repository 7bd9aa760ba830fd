//! `adopt` in the Markdown files that chapters include.

use super::{COUNT, JARS, with_output};
use crate::support::{Book, CHAPTER, assert_has, block};

#[test]
fn an_included_file_is_converted_as_a_part_of_its_chapter() {
    let chapter = "{{#include parts/setup.md}}\n\n".to_owned()
        + &with_output(COUNT, "3")
        + "{{#include parts/more.md:shown}}\n";
    let book = Book::new(&chapter);
    let more = |shown: &str| {
        format!(
            "{}<!-- ANCHOR: shown -->\n{shown}<!-- ANCHOR_END: shown -->\n",
            block("sql", "SELECT 0;")
        )
    };
    book.write("src/parts/setup.md", block("sql", "{{#include jars.sql}}"))
        .write("src/parts/jars.sql", JARS)
        .write("src/parts/more.md", more(&(with_output(COUNT, "3") + &with_output(COUNT, "4"))));
    let report = book.run("adopt --write").succeeds().stderr;
    assert_has(&report, &["converted 3 blocks", "wrong: src/parts/more.md:14:"]);
    assert_eq!(
        book.read(CHAPTER),
        chapter.replace(&with_output(COUNT, "3"), &block("sql-run", COUNT))
    );
    assert_eq!(book.read("src/parts/setup.md"), block("sql-run", "{{#include jars.sql}}"));
    assert_eq!(
        book.read("src/parts/more.md"),
        more(&(block("sql-run", COUNT) + &with_output(COUNT, "4")))
    );
    book.blessed().run("check").succeeds();
}

#[test]
fn a_shared_block_is_converted_only_if_it_does_the_same_everywhere() {
    let include = "{{#include shared.md}}\n";
    for arguments in ["adopt --write", "adopt --write src/chapter.md"] {
        let book = Book::new(&(block("sql", JARS) + include));
        book.write("src/SUMMARY.md", "- [A](chapter.md)\n- [B](other.md)\n")
            .write("src/other.md", include)
            .write("src/shared.md", block("sql", "SELECT 1;") + &block("sql", COUNT));
        let report = book.run(arguments).succeeds().stderr;
        assert_has(
            &report,
            &["converted 2 blocks", "shared.md:5: it is included in several places"],
        );
        assert_eq!(
            book.read("src/shared.md"),
            block("sql-run", "SELECT 1;") + &block("sql", COUNT)
        );
        book.blessed().run("check").succeeds();
    }
}

#[test]
fn an_included_file_can_be_named_and_keeps_the_engine_of_its_folder() {
    let book = Book::new("{{#include mysql/a.md}}\n\n{{#include b.md}}\n\n{{#include ../c.md}}\n");
    for file in ["src/mysql/a.md", "src/b.md", "c.md", "src/unused.md"] {
        book.write(file, block("sql", "SELECT 5 / 2;"));
    }
    assert_has(
        &book.run("adopt").succeeds().stderr,
        &["convert 2 blocks", "a.md:1: it is for MySQL"],
    );
    assert_has(&book.run("adopt src/b.md").succeeds().stderr, &["convert 1 block"]);
    book.run("adopt src/unused.md").fails(&["no chapter includes it"]);
    book.run("adopt --write . c.md").fails(&["pass either the book or the file"]);
}

#[test]
fn a_file_stays_if_its_lines_are_counted_or_it_has_readers_of_its_own() {
    let example = with_output("SELECT 1;", "1");
    for (include, file, text, reason) in [
        ("{{#include part.md:1:7}}\n", "src/part.md", &example, "by line numbers"),
        ("{{#include ../README.md}}\n", "README.md", &example, "also read outside the book"),
        (
            "{{#include part.md}}\n```\n1\n```\n",
            "src/part.md",
            &block("sql", "SELECT 1;"),
            "partly inside an included file",
        ),
    ] {
        let book = Book::new(include);
        let before = book.write(file, text).files();
        assert_has(&book.run("adopt --write").succeeds().stderr, &[reason]);
        assert!(book.files() == before);
    }
}
