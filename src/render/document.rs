//! Renders the output of a block in a plain Markdown file, where the author's fence shows the SQL.

use regex::regex;
use semver::VersionReq;

use super::fences::{TEXT, fence};
use super::text::Text;
use super::{ShellView, Words, escape, listing, stamp, words};
use crate::snapshot::format::digest::{self, Digester};
use crate::transcript::{Content, Output, Run};

#[derive(Default)]
pub struct Shown {
    pub text: String,
    /// The last line says what ran the block.
    pub has_stamp: bool,
}

/// A block with no result gets no stamp either.
pub fn output(runs: &[Run], floor: Option<&VersionReq>, words: &Words) -> Shown {
    let results = Text { words, shows_source: true }.results(runs);
    if results.trim().is_empty() {
        return Shown::default();
    }
    // Machines have different shells, so the file must not depend on them.
    let shells = ShellView { runs: &[], are_recorded: false };
    let stamp = stamp(runs, shells, floor.map(ToString::to_string).as_deref(), words);
    let mut text = results.trim_end().to_owned();
    text.extend(checksum(runs).map(|sum| format!("\n[{}]", words::fill(words.checksum, &[&sum]))));
    text.extend(stamp.iter().map(|stamp| format!("\n\n-- {stamp}")));
    // Even in a fence, these publish a file in MkDocs or mdBook, or end an admonition in Docusaurus.
    let directives = regex!(
        r"(?m)(-8)(<-)|(\{\{\s*)(#\s*(?:include|rustdoc_include|playground|title))|^([ \t]*)(:{3,}[ \t]*)$"
    );
    let text = directives.replace_all(&escape::lines(text), r"$1$3$5\$2$4$6").into();
    Shown { text, has_stamp: stamp.is_some() }
}

/// Covers the rows and the ends of values that are not shown, since no snapshot does.
fn checksum(runs: &[Run]) -> Option<String> {
    let mut unshown = Vec::<Vec<u8>>::new();
    let is_cut = |text: &&Vec<u8>| listing::printed_lines(text).any(|(_, length)| length.is_some());
    for run in runs {
        let outputs =
            || run.traces().into_iter().flat_map(|trace| &trace.steps).map(|step| &step.output);
        for table in outputs().flat_map(Output::tables) {
            let cut =
                table.rows.iter().flatten().filter(|value| listing::cut_short(value).is_some());
            unshown.extend(cut.filter_map(|value| Some(value.as_bytes()?.into())));
            unshown.extend(table.more_digest.clone().map(String::into_bytes));
        }
        let printed =
            if let Content::Program(own) = &run.content { Some(&own.printed) } else { None };
        unshown.extend(outputs().map(|output| &output.text).chain(printed).filter(is_cut).cloned());
    }
    let mut digest = Digester::default();
    digest.list(&unshown, Digester::bytes);
    (!unshown.is_empty()).then(|| digest::short(&digest.finish()))
}

pub fn fenced(output: &str) -> String {
    if output.is_empty() { String::new() } else { fence(TEXT, output.trim_end()) + "\n" }
}
