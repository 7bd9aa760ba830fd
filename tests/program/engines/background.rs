//! What MySQL does in the background, or by chance, makes no difference to a result.

use serde_json::json;

use super::{book, steps_of_blocks};
use crate::support::{block, each};

#[test]
fn a_deleted_row_bounds_a_gap_only_while_a_snapshot_needs_it() {
    let table = "CREATE TABLE t(id int PRIMARY KEY);\nINSERT INTO t VALUES (1), (5), (9);";
    let rest = "B: DELETE FROM t WHERE id = 5;\nA: BEGIN; SELECT * FROM t WHERE id = 3 FOR UPDATE;\n\
        B: .timeout 0\nINSERT INTO t VALUES (7);";
    let chapter = ["", "C: BEGIN; SELECT * FROM t;"]
        .map(|snapshot| block("sql-race engine=mysql", &format!("{table}\n{snapshot}\n{rest}")));
    let Some(book) = book(&chapter.concat(), "") else { return };
    let codes = steps_of_blocks(&book)
        .into_iter()
        .map(|steps| steps.last().unwrap()["error"]["code"].clone());
    assert_eq!(codes.collect::<Vec<_>>(), [json!("1205"), json!(null)]);
}

#[test]
fn the_statistics_of_a_large_table_are_exact() {
    let fill = "CREATE TABLE t(id int AUTO_INCREMENT PRIMARY KEY, kind int, note varchar(200), KEY(kind));\n\
        SET cte_max_recursion_depth = 20000;\n\
        INSERT INTO t WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)\n\
        SELECT i, i % 77, repeat('x', i DIV 50) FROM n;";
    let look =
        |rows: u32| format!("EXPLAIN FORMAT=TREE SELECT note FROM t;\n.expect rows={rows}\n");
    let cached = "INSERT INTO t(kind) VALUES (1);\n\
        .assert (SELECT auto_increment FROM information_schema.tables WHERE table_name = 't') = 10002";
    let chapter = [
        block("sql-run", &format!("{fill}\n{}ANALYZE TABLE t;\n{}", look(10000), look(10000))),
        block("sql-race", &format!("A: {}{cached}", look(10000))),
        block("sql-run", &format!("DELETE FROM t WHERE id % 4 = 0;\n{}", look(7500))),
    ];
    let Some(book) = book(&chapter.concat(), "engine = 'mysql'") else { return };
    book.run_chapter().succeeds();
}

#[test]
fn an_order_sees_no_statistics_or_generated_values_of_another() {
    let chapter = [
        "CREATE TABLE t(id int PRIMARY KEY AUTO_INCREMENT, v int);\nCREATE TABLE flag AS SELECT 0 AS up;\nINSERT INTO t(v) VALUES (1);\n\
         A: DO 1; DO 2; UPDATE flag SET up = 1; UPDATE flag SET up = 0;\nB: INSERT INTO t(v) SELECT 2 FROM flag WHERE up;\n\
         finally: SELECT auto_increment FROM information_schema.tables WHERE table_name = 't';",
        "CREATE TABLE t(at timestamp, day date AS (date(at)) STORED);\n\
         CREATE PROCEDURE fill() BEGIN SET time_zone = '+09:00'; INSERT INTO t(at) VALUES ('2024-01-02 01:00'); END;\nCALL fill();\n\
         A: DO 1; DO 2; DO 3; DO 4;\nB: DO 1;\nfinally: SELECT day FROM t;",
    ];
    let chapter = chapter.map(|race| block("sql-race engine=mysql explore", race));
    let Some(book) = book(&chapter.concat(), "") else { return };
    let json = book.run_chapter().succeeds().json();
    let orders = |block: usize| {
        each(json["blocks"][block]["runs"][0]["outcomes"].as_array().unwrap(), "orders")
    };
    assert_eq!([orders(0), orders(1)], [json!([4, 1]), json!([5])]);
}

#[test]
fn a_flush_of_the_authors_stalls_nothing() {
    let tables = "CREATE TABLE t(id int KEY);\nCREATE TABLE u(id int);\nINSERT INTO t VALUES (1);";
    let chapter = [
        "A: START TRANSACTION WITH CONSISTENT SNAPSHOT;\nB: DELETE FROM t; FLUSH TABLES u FOR EXPORT;\nA: SELECT * FROM t;",
        "A: LOCK TABLES t READ;\nB: FLUSH TABLES;\nA: UNLOCK TABLES;",
    ];
    let chapter = chapter.map(|race| block("sql-race engine=mysql", &format!("{tables}\n{race}")));
    let Some(book) = book(&chapter.concat(), "") else { return };
    let blocks = steps_of_blocks(&book);
    assert_eq!(
        [&blocks[0][6]["rows"], &blocks[1][4]["finished_after"]],
        [&json!([["1"]]), &json!(5)]
    );
}
