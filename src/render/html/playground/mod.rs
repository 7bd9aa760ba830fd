//! Adds what the playground needs to a page, once each. The playground's script adds the buttons.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use maud::{PreEscaped, html};
use serde_json::{Value, json};

use crate::guidance::{Criterion, Guidance};
use crate::process::os::with_slashes;
use crate::render::{View, Words};
use crate::snapshot::format::digest;

/// This WebAssembly build is SQLite's own, of our version. `page/loading.js` has its hashes.
pub const PUBLIC_SQLITE: &str =
    "https://cdn.jsdelivr.net/npm/@sqlite.org/sqlite-wasm@3.55.0-build1/dist";

/// The files of a script share one scope.
const SCRIPT: &str = concat!(
    include_str!("page/elements.js"),
    include_str!("page/results.js"),
    include_str!("page/changes.js"),
    include_str!("page/verdict.js"),
    include_str!("page/draft.js"),
    include_str!("page/loading.js"),
    include_str!("page/running.js"),
    include_str!("page/editor.js"),
    include_str!("page/main.js"),
);
const WORKER: &str = concat!(
    include_str!("worker/sqlite.js"),
    include_str!("worker/tables.js"),
    include_str!("worker/changes.js"),
    include_str!("worker/rows.js"),
    include_str!("worker/judge.js"),
    include_str!("worker/main.js"),
);

pub struct Assets {
    /// The browser finds SQLite at this address. It becomes `None` once the script is in the page.
    sqlite: Option<String>,
    images: HashSet<String>,
}

impl Assets {
    pub fn new(sqlite: Option<&str>) -> Self {
        Self { sqlite: sqlite.map(String::from), images: HashSet::new() }
    }

    pub fn still_needed(&mut self, guidance: &Guidance, words: &Words) -> String {
        let Some(sandbox) = &guidance.sandbox else { return String::new() };
        let id = digest::of_bytes(&sandbox.image);
        let markup = html! {
            @if let Some(sqlite) = self.sqlite.take() {
                // As a module, the script runs once, however many chapters `print.html` joins.
                script type="module" src={ "data:text/javascript;base64," (BASE64_STANDARD.encode(SCRIPT)) }
                    data-playground=(json!({ "sqlite": sqlite, "worker": WORKER, "words": words })) {}
            }
            @if self.images.insert(id.clone()) {
                script type="application/gzip" data-image=(id) { (PreEscaped(BASE64_STANDARD.encode(&**sandbox.image))) }
            }
        };
        markup.into_string()
    }
}

pub fn sandbox(view: &View<'_>) -> Option<String> {
    let sandbox = view.guidance.sandbox.as_ref()?;
    let exercise = sandbox
        .exercise
        .as_ref()
        .map(|exercise| json!({ "criterion": criterion(&exercise.criterion), "edition": exercise.edition }));
    let sandbox = json!({
        "chapter": with_slashes(view.chapter),
        "id": sandbox.id,
        "image": digest::of_bytes(&sandbox.image),
        "prelude": sandbox.prelude,
        "sql": sandbox.sql,
        "rows": sandbox.rows,
        "nullText": sandbox.null_text,
        "exercise": exercise,
    });
    Some(sandbox.to_string())
}

fn criterion(criterion: &Criterion) -> Value {
    match criterion {
        Criterion::Tables { unsteady } => json!({ "kind": "tables", "unsteady": unsteady }),
        Criterion::Rows => json!({ "kind": "rows" }),
        Criterion::OrderedRows { orderings } => {
            json!({ "kind": "ordered_rows", "orderings": orderings })
        }
        Criterion::Plan => json!({ "kind": "plan" }),
        Criterion::Error => json!({ "kind": "error" }),
        Criterion::Nothing => json!({ "kind": "nothing" }),
    }
}
