//! The command line, the settings, and mdBook's protocol.

use serde_json::json;

use crate::support::{Book, SNAPSHOT, assert_expected, assert_has, assert_lacks, block};

#[test]
fn install_adds_the_table_once_and_keeps_the_rest() {
    let watch = "[build]\nextra-watch-dirs = [\"sql-snapshots\"]\n\n";
    let table = format!("{watch}[preprocessor.sqlite]\nafter = [\"links\"]\n");
    let files = [
        (
            "# mine\n[book]\ntitle = 'T' # why\n# last\n".to_owned(),
            format!("# mine\n[book]\ntitle = 'T' # why\n# last\n\n{table}"),
        ),
        (
            "\u{feff}[book]\r\ntitle = 'T'".into(),
            format!("\u{feff}[book]\ntitle = 'T'\n\n{table}").replace('\n', "\r\n"),
        ),
        (
            "[preprocessor.x]\n\n[output.html]\n".into(),
            format!("[preprocessor.x]\n\n[output.html]\n\n{table}"),
        ),
        (
            "[book]\n\n# ours\n[preprocessor.sqlite]\nafter = ['x']\n".into(),
            format!("[book]\n\n{watch}# ours\n[preprocessor.sqlite]\nafter = ['x', \"links\"]\n"),
        ),
    ];
    for (before, after) in files {
        let book = Book::new("");
        book.write("book.toml", before);
        for _ in 0..2 {
            book.run("install").succeeds();
            assert_eq!(book.read("book.toml"), after);
        }
    }
}

#[test]
fn a_wrong_call_exits_with_2_and_a_book_at_fault_with_1() {
    let book = Book::new(&block("sql-run", "SELECT oops;"));
    for arguments in [
        "frobnicate",
        "check nowhere",
        "run nothing.md",
        "run src/chapter.md --format xml",
        "check --chapter nothing.md",
        "",
    ] {
        assert!(!book.run(arguments).exits(2).stderr.is_empty());
    }
    assert_has(
        &book.run("run src/chapter.md").exits(1).stdout,
        &["Error: no such column: oops (SQLITE_ERROR)"],
    );
    book.write("book.toml", "[book]\n").run("check").fails(&["mdbook-sqlite install"]);
}

#[test]
fn version_names_sqlite_and_help_has_examples() {
    let book = Book::new("");
    assert_has(
        &book.run("--version").succeeds().stdout,
        &[&format!("(SQLite {})", rusqlite::version())],
    );
    assert_has(&book.run("--help").succeeds().stdout, &["Examples:", "mdbook-sqlite bless"]);
}

#[test]
fn only_xgettext_is_declined() {
    let book = Book::new("");
    assert_eq!(
        ["html", "anything", "xgettext"]
            .map(|renderer| book.run(&format!("supports {renderer}")).code),
        [Some(0), Some(0), Some(1)]
    );
}

#[test]
fn mdbook_0_4s_shape_works_and_unknown_keys_survive() {
    let book = Book::new(&block("sql-run", "SELECT 1;"));
    let mut input = book.protocol_input("html", false, &["chapter.md"]);
    let draft = json!({ "Chapter": { "content": "", "path": null, "source_path": null, "sub_items": input[1]["items"], "future": 1 } });
    input[0]["mdbook_version"] = "0.4.52".into();
    input[1] =
        json!({ "sections": ["Separator", { "PartTitle": "P" }, draft], "__non_exhaustive": null });
    let mut output = book.finish(&mut book.command(""), &input.to_string()).succeeds().json();
    let content = &mut output["sections"][2]["Chapter"]["sub_items"][0]["Chapter"]["content"];
    assert_has(content.as_str().unwrap(), &["sqlite-table"]);
    *content = block("sql-run", "SELECT 1;").into();
    assert_eq!(output, input[1]);
}

#[test]
fn chapter_limits_check_and_bless_to_some_chapters() {
    let book = Book::new(&block("sql-run", "SELECT 1;"));
    book.write("src/SUMMARY.md", "- [A](chapter.md)\n- [B](b.md)\n")
        .write("src/b.md", block("sql-run", "SELECT oops;"));
    book.write("sql-snapshots/b.md.snap.toml", "format = 1\n");
    book.run("bless --chapter src/chapter.md").succeeds();
    assert!(book.path(SNAPSHOT).exists() && book.path("sql-snapshots/b.md.snap.toml").exists());
    book.run("check --chapter chapter.md").succeeds();
    book.run("check --chapter chapter.md --chapter b.md").fails(&["b.md:2:1"]);
}

#[test]
fn a_wrong_setting_is_an_error_at_its_line() {
    let settings = [
        ("snapshot = 'x'", "did you mean `snapshots`?"),
        ("max-seconds = 'ten'", "must be a positive number"),
        ("now = 'yesterday'", "must be a date"),
        ("snapshots = 'x/../src/snaps'", "source folder"),
        ("snapshots = 'book/snaps'", "build folder"),
    ];
    let mut said = String::new();
    for (setting, reason) in settings {
        said += &Book::new("")
            .with(&format!("optional = true\n{setting}"))
            .run("build")
            .fails(&["book.toml:3:", reason])
            .stderr;
    }
    assert_expected("diagnostics/settings.txt", &said);
}

#[test]
fn colour_is_for_terminals_and_annotations_are_for_actions() {
    let book = Book::new(&block("sql-run", "SELECT oops;"));
    assert_lacks(
        &book.finish(book.command("check").env("CI", "true").env("TERM", "xterm"), "").stderr,
        &["\u{1b}", "::error"],
    );
    assert_has(
        &book.finish(book.command("check").env("CLICOLOR_FORCE", "1"), "").stderr,
        &["\u{1b}["],
    );
    assert_lacks(
        &book
            .finish(book.command("check").env("CLICOLOR_FORCE", "1").env("NO_COLOR", "1"), "")
            .stderr,
        &["\u{1b}"],
    );
    let mut in_actions = book.command("check");
    in_actions.env("GITHUB_ACTIONS", "true").env("GITHUB_WORKSPACE", book.path(".."));
    book.finish(&mut in_actions, "")
        .fails(&["\n::error file=book/src/chapter.md,line=2,title=no such column%3A oops"]);
}

#[test]
fn a_book_toml_from_mdbook_0_4_works_and_keeps_its_html_settings() {
    let book = Book::new(&block("sql-run", "SELECT 1;")).with(
        "[book]\nmultilingual = false\n[output.html]\ncopy-fonts = true\ncurly-quotes = true\n\
         default-theme = 'ayu'\ngit-repository-url = 'https://example.com'\n\
         git-repository-icon = 'fa-github'\ngoogle-analytics = 'x'",
    );
    for arguments in ["bless", "check", "run src/chapter.md"] {
        book.run(arguments).succeeds();
    }
    let ran = book.run("build").succeeds();
    assert_has(&ran.stderr, &["`output.html.google-analytics` in book.toml is ignored"]);
    assert_has(&book.read("book/chapter.html"), &["class=\"ayu", "https://example.com"]);
    book.with("[book]\ntitle = 7").run("check").fails(&["book.toml", "title"]);
}

#[test]
fn check_creates_no_missing_chapter() {
    let book = Book::new("");
    book.write("src/SUMMARY.md", "- [Gone](gone.md)\n").run("check").fails(&["gone.md"]);
    assert!(!book.path("src/gone.md").exists());
}
