//! What a block may do on a server, and how much of the machine it may take.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{book, steps_of_blocks};
use crate::support::{Book, assert_lacks, block, each, has_program};

/// Debian's package puts it here. Before version 16, the right to make roles led to every right.
const POSTGRES_15: &str = "/usr/lib/postgresql/15/bin/postgres";

/// Runs the statements, in which `HOST` is a folder that any user may use, and expects each to fail.
#[track_caller]
fn assert_all_refused(book: &Book, engine: &str, before: &str, statements: &[&str]) {
    let host = book.path("host");
    book.write("host/secret", "zanzibar");
    fs::set_permissions(&host, PermissionsExt::from_mode(0o777)).unwrap();
    let script = |sql: &str| sql.replace("HOST", host.to_str().unwrap());
    let chapter = block(&format!("sql-run engine={engine}"), &script(before))
        + &block(&format!("sql-run engine={engine} error"), &script(&statements.join("\n")));
    let steps = book.write("src/chapter.md", chapter).steps();
    assert_eq!(steps.len(), statements.len());
    for step in steps {
        let code = step["error"]["code"].as_str().unwrap_or("none");
        assert!(
            ["42501", "1044", "1045", "1142", "1227", "1290", "3948"].contains(&code),
            "{step}"
        );
        assert_lacks(&step.to_string(), &["zanzibar"]);
    }
    assert_eq!(fs::read_dir(host).unwrap().count(), 1);
}

#[test]
fn the_hosts_files_and_programs_are_out_of_reach_on_postgresql_18_and_15() {
    let statements = [
        "SELECT pg_read_file('HOST/secret');",
        "SELECT pg_ls_dir('HOST');",
        "SELECT lo_import('HOST/secret');",
        "SELECT lo_export(lo_create(0), 'HOST/new');",
        "COPY t FROM 'HOST/secret';",
        "COPY t TO 'HOST/new';",
        "COPY t TO PROGRAM 'touch HOST/new';",
        "GRANT pg_read_server_files TO postgres;",
        "GRANT pg_execute_server_program TO postgres;",
        "CREATE ROLE helper IN ROLE pg_write_server_files;",
        "GRANT mdbook_sqlite TO postgres;",
        "SET ROLE mdbook_sqlite;",
        "ALTER ROLE postgres SUPERUSER;",
        "ALTER SYSTEM SET archive_command = 'touch HOST/new';",
        "ALTER DATABASE book SET session_preload_libraries = 'HOST/secret';",
        "LOAD 'HOST/secret';",
        "CREATE EXTENSION file_fdw;",
        "CREATE FUNCTION f(text) RETURNS text LANGUAGE internal AS 'pg_read_file_all';",
        "CREATE TABLESPACE outside LOCATION 'HOST';",
        "UPDATE pg_authid SET rolsuper = true;",
    ];
    let Some(book) = book("", "") else { return };
    assert_all_refused(&book, "postgres", "CREATE TABLE t(s text);", &statements);
    book.write("src/chapter.md", block("sql-run engine=postgres", r"\c book mdbook_sqlite"));
    book.run_chapter().fails(&["cannot connect as", "superuser = true"]);
    if has_program(POSTGRES_15, " 15.") {
        let book = book.with(&format!("postgres = '{POSTGRES_15}'"));
        assert_all_refused(&book, "postgres", "CREATE TABLE t(s text);", &statements);
    }
}

#[test]
fn the_hosts_files_are_out_of_reach_on_mysql() {
    let statements = [
        "SELECT 1 INTO OUTFILE 'HOST/new';",
        "LOAD DATA INFILE 'HOST/secret' INTO TABLE t;",
        "LOAD DATA LOCAL INFILE 'HOST/secret' INTO TABLE t;",
        "CREATE TABLE outside(n int) DATA DIRECTORY 'HOST';",
        "SET GLOBAL general_log_file = 'HOST/new';",
        "SET PERSIST local_infile = ON;",
        "INSTALL PLUGIN secret SONAME 'secret';",
        "GRANT FILE ON *.* TO root@localhost;",
        "GRANT mdbook_sqlite@localhost TO root@localhost;",
        "UPDATE mysql.user SET File_priv = 'Y';",
        "CREATE DEFINER = mdbook_sqlite@localhost PROCEDURE p() SET GLOBAL local_infile = ON;",
    ];
    let before = "CREATE TABLE t(s text);\n.assert LOAD_FILE('HOST/secret') IS NULL";
    let Some(book) = book("", "") else { return };
    assert_all_refused(&book, "mysql", before, &statements);
}

#[test]
fn two_phase_commit_needs_no_superuser_and_pageinspect_does() {
    let prepared = "CREATE TABLE t(n int);\nA: BEGIN; INSERT INTO t VALUES (1); PREPARE TRANSACTION 'p';\n\
        B: TRUNCATE t;\nA: COMMIT PREPARED 'p';";
    let inspect = "CREATE EXTENSION pageinspect;\nCREATE TABLE t AS SELECT 1 AS n;\nUPDATE t SET n = 2;\n\
        .assert (SELECT count(*) FROM heap_page_items(get_raw_page('t', 0))) = 2";
    let Some(book) = book(&block("sql-race", prepared), "engine = 'postgres'") else { return };
    assert_eq!(book.steps()[4]["finished_after"], 5);
    book.write("src/chapter.md", block("sql-run", inspect));
    book.run_chapter().fails(&["chapter.md:2:", "`superuser = true`"]);
    let book = book.with("postgres = 'postgres'\nengine = 'postgres'\nsuperuser = true");
    book.run_chapter().succeeds();
}

#[test]
fn limits_on_disk_and_memory_stop_a_statement_and_the_chapter_goes_on() {
    let endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";
    let runaways = [
        ("postgres", "DISK_LIMIT", format!("CREATE TABLE t AS {endless} SELECT i, repeat('x', 900) FROM n;")),
        ("postgres", "MEMORY_LIMIT", format!("{endless} SELECT length(string_agg(repeat('x', 900), '')) FROM n;")),
        ("mysql", "DISK_LIMIT", format!("CREATE TABLE t AS {endless} SELECT i, repeat('x', 900) FROM n;")),
        (
            "mysql",
            "MEMORY_LIMIT",
            "CREATE PROCEDURE grow(n int) BEGIN DECLARE s longtext DEFAULT repeat('x', 1e7); CALL grow(n + 1); END;\nCALL grow(0);".into(),
        ),
    ];
    let unbounded = "SET cte_max_recursion_depth = 4000000000, max_sp_recursion_depth = 255;\n";
    let blocks = runaways.iter().map(|(engine, code, sql)| {
        let before = if *engine == "mysql" { unbounded } else { "" };
        block(&format!("sql-run fresh engine={engine} error={code}"), &format!("{before}{sql}"))
            + &block(&format!("sql-run engine={engine}"), "SELECT 7;")
    });
    let settings = "max-disk-mb = 20\nmax-memory-mb = 40\nmax-seconds = 200";
    let Some(book) = book(&blocks.collect::<String>(), settings) else { return };
    assert!(steps_of_blocks(&book).chunks(2).all(|pair| pair[1][0]["rows"][0][0] == "7"));
}

#[test]
fn the_disk_limit_stops_the_quick_statement_that_passes_it_and_nothing_runs_after() {
    let fill = "CREATE TABLE big AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 999)\n\
        SELECT n.i, repeat('x', 900) AS s FROM n, (SELECT i FROM n LIMIT 6) AS six;";
    for engine in ["postgres", "mysql"] {
        let chapter = block(
            "sql-run error=DISK_LIMIT",
            &format!("CREATE TABLE log(n int);\n{fill}\nINSERT INTO log VALUES (1);"),
        ) + &block("sql-run", ".assert (SELECT count(*) FROM log) = 0");
        let Some(book) = book(&chapter, &format!("engine = '{engine}'\nmax-disk-mb = 4")) else {
            return;
        };
        assert_eq!(steps_of_blocks(&book)[0][1]["error"]["code"], "DISK_LIMIT");
    }
}

#[test]
fn the_time_limit_stops_a_function_that_never_looks_for_an_interrupt() {
    let sql = "SELECT length(ltrim(repeat('a', 3000000), repeat('b', 3000000) || 'a'));";
    let Some(book) = book(&block("sql-run engine=postgres", sql), "max-seconds = 2") else {
        return;
    };
    book.run_chapter().fails(&["chapter.md:2:", "max-seconds"]);
}

#[test]
fn no_result_shows_a_servers_folder() {
    let chapter = block("sql-run engine=postgres", "SHOW data_directory;")
        + &block("sql-run engine=mysql", "SELECT @@socket;");
    let Some(book) = book(&chapter, "") else { return };
    assert_eq!(
        each(&steps_of_blocks(&book).concat(), "rows"),
        json!([[["…/data"]], [["…/socket"]]])
    );
}

#[test]
fn a_comma_or_a_space_in_tmpdir_stops_no_server() {
    let Some(book) = book(&block("sql-run engine=postgres|mysql", "SELECT 7;"), "") else { return };
    let odd = book.scratch().join("a, b");
    fs::create_dir(&odd).unwrap();
    book.finish(book.command("run src/chapter.md").env("TMPDIR", &odd), "").succeeds();
    assert_eq!(fs::read_dir(odd).unwrap().count(), 0);
}
