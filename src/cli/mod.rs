//! The command line, with one file for each subcommand.

mod adopt;
mod bless;
mod build;
mod check;
mod install;
mod preprocess;
mod run;
mod summary;
mod targets;

use std::fmt;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::engine::{program, shell, sqlite};
use crate::mdbook::project::{self, MANIFEST, Project};
use crate::process::janitor;
use crate::process::os::{self, Resolve};
use crate::render::escape;

const EXAMPLES: &str = "\
Examples:
  mdbook-sqlite install                     Set up the book in this folder
  mdbook-sqlite adopt                       See which pasted outputs are wrong
  mdbook-sqlite run src/locks.md            Print the output of one chapter's blocks
  mdbook-sqlite bless                       Record every output
  mdbook-sqlite check                       Fail if an output has changed (for CI)
  mdbook-sqlite check src/locks.md          Check one chapter
  mdbook-sqlite bless README.md docs        Write the output into Markdown outside a book

With no command, it acts as a preprocessor for mdBook, on standard input and output.

Exit status: 0 on success, 1 for a problem in the book, 2 for wrong arguments.";

/// Runs the SQL in an mdBook on real SQLite, and fails the build when an output changes.
#[derive(Parser)]
#[command(version = format!("{} (SQLite {})", env!("CARGO_PKG_VERSION"), sqlite::version()))]
#[command(after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Add the preprocessor to book.toml
    Install(BookFolder),
    /// Check the output pasted under plain SQL blocks and sessions, and convert them to blocks that run
    Adopt(adopt::Arguments),
    /// Build the book, with no need for mdBook to be installed
    Build(BookFolder),
    /// Run every block, and fail if an output differs from the recorded one
    Check(check::Selection),
    /// Run every block, show what changed, and record it
    Bless(bless::Arguments),
    /// Run one chapter and print the results, without using snapshots
    Run(run::Arguments),
    /// Tell mdBook whether a renderer is supported
    Supports { renderer: String },
}

#[derive(clap::Args)]
struct BookFolder {
    /// The folder that holds book.toml
    #[arg(default_value = ".")]
    dir: PathBuf,
}

impl BookFolder {
    fn root(&self) -> Result<PathBuf> {
        let root = self.dir.resolved().ok().filter(|root| root.join(MANIFEST).is_file());
        root.ok_or_else(|| {
            Exit::WrongCall(format!(
                "there is no {MANIFEST} in `{}`; run this in your book's folder",
                self.dir.display()
            ))
            .into()
        })
    }
}

fn installed_project(root: &Path) -> Result<Project> {
    let project = Project::open(root)?;
    anyhow::ensure!(
        project.is_installed(),
        "{MANIFEST} has no `[preprocessor.sqlite]`, so mdBook would not run the blocks; \
         add it with `mdbook-sqlite install`"
    );
    Ok(project)
}

#[derive(Debug)]
enum Exit {
    /// The book is at fault, and the reports have been printed.
    Reported,
    WrongCall(String),
}

impl fmt::Display for Exit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Reported => Ok(()),
            Self::WrongCall(message) => formatter.write_str(message),
        }
    }
}

impl std::error::Error for Exit {}

pub fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    // A race starts several child processes, so they skip the set-up that a user's command needs.
    let result = match arguments.as_slice() {
        [role] if role == sqlite::ROLE => sqlite::worker::main().map_err(Into::into),
        [role] if role == program::ROLE => program::child::main().map_err(Into::into),
        [role] if role == shell::ROLE => shell::relay::main().map_err(Into::into),
        [role, folder] if role == janitor::ROLE => {
            janitor::main(Path::new(folder)).map_err(Into::into)
        }
        #[cfg(servers)]
        [role, rest @ ..] if role == crate::process::keeper::ROLE => {
            crate::process::keeper::main(rest).map_err(Into::into)
        }
        _ => dispatch(),
    };
    let Err(error) = result else { return ExitCode::SUCCESS };
    let is_closed_pipe = error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == ErrorKind::BrokenPipe);
    if !is_closed_pipe && !matches!(error.downcast_ref(), Some(Exit::Reported)) {
        summary::error(&escape::for_log(&escape::lines(format!("{error:#}"))));
    }
    ExitCode::from(if matches!(error.downcast_ref(), Some(Exit::WrongCall(_))) { 2 } else { 1 })
}

fn dispatch() -> Result<()> {
    summary::choose_colour();
    // mdBook's library only logs some of its errors, such as a file that it cannot include.
    let warnings = tracing_subscriber::filter::LevelFilter::WARN;
    tracing_subscriber::fmt()
        .with_max_level(warnings)
        .with_writer(io::stderr)
        .with_ansi(false)
        .without_time()
        .with_target(false)
        .init();
    match Cli::parse_from(os::arguments()).command {
        None => preprocess::run(),
        Some(Command::Supports { renderer }) => {
            project::supports(&renderer).then_some(()).ok_or_else(|| Exit::Reported.into())
        }
        Some(Command::Install(folder)) => install::run(&folder.root()?),
        Some(Command::Adopt(arguments)) => adopt::run(&arguments),
        Some(Command::Build(folder)) => build::run(&folder),
        Some(Command::Check(selection)) => check::run(&selection),
        Some(Command::Bless(arguments)) => bless::run(&arguments),
        Some(Command::Run(arguments)) => run::run(&arguments),
    }
}
