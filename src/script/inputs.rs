//! Reads and parses the files that `.read` names.

use std::path::Path;

use super::Step;
use super::parser::Parser;
use super::server::bytes;
use crate::inputs::unreadable;
use crate::problem::{Place, Problem};
use crate::process::os::names;
use crate::transcript::Dialect;

impl Parser<'_> {
    /// Looks for the file beside `neighbour` if there is one, and otherwise where `.read` does.
    pub(super) fn read(
        &mut self,
        name: &str,
        neighbour: Option<&Path>,
        place: &Place,
        depth: usize,
    ) -> Vec<Step> {
        let beside = neighbour.and_then(Path::parent).map(|folder| names::join(folder, name));
        let path = beside.unwrap_or_else(|| self.context.files.path_of(name));
        match self.read_text(&path, name, place, depth) {
            Ok(text) => self.steps(&text, &Place::in_file(path, 1), depth + 1),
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
        if depth >= self.context.limits.read_depth {
            let title = format!(
                "`.read` is nested too deeply (`max-read-depth` = {})",
                self.context.limits.read_depth
            );
            return Err(Problem::new(place, title).help("check whether a file reads itself"));
        }
        if name.starts_with('|') {
            return Err(
                Problem::new(place, "a book cannot run programs").help("name a file instead")
            );
        }
        self.inputs.push(path.into());
        let bytes = self.context.files.read_text(path, self.context.limits).map_err(|error| {
            let error = unreadable(name, &error);
            Problem::new(place, error.message).focus(name).help(error.hint.unwrap_or_default())
        })?;
        if self.engine.dialect != Dialect::Sqlite {
            let text = bytes::to_text(&bytes::without_mark(bytes));
            // In a file with plain line ends, a CR is data.
            return Ok(match text.split_once('\n') {
                Some((first, _)) if first.ends_with('\r') => text.replace("\r\n", "\n"),
                Some(_) => text,
                None => text.replace('\r', "\n"),
            });
        }
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        if is_malformed {
            return Err(
                Problem::new(place, format!("`{name}` is not UTF-8")).help("save it as UTF-8")
            );
        }
        // With CR for its line ends, a file's first comment would hide all its statements.
        Ok(text.replace(if text.contains('\n') { "\r\n" } else { "\r" }, "\n"))
    }
}
