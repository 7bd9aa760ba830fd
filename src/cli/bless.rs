//! `bless` runs everything, shows what changed, and records it.

use anyhow::Result;

use super::check::Selection;
use super::summary;
use crate::book::Wanted;
use crate::chapter::Purpose;
use crate::mdbook::project::Project;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// Time every benchmark again, even if its record still holds
    #[arg(long)]
    remeasure: bool,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let _turn = Project::lock(&arguments.selection.folder.root()?);
    let (book, processed) = arguments
        .selection
        .process(Purpose::Bless { remeasure: arguments.remeasure }, Wanted::Snapshots)?;
    summary::conclude_recording(&processed)?;
    let extent = summary::extent(&processed);
    let changed = book.save(processed)?;
    summary::done(&format!(
        "ran {extent}, and changed {}",
        summary::counted(changed, "snapshot file")
    ));
    Ok(())
}
