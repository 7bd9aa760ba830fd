//! Large files of the author's.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use crate::books::{output_of, program};
use crate::{report, report_peak, run, side_by_side};

/// About 50 MB.
const LARGE: &str = "CREATE TABLE t(id INTEGER PRIMARY KEY, pad); WITH RECURSIVE n(i) AS \
    (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 100000) INSERT INTO t SELECT i, zeroblob(480) FROM n;";

pub fn dump() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    let rows: String =
        (0..1_000_000).map(|n| format!("INSERT INTO t VALUES({n},'row');\n")).collect();
    fs::write(
        path("dump.sql"),
        format!(
            "PRAGMA foreign_keys=OFF;\nBEGIN TRANSACTION;\nCREATE TABLE t(n, s);\n{rows}COMMIT;\n"
        ),
    )
    .unwrap();
    let ours = || {
        assert_eq!(
            run(folder.path(), "sql-run", ".read dump.sql\nSELECT count(*) FROM t;")["steps"][5]["rows"]
                [0][0],
            "1000000"
        )
    };
    let shell = || {
        output_of(Command::new("sqlite3").args(["main.db", ".read dump.sql"]).current_dir(&folder));
        fs::remove_file(path("main.db")).unwrap();
    };
    report(
        "A dump of a million INSERTs: the shell, ours",
        side_by_side(shell, ours),
        "at most 1.5",
        |ratio| ratio <= 1.5,
    );
    report_peak("Largest process, that dump", folder.path(), 100);

    fs::write(path("chapter.md"), "```sql-run\n.import wide.csv t\n```\n").unwrap();
    fs::write(path("wide.csv"), ",".repeat(20_000_000)).unwrap();
    report_peak("Largest process, a CSV line of 20 MB", folder.path(), 100);
    fs::File::create(path("wide.csv")).unwrap().set_len(2 << 30).unwrap();
    report_peak("Largest process, refusing a file of 2 GB", folder.path(), 100);
}

fn book_on_sample(root: &Path, chapters: &[String]) {
    fs::create_dir_all(root.join("src")).unwrap();
    fs::write(
        root.join("book.toml"),
        "[preprocessor.sqlite]\nfrom = 'big'\ndatabases.big = 'big.db'",
    )
    .unwrap();
    output_of(Command::new("sqlite3").arg(root.join("big.db")).arg(LARGE));
    let entry = |(n, text): (usize, &String)| {
        fs::write(root.join(format!("src/{n}.md")), text).unwrap();
        format!("- [{n}]({n}.md)\n")
    };
    fs::write(
        root.join("src/SUMMARY.md"),
        chapters.iter().enumerate().map(entry).collect::<String>(),
    )
    .unwrap();
    output_of(program().arg("bless").arg(root));
}

pub fn sample() {
    let [one, many] = [1, 100].map(|count| {
        let folder = tempfile::tempdir().unwrap();
        book_on_sample(
            folder.path(),
            &vec!["```sql-run\nSELECT length(pad) FROM t WHERE id = 777;\n```\n".into(); count],
        );
        move || _ = output_of(program().arg("check").arg(folder.path()))
    });
    report(
        "Reading a 50 MB sample: 1 chapter, 100",
        side_by_side(one, many),
        "at most 3",
        |ratio| ratio <= 3.0,
    );
}

pub fn copies() {
    let (folder, scratch) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let pair = |n| {
        format!(
            "```sql-run name=n{n}\nDELETE FROM t WHERE id = {n};\n```\n\n```sql-run from=n{n}\nSELECT 1;\n```\n\n"
        )
    };
    book_on_sample(folder.path(), &[(1..=30).map(pair).collect()]);
    let is_over = AtomicBool::new(false);
    let used = || {
        walkdir::WalkDir::new(&scratch)
            .into_iter()
            // A copy that has not been written has its length, but takes no room.
            .filter_map(|entry| Some(entry.ok()?.metadata().ok()?.blocks() * 512))
            .sum::<u64>()
    };
    let peak = std::thread::scope(|threads| {
        let watcher = threads.spawn(|| {
            let sizes = std::iter::repeat_with(used)
                .inspect(|_| std::thread::sleep(Duration::from_millis(2)));
            sizes.take_while(|_| !is_over.load(Relaxed)).max().unwrap()
        });
        output_of(program().arg("check").arg(folder.path()).env("TMPDIR", scratch.path()));
        is_over.store(true, Relaxed);
        watcher.join().unwrap()
    });
    println!("{:<52}{:>9} MB", "Scratch files, 30 names on a 50 MB database", peak >> 20);
}
