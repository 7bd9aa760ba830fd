//! What SQL cannot do to the machine.

use serde_json::json;

use crate::support::{Book, ENDLESS, assert_expected, block, each, steps};

#[test]
fn sql_cannot_reach_a_file_outside_its_folder() {
    let book = Book::new("");
    let outside = book.path("outside.db").display().to_string().replace('\\', "/");
    let attempts = [
        format!("ATTACH '{outside}' AS a;"),
        format!("ATTACH 'file:{outside}?mode=rwc' AS a;"),
        format!("ATTACH 'file:{outside}?vfs=unix' AS a;"),
        format!("ATTACH 'file:{}' AS a;", outside.replace('/', "%2f")),
        format!("VACUUM INTO '{outside}';"),
        format!("VACUUM INTO 'file:{outside}?vfs=unix-none';"),
        "ATTACH '../../../book/outside.db' AS a;".into(),
        "ATTACH './../sibling.db' AS a;".into(),
        format!("PRAGMA temp_store_directory = '{}';", book.path("").display()),
        "SELECT load_extension('libm');".into(),
        "SELECT fts3_tokenizer('simple');".into(),
    ];
    book.write(crate::support::CHAPTER, block("sql-run error", &attempts.join("\n")));
    let steps = book.steps();
    let reasons = steps.iter().map(|step| {
        format!("{}\n", step["error"])
            .replace(&outside.replace('/', "%2f"), "[OUTSIDE]")
            .replace(&outside, "[OUTSIDE]")
    });
    assert_expected("diagnostics/confinement.txt", &reasons.collect::<String>());
    assert!(!book.path("outside.db").exists());
}

#[test]
fn relative_names_work_and_no_scratch_path_shows() {
    let steps = steps(&block(
        "sql-run",
        "CREATE TABLE t(n); VACUUM INTO 'copy.db'; ATTACH './copy.db' AS c; PRAGMA database_list;",
    ));
    assert_eq!(steps[3]["rows"], json!([["0", "main", "main.db"], ["2", "c", "copy.db"]]));
}

#[test]
fn each_limit_refuses_at_its_line_and_names_its_setting() {
    let big = "SELECT zeroblob(100000) || value AS v FROM generate_series(1, 500)";
    let limits = [
        ("max-seconds = 0.2", "sql-run error", ENDLESS.to_owned()),
        ("max-seconds = 0.2", "sql-race explore", format!("A: {ENDLESS}")),
        ("max-seconds = 0.2", "sql-bench", format!("A: .repeat 2 {ENDLESS}")),
        ("max-memory-mb = 8", "sql-run error", "SELECT length(hex(zeroblob(9000000)));".into()),
        ("max-memory-mb = 8", "sql-run error", "SELECT length(randomblob(9000000));".into()),
        (
            "max-memory-mb = 1",
            "sql-run error",
            "SELECT median(value) FROM generate_series(1);".into(),
        ),
        (
            "max-memory-mb = 1",
            "sql-run error rows=9999999999",
            "SELECT * FROM generate_series(1);".into(),
        ),
        ("max-disk-mb = 2", "sql-run error", format!("CREATE TABLE t AS {big};")),
        ("max-disk-mb = 2", "sql-run error", format!("CREATE TEMP TABLE t AS {big};")),
        ("max-value-bytes = 10", "sql-run error", "SELECT 'eleven long';".into()),
        ("max-clients = 1", "sql-race", "A: SELECT 1;\nB: SELECT 2;".into()),
    ];
    let mut said = String::new();
    for (setting, info, body) in limits {
        let line = if setting.starts_with("max-clients") { 3 } else { 2 };
        let named = format!("`{}", setting.replace(" =", "` ="));
        said += &Book::new(&block(info, &body))
            .with(setting)
            .run_chapter()
            .fails(&[&format!("chapter.md:{line}:"), &named])
            .stderr;
    }
    assert_expected("diagnostics/limits.txt", &said);
}

#[test]
fn the_disk_limit_counts_all_files_together() {
    let file =
        |n| format!("ATTACH '{n}.db' AS d{n}; CREATE TABLE d{n}.t AS SELECT zeroblob(900000);\n");
    Book::new(&block("sql-run", &(0..4).map(file).collect::<String>()))
        .with("max-disk-mb = 2")
        .run_chapter()
        .fails(&["max-disk-mb"]);
}

#[test]
fn a_file_that_reads_itself_stops_at_the_depth_limit() {
    let book = Book::new(&block("sql-run", ".read loop.sql"));
    book.write("src/loop.sql", ".read loop.sql\n.read loop.sql\n").run_chapter().fails(&[
        "loop.sql:1:",
        "`max-read-depth` = 16",
        "found 1 problem",
    ]);
}

#[test]
fn a_limit_can_be_declared_by_name_and_the_chapter_goes_on() {
    let chapter = block(
        "sql-run error=MEMORY_LIMIT",
        "CREATE TABLE t AS SELECT 1 n; SELECT zeroblob(900000000);",
    ) + &block("sql-run", "SELECT n FROM t;");
    assert_eq!(each(&steps(&chapter), "rows"), json!([[["1"]]]));
}

#[test]
fn a_heap_pragma_does_not_outlive_its_connection() {
    let chapter = block("sql-run", "PRAGMA hard_heap_limit = 500000;")
        + &block("sql-run fresh", "SELECT length(hex(zeroblob(900000)));");
    assert_eq!(each(&steps(&chapter), "rows"), json!([[["1800000"]]]));
}

#[test]
#[cfg(target_os = "linux")]
fn big_results_fit_in_a_small_address_space() {
    let script = "SELECT value, zeroblob(3000) FROM generate_series(1, 200000);\nSELECT zeroblob(999999999);";
    let book = Book::new(&block("sql-run rows=1 error=MEMORY_LIMIT", script))
        .with("jobs = 1\nmax-seconds = 600");
    let mut cramped = book.program("sh");
    cramped.args([
        "-c",
        "ulimit -v 500000; exec \"$0\" run src/chapter.md",
        crate::support::PROGRAM,
    ]);
    let ran = book.finish(&mut cramped, "").succeeds();
    assert!(ran.stdout.contains("and 199999 more rows"));
    crate::support::assert_lacks(&ran.stdout, &["died"]);
}
