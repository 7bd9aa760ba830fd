//! Orders that take turns on one server give what orders on exact copies give.

use std::fs;

use super::{SERVERS, book, counting_starts};
use crate::support::{Book, CHAPTER, block, each};

/// With `superuser`, every order has a new server. A snapshot's digest covers every step of every order.
fn assert_agrees_with_exact_copies(engine: &str, races: &[(&str, &str)]) {
    let info = format!("sql-race explore fresh error engine={engine}");
    // The setup ends in an error, so that every race may declare one.
    let race =
        |(setup, race): &(&str, &str)| block(&info, &format!("{setup}\nSELECT absent;\n{race}"));
    let Some(book) = book(&races.iter().map(race).collect::<String>(), "superuser = true") else {
        return;
    };
    book.blessed().with(SERVERS).run("check").succeeds();
}

#[test]
fn no_order_sees_what_an_earlier_one_left_on_postgres() {
    let table = "CREATE TABLE t(id serial PRIMARY KEY, n int, note text); INSERT INTO t(n) VALUES (1), (2), (3);\n\
        DELETE FROM t WHERE n = 2; UPDATE t SET n = 4 WHERE n = 1;";
    let function = |body: &str| {
        format!(
            "{table}\nCREATE FUNCTION f() RETURNS void LANGUAGE plpgsql AS $$ BEGIN {body}; END $$;"
        )
    };
    let (defines, creates) =
        (function("SET app.who = 'me'"), function("CREATE ROLE clerk; CREATE TABLE u(n int)"));
    let unlogged = table.replace("CREATE TABLE", "CREATE UNLOGGED TABLE");
    let rows = "A: BEGIN; INSERT INTO t(n, note) VALUES (5, repeat('x', 9999)); UPDATE t SET n = n * 2; COMMIT;\n\
        B: UPDATE t SET n = n + 1 RETURNING ctid;\nfinally: INSERT INTO t(n) VALUES (6);\nSELECT ctid, id, n, length(note) FROM t;";
    assert_agrees_with_exact_copies(
        "postgres",
        &[
            (table, rows),
            (&unlogged, rows),
            (
                table,
                "A: SELECT lastval(); SELECT nextval('t_id_seq');\nB: SELECT currval('t_id_seq'); SELECT setval('t_id_seq', 40);",
            ),
            (
                table,
                "A: SHOW datestyle; SET datestyle = 'German';\nB: SELECT pg_try_advisory_lock(1); SET ROLE postgres;\n\
            finally: SELECT pg_try_advisory_lock(1), current_setting('role'), '2020-01-02'::date;",
            ),
            (
                table,
                "A: FETCH c; DECLARE c CURSOR WITH HOLD FOR SELECT * FROM t;\nB: DELETE FROM t;\n.kill",
            ),
            (
                table,
                "A: SELECT current_setting('app.who', true); SET app.who = 'me';\nB: SELECT 1; SELECT 2;",
            ),
            (
                table,
                "A: SELECT current_setting('app.who', true);\n.repeat 1 SET app.who = 'me';\nB: SELECT 1; SELECT 2;",
            ),
            (
                &defines,
                "A: SELECT current_setting('app.who', true); SELECT f();\nB: SELECT 1; SELECT 2;",
            ),
            (&creates, "A: SELECT * FROM u; SELECT f();\nB: SELECT 1; SELECT * FROM u;"),
            (
                table,
                "A: SELECT * FROM u; SELECT * INTO TEMP u FROM t;\nB: SELECT * FROM w; SELECT 1 INTO w;",
            ),
            (
                table,
                "A: BEGIN ISOLATION LEVEL SERIALIZABLE; UPDATE t SET n = (SELECT sum(n) FROM t) WHERE id = 1; COMMIT;\n\
            B: SET default_transaction_isolation = serializable; UPDATE t SET n = (SELECT sum(n) FROM t) WHERE id = 3;\nfinally: TABLE t;",
            ),
        ],
    );
}

#[test]
fn a_race_that_can_see_a_transaction_id_gets_the_same_one_in_each_order() {
    let races = [
        ("CREATE TABLE t AS SELECT 1 AS n;", "UPDATE t SET n = 0 RETURNING xmin;"),
        ("CREATE VIEW v AS SELECT txid_current();", "TABLE v;"),
        ("", "DO 'BEGIN RAISE NOTICE ''%'', txid_current(); END';"),
        ("CREATE TABLE t AS SELECT '3000'::xid AS n;", "UPDATE t SET n = n RETURNING age(n);"),
        (
            "CREATE TABLE t(n xid8 DEFAULT pg_current_xact_id());",
            "INSERT INTO t DEFAULT VALUES RETURNING n;",
        ),
    ];
    let race = |(setup, look)| {
        block(
            "sql-race explore engine=postgres",
            &format!("{setup}\nA: SELECT 1; SELECT 2;\nB: SELECT 3;\nfinally: {look}"),
        )
    };
    let Some(book) = book(&races.map(race).concat(), "") else { return };
    for block in book.run_chapter().succeeds().json()["blocks"].as_array().unwrap() {
        assert_eq!(
            each(block["runs"][0]["outcomes"].as_array().unwrap(), "orders"),
            serde_json::json!([3])
        );
    }
}

#[test]
fn no_order_sees_what_an_earlier_one_left_on_mysql() {
    let table = "CREATE TABLE t(id int AUTO_INCREMENT PRIMARY KEY, k int, n int, KEY (k));\n\
        INSERT INTO t VALUES (1, 10, 0), (5, 50, 0), (9, 90, 0);";
    let cascade = format!(
        "{table}\nCREATE TABLE kid(up int, FOREIGN KEY (up) REFERENCES t(id) ON DELETE CASCADE);\nINSERT INTO kid VALUES (1);"
    );
    let hidden =
        format!("{table}\nCREATE VIEW v AS TABLE t;\nCREATE PROCEDURE p() UPDATE v SET n = n + 1;");
    let creates = format!("{table}\nCREATE PROCEDURE p() CREATE TABLE u(n int);");
    assert_agrees_with_exact_copies(
        "mysql",
        &[
            (
                table,
                "A: SELECT @x, @@autocommit, GET_LOCK('door', 0); SET @x = 1, autocommit = 0;\nB: UPDATE t SET n = n + 1;\n\
            finally: SELECT *, @x, last_insert_id() FROM t;",
            ),
            (
                table,
                "A: INSERT INTO t(k) VALUES (last_insert_id());\nB: UPDATE t SET n = 1; DELETE FROM t WHERE id = 5;\nfinally: TABLE t;",
            ),
            // The index's old entry would bound the gap, and let the INSERT in, until it is purged.
            (
                table,
                "A: .timeout 0\nUPDATE t SET n = 1, t.k = 95 WHERE id = 5; INSERT INTO t VALUES (7, 70, 0);\n\
            B: BEGIN; SELECT k FROM t WHERE k = 30 FOR UPDATE;",
            ),
            (&cascade, "A: DELETE FROM t WHERE id = 1;\nB: SELECT 1; SELECT count(*) FROM kid;"),
            (&hidden, "A: CALL p();\nB: SELECT 1; TABLE t;"),
            (&creates, "A: CALL p();\nB: SELECT 1; TABLE u;"),
        ],
    );
}

#[test]
fn the_orders_of_a_plain_race_share_one_server() {
    // The race does not write to this table of many pages.
    let large = format!(
        "CREATE TABLE tanks(note text); INSERT INTO tanks VALUES {};",
        ["(repeat('x', 999))"; 99].join(",")
    );
    let race = |step: &str| {
        let clients = format!("A: BEGIN; {step} COMMIT;\nB: SELECT n FROM tank; SELECT absent;");
        block(
            "sql-race explore engine=postgres|mysql error",
            &format!("{}\n{large}\n{clients}", super::TANK),
        )
    };
    let Some(book) = book("", "") else { return };
    let (book, starts) = counting_starts(book);
    book.write(CHAPTER, race("SELECT 1;")).run_chapter().succeeds();
    starts();
    let steps =
        ["UPDATE tank SET n = 0 /* on MySQL */;", "DELETE FROM tank WHERE 'kill' <> 'notify';"];
    for step in steps {
        book.write(CHAPTER, race(step)).run_chapter().succeeds();
        // Each engine starts once for the setup, and once for all ten orders.
        assert_eq!(starts(), 4, "{step}");
    }
}

#[test]
fn the_files_that_resets_leave_behind_do_not_count_as_the_authors() {
    let race = "CREATE TABLE t AS SELECT n, repeat('x', 900) FROM generate_series(1, 2000) AS n;\n\
        A: UPDATE t SET n = n + 1; SELECT pg_sleep(0.03);\nB: SELECT 1; SELECT 2; SELECT 3;";
    let Some(book) =
        book(&block("sql-race explore engine=postgres", race), "max-disk-mb = 8\njobs = 1")
    else {
        return;
    };
    assert_eq!(book.runs()[0]["outcomes"][0]["orders"], 10);
}

#[test]
fn only_a_race_that_needs_new_servers_is_held_to_2000_orders_and_is_told_why() {
    let race = |engine: &str, setup: &str, step: &str| {
        let clients =
            ["A", "B", "C"].map(|name| format!("{name}: SELECT 1; SELECT 2; SELECT 3;\n"));
        block(
            &format!("sql-race explore fresh engine={engine}"),
            &format!("{setup}\n{}A: {step}", clients.concat()),
        )
    };
    let refused = [
        (
            race("postgres", "", "CREATE TABLE t();"),
            "4200 orders to explore (`max-orders` = 2000), and each needs a new server because it uses `CREATE`",
        ),
        (
            race("postgres", "CREATE VIEW v AS TABLE pg_locks;", "SELECT 4;"),
            "code stored in its database uses `pg_locks`",
        ),
        (race("mysql", "", "TABLE performance_schema.data_locks;"), "it uses `performance_schema`"),
        (
            race("mysql", "CREATE TABLE t(n int) ENGINE MyISAM;", "DELETE FROM t;"),
            "it may write to `book`.`t`, which is not an InnoDB table",
        ),
    ];
    let Some(book) = book(&refused.iter().map(|(race, _)| race.as_str()).collect::<String>(), "")
    else {
        return;
    };
    book.run_chapter().fails(&refused.map(|(_, reason)| reason));
    // This many orders also outlast one server's share of new files.
    book.write(
        CHAPTER,
        race(
            "postgres",
            "CREATE TABLE t(id serial UNIQUE, note text);",
            "INSERT INTO t DEFAULT VALUES RETURNING id;",
        ),
    );
    assert_eq!(
        each(book.runs()[0]["outcomes"].as_array().unwrap(), "orders"),
        serde_json::json!([4200])
    );
}

#[test]
fn pristine_data_is_made_once_and_again_if_it_is_damaged_or_the_rights_differ() {
    let Some(book) = book(&block("sql-run engine=postgres", "SHOW is_superuser;"), "") else {
        return;
    };
    let folder = book.cache().join("servers");
    fs::remove_file(&folder).unwrap();
    let is_superuser = |book: &Book| book.steps()[0]["rows"][0][0] == "on";
    assert!(!is_superuser(&book));
    let file = fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path();
    let mut bytes = fs::read(&file).unwrap();
    assert!(!is_superuser(&book));
    // Each new data folder has an id of its own.
    assert!(fs::read(&file).unwrap() == bytes);
    let half = bytes.len() / 2;
    bytes[half] ^= 1;
    fs::write(&file, &bytes).unwrap();
    assert!(!is_superuser(&book));
    assert!(fs::read(&file).unwrap() != bytes);
    assert!(is_superuser(&book.with(&format!("{SERVERS}superuser = true"))));
}
