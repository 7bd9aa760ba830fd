//! Compiles SQLite with the options of the `sqlite3` shell from sqlite.org.
//!
//! `libsqlite3-sys` fixes its own options, and nothing but a build script reaches a crate that is
//! being installed. So its source is compiled again here, and linked whole, which leaves the linker
//! no symbol to take from the other copy.

use std::env;
use std::path::Path;

const OPTIONS: [&str; 20] = [
    "HAVE_ISNAN",
    "HAVE_USLEEP",
    "SQLITE_DQS=0",
    "SQLITE_ENABLE_BYTECODE_VTAB",
    "SQLITE_ENABLE_COLUMN_METADATA",
    "SQLITE_ENABLE_DBPAGE_VTAB",
    "SQLITE_ENABLE_DBSTAT_VTAB",
    "SQLITE_ENABLE_EXPLAIN_COMMENTS",
    "SQLITE_ENABLE_FTS3_PARENTHESIS",
    "SQLITE_ENABLE_FTS4",
    "SQLITE_ENABLE_FTS5",
    "SQLITE_ENABLE_MATH_FUNCTIONS",
    "SQLITE_ENABLE_OFFSET_SQL_FUNC",
    "SQLITE_ENABLE_PERCENTILE",
    "SQLITE_ENABLE_RTREE",
    "SQLITE_ENABLE_STMTVTAB",
    "SQLITE_ENABLE_UNKNOWN_SQL_FUNCTION",
    "SQLITE_STRICT_SUBTYPE=1",
    "SQLITE_THREADSAFE=1",
    "SQLITE_USE_URI",
];

fn main() {
    let folder = env::var("DEP_SQLITE3_INCLUDE").expect("libsqlite3-sys has its `bundled` feature");
    let mut build = cc::Build::new();
    build
        .file(Path::new(&folder).join("sqlite3.c"))
        .flags(OPTIONS.map(|option| format!("-D{option}")))
        // Unoptimised SQLite would make the tests several times slower.
        .opt_level(if env::var("OPT_LEVEL").is_ok_and(|level| level == "0") { 1 } else { 2 })
        .debug(false)
        .warnings(false)
        .link_lib_modifier("+whole-archive")
        .compile("sqlite3_as_the_shell");
    println!("cargo::rerun-if-changed=src/build.rs");
}
