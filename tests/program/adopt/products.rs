//! Which engine `adopt` takes a block to be for. No server is named, so only SQLite's blocks run.

use crate::support::{Book, CHAPTER, assert_has, assert_lacks, block};

const POSTGRES: &str = "add `postgres = \"postgres\"` under";
const MYSQL: &str = "add `mysql = \"mysqld\"` under";
const OTHER: &str = "an unsupported database engine";
const UNSURE: &str = "set `engine = ";

#[test]
fn a_block_for_a_server_never_runs_on_sqlite() {
    let (sql, make) = (|text| block("sql", text), "CREATE TABLE t(n int);");
    for (chapter, advice) in [
        (block("postgresql", "SELECT 1;"), POSTGRES),
        (block("psql", "SELECT 1;"), POSTGRES),
        (block("mysql", "SELECT 1;"), MYSQL),
        (block("", "shop=> SELECT 1;"), POSTGRES),
        (block("console", "$ psql shop\nshop=# SELECT 1;"), POSTGRES),
        (sql("mysql> SELECT 1;"), MYSQL),
        (sql("MariaDB [shop]> SELECT 1;"), OTHER),
        (block("tsql", "SELECT 1;"), OTHER),
        (sql("> SELECT 1 AS n;\n n\n---\n 1\n(1 row)"), POSTGRES),
        (sql("SELECT 1;") + &block("", "1\n1 row in set (0.00 sec)"), MYSQL),
        (sql("-- MySQL\nSELECT 1;"), MYSQL),
        (sql("-- MySQL\nSELECT 1;\n-- SQLite\nSELECT 2;"), OTHER),
        ("In PostgreSQL 16:\n\n".to_owned() + &sql("SELECT 1;"), POSTGRES),
        (
            format!("{{{{#tab name=\"MySQL\" }}}}\nRun:\n{}{{{{#endtab }}}}\n", sql("SELECT 1;")),
            MYSQL,
        ),
        (
            sql(make) + &sql("db=# TABLE t;\ndb=# SELECT * FROM t;") + &sql("DROP TABLE t;"),
            POSTGRES,
        ),
        (sql("CREATE TABLE t(id serial PRIMARY KEY);"), UNSURE),
        (sql("CREATE TABLE t(id int AUTO_INCREMENT);"), UNSURE),
        ("Postgres divides integers.\n\n".to_owned() + &sql("SELECT 7 / 2;"), UNSURE),
    ] {
        let book = Book::new(&chapter);
        assert_has(&book.run("adopt --write").succeeds().stderr, &["converted 0 blocks", advice]);
        assert_eq!(book.read(CHAPTER), chapter);
    }
    let book = Book::new("");
    book.write("notes/mysql/a.md", sql("SELECT 1;"));
    assert_has(&book.run("adopt notes").succeeds().stderr, &["convert 0 blocks", MYSQL]);
}

#[test]
fn a_servers_block_holds_back_none_of_sqlites() {
    let tab = |name| {
        format!("=== \"{name}\"\n\n    Run:\n\n    ```sql\n    CREATE TABLE t(n int);\n    ```\n\n")
    };
    let book = Book::new("");
    book.write(
        "a.md",
        tab("SQLite") + &tab("PostgreSQL") + &tab("Oracle") + &block("sql", "SELECT * FROM t;"),
    );
    assert_has(&book.run("adopt a.md").succeeds().stderr, &["convert 2 blocks", POSTGRES, OTHER]);

    let book = Book::new(&("Unlike Postgres:\n\n".to_owned() + &block("sql", "SELECT 1;")))
        .with("engine = 'sqlite'");
    assert_lacks(&book.run("adopt").succeeds().stderr, &["left:"]);
}

#[test]
fn text_about_something_else_says_nothing_of_the_engine() {
    let below = |lead_in: &str, text| block("sql", "SELECT 1 AS n;") + lead_in + &block("", text);
    let book = Book::new(&below("Ignore this file:\n", ".env")).with("engine = 'postgres'");
    assert_has(&book.run("adopt").succeeds().stderr, &[POSTGRES]);
    let book = Book::new(&below("Another database prints:\n", " n\n---\n t\n(1 row)"));
    assert_lacks(&book.run("adopt").succeeds().stderr, &["PostgreSQL"]);
}

#[test]
fn a_server_that_is_not_installed_converts_nothing() {
    let book = Book::new(&block("psql", "SELECT 1;\n\\x").repeat(2)).with("postgres = './none'");
    assert_has(&book.run("adopt").succeeds().stderr, &["2  its server was not found"]);
}
