//! `build` does what `mdbook build` does, with mdBook's own library.

use anyhow::Result;

use super::{BookFolder, installed_project, preprocess, summary};
use crate::chapter::report::shown_path;

pub fn run(folder: &BookFolder) -> Result<()> {
    let project = installed_project(&folder.root()?)?;
    for key in &project.ignored {
        eprintln!(
            "warning: `{}` in book.toml is ignored, because mdBook 0.5 has no such setting",
            key.escape_debug()
        );
    }
    let built = project.build(preprocess::preprocess)?;
    summary::done(&format!("the book is in `{}`", shown_path(&built)));
    Ok(())
}
