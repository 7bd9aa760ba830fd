//! Finds the author's own file and line for a line of a chapter.
//!
//! mdBook expands `{{#include}}` before we run and gives no source map. So we expand the includes
//! again, keeping track, and match that text with the one we got. Matching, rather than trusting
//! our expansion, also copes with whatever other preprocessors have changed.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::LazyLock;

use regex::Regex;
use similar::{Algorithm, DiffOp};

use crate::problem::Place;

/// mdBook's own limit.
const DEEPEST_INCLUDE: usize = 10;

/// Some lines of a file on disk.
pub struct Excerpt {
    pub path: PathBuf,
    pub line: usize,
    pub text: String,
}

/// A line of a file, counted from 1.
type Position = (Rc<Path>, usize);

/// Reads nothing until it is asked, because most chapters have nothing to report.
pub struct Origin<'a> {
    path: &'a Path,
    content: &'a str,
    positions: std::cell::OnceCell<Vec<Position>>,
    files: RefCell<HashMap<PathBuf, Rc<[String]>>>,
}

impl<'a> Origin<'a> {
    /// `content` is the chapter at `path`, as it reached us.
    pub fn new(path: &'a Path, content: &'a str) -> Self {
        Self { path, content, positions: Default::default(), files: Default::default() }
    }

    pub fn excerpt(&self, place: &Place) -> Excerpt {
        let (path, line) = match &place.file {
            Some(file) => (file.as_path(), place.line),
            None => self
                .positions()
                .get(place.line - 1)
                .map_or((self.path, place.line), |(path, line)| (path, *line)),
        };
        let lines = self.lines_of(path);
        let quoted: Vec<&str> =
            lines.iter().skip(line - 1).take(place.line_count).map(String::as_str).collect();
        Excerpt { path: path.into(), line, text: quoted.join("\n") }
    }

    /// Whether the author typed a backslash before the directive with which `onward` starts.
    pub fn is_escaped(&self, line: usize, onward: &str) -> bool {
        let typed = self.excerpt(&Place::in_chapter(line)).text;
        let onward = onward.lines().next().unwrap_or_default();
        // From a backslash that it removes to the end of that file's line, mdBook changes nothing.
        typed.match_indices("\\{{").any(|(at, _)| {
            onward.strip_prefix(typed[at + 1..].trim_end()).is_some_and(|rest| !rest.contains("{{"))
        })
    }

    fn lines_of(&self, path: &Path) -> Rc<[String]> {
        let read = || {
            let bytes = std::fs::read(path).unwrap_or_default();
            encoding_rs::UTF_8.decode(&bytes).0.lines().map(String::from).collect()
        };
        Rc::clone(self.files.borrow_mut().entry(path.into()).or_insert_with(read))
    }

    fn positions(&self) -> &[Position] {
        self.positions.get_or_init(|| {
            let (texts, known): (Vec<String>, Vec<Position>) =
                self.expand(self.path.into(), "", 0).into_iter().unzip();
            let ours: Vec<&str> = texts.iter().map(String::as_str).collect();
            let theirs: Vec<&str> = self.content.lines().collect();
            let mut positions = Vec::with_capacity(theirs.len());
            for operation in similar::capture_diff_slices(Algorithm::Myers, &ours, &theirs) {
                // A line that we cannot find is put down to the nearest one that we can.
                let last = match operation {
                    DiffOp::Insert { old_index, .. } => old_index.saturating_sub(1),
                    _ => operation.old_range().end - 1,
                };
                let indexes = (operation.old_range().start..).map(|index| index.min(last));
                positions.extend(
                    indexes
                        .take(operation.new_range().len())
                        .filter_map(|index| known.get(index).cloned()),
                );
            }
            positions
        })
    }

    /// The selected lines of a file, with its own includes expanded.
    fn expand(&self, path: Rc<Path>, selector: &str, depth: usize) -> Vec<(String, Position)> {
        static INCLUDE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(\\?)\{\{\s*#include\s+([^\s}:]+):?([^\s}]*)[^}]*\}\}")
                .expect("a valid pattern")
        });
        let mut expanded = Vec::new();
        for (number, line) in select(&self.lines_of(&path), selector) {
            let found = Some(line)
                .filter(|line| line.contains("#include") && depth < DEEPEST_INCLUDE)
                .and_then(|line| INCLUDE.captures(line));
            let mut included =
                found.as_ref().filter(|found| found[1].is_empty()).map_or_else(Vec::new, |found| {
                    self.expand(path.with_file_name(&found[2]).into(), &found[3], depth + 1)
                });
            match found.and_then(|found| found.get(0)).filter(|_| !included.is_empty()) {
                None => expanded.push((line.into(), (Rc::clone(&path), number))),
                Some(directive) => {
                    let last = included.len() - 1;
                    included[0].0.insert_str(0, &line[..directive.start()]);
                    included[last].0.push_str(&line[directive.end()..]);
                    expanded.append(&mut included);
                }
            }
        }
        expanded
    }
}

/// The lines that `file:2:10` or `file:anchor` stands for, with their numbers.
fn select<'a>(lines: &'a [String], selector: &str) -> Vec<(usize, &'a str)> {
    let numbered = (1..).zip(lines.iter().map(String::as_str));
    let (first, last) = selector.split_once(':').unwrap_or((selector, selector));
    if first.is_empty() || first.parse::<usize>().is_ok() {
        let wanted = first.parse().unwrap_or(1)..=last.parse().unwrap_or(usize::MAX);
        return numbered.filter(|(number, _)| wanted.contains(number)).collect();
    }
    let is_mark = |line: &str, mark: &str| {
        let name = line.split_once(mark).and_then(|(_, rest)| {
            rest.trim_start().split(|c: char| !c.is_alphanumeric() && !"_-".contains(c)).next()
        });
        name == Some(first)
    };
    let inside = numbered
        .skip_while(|(_, line)| !is_mark(line, "ANCHOR:"))
        .take_while(|(_, line)| !is_mark(line, "ANCHOR_END:"));
    inside.filter(|(_, line)| !line.contains("ANCHOR:") && !line.contains("ANCHOR_END:")).collect()
}
