//! The bundled SQLite. A database is a scratch folder, and a connection is a worker process.

mod codes;
pub mod condition;
mod connection;
mod crash_site;
mod database;
mod ffi;
mod files;
mod handover;
mod locks;
mod originals;
mod protocol;
mod scratch_names;
pub mod worker;

pub use codes::CODES;
pub use crash_site::{CrashSite, Recovered};
pub use database::{Files, Sqlite};
pub use handover::HandedOver;
pub use protocol::ROLE;
pub use rusqlite::version;

const DEFAULT_FILE: &str = "main.db";
const PUBLISHED_FILE: &str = ".published.db";
