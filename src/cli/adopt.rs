//! `adopt` reports on plain SQL blocks and sessions, and converts those that run.

mod report;

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::summary;
use super::targets::{Paths, Targets};
use crate::adopt::{self, Adoption, Stale};
use crate::chapter::Purpose;
use crate::chapter::report::shown_path;
use crate::document::{self, Document, Renewal, files};
use crate::markdown::{Edit, Renumbering, edited};
use crate::mdbook::project::Project;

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
    let mut next = format!("review the changes, and run `mdbook-sqlite check{typed}` in CI");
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
    let chapter_count = adoptions.iter().map(|own| own.changes.len()).sum();
    for (root, documents) in document::by_root(&documents) {
        let documents = documents.into_iter().cloned().collect();
        adoptions.push(adopt::adopt_documents(documents, Project::settings_at(root)?, stale)?);
    }
    let mut all = Adoption::default();
    for Adoption { changes, notes, converted } in adoptions {
        all.changes.extend(changes);
        all.notes.extend(notes);
        all.converted += converted;
    }
    if arguments.write {
        write(&mut all, chapter_count)?;
    }
    report::print(&all.notes, all.converted, arguments.write, stale);
    summary::done(&match (arguments.write, all.converted) {
        (_, 0) => "no file was changed".into(),
        (true, _) => format!("next, {next}"),
        (false, _) => "nothing is written without `--write`".into(),
    });
    Ok(())
}

/// The first `chapter_count` changes are a book's. Each note gets its line in the new text.
fn write(Adoption { changes, notes, .. }: &mut Adoption, chapter_count: usize) -> Result<()> {
    let mut paths = HashSet::new();
    if let Some((file, _)) = changes.iter().find(|(file, _)| !paths.insert(&file.path)) {
        anyhow::bail!(
            "cannot convert `{}` both as a part of the book that includes it and as a file of \
             its own; pass either the book or the file",
            shown_path(&file.path)
        );
    }
    let mut apply = |Document { path, text }: &Document, edits: Vec<Edit>| {
        let renumbering = Renumbering::new(text, &edits);
        notes.iter_mut().for_each(|note| note.renumber(path, &renumbering));
        Document { path: path.clone(), text: edited(text, edits) }
    };
    let converted = Vec::from_iter(changes.iter().map(|(file, edits)| apply(file, edits.clone())));
    // A document's readers need the real output as soon as the pasted one is gone.
    let (results, outputs) =
        document::process(&converted[chapter_count..], Purpose::Run, Renewal::OnlyEmpty)?;
    summary::conclude_recording(&results, "file")?;
    let filled: HashMap<_, _> =
        outputs.into_iter().map(|(file, edits)| (&file.path, apply(file, edits))).collect();
    let texts = converted.iter().map(|file| filled.get(&file.path).unwrap_or(file).text.clone());
    files::replace(&Vec::from_iter(changes.iter().map(|(file, _)| file).zip(texts)))
}
