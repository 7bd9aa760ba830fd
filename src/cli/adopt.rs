//! `adopt` reports on a book's plain SQL blocks, and converts those that run.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::{BookFolder, summary};
use crate::adopt::{Remark, Stale, adopt};
use crate::chapter::report::shown_path;
use crate::mdbook::project::Project;
use crate::process::scratch::Scratch;
use crate::render::escape;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    folder: BookFolder,
    /// Convert the blocks that run, and remove pasted output that agrees with the real output
    #[arg(long)]
    write: bool,
    /// Also convert the blocks whose pasted output is wrong, and remove that output
    #[arg(long)]
    replace: bool,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let (mut changes, mut converted, mut wrong, mut left) = (Vec::new(), 0, 0, 0);
    let project = Project::open(&arguments.folder.root()?)?;
    let next = if project.is_installed() {
        "`mdbook-sqlite bless`"
    } else {
        "`mdbook-sqlite install`, and then `bless`"
    };
    let stale = if arguments.replace { Stale::Replace } else { Stale::Keep };
    for path in project.files()? {
        let name = shown_path(&path);
        let text =
            std::fs::read_to_string(&path).with_context(|| format!("cannot read `{name}`"))?;
        let adoption = adopt(&path, &text, stale)?;
        for (line, remark) in &adoption.remarks {
            let indented = |text: &str| {
                text.trim_end().lines().flat_map(|line| ["\n    ", line]).collect::<String>()
            };
            let message = match remark {
                Remark::Wrong { pasted, real } => {
                    wrong += 1;
                    format!(
                        "wrong: {name}:{line}: the pasted output is not what SQLite gives\n  pasted:{}\n  real:{}\n",
                        indented(pasted),
                        indented(real)
                    )
                }
                Remark::Left(reason) => {
                    left += 1;
                    format!("left: {name}:{line}: {reason}")
                }
                Remark::LeadIn => format!(
                    "reword: {name}:{line}: this leads up to output that will stand above it"
                ),
            };
            anstream::eprintln!("{}", escape::for_log(&escape::lines(message)));
        }
        converted += adoption.converted;
        changes.extend((adoption.text != text).then_some((path, adoption.text)));
    }
    if arguments.write {
        write(&changes)?;
    }
    let (verb, advice) = match (arguments.write, converted) {
        (_, 0) => ("converted", String::new()),
        (true, _) => ("converted", format!("; next, run {next}")),
        (false, _) => ("would convert", "; nothing is written without `--write`".into()),
    };
    let offer = if wrong > 0 && stale == Stale::Keep {
        "; `--replace` converts the wrong ones too"
    } else {
        ""
    };
    summary::done(&format!(
        "{verb} {}, found {}, and left {left} in doubt{offer}{advice}",
        summary::counted(converted, "block"),
        summary::counted(wrong, "wrong output")
    ));
    Ok(())
}

/// Changes no chapter if any of them is read-only.
fn write(changes: &[(PathBuf, String)]) -> Result<()> {
    for (path, _) in changes {
        Scratch::check_replaceable(&path.canonicalize()?).with_context(|| {
            format!("nothing was converted: cannot write `{}`", shown_path(path))
        })?;
    }
    for (path, text) in changes {
        Scratch::replace(&path.canonicalize()?, text)
            .with_context(|| format!("cannot write `{}`", shown_path(path)))?;
    }
    Ok(())
}
