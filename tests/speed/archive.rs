//! The static program that `.ci/release` puts in the archive for Linux, against this build.

use std::process::Command;

use crate::books::{Book, OTHER_PROGRAM, output_of};
use crate::{report, run, searches, side_by_side};

const ARCHIVE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/target/dist/mdbook-sqlite-x86_64-unknown-linux-gnu-v",
    env!("CARGO_PKG_VERSION"),
    ".tar.gz"
);

pub fn compare() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    output_of(
        Command::new("tar").args(["-xzf", ARCHIVE, "--strip-components=1"]).current_dir(folder),
    );
    let rows: String =
        (0..300_000).map(|n| format!("INSERT INTO t VALUES({n},'row');\n")).collect();
    std::fs::write(
        folder.join("dump.sql"),
        format!("BEGIN;\nCREATE TABLE t(n, s);\n{rows}COMMIT;\n"),
    )
    .unwrap();
    let book = Book::of_blocks(1000, 10, 1);
    let works: [(&str, &dyn Fn()); 4] = [
        ("1,000 chapters", &|| book.preprocess()),
        ("4 x 4 orders", &|| _ = searches::ours(folder, 4, 63_063_000)),
        ("Power cuts", &|| _ = run(folder, "sql-race crash=power", searches::TRANSFER)),
        ("300,000 INSERTs", &|| _ = run(folder, "sql-run", ".read dump.sql")),
    ];
    for (what, work) in works {
        let with_archive = || {
            *OTHER_PROGRAM.lock().unwrap() = Some(folder.join("mdbook-sqlite"));
            work();
            *OTHER_PROGRAM.lock().unwrap() = None;
        };
        let what = format!("{what}: this build, the static one");
        report(&what, side_by_side(work, with_archive), "at most 1.1", |ratio| ratio <= 1.1);
    }
}
