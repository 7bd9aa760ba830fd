//! A book's default engine, and its own scripts and dumps on a server.

use serde_json::json;

use super::{TANK, book, steps_of_blocks};
use crate::support::{assert_has, assert_lacks, block, each};

const TOTAL: &str = "SELECT sum(n) FROM tank;";

#[test]
fn one_sample_is_built_on_each_engine_that_asks_for_it() {
    let chapter = block("sql-run", TOTAL)
        + "It is {{#sql SELECT version() LIKE 'PostgreSQL%'}}.\n\n"
        + &block("sql-run engine=sqlite|mysql", TOTAL);
    let sample = "from = 'tank'\ndatabases.tank = 'src/tank.sql'";
    let Some(book) = book(&chapter, &format!("engine = 'postgres'\n{sample}")) else { return };
    book.write("src/tank.sql", format!("\u{feff}{}\r\n", TANK.replace('\n', "\r\n")));
    let book = book.blessed();
    let html = book.html();
    assert_has(&html, &["It is t.", "PostgreSQL 1", "href=\"tank.sql\"", ">100<"]);
    assert_lacks(&html, &["The results differ"]);

    let absent =
        "postgres = './absent'\nmysql = './absent'\noptional-engines = ['postgres', 'mysql']";
    let book = book.with(&format!("{absent}\nengine = 'postgres'\n{sample}"));
    assert_has(&book.run("check").succeeds().stderr, &["checked 3 outputs"]);
}

#[test]
fn a_book_with_no_default_engine_keeps_its_sample_to_sqlite() {
    let chapter = block("sql-run engine=postgres", TANK);
    let Some(book) = book(&chapter, "from = 'tank'\ndatabases.tank = 'tank.sql'") else { return };
    book.write("tank.sql", format!("PRAGMA foreign_keys = ON;\n{TANK}"));
    assert_eq!(book.steps()[1]["tag"], "INSERT 0 2");
}

#[test]
fn a_dump_from_another_machine_loads_and_lends_no_rights() {
    let postgres: &[u8] = b"CREATE DATABASE shop WITH TEMPLATE = template0 LOCALE_PROVIDER = libc LOCALE = 'English_United States.1252';\n\
        ALTER DATABASE shop OWNER TO grocer;\n\\connect shop\nSET client_encoding = 'LATIN1';\n\
        SELECT pg_catalog.set_config('search_path', '', false);\nCREATE PROCEDURAL LANGUAGE plpgsql;\n\
        CREATE TABLE public.item(name text PRIMARY KEY, kind text REFERENCES public.item);\nALTER TABLE public.item OWNER TO \"Clerk\";\n\
        ALTER TABLE public.item DISABLE TRIGGER ALL;\nCOPY public.item FROM stdin;\ncaf\xe9\tgone\n\\.\nALTER TABLE public.item ENABLE TRIGGER ALL;\n";
    let mysql: &[u8] = b"SET @@GLOBAL.GTID_PURGED=/*!80000 '+'*/ '';\nCREATE DATABASE shop;\nUSE `shop`;\n/*!40101 SET NAMES latin1 */;\n\
        CREATE TABLE stored_item(name text, raw blob);\nINSERT INTO stored_item VALUES ('caf\xe9', _binary '\xff\\0');\n\
        /*!50001 CREATE */ /*!50013 DEFINER=`grocer`@`%` SQL SECURITY DEFINER */ /*!50001 VIEW item AS \
        SELECT name, hex(raw), LOAD_FILE('/etc/passwd') AS host FROM stored_item */;\n";
    let chapter = block(
        "sql-run engine=postgres from=pg",
        "SELECT name, current_database() FROM item;\n.assert NOT EXISTS (SELECT FROM pg_roles WHERE rolsuper AND rolname <> 'mdbook_sqlite')",
    ) + &block("sql-run engine=mysql from=my", "SELECT *, database() FROM item;");
    let Some(book) = book(&chapter, "databases = { pg = 'pg.sql', my = 'my.sql' }") else { return };
    let blocks = steps_of_blocks(book.write("pg.sql", postgres).write("my.sql", mysql));
    assert_eq!(blocks[0][0]["rows"], json!([["café", "shop"]]));
    assert_eq!(each(&blocks[1], "rows"), json!([[["café", "FF00", null, "shop"]]]));
}

#[test]
fn a_sample_that_fails_names_its_own_line() {
    let settings = "engine = 'postgres'\nfrom = 'tank'\ndatabases.tank = 'tank.sql'";
    let Some(book) = book(&block("sql-run", TOTAL), settings) else { return };
    book.write("tank.sql", format!("{TANK}\nCOPY tank FROM stdin;\n3\tfull\n\\.\n"));
    let ran =
        book.run_chapter().fails(&["tank.sql:3:", "invalid input syntax", "line 1, column n"]);
    assert_lacks(&ran.stderr, &["error="]);
}

#[test]
fn a_page_holds_nothing_of_a_private_sample_but_what_its_blocks_show() {
    let settings = "engine = 'postgres'\nfrom = 'tank'\ndatabases.tank = 'private/zanzibar.sql'";
    let Some(book) = book(&block("sql-run", TOTAL), settings) else { return };
    book.write("private/zanzibar.sql", format!("{TANK}\nCREATE TABLE t AS SELECT 'zanzibar';"));
    let html = book.html();
    assert_has(&html, &[">100<"]);
    assert_lacks(&html, &["zanzibar"]);
}

#[test]
fn a_dump_keeps_the_c_locale_and_switches_only_the_triggers_that_it_names() {
    let dump = "CREATE DATABASE old TEMPLATE = template0 LC_COLLATE = 'C' LC_CTYPE = 'C';\n\
        CREATE DATABASE new TEMPLATE = template0 LOCALE_PROVIDER = libc LOCALE = 'C';\n\
        CREATE TABLE a(id int PRIMARY KEY);\nCREATE TABLE b(id int REFERENCES a);\n\
        ALTER TABLE a ADD COLUMN n int, DISABLE TRIGGER USER;\nBEGIN;\nALTER TABLE a DISABLE TRIGGER ALL;\nCOMMIT;\n";
    let sorts_as_c = |name| format!("\\c {name}\n.assert 'B' < 'a'\n");
    let script = format!(
        "SELECT n FROM a;\nINSERT INTO b VALUES (1);\n{}{}",
        sorts_as_c("old"),
        sorts_as_c("new")
    );
    let settings = "engine = 'postgres'\nfrom = 'dump'\ndatabases.dump = 'dump.sql'";
    let Some(book) = book(&block("sql-run error=23503", &script), settings) else { return };
    book.write("dump.sql", dump).run_chapter().succeeds();
}

#[test]
fn the_page_says_where_a_block_starts_and_links_to_the_files_that_it_reads() {
    let chapter = [
        block("sql-run", "\\copy tank FROM 'more.csv' CSV"),
        block("sql-run hide", "DELETE FROM tank WHERE id = 3;"),
        block("sql-run", TOTAL),
    ];
    let settings = "engine = 'postgres'\nfrom = 'tank'\ndatabases.tank = 'src/tank.sql'";
    let Some(book) = book(&chapter.concat(), settings) else { return };
    book.write("src/tank.sql", TANK).write("src/more.csv", "3,1\r\n");
    assert_has(
        &book.html(),
        &[r"\i tank.sql", "href=\"tank.sql\"", "href=\"more.csv\"", "a setup that is not shown"],
    );
}

#[test]
fn a_large_mysql_dump_is_whole_in_its_copies() {
    let insert = |id| format!("INSERT INTO t VALUES ({id}, '{}');\n", "x".repeat(900));
    let rows: String = (0..4000).map(insert).collect();
    let dump = format!(
        "CREATE TABLE t(id int KEY, s text);\nLOCK TABLES t WRITE;\n{rows}UNLOCK TABLES;\n"
    );
    let count = ".assert (SELECT count(*) FROM t) = 4000";
    let chapter = block("sql-run from=big", count)
        + &block("sql-run fresh", "source dump.sql\nBEGIN;\nDELETE FROM t;")
        + &block("sql-race", &format!("A: {count}"));
    let Some(book) = book(&chapter, "engine = 'mysql'\ndatabases.big = 'src/dump.sql'") else {
        return;
    };
    book.write("src/dump.sql", dump).run_chapter().succeeds();
}
