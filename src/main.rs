//! Runs the SQL in an mdBook on real SQLite, and fails the build when an output changes.
//!
//! Data flows one way: Markdown → script → transcript → snapshot and page.

#[cfg(not(unix))]
compile_error!("mdbook-sqlite needs POSIX locks and signals; on Windows, use WSL");

mod book;
mod cli;
mod ffi;
mod inputs;
mod limits;
mod locks;
mod problem;
mod render;
mod run;
mod script;
mod snapshot;
mod transcript;
mod worker;

fn main() -> std::process::ExitCode {
    cli::main()
}
