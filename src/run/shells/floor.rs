//! Fails a block whose `sqlite=` admits a shell that gives another result.

use semver::Version;

use super::compare::is_about_syntax;
use crate::engine::sqlite;
use crate::problem::{Detail, Place, Problem};
use crate::script::{Block, Start};
use crate::snapshot::format::text;
use crate::transcript::{ShellRun, Trace};

/// `runs` must be sorted by version.
pub fn judge(block: &Block, trace: &Trace, runs: &[ShellRun]) -> Option<Problem> {
    let admits = |run: &&ShellRun| {
        block.options.sqlite.as_ref().is_none_or(|floor| floor.matches(&run.version))
    };
    let (run, difference) =
        runs.iter().filter(admits).rev().find_map(|run| Some((run, run.first_other_result()?)))?;
    let (step, version) = (&trace.steps[difference.step], &run.version);
    let fault = match &block.options.sqlite {
        Some(floor) => format!("which meets `sqlite=\"{floor}\"`"),
        None => "and its block has no `sqlite=`".into(),
    };
    // A text mode keeps the rows beside their text.
    let mut ours = step.output.clone();
    ours.table.take_if(|table| table.printed && difference.output.table.is_none());
    if ours.table.is_some() {
        ours.text.clear();
    }
    let is_reordered =
        ours.table.as_ref().zip(difference.output.table.as_ref()).is_some_and(|(ours, theirs)| {
            ours.rows != theirs.rows
                && ours.rows.len() == theirs.rows.len()
                && ours.rows.iter().all(|row| theirs.rows.contains(row))
        });
    let [ours, theirs] = [&ours, &difference.output].map(text::output_of_step);
    // The floor goes among the block's options, and several blocks may read one file.
    let (place, subject) = match &step.source.place {
        Place { file: Some(file), line, .. } => {
            let name = file.file_name().unwrap_or_default().display();
            (&block.place, format!("line {line} of `{name}`"))
        }
        own => (own, "this".into()),
    };
    let problem = match &difference.output.error {
        Some(error) => Problem::new(
            place,
            format!("{subject} fails on SQLite {version}, {fault}: {}", error.message),
        ),
        None => {
            let title = format!("{subject} gives a different result on SQLite {version}, {fault}");
            let both = format!("{theirs}\nand SQLite {} gives:\n\n{ours}", sqlite::version());
            Problem::new(place, title)
                .detail(Detail::Script(format!("SQLite {version} gives"), both))
        }
    };
    let is_own_fault = block.options.start == Start::Fresh
        || difference.output.error.as_ref().is_some_and(is_about_syntax);
    let inherited = if is_reordered {
        "\nonly the order of the rows differs, so adding an ORDER BY may be the better fix"
    } else if is_own_fault {
        ""
    } else {
        "\nif an earlier block left different data on this version, put `sqlite=` on that block instead"
    };
    Some(problem.help(advice(version, runs) + inherited))
}

fn advice(failing: &Version, runs: &[ShellRun]) -> String {
    let bundled = Version::parse(sqlite::version()).expect("SQLite's version has three numbers");
    let short = |version: &Version, below: &Version| match (version.major, version.minor)
        == (below.major, below.minor)
    {
        true => version.to_string(),
        false => format!("{}.{}", version.major, version.minor),
    };
    if *failing == bundled {
        return "this shell has the same version of SQLite as mdbook-sqlite, but was built \
            differently; change the block, or take the shell out of `shells`"
            .into();
    }
    if *failing > bundled {
        let first =
            runs.iter().find(|run| run.version > bundled && run.first_other_result().is_some());
        let ceiling = short(first.map_or(failing, |run| &run.version), &bundled);
        return format!(
            "write `sqlite=\"<{ceiling}\"` among the block's options, or change the block"
        );
    }
    let next = runs.iter().map(|run| &run.version).find(|version| *version > failing);
    let works = next.map_or(&bundled, |next| next.min(&bundled));
    format!(
        "write `sqlite=\">={}\"` among the block's options, or the first version after {failing} that works, if you know it",
        short(works, failing)
    )
}
