//! What a page gives its reader. `tests/browser` puts it to use.

use crate::support::{Book, assert_has, assert_lacks, block};

fn noise(megabytes: u32) -> String {
    format!("CREATE TABLE t AS SELECT randomblob(1000) FROM generate_series(1, {megabytes}000);")
}

#[test]
fn the_playground_is_off_by_default_and_wants_our_own_sqlite() {
    let book = Book::new(&block("sql-run", "SELECT 1;"));
    assert_lacks(&book.html(), &["<script", "data-sandbox"]);
    assert_has(
        &book.with("playground = true").html(),
        &[&format!("sqlite-wasm@{}-", rusqlite::version()), "data-sandbox"],
    );
}

#[test]
fn the_build_says_when_a_database_is_too_large_to_publish() {
    let book =
        Book::new(&(block("sql-run", &noise(3)) + &block("sql-run", "SELECT count(*) FROM t;")))
            .with("playground = true");
    assert_has(
        &book.run("build").succeeds().stderr,
        &["chapter.md:5: this block's database is too large"],
    );
    assert_lacks(&book.html(), &["data-sandbox"]);
}

#[test]
fn a_sample_is_offered_as_a_link_or_a_download() {
    let book = Book::new(
        &(block("sql-run from=big", "SELECT 1;") + &block("sql-run from=medium", "SELECT 1;")),
    )
    .with("databases = { big = 'src/data/big.db', medium = 'medium.db' }\nshare-data = true");
    book.database("src/data/big.db", "CREATE TABLE t AS SELECT zeroblob(3000000);");
    book.database("medium.db", "CREATE TABLE t AS SELECT zeroblob(30000);");
    assert_has(
        &book.html(),
        &[
            "href=\"data/big.db\"",
            ".restore big.db",
            "download=\"saved-medium.db\"",
            ".restore saved-medium.db",
        ],
    );
}

#[test]
fn aligned_comments_keep_their_spacing() {
    let sql = "SELECT 1;    -- one\nSELECT 1000; -- many";
    assert_has(&Book::new(&block("sql-run hide=output", sql)).html(), &[sql]);
}

#[test]
fn an_exercise_cannot_compare_engines() {
    Book::new(&block("sql-run exercise engine=sqlite|mysql", "SELECT 1;"))
        .run_chapter()
        .fails(&["chapter.md:1:", "one engine"]);
}

#[test]
fn a_checkpoint_leaves_the_connection_as_it_was() {
    let set_up = "PRAGMA foreign_keys = ON; CREATE TABLE p(id INTEGER PRIMARY KEY);\n\
        CREATE TABLE c(p REFERENCES p); CREATE TEMP TABLE z(a); PRAGMA defer_foreign_keys = ON;";
    let deferred = "BEGIN; INSERT INTO c VALUES (1); INSERT INTO p VALUES (1); COMMIT;";
    let book = Book::new(&(block("sql-run hide", set_up) + &block("sql-run", deferred)));
    assert_has(&book.with("share-data = true").blessed().html(), &["CREATE TEMP TABLE z"]);
}
