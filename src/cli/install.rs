//! `install`: adds our table to `book.toml`, and leaves the rest of the file as it is.

use std::path::Path;

use anyhow::{Context, Result};
use toml_edit::{Array, DocumentMut, Item, Table, value};

use super::summary;
use crate::book::project::MANIFEST;
use crate::book::report::shown_path;
use crate::process::scratch::Scratch;

pub fn run(root: &Path) -> Result<()> {
    let path = root.join(MANIFEST).canonicalize()?;
    let name = shown_path(&path);
    let old = std::fs::read_to_string(&path).with_context(|| format!("cannot read `{name}`"))?;
    let mut document: DocumentMut =
        old.parse().with_context(|| format!("`{name}` is not valid TOML"))?;
    if !add_table(&mut document).with_context(|| {
        format!("`{name}` has a `preprocessor` entry of a shape that mdBook would not accept")
    })? {
        summary::done(&format!("`{name}` already has `[preprocessor.sqlite]`"));
        return Ok(());
    }
    // The editor drops a byte order mark and CRs.
    let mark = if old.starts_with('\u{feff}') { "\u{feff}" } else { "" };
    let line_end = if old.contains("\r\n") { "\r\n" } else { "\n" };
    let new: String = [mark]
        .into_iter()
        .chain(document.to_string().lines().flat_map(|line| [line, line_end]))
        .collect();
    Scratch::replace(&path, &new).with_context(|| format!("cannot write `{name}`"))?;
    summary::done(&format!("added `[preprocessor.sqlite]` to `{name}`"));
    Ok(())
}

/// Says whether anything changed.
fn add_table(document: &mut DocumentMut) -> Option<bool> {
    // A comment at the end of the file belongs to what is above it, and must not land in our table.
    let is_new = document
        .get("preprocessor")
        .is_none_or(|table| table.is_table() && table.get("sqlite").is_none());
    let mut ours = Table::new();
    if is_new {
        let trailing = document.trailing().as_str().unwrap_or_default().trim_end().to_owned();
        document.set_trailing("");
        ours.decor_mut().set_prefix(if trailing.is_empty() {
            "\n".into()
        } else {
            format!("{trailing}\n\n")
        });
        ours.set_position(Some(isize::MAX));
    }
    let mut implicit = Table::new();
    implicit.set_implicit(true);
    let preprocessors = document.entry("preprocessor").or_insert(Item::Table(implicit));
    let ours =
        if preprocessors.is_table() { Item::Table(ours) } else { value(ours.into_inline_table()) };
    let table =
        preprocessors.as_table_like_mut()?.entry("sqlite").or_insert(ours).as_table_like_mut()?;
    let after = table.entry("after").or_insert(value(Array::new())).as_array_mut()?;
    let is_missing = !after.iter().any(|name| name.as_str() == Some("links"));
    after.extend(is_missing.then_some("links"));
    Some(is_missing)
}
