//! Runs the SQL in an mdBook on real SQLite, and fails the build when an output changes.

// The build with every driver is the one that finds unused code.
#![cfg_attr(not(all(postgres, mysql)), allow(dead_code, unused_imports))]

mod adopt;
mod book;
mod cache;
mod chapter;
mod cli;
mod document;
mod engine;
mod fingerprint;
mod guidance;
mod inputs;
mod limits;
mod markdown;
mod mdbook;
mod problem;
mod process;
mod reader;
mod render;
mod run;
mod script;
mod settings;
mod snapshot;
mod transcript;

fn main() -> std::process::ExitCode {
    cli::main()
}
