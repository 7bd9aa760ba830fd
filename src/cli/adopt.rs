//! `adopt` reports on plain SQL blocks and sessions, and converts those that run.

mod report;

use std::collections::HashSet;

use anyhow::{Context, Result};

use super::summary;
use super::targets::{Paths, Targets};
use crate::adopt::{self, Adoption, Note, Remark, Stale};
use crate::chapter::Purpose;
use crate::chapter::report::shown_path;
use crate::document::{self, Document, Renewal, files};
use crate::mdbook::project::{MANIFEST, Project};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    paths: Paths,
    /// Convert the blocks that run, and remove pasted output that agrees with the real output
    #[arg(long)]
    write: bool,
    /// Also convert the blocks whose pasted output is wrong, and remove that output
    #[arg(long)]
    replace: bool,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let Targets { book, chapters, documents } =
        arguments.paths.sort(adopt::has_sql, "a block of SQL")?;
    let stale = if arguments.replace { Stale::Replace } else { Stale::Keep };
    let (mut adoptions, typed) = (Vec::new(), arguments.paths.typed());
    let mut next = format!("read the difference, and run `mdbook-sqlite check{typed}` in CI");
    if let Some(root) = book {
        let project = Project::open(&root)?;
        next = match project.is_installed() {
            true => format!("run `mdbook-sqlite bless{typed}`"),
            false => "run `mdbook-sqlite install`, and then `bless`".into(),
        };
        adoptions.push(adopt::adopt_book(
            project.files()?,
            &chapters,
            Project::settings_at(&root)?,
            stale,
        )?);
    }
    for (root, documents) in document::by_root(&documents) {
        let documents = documents.into_iter().cloned().collect();
        let mut adoption = adopt::adopt_documents(documents, Project::settings_at(root)?, stale)?;
        if arguments.write {
            fill_in_outputs(&mut adoption)?;
        }
        adoptions.push(adoption);
    }
    let (changes, mut paths) = (adoptions.iter().flat_map(|own| &own.changes), HashSet::new());
    if let Some((file, _)) = changes.clone().find(|(file, _)| !paths.insert(&file.path)) {
        anyhow::bail!(
            "the book includes `{}`, whose blocks cannot both run in the book and be marked; name only the book or the file",
            shown_path(&file.path)
        );
    }
    if arguments.write {
        files::replace(&Vec::from_iter(changes.map(|(file, text)| (file, text.clone()))))?;
    }
    let converted = adoptions.iter().map(|own| own.converted).sum();
    let notes = Vec::from_iter(adoptions.into_iter().flat_map(|own| own.notes));
    report::print(&notes, converted, arguments.write, stale);
    let needs_settings = |note: &Note| {
        matches!(&note.remark, Remark::Left(reason) if reason.help.as_ref().is_some_and(|help| help.contains(MANIFEST)))
            && !Project::root_of(&note.path).join(MANIFEST).is_file()
    };
    if notes.iter().any(needs_settings) {
        anstream::eprintln!(
            "help: these files have no {MANIFEST}; create one in a folder above them, with only that table"
        );
    }
    summary::done(&match (arguments.write, converted) {
        (_, 0) => "no file was changed".into(),
        (true, _) => format!("next, {next}"),
        (false, _) => "nothing is written without `--write`".into(),
    });
    Ok(())
}

/// A document's readers need the real output as soon as the pasted one is gone.
fn fill_in_outputs(adoption: &mut Adoption) -> Result<()> {
    let marked = |(file, text): &(Document, String)| Document {
        path: file.path.clone(),
        text: text.clone(),
    };
    let marked = Vec::from_iter(adoption.changes.iter().map(marked));
    let results = document::process(&marked, Purpose::Run, Renewal::OnlyEmpty)?;
    let mut results = Vec::from_iter(results.into_iter().map(|(_, own)| own));
    summary::conclude_recording(&results, "file")?;
    for ((_, text), result) in adoption.changes.iter_mut().zip(&mut results) {
        *text = result.page.take().context("a document that has run has a new text")?;
    }
    Ok(())
}
