//! The files that a script reads.

use std::path::Path;

use super::Step;
use super::parser::Parser;
use crate::problem::{Place, Problem};

impl Parser<'_> {
    pub(super) fn read(&mut self, name: &str, place: &Place, depth: usize) -> Vec<Step> {
        let path = self.files.path_of(name);
        match self.read_text(&path, name, place, depth) {
            Ok(text) => {
                self.steps(&text, &Place { file: Some(path), line: 1, line_count: 1 }, depth + 1)
            }
            Err(problem) => {
                self.problems.push(problem);
                Vec::new()
            }
        }
    }

    fn read_text(
        &mut self,
        path: &Path,
        name: &str,
        place: &Place,
        depth: usize,
    ) -> Result<String, Problem> {
        if depth >= self.limits.read_depth {
            let title = format!(
                "`.read` is nested too deeply (`max-read-depth` = {})",
                self.limits.read_depth
            );
            return Err(Problem::new(place, title).help("check whether a file reads itself"));
        }
        self.admit_input(path, name, place)?;
        let bytes = std::fs::read(path).map_err(|error| unreadable(name, &error, place))?;
        match encoding_rs::UTF_8.decode(&bytes) {
            // With CR for its line ends, a file's first comment would hide all its statements.
            (text, _, false) if !text.contains('\n') => Ok(text.replace('\r', "\n")),
            (text, _, false) => Ok(text.replace("\r\n", "\n")),
            _ => {
                Err(Problem::new(place, format!("`{name}` is not UTF-8")).help("save it as UTF-8"))
            }
        }
    }

    /// Notes that the chapter depends on a file, which must be one that can be read whole.
    pub(super) fn admit_input(
        &mut self,
        path: &Path,
        name: &str,
        place: &Place,
    ) -> Result<(), Problem> {
        if name.starts_with('|') {
            return Err(
                Problem::new(place, "a book cannot run programs").help("name a file instead")
            );
        }
        let size = self.files.admit(path).map_err(|error| unreadable(name, &error, place))?;
        if size > self.limits.memory_bytes() {
            return Err(unreadable(name, &self.limits.memory_error().message, place));
        }
        self.inputs.push(path.into());
        Ok(())
    }
}

fn unreadable(name: &str, reason: &dyn std::fmt::Display, place: &Place) -> Problem {
    Problem::new(place, format!("cannot read `{name}`: {reason}"))
        .focus(name)
        .help("paths are relative to the chapter's file")
}
