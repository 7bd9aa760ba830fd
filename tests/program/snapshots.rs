//! What a snapshot covers, and how it is stored.

use crate::support::{Book, CHAPTER, SNAPSHOT, assert_has, assert_lacks, block, repository};

/// Fails if anything that goes into a stored snapshot changes. Never bless that folder again: a new
/// format needs a new folder, and a migration that lets this one pass.
#[test]
fn snapshots_of_format_1_still_hold() {
    let book = Book::new("");
    for path in [CHAPTER, SNAPSHOT] {
        book.write(path, std::fs::read(repository("tests/format-1").join(path)).unwrap());
    }
    assert_has(&book.run("check").succeeds().stderr, &["checked 12 outputs"]);
    let stored = book.read(SNAPSHOT);
    book.run("build").succeeds();
    assert_eq!(book.read(SNAPSHOT), stored);
    for (old, new) in [("\n1 of 10 orders", "\n2 of 10 orders"), (":n = 2", ":n = 7")] {
        book.edit(SNAPSHOT, old, new).run("check").fails(&["has changed"]);
        book.write(SNAPSHOT, &stored);
    }
    let ran = book.run("bless").succeeds();
    assert_lacks(&ran.stderr, &["note:"]);
    let (old, new): (toml::Table, toml::Table) =
        (stored.parse().unwrap(), book.read(SNAPSHOT).parse().unwrap());
    let kept = |file: &toml::Table| {
        file["entry"]
            .as_array()
            .unwrap()
            .iter()
            .map(|entry| (entry["id"].clone(), entry.get("measured").cloned()))
            .collect::<Vec<_>>()
    };
    assert_eq!((new["format"].as_integer(), kept(&new)), (Some(3), kept(&old)));
    book.run("check").succeeds();
}

#[test]
fn prose_line_ends_and_language_change_no_snapshot() {
    let random = block("sql-run", "SELECT random();");
    let book = Book::new(&format!(
        "{random}{random}{}",
        block("sql-race", "A: BEGIN IMMEDIATE;\nB: BEGIN IMMEDIATE;")
    ))
    .blessed();
    let snapshot = book.read(SNAPSHOT);
    assert_lacks(&snapshot, &[rusqlite::version(), "/tmp"]);
    let chapter = format!(
        "\u{feff}# New\n\n{}",
        book.read(CHAPTER).replace(";\n", ";  \n").replace("\n\n", "\n\nProse.\n\n")
    );
    book.write(CHAPTER, chapter.replace('\n', "\r\n"))
        .write(SNAPSHOT, format!("\u{feff}{}", snapshot.replace('\n', "\r\n")));
    let book = book.with("[book]\nlanguage = 'es'");
    book.run("check").succeeds();
    assert_has(&book.run("bless").succeeds().stderr, &["changed 0 snapshot files"]);
}

#[test]
fn every_cell_counts_with_its_type() {
    let changes = [
        ("sql-run", "1", "'1'"),
        ("sql-run", "NULL", "'NULL'"),
        ("sql-run", "'a'", "x'61'"),
        ("sql-run", "'a'", "'a '"),
        ("sql-run", "char(10)", "'\\n'"),
        ("sql-run", "CAST(x'fe' AS TEXT)", "CAST(x'ff' AS TEXT)"),
        ("sql-run hide", "1", "1.0"),
        ("sql-run rows=0", "1", "'1'"),
    ];
    for ((info, old, new), mode) in
        changes.into_iter().flat_map(|change| [(change, "box"), (change, "list")])
    {
        let book = Book::new(&block(info, &format!(".mode {mode}\n.read data.sql")));
        book.write("src/data.sql", format!("SELECT {old} AS v;"));
        book.blessed()
            .write("src/data.sql", format!("SELECT {new} AS v;"))
            .run("check")
            .fails(&["has changed"]);
    }
}

#[test]
fn bless_writes_nothing_if_any_block_fails() {
    let book = Book::new(&block("sql-run", "SELECT 1;"));
    book.write("src/SUMMARY.md", "- [A](chapter.md)\n- [B](b.md)\n")
        .write("src/b.md", block("sql-run", "SELECT oops;"));
    book.run("bless").fails(&["no snapshot was changed"]);
    assert!(!book.path("sql-snapshots").exists());
}

#[test]
fn a_damaged_snapshot_names_its_file_and_bless_mends_it() {
    let book = Book::new(&block("sql-run", "SELECT 1;")).blessed();
    let whole = book.read(SNAPSHOT);
    let conflict =
        whole.replace("> SELECT 1;\n", "<<<<<<< HEAD\n> SELECT 1;\n=======\n>>>>>>> theirs\n");
    for (damaged, reason) in [
        (conflict, "snap.toml:8:1"),
        (whole[..whole.len() - 9].into(), "cannot be read"),
        (String::new(), "cannot be read"),
    ] {
        book.write(SNAPSHOT, damaged).run("build").fails(&[
            SNAPSHOT,
            reason,
            "mdbook-sqlite bless",
            "found 1 problem",
        ]);
        book.run("bless").succeeds();
        assert_eq!(book.read(SNAPSHOT), whole);
    }
}

#[test]
fn a_snapshot_from_a_later_release_is_never_overwritten() {
    let book = Book::new(&block("sql-run", "SELECT 1;"));
    book.write(SNAPSHOT, "format = 4\nentry = 'anything'\n")
        .run("bless")
        .fails(&["format 4", "upgrade"]);
    assert_eq!(book.read(SNAPSHOT), "format = 4\nentry = 'anything'\n");
}

#[test]
fn bless_leaves_other_peoples_files_alone() {
    let book = Book::new("No blocks.");
    book.write("sql-snapshots/notes.toml", "mine").run("bless").succeeds();
    assert_eq!(book.read("sql-snapshots/notes.toml"), "mine");
    assert!(!book.path(SNAPSHOT).exists());
}

#[cfg(unix)]
#[test]
fn a_write_that_fails_leaves_the_old_snapshot_whole() {
    let book = Book::new(&block("sql-run", "SELECT 1;")).blessed();
    let old = book.read(SNAPSHOT);
    book.write(CHAPTER, block("sql-run", &"SELECT hex(zeroblob(400));".repeat(20)));
    let mut cramped = book.program("sh");
    cramped.args(["-c", "trap '' XFSZ; ulimit -f 4; exec \"$0\" bless", crate::support::PROGRAM]);
    book.finish(&mut cramped, "").fails(&[SNAPSHOT, "free some disk space"]);
    assert_eq!(book.read(SNAPSHOT), old);
    assert_eq!(std::fs::read_dir(book.path("sql-snapshots")).unwrap().count(), 1);
}

#[test]
fn bless_deletes_only_what_this_book_wrote() {
    let book = Book::new(&block("sql-run", "SELECT 1;")).blessed();
    let own = book.read(SNAPSHOT);
    let others = [
        ("other-tool", "[snapshot]\nvalue = 1\n".to_owned()),
        ("newer.md", own.replace("format = 3", "format = 4")),
        ("older.md", own.replace("format = 3", "format = 1")),
        ("inner/nested.md", own.replace("../src", "../../inner/src")),
    ]
    .map(|(name, text)| (format!("sql-snapshots/{name}.snap.toml"), text));
    others.iter().for_each(|(path, text)| _ = book.write(path, text));
    book.write("sql-snapshots/gone.md.snap.toml", &own)
        .write("sql-snapshots/.mdbook-sqlite-x/0", "");
    book.run("bless").succeeds();
    others.iter().for_each(|(path, text)| assert_eq!(book.read(path), *text));
    assert_eq!(std::fs::read_dir(book.path("sql-snapshots")).unwrap().count(), 1 + others.len());
    book.run("check").succeeds();
    book.write(CHAPTER, "No blocks.")
        .write(SNAPSHOT, &others[0].1)
        .run("bless")
        .fails(&["is not a snapshot"]);
}

#[test]
fn a_translation_that_shares_the_folder_changes_nothing_in_it() {
    let (first, second) = (block("sql-run", "SELECT 1;"), block("sql-run", "SELECT 2;"));
    let book = Book::new(&format!("{first}{second}"));
    book.write("src/SUMMARY.md", "- [A](chapter.md)\n- [B](b.md)\n").write("src/b.md", &first);
    let book = book.blessed();
    let recorded = book.read(SNAPSHOT);
    book.write("es/book.toml", "[preprocessor.sqlite]\nsnapshots = '../sql-snapshots'")
        .write("es/src/SUMMARY.md", "- [A](chapter.md)\n")
        .write("es/src/chapter.md", &first);
    book.run("bless es").succeeds();
    book.edit("es/src/chapter.md", "1", "3")
        .run("bless es")
        .fails(&["belongs to the book in `src`"]);
    assert_eq!(book.read(SNAPSHOT), recorded);
    book.run("check").succeeds();
}

/// Never bless a released format's folder again. Its recordings must still draw their pages too.
#[test]
fn snapshots_of_formats_2_and_3_hold_and_draw_their_pages() {
    let pages = ["tests/format-2", "tests/format-3"].map(|folder| {
        let book = Book::new("");
        book.write(CHAPTER, std::fs::read(repository("tests/format-2").join(CHAPTER)).unwrap());
        book.write(SNAPSHOT, std::fs::read(repository(folder).join(SNAPSHOT)).unwrap());
        let book = book.with(
            "postgres = './absent'\nmysql = './absent'\noptional-engines = ['postgres', 'mysql']",
        );
        assert_has(&book.run("check").succeeds().stderr, &["checked 21 outputs"]);
        let (stored, page) = (book.read(SNAPSHOT), book.html());
        assert_has(&page, &["deadlock detected", "Duplicate entry", "PostgreSQL 18."]);
        for (old, new) in [
            ("Digest of their choices: ", "Digest of their choices: 0"),
            ("→ [0, 1]", "→ [1]"),
            ("with the widths", "with"),
        ] {
            book.edit(SNAPSHOT, old, new).run("check").fails(&["has changed"]);
            book.write(SNAPSHOT, &stored);
        }
        assert_lacks(&book.run("bless").succeeds().stderr, &["has changed", "no snapshot"]);
        assert_eq!(book.read(SNAPSHOT) == stored, folder.ends_with('3'));
        assert_has(&book.read(SNAPSHOT), &["format = 3"]);
        assert_eq!(book.html(), page);
        page
    });
    // Format 2 has none of a server's counts and details, and lacks nothing else.
    let added = ["UPDATE 1", "Query OK, 2 rows affected", "DETAIL:  Key (id)=(1)"];
    assert_lacks(&pages[0], &added);
    assert_has(&pages[1], &added);
    let cells = |page: &str| {
        let cell =
            regex::Regex::new("(?s)<code.*?</code>|<td class=\"sqlite-number.*?</td>").unwrap();
        let cells: String = cell.find_iter(page).map(|found| found.as_str()).collect();
        // A count ends a listing, and the next statement starts another.
        cells.replace("</code><code class=\"sql\">", "\n")
    };
    assert_eq!(cells(&pages[0]), cells(&pages[1]));
}
