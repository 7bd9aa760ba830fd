//! Finds the author's own file and line for a line of a chapter.
//!
//! mdBook expands `{{#include}}` before we run and gives no source map. So we expand the includes
//! again, keeping track, and match that text with the one we got. Matching, rather than trusting
//! our expansion, also copes with whatever other preprocessors have changed.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use similar::{Algorithm, DiffOp};

use super::includes::{DEEPEST_INCLUDE, include_pattern, select};
use crate::inputs::refuse_unportable;
use crate::problem::{Place, Problem};
use crate::script::Kind;

pub struct Excerpt {
    pub path: PathBuf,
    pub line: usize,
    pub text: String,
}

/// Lines are counted from 1.
type Position = (Rc<Path>, usize);

/// An origin reads no file until it is asked, because most chapters have nothing to report.
pub struct Origin<'a> {
    path: &'a Path,
    content: &'a str,
    positions: std::cell::OnceCell<Vec<Position>>,
    files: RefCell<HashMap<PathBuf, Rc<[String]>>>,
}

impl<'a> Origin<'a> {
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
                self.expand(self.path.into(), "", 0, false, &mut Vec::new()).into_iter().unzip();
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

    /// Reports each include that selects no line, where that leaves out something of ours. mdBook
    /// says nothing about a misspelt anchor. Also reports each include that Linux would not find.
    pub fn faulty_includes(&self) -> Vec<Problem> {
        let mut problems = Vec::new();
        if std::fs::read_to_string(self.path).is_ok_and(|text| text.contains("#include")) {
            self.expand(self.path.into(), "", 0, false, &mut problems);
        }
        problems
    }

    fn expand(
        &self,
        path: Rc<Path>,
        selector: &str,
        depth: usize,
        mut in_block: bool,
        problems: &mut Vec<Problem>,
    ) -> Vec<(String, Position)> {
        let mut expanded: Vec<(String, Position)> = Vec::new();
        for (number, line) in select(self.lines_of(&path).iter().map(String::as_str), selector) {
            in_block = opens_block(line).unwrap_or(in_block);
            let (mut open, mut copied) = ((String::new(), (Rc::clone(&path), number)), 0);
            let may_include = depth < DEEPEST_INCLUDE && line.contains("{{");
            for found in
                may_include.then(|| include_pattern().captures_iter(line)).into_iter().flatten()
            {
                let (Some(directive), Some(name)) = (found.get(0), found.get(1)) else { continue };
                let file: Rc<Path> = path.with_file_name(name.as_str()).into();
                let included =
                    self.expand(Rc::clone(&file), &found[2], depth + 1, in_block, problems);
                let folder = path.parent().unwrap_or(&path);
                if let Err(reason) = refuse_unportable(folder, Path::new(name.as_str())) {
                    let title = format!("this `{{{{#include}}}}` would fail on Linux: {reason}");
                    let place = Place::in_file(path.to_path_buf(), number);
                    problems.push(Problem::new(&place, title).focus(name.as_str()));
                }
                let has_blocks =
                    || self.lines_of(&file).iter().any(|line| opens_block(line) == Some(true));
                if included.is_empty() && file.is_file() && (in_block || has_blocks()) {
                    let place = Place::in_file(path.to_path_buf(), number);
                    let problem = Problem::new(
                        &place,
                        "this `{{#include}}` selects no lines, so nothing from its file would run",
                    );
                    problems.push(
                        problem
                            .focus(directive.as_str())
                            .help("check its anchor, or its line numbers"),
                    );
                }
                open.0.push_str(&line[copied..directive.start()]);
                copied = directive.end();
                for (index, (text, position)) in included.into_iter().enumerate() {
                    if index > 0 {
                        expanded.push(std::mem::replace(&mut open, (text, position)));
                    } else {
                        // A line made from several files is put down to the last of them.
                        open = (open.0 + &text, position);
                    }
                }
            }
            open.0.push_str(&line[copied..]);
            expanded.push(open);
        }
        expanded
    }
}

/// Says whether a fence opens one of our blocks. Returns `None` if the line is no fence.
fn opens_block(line: &str) -> Option<bool> {
    let fence = line
        .trim_start_matches(|c: char| c.is_whitespace() || "\u{feff}>-*+.0123456789".contains(c));
    let info = fence.strip_prefix("```").or_else(|| fence.strip_prefix("~~~"))?;
    Some(Kind::recognise(info.trim_start_matches(['`', '~'])).is_some())
}
