//! The commands that the `sqlite3` shell adds to SQLite.

mod catalog;
pub mod commands;
mod databases;
pub mod dump;
mod import;
mod indent;
