//! `adopt`: reports on a book's plain SQL blocks, and converts those that run.

use anyhow::{Context, Result};

use super::{Folder, summary};
use crate::book::adopt::{Remark, adopt};
use crate::book::project::Project;
use crate::book::report::shown_path;
use crate::process::scratch::Scratch;
use crate::render::escape;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    folder: Folder,
    /// Convert the blocks that run, and remove their pasted output
    #[arg(long)]
    write: bool,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let (mut changes, mut converted, mut wrong, mut left) = (Vec::new(), 0, 0, 0);
    let project = Project::open(&arguments.folder.root()?)?;
    let next = if project.is_installed() {
        "`mdbook-sqlite bless`"
    } else {
        "`mdbook-sqlite install`, and then `bless`"
    };
    for path in project.files()? {
        let name = shown_path(&path);
        let text =
            std::fs::read_to_string(&path).with_context(|| format!("cannot read `{name}`"))?;
        let adoption = adopt(&path, &text)?;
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
    for (path, text) in changes.iter().filter(|_| arguments.write) {
        Scratch::replace(&path.canonicalize()?, text)
            .with_context(|| format!("cannot write `{}`", shown_path(path)))?;
    }
    let (verb, advice) = match (arguments.write, converted) {
        (_, 0) => ("converted", String::new()),
        (true, _) => ("converted", format!("; next, run {next}")),
        (false, _) => ("would convert", "; nothing is written without `--write`".into()),
    };
    summary::done(&format!(
        "{verb} {}, {wrong} with wrong output, and left {left}{advice}",
        summary::counted(converted, "block")
    ));
    Ok(())
}
