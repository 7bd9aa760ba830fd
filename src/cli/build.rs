//! `build`: what `mdbook build` does, with mdBook's own library.

use anyhow::Result;

use super::{Folder, preprocess, summary};
use crate::book::report::shown_path;

pub fn run(folder: &Folder) -> Result<()> {
    let built = folder.project()?.build(preprocess::preprocess)?;
    summary::done(&format!("the book is in `{}`", shown_path(&built)));
    Ok(())
}
