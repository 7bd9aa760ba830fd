//! No chapter, race or order sees what another did, and each starts from an exact copy.

use serde_json::{Value, json};

use super::{TANK, book, steps, steps_of_blocks};
use crate::support::{assert_has, block, each};

#[test]
fn what_belongs_to_a_whole_server_stays_in_its_chapter_or_race() {
    let postgres = "CREATE ROLE clerk;\nALTER ROLE postgres SET default_transaction_isolation = serializable;\n\
        BEGIN;\nCREATE TABLE t(n int);\nPREPARE TRANSACTION 'later';";
    let mysql = "CREATE USER clerk;\nCREATE DATABASE other;\nDO GET_LOCK('door', 0);";
    let look_at_postgres = "CREATE ROLE clerk;\nSHOW transaction_isolation;\n.expect read committed\n\
        .assert NOT EXISTS (SELECT FROM pg_prepared_xacts)\nSELECT pg_current_xact_id();\nSELECT count(*) FROM pg_locks;";
    let look_at_mysql = "CREATE USER clerk;\nCREATE DATABASE other;\n.assert IS_FREE_LOCK('door')";
    let engines = [("postgres", postgres, look_at_postgres), ("mysql", mysql, look_at_mysql)];
    for (engine, change, look) in engines {
        let chapter = [
            block("sql-race", &format!("A: {change}")),
            block("sql-run", look),
            block("sql-run fresh", change),
            block("sql-run fresh", look),
        ];
        let Some(book) = book(&chapter.concat(), &format!("engine = '{engine}'")) else { return };
        let blocks = steps_of_blocks(&book);
        assert_eq!(blocks[1], blocks[3]);
        book.write("src/SUMMARY.md", "- [A](chapter.md)\n- [B](b.md)\n")
            .write("src/b.md", &chapter[1]);
        book.blessed().run("check --chapter b.md").succeeds();
    }
}

#[test]
fn every_order_starts_from_the_same_server() {
    let table = "CREATE TABLE won(id int AUTO_INCREMENT PRIMARY KEY, got int);";
    let take = "INSERT INTO won(got) VALUES (GET_LOCK('door', 0)); DO 1;";
    let chapter = [
        format!("{table}\nA: {take}\nB: {take}\nfinally: SELECT sum(got), max(id) FROM won;"),
        format!("{table}\nA: CREATE USER clerk; DO 1;\nB: {take}\nfinally: SELECT sum(got), max(id) FROM won;"),
    ]
    .map(|race| block("sql-race engine=mysql explore", &race))
    .concat()
        + &block(
            "sql-race engine=postgres explore",
            "CREATE TABLE t(id serial);\nA: CREATE ROLE clerk; SELECT 1;\nB: SELECT 1; SELECT 2;\n\
             finally: INSERT INTO t DEFAULT VALUES RETURNING id, xmin;",
        );
    let Some(book) = book(&chapter, "") else { return };
    let json = book.run_chapter().succeeds().json();
    let outcomes = |block: usize| json["blocks"][block]["runs"][0]["outcomes"].as_array().unwrap();
    let last_rows = |block| steps(&outcomes(block)[0]).last().unwrap()["rows"].clone();
    assert_eq!(
        [0, 1, 2].map(|block| each(outcomes(block), "orders")),
        [(); 3].map(|()| json!([6]))
    );
    assert_eq!([last_rows(0), last_rows(1)], [json!([["1", "2"]]), json!([["1", "1"]])]);
    assert_eq!(last_rows(2)[0][0], "1");
}

#[test]
fn a_copy_gives_what_its_original_gives_without_the_open_transaction() {
    let postgres = (
        "CREATE TABLE t(id serial, n int);\nINSERT INTO t(n) VALUES (1), (2);\n\
         CREATE MATERIALIZED VIEW stale AS SELECT sum(n) FROM t;\nUPDATE t SET n = 5 WHERE n = 1;\nANALYZE t;\n\
         CREATE UNLOGGED TABLE quick AS SELECT 7 AS n;\nCREATE TEMP TABLE own(n int);",
        "SELECT ctid, xmin, * FROM t;\nSELECT * FROM stale, quick;\nSELECT last_value FROM t_id_seq;\nEXPLAIN SELECT * FROM t;",
    );
    let mysql = (
        "ALTER DATABASE book COLLATE utf8mb4_bin;\nCREATE TABLE t(id int AUTO_INCREMENT PRIMARY KEY, n int);\n\
         INSERT INTO t(n) VALUES (1), (2);\nCREATE TABLE quick ENGINE MEMORY SELECT 7 AS n;\n\
         CREATE TRIGGER tenfold BEFORE INSERT ON quick FOR EACH ROW SET NEW.n = NEW.n * 10;\n\
         CREATE TABLE old(n int KEY) ENGINE MyISAM DELAY_KEY_WRITE 1 SELECT 1 AS n;\nINSERT INTO old VALUES (2);\n\
         CREATE EVENT tidy ON SCHEDULE EVERY 1 YEAR STARTS '2037-01-01' DO DELETE FROM t;",
        "SELECT * FROM t, quick;\nSHOW CREATE DATABASE book;\nSHOW CREATE TABLE t;\nSELECT event_name FROM information_schema.events;\n\
         CHECK TABLE old;\nSELECT trigger_name, sql_mode FROM information_schema.triggers WHERE trigger_schema = 'book';",
    );
    for (engine, (make, look)) in [("postgres", postgres), ("mysql", mysql)] {
        let chapter = [
            block("sql-run", make),
            block("sql-run", look),
            block("sql-run", "BEGIN;\nDELETE FROM t;"),
            block("sql-race", &format!("A: {look}")),
        ];
        let Some(book) = book(&chapter.concat(), &format!("engine = '{engine}'")) else { return };
        let blocks = steps_of_blocks(&book);
        assert_eq!(each(&blocks[1], "rows"), each(&blocks[3], "rows"), "{engine}");
    }
}

#[test]
fn of_the_waiters_that_one_step_frees_the_first_goes_first() {
    let race = |[first, second]: [&str; 2]| {
        let insert = "INSERT INTO tank VALUES (3, 0);";
        let steps =
            format!("A: BEGIN; {insert}\n{first}: {insert}\n{second}: {insert}\nA: ROLLBACK;");
        block("sql-race engine=postgres error=23505", &format!("{TANK}\n{steps}"))
    };
    let Some(book) = book(&[["B", "C"], ["C", "B"]].map(race).concat(), "") else { return };
    // `run` repeats each of these races, and fails if another client ever wins.
    let loser = |steps: &Vec<Value>| {
        steps.iter().find(|step| step["error"].is_object()).unwrap()["client"].clone()
    };
    assert_eq!(steps_of_blocks(&book).iter().map(loser).collect::<Vec<_>>(), ["C", "B"]);
    assert_has(&book.html(), &["the first to wait continues first"]);
}

#[test]
fn bless_refuses_a_contested_race_that_does_not_repeat_and_names_the_step() {
    // Chance stands in for the server's choice, which no test could count on.
    let race = "A: BEGIN; UPDATE tank SET n = 0;\nB: UPDATE tank SET n = 1;\nC: SELECT uuid() FROM tank FOR SHARE;\nA: COMMIT;";
    let Some(book) = book(&block("sql-race engine=mysql", &format!("{TANK}\n{race}")), "") else {
        return;
    };
    book.run("bless").fails(&["chapter.md:6:", "does not give the same result each time"]);
}
