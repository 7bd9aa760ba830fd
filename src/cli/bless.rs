//! `bless` runs everything, shows what changed, and records it.

use anyhow::Result;

use super::check::{Selection, process_book};
use super::summary;
use super::targets::Targets;
use crate::book::Wanted;
use crate::chapter::Purpose;
use crate::document::{self, Renewal, files};
use crate::markdown::edited;
use crate::mdbook::project::Project;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// Time every benchmark again, even if its recorded times are still valid
    #[arg(long)]
    remeasure: bool,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let Targets { book: root, chapters, documents } = arguments.selection.targets()?;
    let purpose = Purpose::Bless { remeasure: arguments.remeasure };
    let _turn = root.as_deref().map(Project::lock);
    let book = root.map(|root| process_book(&root, &chapters, purpose, Wanted::Snapshots));
    let (book, processed) = book.transpose()?.unzip();
    let (results, changes) = document::process(&documents, purpose, Renewal::All)?;
    let processed = Vec::from_iter(processed.into_iter().flatten().chain(results));
    let changes =
        Vec::from_iter(changes.into_iter().map(|(file, edits)| (file, edited(&file.text, edits))));
    let (ran, record, written) = match book.is_some() && documents.is_empty() {
        true => ("chapter", "snapshot", "snapshot file"),
        false => ("file", "file", "file"),
    };
    summary::conclude_recording(&processed, record)?;
    let extent = summary::extent(&processed, ran);
    files::replace(&changes)?;
    let changed = changes.len() + book.map_or(Ok(0), |book| book.save(processed))?;
    summary::done(&format!(
        "recorded {extent}, and changed {}",
        summary::counted(changed, written)
    ));
    Ok(())
}
