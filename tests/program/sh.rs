//! `sh-run` blocks.

use serde_json::json;

use crate::support::{Book, assert_has, assert_lacks, block};
use crate::versions;

const SH: &str = "sh = 'sh'\n";

#[test]
fn a_shell_script_is_off_until_the_book_names_an_interpreter() {
    Book::new(&block("sh-run", "echo hello"))
        .run_chapter()
        .fails(&["sh blocks are off", "sh = \"sh\""]);
    Book::new(&block("bash-run", "echo hello"))
        .with(SH)
        .run_chapter()
        .fails(&["did you mean `sh-run`?"]);
    let plain =
        ["sh", "shell", "bash", "sh,ignore", "shell-session"].map(|info| block(info, "exit 1"));
    assert_eq!(Book::new(&plain.concat()).run_chapter().succeeds().json()["blocks"], json!([]));
}

#[test]
fn it_has_pipelines_statuses_and_the_first_shell_on_a_copy() {
    let script = "echo 'INSERT INTO t VALUES (2); SELEC;' | sqlite3 -bail main.db\necho $?\nsqlite3 -version | cut -c1-4\npwd";
    let chapter = [
        block("sql-run name=own", "CREATE TABLE t(n);"),
        block("sh-run name=left", script),
        "{{#sql from=own SELECT count(*) FROM t}} {{#sql from=left SELECT count(*) FROM t}}\n\n"
            .into(),
        block("sh-run", "echo '<b>no database</b>'"),
    ];
    let Some(book) = versions::book(&["3.32", "3.45"], &chapter.concat()) else { return };
    let book = book.with(&format!("{SH}shells = ['sqlite3-3.32', 'sqlite3-3.45']")).blessed();
    let json = book.run_chapter().succeeds().json();
    let run = &json["blocks"][1]["runs"][0];
    assert_eq!(
        run["steps"][0]["text"],
        "Error: near line 1: near \"SELEC\": syntax error\n1\n3.32\n.\n"
    );
    assert_eq!((&json["blocks"][1]["kind"], &run["sqlite"]), (&json!("sh"), &json!("3.32.3")));
    assert_eq!(
        (&json["values"][0]["value"], &json["values"][1]["value"]),
        (&json!("0"), &json!("1"))
    );
    let page = book.html();
    assert_has(&page, &["language-bash", ">SQLite 3.32.3<", "&lt;b&gt;no database"]);
    assert_eq!(page.matches("sqlite-stamp").count(), 2);

    for (settings, is_excused) in [
        (format!("{SH}shells = ['./gone']\noptional-engines = ['shells']"), true),
        (format!("{SH}shells = ['./gone']"), false),
        ("sh = './gone'".into(), false),
    ] {
        book.write("book.toml", format!("[preprocessor.sqlite]\n{settings}"));
        book.run("check").exits((!is_excused).into());
        assert_has(&book.html(), &["SELEC\": syntax error", "was not available"]);
        assert_lacks(&book.html(), &["./gone"]);
    }
}

#[test]
fn it_is_limited_and_checked_as_python_is() {
    for (script, code) in [
        ("echo a; exit 3", "EXIT"),
        ("kill -9 $$", "EXIT"),
        ("sleep 600 & sleep 600", "TIME_LIMIT"),
        ("yes", "VALUE_LIMIT"),
    ] {
        let settings = format!("{SH}max-seconds = 1");
        Book::new(&block("sh-run", script))
            .with(&settings)
            .run_chapter()
            .fails(&[code, "chapter.md:1"]);
        Book::new(&block(&format!("sh-run error={code}"), script))
            .with(&settings)
            .run_chapter()
            .succeeds();
    }
    Book::new(&block("sh-run", "echo the reason >&2; false"))
        .with(SH)
        .run("bless")
        .fails(&["the end of its output:\n\n  the reason"]);
    let book = Book::new(&block("sh-run", "echo $$")).with(SH).blessed();
    book.run("check").fails(&["the output of this block has changed"]);
    let book = Book::new(&block("sh-run engine=sqlite|mysql", "true")).with(SH);
    book.run_chapter().fails(&["runs on one engine"]);
}
