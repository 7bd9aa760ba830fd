//! Runs the SQL in an mdBook on real SQLite, and fails the build when an output changes.
//!
//! Data flows one way: Markdown → script → transcript → snapshot and page.

#[cfg(not(unix))]
compile_error!("mdbook-sqlite needs POSIX locks and signals; on Windows, use WSL");

mod book;
mod cli;
mod engine;
mod fingerprint;
mod inputs;
mod limits;
mod problem;
mod process;
mod render;
mod run;
mod script;
mod snapshot;
mod transcript;

fn main() -> std::process::ExitCode {
    cli::main()
}
