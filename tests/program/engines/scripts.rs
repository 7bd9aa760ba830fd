//! Scripts are read, and answered, as `psql` and `mysql` do it.

use serde_json::{Value, json};

use super::{SERVERS, TANK, book, steps, steps_of_blocks};
use crate::support::{Book, assert_has, assert_lacks, block, each};

#[test]
fn a_statement_ends_where_its_server_would_say() {
    let postgres = [
        "CREATE TABLE span(begin int, \"end\" int);",
        "CREATE FUNCTION one() RETURNS int BEGIN ATOMIC SELECT CASE WHEN true THEN 1 END; END;",
        "CREATE FUNCTION two(begin int) RETURNS int LANGUAGE plpgsql AS $f$ BEGIN RETURN 2; END $f$;",
        "CREATE RULE twice AS ON DELETE TO span DO ALSO (SELECT 1; SELECT 2);",
        r"SELECT one() + two(0) AS begin, E'\';' /* a /* nested; */ comment; */;",
    ];
    let mysql = [
        "CREATE TABLE span(begin int, end int);",
        "CREATE TRIGGER bare BEFORE INSERT ON span FOR EACH ROW IF NEW.end < 0 THEN SET NEW.end = 0; END IF;",
        "CREATE TRIGGER whole BEFORE UPDATE ON span FOR EACH ROW BEGIN SET NEW.end = NEW.end + 3; SET NEW.begin = IF(1, 1, 0); END;",
        "CREATE PROCEDURE fill() BEGIN INSERT INTO span(begin, end) VALUES (0, -5); l: LOOP LEAVE l; END LOOP l; UPDATE span SET end = end; END;",
        "CALL fill();",
        r"SELECT end, '\';' FROM span;",
    ];
    let chapter = block("sql-run engine=postgres", &postgres.join("\n"))
        + &block("sql-run engine=mysql", &mysql.join("\n"));
    let Some(book) = book(&chapter, "") else { return };
    for (steps, typed) in steps_of_blocks(&book).iter().zip([&postgres[..], &mysql]) {
        assert_eq!(each(steps, "sql"), json!(typed));
        assert_eq!(steps.last().unwrap()["rows"], json!([["3", "';"]]));
    }
}

#[test]
fn a_client_command_that_a_book_lacks_is_refused_at_its_line() {
    let refused = [
        ("postgres", r"\! ls", r"`\!` is not supported"),
        ("postgres", r"\set name 1", r"`\set name` is not supported"),
        ("postgres", r"SELECT 1 \gset", r"`\gset` is not supported"),
        ("postgres", r"\copy t FROM PROGRAM 'ls'", "cannot run programs"),
        ("postgres", r"\copy t TO 'rows.csv'", "cannot write a file"),
        ("postgres", r"\c book postgres localhost", r"usage: `\c [DATABASE [USER]]`"),
        ("postgres", r"\i ../../outside.sql", "outside.sql"),
        ("postgres", "COPY t FROM stdin;\n1", r"\."),
        ("postgres", r"\echo :DBNAME", "takes only text"),
        ("mysql", "DELIMITER $$", "add `DELIMITER ;`"),
        ("mysql", "system ls", "`system` is not supported"),
        ("mysql", "source ../../outside.sql", "outside.sql"),
    ];
    for (engine, line, complaint) in refused {
        let chapter = block(&format!("sql-run engine={engine}"), &format!("SELECT 1;\n{line}"));
        let book = Book::new(&chapter).with(SERVERS);
        book.write("../outside.sql", "SELECT 1;");
        book.run_chapter().fails(&["chapter.md:3:", complaint]);
    }
}

#[test]
fn the_page_shows_what_the_client_would() {
    let postgres = "CREATE TABLE t(id int PRIMARY KEY, note text);\nCOPY t FROM stdin;\n1\t<b>\n2\t\\N\n\\.\n\
        COPY t TO STDOUT (FORMAT csv);\nUPDATE t SET id = 0 WHERE false;\nLISTEN door;\nNOTIFY door, '<i>';\n\
        DO $$ BEGIN RAISE NOTICE 'hello' USING HINT = 'wave'; END $$;\n\
        BEGIN;\nCREATE TEMP TABLE unseen(n int);\n\\d unseen\nINSERT INTO t VALUES (1);\nCOMMIT;\n\\dt `id`";
    let mysql = "CREATE TABLE t(n int);\nINSERT INTO t VALUES (1), (2);\nUPDATE t SET n = 1;\n\
        SELECT '1x' + 1 AS sum;\nDELIMITER //\nCREATE PROCEDURE two() BEGIN SELECT 1 AS a; SELECT 2 AS b, 3 AS c; END//\n\
        DELIMITER ;\nCALL two();";
    let chapter =
        block("sql-run engine=postgres error", postgres) + &block("sql-run engine=mysql", mysql);
    let Some(book) = book(&chapter, "") else { return };
    let html = book.blessed().html();
    assert_has(
        &html,
        &["COPY 2", "1,&lt;b&gt;", "UPDATE 0", ">ROLLBACK<", "Key (id)=(1) already exists."],
    );
    assert_has(
        &html,
        &["with payload \"&lt;i&gt;\"", "NOTICE:  hello", "HINT:  wave", "| integer |"],
    );
    assert_has(&html, &["Rows matched: 2  Changed: 1", "Warning (Code 1292)", ">a<", ">c<"]);
    assert_lacks(&html, &["<b>", "<i>", "uid="]);
}

#[test]
fn a_session_that_the_server_ends_is_an_error_to_declare_and_the_client_connects_again() {
    let hold = format!("{TANK}\nA: BEGIN; UPDATE tank SET n = 0;");
    let after = "A: SELECT 1;\nSELECT sum(n) FROM tank;";
    let chapter = [
        block(
            "sql-race engine=postgres error=57P01",
            &format!(
                "{hold}\nB: SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE state = 'idle in transaction';\n{after}"
            ),
        ),
        block(
            "sql-race engine=postgres error=25P03",
            &format!(
                "{hold} SET idle_in_transaction_session_timeout = 1;\nB: .timeout 9000\nUPDATE tank SET n = n;\n.sleep 1\n{after}"
            ),
        ),
        block(
            "sql-race engine=mysql error",
            &format!(
                "{hold}\nB: .parameter set :id \"(SELECT trx_mysql_thread_id FROM information_schema.innodb_trx)\"\n\
                 KILL :id;\n.assert (SELECT count(*) FROM performance_schema.data_locks) = 0\n{after}"
            ),
        ),
    ];
    let Some(book) = book(&chapter.concat(), "") else { return };
    for steps in steps_of_blocks(&book) {
        let [.., ended, anew] = &steps[..] else { panic!("{steps:?}") };
        assert!(ended["error"].is_object(), "{ended}");
        assert_eq!(anew["rows"], json!([["100"]]));
    }
}

#[test]
fn a_parameter_keeps_its_type_and_a_deadlock_does_not_drift() {
    let typed = ".parameter set :day \"(SELECT date '2024-02-28')\"\n.parameter set :none NULL\n\
        .parameter set :text \"'2024-03-01'\"\n.parameter set :less \"(SELECT -1)\"\n\
        SELECT :day + 1, :none + 1, :text - :day, 1-:less, 2::text;\n.expect 2024-02-29";
    let deadlock = "A: BEGIN; UPDATE tank SET n = 1 WHERE id = 1;\nB: BEGIN; UPDATE tank SET n = 2 WHERE id = 2;\n\
        A: UPDATE tank SET n = 1 WHERE id = 2;\nB: UPDATE tank SET n = 2 WHERE id = 1;";
    let chapter = block("sql-race", &format!("{TANK}\n{deadlock}")) + &block("sql-run", typed);
    let Some(book) = book(&chapter, "engine = 'postgres'") else { return };
    assert_eq!(book.steps()[4]["rows"], json!([["2024-02-29", null, "2", "2", "2"]]));
    assert_has(&book.blessed().html(), &["blocked by process ‹A›"]);
}

#[test]
fn tables_schema_diagram_diff_and_import_agree_with_sqlite() {
    let all = "sql-run engine=sqlite|postgres|mysql";
    let make = "CREATE TABLE team(id integer PRIMARY KEY, name varchar(9));\n\
        CREATE TABLE player(id integer PRIMARY KEY, team integer, FOREIGN KEY (team) REFERENCES team(id));\n\
        .import --skip 1 teams.csv team\n.tables\n.schema team\n.diagram";
    let change =
        "UPDATE team SET name = 'green' WHERE id = 1;\nDELETE FROM team WHERE id = 2;\n.diff team";
    let chapter = block(all, make)
        + &block(all, change)
        + &block(
            "sql-run engine=postgres|mysql error",
            ".import --skip 1 twice.csv team\n.assert (SELECT count(*) FROM team) = 1",
        );
    let Some(book) = book(&chapter, "") else { return };
    book.write("src/teams.csv", "\u{feff}id,name\r\n1,\"it's, é\"\r\n2,a\\b\r\n")
        .write("src/twice.csv", "id,name\n7,new\n1,old\n");
    let json = book.run_chapter().succeeds().json();
    let step =
        |block: usize, run: usize, index: usize| &steps(&json["blocks"][block]["runs"][run])[index];
    let diff =
        json!([["before", "1", "it's, é"], ["after", "1", "green"], ["removed", "2", "a\\b"]]);
    for run in 0..3 {
        assert_eq!(step(0, run, 3)["text"], step(0, 0, 3)["text"]);
        assert_has(step(0, run, 4)["text"].as_str().unwrap(), &["CREATE TABLE", "name", "(9)"]);
        assert_eq!(step(0, run, 5)["rows"].as_array().unwrap().len(), 4);
        assert_eq!(step(1, run, 2)["rows"], diff);
    }
    for run in 0..2 {
        assert_has(step(2, run, 0)["error"]["message"].as_str().unwrap(), &["twice.csv:3"]);
    }
}

#[test]
fn a_file_that_stops_at_errors_leaves_the_blocks_own_bail_alone() {
    let rest = "\\i careful.sql\nSELECT 1 / 0;\nSELECT 'after';";
    let chapter =
        block("sql-run error", rest) + &block("sql-run error", &format!(".bail on\n{rest}"));
    let Some(book) = book(&chapter, "engine = 'postgres'") else { return };
    book.write("src/careful.sql", "\\set ON_ERROR_STOP on\nSELECT 1;\n");
    let goes_on = |steps: &Vec<Value>| steps.iter().any(|step| step["rows"] == json!([["after"]]));
    assert_eq!(steps_of_blocks(&book).iter().map(goes_on).collect::<Vec<_>>(), [true, false]);
}

#[test]
fn what_a_server_cannot_be_given_is_refused_with_the_way_that_works() {
    let refused = [
        (
            "mysql",
            "SET sql_mode = 'NO_BACKSLASH_ESCAPES';\nSELECT 'a\\';\nSELECT 2;",
            "cannot tell where this statement ends",
        ),
        (
            "mysql",
            "CREATE TABLE t(n int);\nLOAD DATA LOCAL INFILE 'rows.csv' INTO TABLE t;",
            "use `.import`",
        ),
        ("postgres", "CREATE TABLE t(n int);\nCOPY t FROM 'rows.csv';", r"write `\copy`"),
    ];
    let chapter = refused.map(|(engine, sql, _)| block(&format!("sql-run engine={engine}"), sql));
    let Some(book) = book(&chapter.concat(), "") else { return };
    book.run_chapter().fails(&refused.map(|(.., complaint)| complaint));
}

#[test]
fn a_describe_hides_no_notification() {
    let race = format!("{TANK}\nA: LISTEN news;\nB: NOTIFY news;\nA: \\d tank");
    let Some(book) = book(&block("sql-race engine=postgres", &race), "") else { return };
    assert_has(&book.html(), &["with PID ‹B›"]);
}
