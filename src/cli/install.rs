//! `install` adds our table and the folders to watch to `book.toml`, and leaves the rest as it is.

use std::path::Path;

use anyhow::{Context, Result};
use toml_edit::{Array, DocumentMut, Item, Table, value};

use super::summary;
use crate::chapter::report::shown_path;
use crate::mdbook::project::MANIFEST;
use crate::mdbook::watched;
use crate::process::os::Resolve;
use crate::process::scratch::Scratch;
use crate::settings::Settings;

/// A table at this position follows all that the file had.
const ADDED: isize = isize::MAX;

pub fn run(root: &Path) -> Result<()> {
    let path = root.join(MANIFEST).resolved()?;
    let name = shown_path(&path);
    let old = std::fs::read_to_string(&path).with_context(|| format!("cannot read `{name}`"))?;
    let mut document: DocumentMut =
        old.parse().with_context(|| format!("`{name}` is not valid TOML"))?;
    let misshapen =
        |key| format!("`{name}` has a `{key}` entry of a type that mdBook would not accept");
    let is_added = add_table(&mut document).with_context(|| misshapen("preprocessor"))?;
    let settings = Settings::new(root, &toml::from_str(&document.to_string())?);
    // Some of mdBook's watchers fail on a folder that is not there.
    if settings.problems.is_empty() {
        std::fs::create_dir_all(&settings.snapshots)?;
    }
    let is_watched = watch(&mut document, &watched::outside_source(&settings))
        .with_context(|| misshapen("build"))?;
    if !is_added && !is_watched {
        summary::done(&format!("`{name}` already has `[preprocessor.sqlite]`"));
        return Ok(());
    }
    // `toml_edit` drops a byte order mark and CRs.
    let mark = if old.starts_with('\u{feff}') { "\u{feff}" } else { "" };
    let line_end = if old.contains("\r\n") { "\r\n" } else { "\n" };
    let new: String = [mark]
        .into_iter()
        .chain(document.to_string().lines().flat_map(|line| [line, line_end]))
        .collect();
    Scratch::replace(&path, &new).with_context(|| format!("cannot write `{name}`"))?;
    let added =
        if is_added { "`[preprocessor.sqlite]`" } else { "folders for `mdbook serve` to watch" };
    summary::done(&format!("added {added} to `{name}`"));
    Ok(())
}

/// Says whether anything changed.
fn add_table(document: &mut DocumentMut) -> Option<bool> {
    // A comment at the end of the file belongs to the text above, and must stay out of our table.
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
        ours.set_position(Some(ADDED));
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

/// Says whether anything changed.
fn watch(document: &mut DocumentMut, paths: &[String]) -> Option<bool> {
    if paths.is_empty() {
        return Some(false);
    }
    // Our table stays last, so that a setting which is appended to the file lands in it.
    let mut new = Table::new();
    if !document.contains_key("build")
        && let Some(ours) = document["preprocessor"]["sqlite"].as_table_mut()
    {
        new.set_position(ours.position().map(|position| position - 1));
        if ours.position() == Some(ADDED) {
            std::mem::swap(new.decor_mut(), ours.decor_mut());
        }
    }
    let build = document.entry("build").or_insert(Item::Table(new)).as_table_like_mut()?;
    let watched = build.entry("extra-watch-dirs").or_insert(value(Array::new())).as_array_mut()?;
    let before = watched.len();
    for path in paths {
        if !watched
            .iter()
            .filter_map(|known| known.as_str())
            .any(|known| Path::new(path).starts_with(known.trim_start_matches("./")))
        {
            watched.push(path);
        }
    }
    Some(watched.len() > before)
}
