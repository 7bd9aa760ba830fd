//! `python-run`.

use serde_json::json;

use crate::support::{Book, SNAPSHOT, assert_has, assert_lacks, block, has_program};

pub fn is_installed() -> bool {
    has_program(if cfg!(windows) { "python" } else { "python3" }, "Python 3")
}

/// `None` on a machine without Python, where these tests have nothing to run. CI must have it.
pub fn book(chapter: &str, settings: &str) -> Option<Book> {
    is_installed().then(|| Book::new(chapter).with(&format!("python = 'python3'\n{settings}")))
}

#[test]
fn python_is_off_until_the_book_names_an_interpreter() {
    Book::new(&block("python-run", "print(1)"))
        .run("build")
        .fails(&["chapter.md:1:", "python = \"python3\""]);
}

#[test]
fn it_works_on_a_copy_that_from_can_read() {
    let code = "import sqlite3\ncon = sqlite3.connect('main.db')\nwith con:\n    con.execute('UPDATE t SET n = n + 1')\nprint(*con.execute('SELECT n FROM t'))";
    let chapter = [
        block("sql-run", "CREATE TABLE t AS SELECT 1 n;"),
        block("python-run name=py", code),
        block("sql-run", "SELECT n FROM t;"),
    ];
    let Some(book) = book(&(chapter.concat() + "{{#sql from=py SELECT n FROM t}}"), "") else {
        return;
    };
    let json = book.run_chapter().succeeds().json();
    let step = |block: usize| &json["blocks"][block]["runs"][0]["steps"][0];
    assert_eq!(
        json!([step(1)["text"], step(2)["rows"], json["values"][0]["value"]]),
        json!(["(2,)\n", [["1"]], "2"])
    );
    assert_has(&book.html(), &["Python 3."]);
    // Another Python is not drift.
    let book = book.blessed();
    assert_lacks(&book.read(SNAPSHOT), &["Python 3."]);
    book.edit(SNAPSHOT, r#""version":"3."#, r#""version":"4."#).run("check").succeeds();
}

#[test]
fn an_exception_or_an_exit_status_is_an_error_unless_declared() {
    let raises = "print('before')\n{}['key']";
    let exits = "import os\nprint('unflushed')\nos._exit(3)";
    let Some(undeclared) =
        book(&(block("python-run", raises) + &block("python-run error=KeyError", exits)), "")
    else {
        return;
    };
    undeclared.run_chapter().fails(&["chapter.md:3:1", "KeyError: 'key'", "exited with status 3"]);
    let declared =
        book(&(block("python-run error=KeyError", raises) + &block("python-run error", exits)), "")
            .unwrap();
    assert_has(&declared.html(), &["before", "KeyError: 'key'", "unflushed"]);
}

#[test]
fn no_scratch_path_shows() {
    let code = "import os, sys, tempfile\nprint(os.path.abspath('main.db'), __file__, tempfile.gettempdir(), file=sys.stderr)\nopen(os.path.abspath('gone'))";
    let Some(book) = book(&block("python-run error", code), "") else { return };
    let step = &book.steps()[0];
    assert_eq!(step["text"], "./main.db ./block.py .\n");
    assert!(step["error"]["message"].as_str().unwrap().ends_with("'./gone'"));
}

#[test]
fn it_has_the_same_limits_as_sql() {
    let Some(book) = book(&block("python-run error", "while True: pass"), "max-seconds = 0.2")
    else {
        return;
    };
    book.run_chapter().fails(&["chapter.md:1:", "max-seconds"]);
    self::book(&block("python-run error", "while True: print('y')"), "")
        .unwrap()
        .run_chapter()
        .fails(&["max-value-bytes"]);
}

#[test]
fn without_the_interpreter_a_build_shows_the_snapshot_and_check_fails() {
    let code = "import sqlite3\nsqlite3.connect('main.db').execute(\"CREATE TABLE t AS SELECT 'it''s' n\")\nprint(6 * 7)";
    let chapter = block("python-run name=py", code)
        + "Has {{#sql from=py SELECT n FROM t}}.\n\n"
        + &block("sql-run from=py", "SELECT upper(n) FROM t;");
    let Some(book) = book(&chapter, "") else { return };
    let book = book.blessed().with("python = 'no-such-python'");
    let snapshot = book.read(SNAPSHOT);
    assert_has(&book.html(), &["42", "Python was not available", "Has it's.", "IT'S"]);
    book.run("check").fails(&["chapter.md:1:", "was not found", "found 1 problem"]);
    book.run("bless").exits(1);
    assert_eq!(book.read(SNAPSHOT), snapshot);
}
