//! Under `mdbook serve`, only a chapter whose inputs have changed runs again.
#![cfg(target_os = "linux")]

use std::os::unix::fs::MetadataExt;

use crate::support::{Book, CHAPTER, assert_has, block};

const CHAPTERS: [&str; 2] = ["chapter.md", "other.md"];

fn book() -> Book {
    let book =
        Book::new(&block("sql-run", ".read a.sql\n.import b.csv t\nSELECT *, date() FROM t;"));
    book.write("src/a.sql", "SELECT 'first';")
        .write("src/b.csv", "n\nred\n")
        .write("src/other.md", block("sql-run", "SELECT 2;"));
    book
}

/// Serves, and counts the chapters that ran: each of those replaces its file in the cache.
fn chapters_run(book: &Book) -> usize {
    let files = || -> Vec<_> {
        let entries = std::fs::read_dir(book.path("../cache/mdbook-sqlite")).into_iter().flatten();
        entries.map(|entry| std::fs::File::open(entry.unwrap().path()).unwrap()).collect()
    };
    let before = files();
    book.preprocess("html", true, &CHAPTERS);
    files().len() - before.iter().filter(|file| file.metadata().unwrap().nlink() > 0).count()
}

#[test]
fn saving_one_chapter_runs_that_chapter_alone() {
    let book = book();
    assert_eq!([chapters_run(&book), chapters_run(&book)], [2, 0]);
    book.edit(CHAPTER, "date()", "date(), 1");
    assert_eq!(chapters_run(&book), 1);
}

#[test]
fn whatever_a_chapter_reads_is_part_of_its_key() {
    let book = book();
    let first = book.served();
    assert_eq!(book.served(), first);
    assert_has(&book.edit("src/a.sql", "first", "other").served(), &[">other<"]);
    assert_has(&book.edit("src/b.csv", "red", "tan").served(), &[">tan<"]);
    assert_has(&book.with("now = '2031-01-01'").served(), &["2031-01-01"]);
}

#[test]
fn blessing_shows_without_an_edit() {
    let book = book();
    assert_has(&book.served(), &["No snapshot yet"]);
    assert!(!book.blessed().served().contains("No snapshot yet"));
}

#[test]
fn builds_neither_read_nor_write_the_cache() {
    let book = book();
    book.run("build").succeeds();
    assert!(!book.path("../cache").exists());
    book.served();
    let entry = std::fs::read_dir(book.path("../cache/mdbook-sqlite"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let mut bytes = std::fs::read(&entry).unwrap();
    let at = bytes.windows(3).position(|window| window == b"red").unwrap();
    bytes[at..at + 3].copy_from_slice(b"RED");
    std::fs::write(entry, bytes).unwrap();
    assert_has(&book.served(), &[">RED<"]);
    assert_has(&book.html(), &[">red<"]);
}

#[test]
fn a_wrong_setting_is_shown_and_does_not_stop_the_server() {
    assert_has(
        &book().with("sed = 1").served(),
        &["book.toml:2:", "did you mean `seed`?", ">red<"],
    );
}
