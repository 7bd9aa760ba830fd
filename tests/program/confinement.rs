//! What a book cannot read, and what its values cannot do to a log or a link.

use serde_json::json;

use crate::support::{Book, assert_has, assert_lacks, block};

#[test]
fn files_outside_the_book_are_read_only_from_input_dirs() {
    let commands =
        [".read ../../outside/f", ".import ../../outside/f t", ".read link", ".import link t"];
    for command in commands.into_iter().filter(|command| cfg!(unix) || !command.contains("link")) {
        let book = Book::new(&block("sql-run", command));
        book.write("../outside/f", "SELECT 'secret'");
        #[cfg(unix)]
        book.link("src/link", "../../outside/f");
        let ran = book.run_chapter().fails(&["chapter.md:2:", "`input-dirs`"]);
        assert_lacks(&(ran.stdout + &ran.stderr), &["secret"]);
        book.with("input-dirs = ['../outside']").run_chapter().succeeds();
    }
}

#[test]
fn a_lone_chapter_reads_only_its_own_folder() {
    let book = Book::new(&block("sql-run", ".read ../f.sql"));
    book.write("f.sql", "SELECT 1;").run_chapter().succeeds();
    std::fs::remove_file(book.path("book.toml")).unwrap();
    book.run_chapter().fails(&["outside the book's folder"]);
}

#[test]
fn nothing_in_a_log_is_a_command_to_the_runner() {
    let values = "SELECT '::warning::x' AS \"::a::\", '##[warning]y';\n.print ::warning::z";
    let book = Book::new(
        &(block("sql-run", values) + &block("sql-run", "SELECT * FROM \"\n::b::##[c]\";")),
    );
    for arguments in ["check", "run src/chapter.md", "run src/chapter.md --format json"] {
        let ran = book.finish(book.command(arguments).env("GITHUB_ACTIONS", "true"), "").exits(1);
        let log = ran.stdout + &ran.stderr;
        assert_has(&log, &["warning"]);
        assert_lacks(&log, &["##["]);
        let mut commands = log.lines().filter(|line| line.trim_start().starts_with("::"));
        assert!(commands.all(|line| line.starts_with("::error file=")), "{log}");
    }
    let rows = &book.run_chapter().json()["blocks"][0]["runs"][0]["steps"][0]["rows"];
    assert_eq!(*rows, json!([["::warning::x", "##[warning]y"]]));
}

#[test]
fn a_value_stands_only_where_it_is_text() {
    let value = "{{#sql SELECT 'javascript:alert(1)'}}";
    for place in [
        "[x](@)",
        "![x](<@>)",
        "[x]\n\n[x]: @",
        "<https:@>",
        "A <a href=\"@\">x</a>",
        "<div title='>' onclick=\"@\">\n</div>",
        "<script>\n@\n</script>",
        "A <script>@</script>",
    ] {
        Book::new(&place.replace('@', value)).run("build").fails(&["cannot be used in a URL"]);
    }
    let html = Book::new(&format!("[{value}](x.html) <b>{value}</b>")).html();
    assert_has(&html, &["<a href=\"x.html\">javascript:alert(1)</a> <b>javascript:alert(1)</b>"]);
}
