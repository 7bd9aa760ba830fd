//! A reader runs none of our own queries, so those must not change what the author's statements give.

use serde_json::json;

use super::{TANK, book, steps_of_blocks};
use crate::support::{block, each};

#[test]
fn a_value_or_a_command_leaves_a_mysql_session_as_it_was() {
    let value = "{{#sql SELECT count(*) FROM tank}}\n\n";
    let write = "UPDATE tank SET n = 0;";
    let chapter = [
        &block("sql-run", &format!("{TANK}\nLOCK TABLES tank READ;")),
        value,
        &block(
            "sql-run error=1099",
            &format!(
                "{write}\nUNLOCK TABLES;\nSET TRANSACTION READ ONLY;\nSET completion_type = CHAIN;"
            ),
        ),
        value,
        &block(
            "sql-run error=1792",
            &format!(
                ".tables\n.assert SELECT n > 0 FROM tank\nBEGIN;\n{write}\nROLLBACK AND NO CHAIN;\nSET autocommit = 0;"
            ),
        ),
        &block(
            "sql-run",
            "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE;\nSET sql_select_limit = 1;\n.diff tank",
        ),
    ];
    let Some(book) = book(&chapter.concat(), "engine = 'mysql'") else { return };
    assert_eq!(steps_of_blocks(&book)[3][2]["rows"], json!([]));

    book.write(
        "src/chapter.md",
        block("sql-run", &format!("{TANK}\n.diff tank\nSELECT ROW_COUNT();")),
    );
    book.run_chapter().fails(&["chapter.md:5:", "has run a query of its own since"]);
}

#[test]
fn a_diff_shows_only_what_changed_whatever_the_role_or_the_time_zone() {
    let table = "CREATE TABLE t(id int PRIMARY KEY, n int, at timestamptz DEFAULT '2024-01-01');\nINSERT INTO t VALUES (1, 0), (2, 0);\n\
        CREATE ROLE owner;\nALTER TABLE t OWNER TO owner;\nALTER TABLE t ENABLE ROW LEVEL SECURITY;\n\
        CREATE ROLE clerk;\nGRANT ALL ON t TO clerk;\nCREATE POLICY first ON t USING (id = 1);\n\
        CREATE SCHEMA AUTHORIZATION clerk CREATE TABLE own(n int);";
    let change = "SET ROLE clerk;\nSET timezone = 'Asia/Tokyo';\nUPDATE t SET n = 1;\n.diff t\nSELECT current_user, at FROM t;";
    let chapter = block("sql-run", table)
        + &block("sql-run", change)
        + &block("sql-run", "INSERT INTO own VALUES (7);\n.diff own");
    let Some(book) = book(&chapter, "engine = 'postgres'") else { return };
    let blocks = steps_of_blocks(&book);
    assert_eq!(blocks[2][1]["rows"], json!([["added", "7"]]));
    let at = "2024-01-01 00:00:00+00";
    assert_eq!(
        each(&blocks[1][3..], "rows"),
        json!([
            [["before", "1", "0", at], ["after", "1", "1", at]],
            [["clerk", "2024-01-01 09:00:00+09"]]
        ])
    );
}
