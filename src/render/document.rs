//! Renders the output of a block in a plain Markdown file, where the author's fence shows the SQL.

use regex::regex;
use semver::VersionReq;

use super::fences::{TEXT, fence};
use super::text::Text;
use super::{ShellView, Words, escape, stamp};
use crate::transcript::Run;

/// Returns the results, with the stamp as their last line. A block with no result gets neither.
pub fn output(runs: &[Run], floor: Option<&VersionReq>, words: &Words) -> String {
    let results = Text { words, shows_source: true }.results(runs);
    if results.trim().is_empty() {
        return String::new();
    }
    // Machines have different shells, so the file must not depend on them.
    let shells = ShellView { runs: &[], are_recorded: false };
    let stamp = stamp(runs, shells, floor.map(ToString::to_string).as_deref(), words);
    let stamp = stamp.map(|stamp| format!("\n\n-- {stamp}")).unwrap_or_default();
    // MkDocs and mdBook obey these directives even inside a fence, and would publish a file.
    let includes = regex!(r"(-8)(<-)|(\{\{\s*)(#\s*(?:include|rustdoc_include|playground))");
    includes
        .replace_all(&escape::lines(results.trim_end().to_owned() + &stamp), r"$1$3\$2$4")
        .into()
}

pub fn fenced(output: &str) -> String {
    if output.is_empty() { String::new() } else { fence(TEXT, output.trim_end()) + "\n" }
}
