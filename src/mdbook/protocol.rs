//! Speaks mdBook's preprocessor protocol as untyped JSON. The types differ between mdBook 0.4 and
//! 0.5. Editing `content` in place serves both, and keeps every key that we do not know.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use semver::{Version, VersionReq};
use serde_json::Value;

use crate::book::Processed;
use crate::chapter::{ChapterText, Purpose};
use crate::process::os::Resolve;
use crate::settings::Settings;

const SUPPORTED_MDBOOK: &str = ">=0.4, <0.6";

pub struct Input {
    context: Value,
    book: Value,
}

impl Input {
    pub fn parse(json: &[u8]) -> Result<Self> {
        let (context, book) = serde_json::from_slice(json)
            .context("expected a book from mdBook on standard input; see `mdbook-sqlite --help`")?;
        Self::new(context, book)
    }

    pub fn new(context: Value, book: Value) -> Result<Self> {
        anyhow::ensure!(
            book["items"].is_array() || book["sections"].is_array(),
            "this version of mdBook sent the book in an unknown format; use mdBook {SUPPORTED_MDBOOK}"
        );
        Ok(Self { context, book })
    }

    pub fn version_warning(&self) -> Option<String> {
        let version = self.context["mdbook_version"].as_str().unwrap_or("unknown");
        let is_supported = Version::parse(version)
            .ok()
            .zip(VersionReq::parse(SUPPORTED_MDBOOK).ok())
            .is_some_and(|(version, supported)| supported.matches(&version));
        (!is_supported).then(|| {
            format!("mdbook-sqlite supports mdBook {SUPPORTED_MDBOOK}, and this is {version}")
        })
    }

    pub fn renderer(&self) -> &str {
        self.context["renderer"].as_str().unwrap_or("html")
    }

    pub fn settings(&self) -> Result<Settings> {
        let root = Path::new(self.context["root"].as_str().unwrap_or("."));
        let root = root
            .resolved()
            .with_context(|| format!("cannot find the book's folder `{}`", root.display()))?;
        Ok(Settings::new(&root, &self.context["config"]))
    }

    pub fn purpose(&self) -> Purpose {
        let html = &self.context["config"]["output"]["html"];
        if html["live-reload-endpoint"].is_string() { Purpose::Serve } else { Purpose::build() }
    }

    pub fn take_chapters(&mut self) -> Vec<ChapterText> {
        let mut chapters = Vec::new();
        each_chapter(&mut self.book, &mut |path, content| {
            chapters.push(ChapterText { path, content: std::mem::take(content) })
        });
        chapters
    }

    pub fn into_book(mut self, processed: Vec<Processed>) -> Value {
        let mut pages = processed.into_iter().map(|chapter| chapter.page);
        each_chapter(&mut self.book, &mut |_, content| {
            *content = pages.next().flatten().unwrap_or_default()
        });
        self.book
    }
}

/// Visits chapters in order, but skips drafts, which have no file.
fn each_chapter(parent: &mut Value, visit: &mut impl FnMut(PathBuf, &mut String)) {
    let lists = parent
        .as_object_mut()
        .into_iter()
        .flatten()
        .filter(|(key, _)| matches!(key.as_str(), "items" | "sections" | "sub_items"));
    let items = lists.filter_map(|(_, list)| list.as_array_mut()).flatten();
    for chapter in items.filter_map(|item| item.get_mut("Chapter")) {
        // `README.md` has the path `index.md` by now. A generated chapter has only a path.
        let path = chapter["source_path"].as_str().or(chapter["path"].as_str()).map(PathBuf::from);
        if let (Some(path), Some(Value::String(content))) = (path, chapter.get_mut("content")) {
            visit(path, content);
        }
        each_chapter(chapter, visit);
    }
}
