//! Finds the files that a book's blocks depend on and `mdbook serve` does not watch by itself.

use std::collections::BTreeSet;
use std::path::PathBuf;

use regex::regex;
use walkdir::WalkDir;

use crate::process::os::{names, with_slashes};
use crate::settings::{Settings, normalised};

/// Returns paths relative to the book's folder. Nothing is run, so a file counts if a chapter or a
/// script names it by a path that starts with `../`.
pub fn outside_source(settings: &Settings) -> Vec<String> {
    let root = &settings.run.root;
    let upward = regex!(r#"\.\./[^\s'"`:)}]+"#);
    let recipes = settings.run.databases.values();
    let mut files: Vec<PathBuf> = recipes
        .flat_map(|recipe| recipe.database.iter().chain(&recipe.scripts))
        .map(|name| root.join(name))
        .collect();
    let sources =
        WalkDir::new(&settings.source).into_iter().flatten().map(walkdir::DirEntry::into_path);
    for path in
        sources.filter(|path| path.extension().is_some_and(|kind| kind == "md" || kind == "sql"))
    {
        let text = std::fs::read_to_string(&path).unwrap_or_default();
        let named = text
            .lines()
            .filter(|line| !line.contains("]("))
            .flat_map(|line| upward.find_iter(line));
        files.extend(
            named
                .map(|name| names::join(&path.with_file_name(""), name.as_str()))
                .filter(|file| file.is_file()),
        );
    }
    // A folder that holds the book holds its output too, and watching that would never end.
    let folder_or_file = |file: PathBuf| {
        file.parent().filter(|folder| !root.starts_with(folder)).map_or(file.clone(), PathBuf::from)
    };
    let folders = settings
        .run
        .readable
        .iter()
        .chain(&settings.own_words)
        .chain([&settings.snapshots])
        .cloned();
    let paths: BTreeSet<_> =
        files.iter().map(|file| folder_or_file(normalised(file))).chain(folders).collect();
    let wanted = paths.iter().filter(|path| {
        path.exists() && !path.starts_with(&settings.source) && !root.starts_with(path)
    });
    wanted.filter_map(|path| Some(with_slashes(&pathdiff::diff_paths(path, root)?))).collect()
}
