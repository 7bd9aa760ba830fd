//! Reads a `book.toml` of mdBook 0.4 or 0.5 for 0.5's library, which refuses any key that it does
//! not know. 0.4 ignored those, and its own `mdbook init` wrote some.

use std::path::Path;

use anyhow::Result;
use mdbook_driver::config::{Config, HtmlConfig};
use serde::de::DeserializeOwned;
use toml::{Table, Value};

/// mdBook 0.5 does these things unasked, so dropping the keys needs no warning.
const OBSOLETE: [&str; 2] = ["book.multilingual", "output.html.copy-fonts"];

pub fn read(path: &Path) -> Result<(Config, Vec<String>)> {
    let mut manifest: Table = std::fs::read_to_string(path)?.parse()?;
    let mut dropped = Vec::new();
    let html = manifest.get_mut("output").and_then(|output| output.get_mut("html"));
    if let Some(Value::Table(html)) = html {
        rename(html);
        drop_unknown::<HtmlConfig>(html, &[], "output.html.", &mut dropped);
    }
    drop_unknown::<Config>(&mut manifest, &[], "", &mut dropped);
    dropped.retain(|key| !OBSOLETE.contains(&key.as_str()));
    Ok((manifest.try_into()?, dropped))
}

fn rename(html: &mut Table) {
    for (old, new) in [("curly-quotes", "smart-punctuation"), ("playpen", "playground")] {
        if let Some(value) = html.remove(old) {
            html.entry(new).or_insert(value);
        }
    }
    // Font Awesome 4 had one set of icons. 0.5 wants to be told which of three.
    if let Some(Value::String(icon)) = html.get_mut("git-repository-icon")
        && let Some(name) = icon.strip_prefix("fa-")
    {
        let is_brand = name.starts_with("git") || name.starts_with("bitbucket");
        *icon = format!("{}-{name}", if is_brand { "fab" } else { "fas" });
    }
}

/// `table` lies at `path` in a `T`. A key is unknown if no kind of value would do for it, so a
/// known key with a wrong value stays, and is an error.
fn drop_unknown<T: DeserializeOwned>(
    table: &mut Table,
    path: &[&str],
    prefix: &str,
    dropped: &mut Vec<String>,
) {
    table.retain(|key, value| {
        let path = [path, &[key]].concat();
        let accepts = |value: &Value| {
            let nest =
                |inner, key: &&str| Value::Table(Table::from_iter([((*key).to_owned(), inner)]));
            path.iter().rev().fold(value.clone(), nest).try_into::<T>().is_ok()
        };
        if accepts(value) {
            return true;
        }
        let kinds =
            [true.into(), 1.into(), "".into(), Value::Array(Vec::new()), Table::new().into()];
        let is_known = kinds.iter().any(accepts);
        match value {
            Value::Table(inner) if is_known => drop_unknown::<T>(inner, &path, prefix, dropped),
            _ if is_known => {}
            _ => dropped.push(format!("{prefix}{}", path.join("."))),
        }
        is_known
    });
}
