//! Compiles SQLite with the options of the `sqlite3` shell from sqlite.org.
//!
//! `libsqlite3-sys` fixes its own options, and nothing but a build script reaches a crate that is
//! being installed. So its source is compiled again here, and linked whole, which leaves the linker
//! no symbol to take from the other copy.

use std::env;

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
    println!("cargo::rerun-if-changed=src/build.rs\ncargo::rerun-if-changed=src/sqlite.c");
    compile_sqlite();
    choose_servers();
    if env::var_os("CARGO_CFG_WINDOWS").is_some() {
        enlarge_stack();
    }
}

/// Deeply nested SQL needs the stack that it has on Unix.
fn enlarge_stack() {
    let is_msvc = env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|linker| linker == "msvc");
    let option = if is_msvc { "/STACK:" } else { "-Wl,--stack," };
    println!("cargo::rustc-link-arg-bins={option}{}", 8 << 20);
}

fn compile_sqlite() {
    let folder = env::var("DEP_SQLITE3_INCLUDE").expect("libsqlite3-sys has its `bundled` feature");
    let mut build = cc::Build::new();
    build
        .file("src/sqlite.c")
        .include(folder)
        // A fused multiply-add would round differently on the processors that have one.
        .flag_if_supported("-ffp-contract=off")
        .flags(OPTIONS.map(|option| format!("-D{option}")))
        // Unoptimised SQLite would make the tests several times slower.
        .opt_level(if env::var("OPT_LEVEL").is_ok_and(|level| level == "0") { 1 } else { 2 })
        .debug(false)
        .warnings(false)
        .link_lib_modifier("+whole-archive")
        .compile("sqlite3_as_the_shell");
}

/// Sets `cfg(postgres)` and `cfg(mysql)` for the drivers that are built, and `cfg(servers)` for either.
fn choose_servers() {
    println!("cargo::rustc-check-cfg=cfg(postgres, mysql, servers)");
    let is_set = |name: &str| env::var_os(name.to_uppercase()).is_some();
    for server in ["postgres", "mysql"] {
        if is_set("CARGO_CFG_UNIX") && is_set(&format!("CARGO_FEATURE_{server}")) {
            println!("cargo::rustc-cfg={server}\ncargo::rustc-cfg=servers");
        }
    }
}
