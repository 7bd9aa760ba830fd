//! What a built book must not hold. Each test searches every published byte, decoded.

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use regex::bytes::Regex;

use crate::support::{Book, assert_has, assert_lacks, block};

const LOOK: &str = "SELECT count(*) FROM t;";
const SHARING: [&str; 2] = ["share-data = true", "playground = true"];

/// Builds the book. Gives what it said, its files as text, and each database that they embed.
fn publish(book: &Book) -> (String, String, Vec<Vec<u8>>) {
    let said = book.run("build").succeeds().stderr;
    let files = book.files().into_iter().filter(|(path, _)| path.starts_with(book.path("book")));
    let mut all: Vec<u8> = files.flat_map(|(_, bytes)| bytes).collect();
    let embedded = Regex::new(r"(U1FMaXRl|H4sI)[A-Za-z0-9+/]{20,}=*").unwrap();
    let decode = |found: regex::bytes::Match<'_>| {
        let (bytes, mut unzipped) = (BASE64_STANDARD.decode(found.as_bytes()).ok()?, Vec::new());
        let is_zipped = flate2::read::GzDecoder::new(&bytes[..]).read_to_end(&mut unzipped).is_ok();
        Some(if is_zipped { unzipped } else { bytes })
    };
    let databases: Vec<_> = embedded.find_iter(&all).filter_map(decode).collect();
    // A dump spells a blob in hex.
    let blobs = Regex::new(r"x(?:'|&#39;)([0-9a-f]+)").unwrap();
    let blobs: Vec<_> = blobs.captures_iter(&all).flat_map(|blob| hex::decode(&blob[1])).collect();
    all.extend(databases.iter().chain(&blobs).flatten());
    (said, String::from_utf8_lossy(&all).into_owned(), databases)
}

#[track_caller]
fn assert_withholds(text: &str, words: &[&str], case: &str) {
    let found: Vec<_> = words.iter().filter(|word| text.contains(**word)).collect();
    assert!(found.is_empty(), "{found:?} is published by:\n{case}");
}

#[test]
fn nothing_hidden_or_outside_is_published_unless_the_book_says_so() {
    let table = block("sql-run", "CREATE TABLE t(n);");
    let hidden = |info: &str, script: &str| table.clone() + &block(info, script);
    let reading = |script: &str| {
        table.clone() + &block("sql-run name=made", script) + &block("sql-run fresh", "SELECT 1;")
    };
    let starts = [
        (hidden("sql-run hide", "INSERT INTO t VALUES ('zanzibar');"), ""),
        (hidden("sql-run hide=sql", "INSERT INTO t VALUES ('zanzibar'); BEGIN;"), ""),
        (hidden("sql-run hide", ".parameter set :key zanzibar"), ""),
        (hidden("sql-run hide", "CREATE TEMP TABLE m AS SELECT 'zanzibar' AS n;"), ""),
        (hidden("sql-race hide name=made", "A: INSERT INTO t VALUES ('zanzibar');"), "from=made"),
        (
            hidden("sql-run hide", "INSERT INTO t VALUES ('zanzibar');")
                + &block("sql-race name=made", "A: DELETE FROM t WHERE 0;"),
            "from=made",
        ),
        (hidden("sql-race name=made", "A: .read ../private/rows.sql"), "from=made"),
        (String::new(), "from=file"),
        (String::new(), "from=script"),
        (String::new(), "from=importer"),
        (reading(".read ../private/rows.sql"), "from=made"),
        (reading(".import ../private/rows.csv t"), "from=made"),
        (reading(".import link.md t"), "from=made"),
        (reading(".restore ../private/shop.db"), "from=made"),
        (
            reading("INSERT INTO t VALUES (CAST(readfile('../private/rows.csv') AS TEXT));"),
            "from=made",
        ),
        (
            reading("ATTACH '../private/shop.db' AS s; INSERT INTO t SELECT * FROM s.secrets;"),
            "from=made",
        ),
    ];
    for (start, options) in starts {
        let chapter = start
            + &block(&format!("sql-race {options}"), &format!("A: {LOOK}"))
            + &block(&format!("sql-run {options}"), LOOK);
        let settings = "databases = { file = 'private/shop.db', script = ['src/table.sql', 'private/rows.sql'], importer = ['src/table.sql', 'src/load.sql'] }";
        if cfg!(windows) && chapter.contains("link.md") {
            continue;
        }
        let book = Book::new(&chapter).with(settings);
        book.database(
            "private/shop.db",
            "CREATE TABLE t(n); CREATE TABLE secrets AS SELECT 'zanzibar' AS n;",
        );
        book.write("private/rows.sql", "INSERT INTO t VALUES ('zanzibar');")
            .write("private/rows.csv", "zanzibar\n");
        book.write("src/table.sql", "CREATE TABLE t(n);")
            .write("src/load.sql", ".import ../private/rows.csv t");
        // mdBook would publish what this link leads to, if its name did not end in `.md`.
        #[cfg(unix)]
        book.link("src/link.md", "../private/rows.csv");
        let (said, text, _) = publish(&book);

        assert_withholds(&text, &["zanzibar"], &chapter);
        assert!(text.contains("Starts from data that is not published."), "{chapter}");
        assert_eq!(said.matches("`share-data = true`").count(), 1, "{said}");
        let (said, text, _) = publish(&book.with(&format!("{settings}\nshare-data = true")));
        assert!(text.contains("zanzibar") && !said.contains("share-data"), "{chapter}");
    }
}

#[test]
fn the_setting_is_named_once_for_a_book_and_what_is_public_is_still_offered() {
    let private = block("sql-run hide", "CREATE TABLE t(n);") + &block("sql-run", LOOK);
    let public = block(
        "sql-run hide",
        "-- zanzibar\nPRAGMA foreign_keys = ON;\nPRAGMA journal_mode = WAL;\n.assert 1",
    ) + &block("sql-run", LOOK);
    let book = Book::new(&public).with("from = 'shop'\ndatabases.shop = 'src/shop.sql'");
    book.write("src/shop.sql", "CREATE TABLE t(n); INSERT INTO t VALUES ('bolt');");
    book.write("src/SUMMARY.md", "- [A](chapter.md)\n- [B](b.md)\n- [C](c.md)\n");
    let private = private.replace("TABLE t", "TABLE u");
    let (said, text, _) = publish(book.write("src/b.md", &private).write("src/c.md", &private));
    assert_eq!(said.matches("share-data").count(), 1, "{said}");
    assert_withholds(&text, &["zanzibar"], &public);
    let page = book.read("book/chapter.html");
    assert_has(&page, &["bolt", "PRAGMA foreign_keys = ON;", "journal_mode"]);
    assert_lacks(&page, &["not published"]);
    book.with("playground = true\nshare-data = false")
        .run("build")
        .fails(&["book.toml:3:", "cannot be used with `playground`"]);
}

#[test]
fn deleted_data_is_never_published() {
    let fts = |module: &str, columns: &str| {
        format!(
            "CREATE VIRTUAL TABLE f USING {module}({columns}); INSERT INTO f(rowid, n) VALUES (1, 'zanzibar'), (2, 'kept'); DELETE FROM f WHERE rowid = 1;"
        )
    };
    let removals = [
        "INSERT INTO t VALUES ('zanzibar'), ('last'); DELETE FROM t WHERE n = 'zanzibar';".into(),
        "INSERT INTO t VALUES ('a long text about zanzibar'), ('last'); UPDATE t SET n = 0 WHERE n LIKE 'a long%';".into(),
        "CREATE TABLE zanzibar AS SELECT 'zanzibar' FROM generate_series(1, 2000); DROP TABLE zanzibar;".into(),
        "PRAGMA journal_mode = WAL; ALTER TABLE t ADD m; INSERT INTO t VALUES (1, 'zanzibar'); ALTER TABLE t DROP m;".into(),
        fts("fts5", "n"),
        fts("fts4", "n"),
        fts("fts5", "n, content='', contentless_delete=1"),
        "INSERT INTO t VALUES ('zanzibar'); CREATE VIRTUAL TABLE f USING fts5(n, content=t); INSERT INTO f(f) VALUES ('rebuild'); DELETE FROM t WHERE n = 'zanzibar';".into(),
        // These numbers spell the word.
        "CREATE VIRTUAL TABLE r USING rtree_i32(id, a, b); INSERT INTO r VALUES (1, 0, 0), (0x7a616e7a69626172, 0, 0); DELETE FROM r WHERE id > 1;".into(),
        "BEGIN; INSERT INTO t VALUES ('zanzibar'); DELETE FROM t WHERE rowid = last_insert_rowid();".into(),
        "INSERT INTO t VALUES ('zanzibar'); BEGIN; UPDATE t SET n = 'masked';".into(),
        "INSERT INTO t VALUES ('zanzibar'); BEGIN; DELETE FROM t;".into(),
        "INSERT INTO t VALUES (1); BEGIN; UPDATE t SET n = 'zanzibar'; UPDATE t SET n = 2;".into(),
        "CREATE TABLE u(k PRIMARY KEY ON CONFLICT REPLACE, v); INSERT INTO u VALUES (1, 'zanzibar'); BEGIN; INSERT INTO u VALUES (1, 0);".into(),
        "BEGIN /* zanzibar */ IMMEDIATE; PRAGMA cache_size = /* zanzibar */ 9; PRAGMA auto_vacuum = /* zanzibar */ 0;".into(),
        "BEGIN; CREATE TEMP TABLE m AS SELECT 'zanzibar' AS n; ROLLBACK;".into(),
        "CREATE TEMP TABLE m AS SELECT 'zanzibar' AS n; DELETE FROM m;".into(),
        "PRAGMA foreign_keys = ON /* zanzibar */;\n.nullvalue zanzibar\n.nullvalue none".into(),
        ".parameter set :key zanzibar\n.parameter unset :key".into(),
        ".parameter set :key zanzibar\n.parameter set :key 1".into(),
        "CREATE TEMP TABLE m AS SELECT 'zanzibar'; DROP TABLE m;".into(),
    ];
    // A small database is published as SQL, and a larger as a file. The largest is rebuilt by statements.
    let sizes = [(SHARING[0], 1), (SHARING[0], 20_000), (SHARING[1], 300_000)];
    for (removal, (setting, size)) in
        removals.iter().flat_map(|removal: &String| sizes.map(|size| (removal, size)))
    {
        let start = format!("CREATE TABLE t(n); CREATE TABLE pad AS SELECT zeroblob({size}) AS b;");
        let chapter =
            [("sql-run", &*start), ("sql-run", LOOK), ("sql-run hide", removal), ("sql-run", LOOK)];
        let chapter = chapter.map(|(info, script)| block(info, script)).concat();
        assert_withholds(&publish(&Book::new(&chapter).with(setting)).1, &["zanzibar"], &chapter);
    }
}

#[test]
fn what_is_published_keeps_its_rows_rowids_indexes_and_settings() {
    let hidden = "PRAGMA page_size = 1024; PRAGMA user_version = 7; PRAGMA journal_mode = WAL;\n\
        CREATE TABLE t(n); INSERT INTO t VALUES ('a'), ('b'), ('c'); DELETE FROM t WHERE n = 'b';\n\
        CREATE VIRTUAL TABLE f USING fts5(n); INSERT INTO f VALUES ('wren'), ('rook'); DELETE FROM f WHERE rowid = 1;\n\
        CREATE VIRTUAL TABLE r USING rtree(id, a, b, +name); INSERT INTO r SELECT value, value, value, '' FROM generate_series(1, 200);\n\
        DELETE FROM r WHERE id % 2;";
    let book =
        Book::new(&(block("sql-run hide", hidden) + &block("sql-run", LOOK))).with(SHARING[0]);
    book.write("reader.db", &publish(&book).2[0]);
    let reader = rusqlite::Connection::open(book.path("reader.db")).unwrap();
    let facts = "SELECT concat_ws(' ', (SELECT group_concat(rowid) FROM t), (SELECT rowid FROM f('rook')), rtreecheck('r'),
        (SELECT count(*) FROM r WHERE a > 100), page_size, user_version, journal_mode, freelist_count)
        FROM pragma_page_size, pragma_user_version, pragma_journal_mode, pragma_freelist_count";
    assert_eq!(
        reader.query_row(facts, [], |row| row.get::<_, String>(0)).unwrap(),
        "1,3 2 ok 50 1024 7 wal 0"
    );
}

#[test]
fn the_page_says_when_a_block_reads_a_file_that_readers_lack() {
    let chapter = [
        block("sql-run", "CREATE TABLE t(n);\n.import ../rows.csv t"),
        block("sql-run", "SELECT n * 2 FROM t;"),
        block("sql-race fresh", "CREATE TABLE t(n);\nA: .import ../rows.csv t"),
    ];
    let book = Book::new(&chapter.concat());
    book.write("rows.csv", "21\n");
    let html = book.html();
    assert_eq!(html.matches("Reads a file that is not published.").count(), 2);
    assert_has(&html, &[">42<"]);
    assert_lacks(&html, &["Replay it by hand"]);
}

#[test]
fn with_share_data_the_next_block_gets_what_came_from_an_unpublished_file() {
    let chapter = ["CREATE TEMP TABLE m(n);", "CREATE TABLE t(n);\n.import ../rows.csv t", LOOK];
    let book = Book::new(&chapter.map(|script| block("sql-run", script)).concat());
    book.write("rows.csv", "zanzibar\n");
    assert_withholds(&publish(&book).1, &["zanzibar"], "no setting");
    assert_has(&publish(&book.with(SHARING[0])).1, &["zanzibar"]);
}

#[test]
fn looking_for_temp_tables_changes_no_output() {
    let hidden = "CREATE TEMP TABLE m(n); DROP TABLE m; BEGIN;";
    let book = Book::new(&(block("sql-run hide", hidden) + &block("sql-run", ".databases")));
    book.run("bless").succeeds();
    assert_lacks(&publish(&book).1, &["read-txn"]);
}
