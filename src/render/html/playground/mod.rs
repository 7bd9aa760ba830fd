//! Puts in a page what its playground needs, each thing once. Its script adds the buttons.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use maud::{PreEscaped, html};
use serde_json::json;

use crate::render::{View, Words};
use crate::snapshot::format::digest;
use crate::transcript::Approach;

/// SQLite's own WebAssembly build, of the version that we bundle. `page.js` has its hashes.
pub const PUBLIC_SQLITE: &str =
    "https://cdn.jsdelivr.net/npm/@sqlite.org/sqlite-wasm@3.55.0-build1/dist";

const SCRIPT: &str = concat!(include_str!("results.js"), include_str!("page.js"));

pub struct Assets {
    /// Where the browser finds SQLite, until the script that says so is in the page.
    sqlite: Option<String>,
    images: HashSet<String>,
}

impl Assets {
    pub fn new(sqlite: Option<&str>) -> Self {
        Self { sqlite: sqlite.map(String::from), images: HashSet::new() }
    }

    pub fn still_needed(&mut self, approach: &Approach, words: &Words) -> String {
        let Some(sandbox) = &approach.sandbox else { return String::new() };
        let id = digest::of_bytes(&sandbox.image);
        let markup = html! {
            @if let Some(sqlite) = self.sqlite.take() {
                // As a module it runs once, however many chapters `print.html` joins.
                script type="module" src={ "data:text/javascript;base64," (BASE64_STANDARD.encode(SCRIPT)) }
                    data-playground=(json!({ "sqlite": sqlite, "worker": include_str!("worker.js"), "words": words })) {}
            }
            @if self.images.insert(id.clone()) {
                script type="application/gzip" data-image=(id) { (PreEscaped(BASE64_STANDARD.encode(&**sandbox.image))) }
            }
        };
        markup.into_string()
    }
}

pub fn sandbox(view: &View<'_>) -> Option<String> {
    let sandbox = view.approach.sandbox.as_ref()?;
    let exercise = view.is_exercise.then(|| json!({ "orderings": sandbox.orderings }));
    let image = digest::of_bytes(&sandbox.image);
    Some(json!({ "image": image, "prelude": sandbox.prelude, "sql": sandbox.sql, "rows": sandbox.rows, "nullText": sandbox.null_text, "exercise": exercise }).to_string())
}
