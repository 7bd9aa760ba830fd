//! The text that runs as one: a document, or a chapter with the Markdown files that it includes.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use pulldown_cmark::{Event, Tag};
use regex::regex;

use crate::document::{Document, files};
use crate::markdown::includes::{DEEPEST_INCLUDE, include_pattern, select};
use crate::markdown::plain::Syntax;
use crate::markdown::{self, Edit, Lines};
use crate::process::os::{Resolve, with_slashes};

pub struct Page {
    pub path: PathBuf,
    pub form: Form,
    pub text: String,
    lines: Lines,
    pieces: Vec<Piece>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Chapter,
    /// The document's blocks are to be marked with this kind of comment.
    Document(Syntax),
}

/// From `start` on, the page's text is a copy of this range of a file.
struct Piece {
    start: usize,
    file: Arc<Source>,
    range: Range<usize>,
}

pub struct Source {
    pub document: Document,
    lines: Lines,
}

/// The files that a book's pages are made of.
#[derive(Default)]
pub struct Sources {
    by_path: HashMap<PathBuf, Arc<Source>>,
    /// An include picks lines of these files by their numbers, which a conversion would shift.
    pub numbered: HashSet<PathBuf>,
}

impl Source {
    fn new(document: Document) -> Arc<Self> {
        Arc::new(Self { lines: Lines::of(&document.text), document })
    }

    pub fn path(&self) -> &Path {
        &self.document.path
    }

    /// Returns the ranges that an include's selector picks, without their very last line end.
    fn selected(&self, selector: &str) -> Vec<Range<usize>> {
        let (text, mut ranges) = (&self.document.text, Vec::<Range<usize>>::new());
        let mark = text.len() - text.trim_start_matches('\u{feff}').len();
        for (number, line) in select(text[mark..].split_inclusive('\n'), selector) {
            let start = self.lines.start_of(number).unwrap_or(text.len()).max(mark);
            match ranges.last_mut().filter(|last| last.end == start) {
                Some(last) => last.end += line.len(),
                None => ranges.push(start..start + line.len()),
            }
        }
        if let Some(last) = ranges.last_mut() {
            let own = &text[last.clone()];
            let ended = own.strip_suffix("\r\n").or(own.strip_suffix('\n'));
            last.end = last.start + ended.unwrap_or(own).len();
        }
        ranges
    }
}

impl Sources {
    pub fn has(&self, path: &Path) -> bool {
        self.by_path.contains_key(path)
    }

    fn read(&mut self, path: &Path) -> Result<Arc<Source>> {
        let path = path.resolved()?;
        if !self.by_path.contains_key(&path) {
            let document = files::read(path.clone(), |_| true)?.context("every file matters")?;
            self.by_path.insert(path.clone(), Source::new(document));
        }
        Ok(Arc::clone(&self.by_path[&path]))
    }
}

impl Page {
    fn empty(path: PathBuf, form: Form) -> Self {
        Self { path, form, text: String::new(), lines: Lines::of(""), pieces: Vec::new() }
    }

    pub fn of_document(document: Document) -> Self {
        let is_mdx = document.path.extension().is_some_and(|own| own.eq_ignore_ascii_case("mdx"));
        // Docusaurus reads a `.md` file as MDX too.
        let reads_as_mdx =
            regex!(r#"(?m)^import .* from ['"]@(?:theme|site)/|^\s*(?:<Tabs\b|\{/\* sql-)"#)
                .is_match(&document.text)
                && !document.text.contains("<!--");
        let syntax = if is_mdx || reads_as_mdx { Syntax::Jsx } else { Syntax::Html };
        let mut page = Self::empty(document.path.clone(), Form::Document(syntax));
        let whole = 0..document.text.len();
        page.copy(&Source::new(document), whole);
        Self { lines: Lines::of(&page.text), ..page }
    }

    pub fn of_chapter(path: PathBuf, sources: &mut Sources) -> Result<Self> {
        let file = sources.read(&path)?;
        let mut page = Self::empty(path, Form::Chapter);
        page.expand(&file, 0..file.document.text.len(), Path::new(""), 0, sources);
        Ok(Self { lines: Lines::of(&page.text), ..page })
    }

    fn copy(&mut self, file: &Arc<Source>, range: Range<usize>) {
        let start = self.text.len();
        self.text += &file.document.text[range.clone()];
        self.pieces.push(Piece { start, file: Arc::clone(file), range });
    }

    /// `folder` leads from the chapter's folder to that of `file`.
    fn expand(
        &mut self,
        file: &Arc<Source>,
        range: Range<usize>,
        folder: &Path,
        depth: usize,
        sources: &mut Sources,
    ) {
        let (text, mut copied) = (&file.document.text, range.start);
        let code = std::cell::LazyCell::new(|| {
            let blocks = markdown::events(text)
                .filter(|(event, _)| matches!(event, Event::Start(Tag::CodeBlock(_))));
            Vec::from_iter(blocks.map(|(_, range)| range))
        });
        for found in include_pattern().captures_iter(&text[range.clone()]) {
            let (Some(whole), Some(name)) = (found.get(0), found.get(1)) else { continue };
            let (start, selector) = (range.start + whole.start(), &found[2]);
            let target = folder.join(name.as_str());
            let path = self.path.with_file_name(&target);
            let included = files::is_markdown(&path).then(|| sources.read(&path).ok()).flatten();
            if selector.starts_with(|c: char| c == ':' || c.is_ascii_digit()) {
                sources.numbered.extend(included.as_ref().map(|own| own.document.path.clone()));
            }
            let is_prose = || !code.iter().any(|block| block.contains(&start));
            if let Some(included) = included.filter(|_| depth < DEEPEST_INCLUDE && is_prose()) {
                self.copy(file, copied..start);
                let folder = target.parent().unwrap_or(folder);
                for range in included.selected(selector) {
                    self.expand(&included, range, folder, depth + 1, sources);
                }
                copied = range.start + whole.end();
            } else if folder != Path::new("") && Path::new(name.as_str()).is_relative() {
                // The include is expanded later, as if it stood in the chapter.
                self.copy(file, copied..range.start + name.start());
                self.text += &format!("{}/", with_slashes(folder));
                copied = range.start + name.start();
            }
        }
        self.copy(file, copied..range.end);
    }

    pub fn line_at(&self, at: usize) -> usize {
        self.lines.line_at(at)
    }

    fn piece_at(&self, at: usize) -> usize {
        self.pieces.partition_point(|piece| piece.start <= at) - 1
    }

    /// Returns the file that holds this byte of the page, and the byte's offset there.
    pub fn origin(&self, at: usize) -> (&Arc<Source>, usize) {
        let Piece { start, file, range } = &self.pieces[self.piece_at(at)];
        (file, range.end.min(range.start + at - start))
    }

    pub fn origin_of_line(&self, line: usize) -> (&Path, usize) {
        let start = self.lines.start_of(line).unwrap_or(self.text.len());
        let end = self.lines.start_of(line + 1).map_or(self.text.len(), |next| next - 1);
        let (file, at) = self.origin(end.saturating_sub(1).max(start));
        (file.path(), file.lines.line_at(at))
    }

    /// Moves edits into the file that holds them. Returns `None` if they reach across the edge of
    /// an included file or of an anchor.
    pub fn edits_in_file(&self, edits: Vec<Edit>) -> Option<Vec<Edit>> {
        let last_of = |range: &Range<usize>| range.start.max(range.end.saturating_sub(1));
        let first = edits.iter().map(|(range, _)| range.start).min()?;
        let last = edits.iter().map(|(range, _)| last_of(range)).max()?;
        let is_joined = |pair: &[Piece]| {
            Arc::ptr_eq(&pair[0].file, &pair[1].file) && pair[0].range.end == pair[1].range.start
        };
        let moved = |(range, new): Edit| {
            let end = self.origin(last_of(&range)).1 + usize::from(!range.is_empty());
            (self.origin(range.start).1..end, new)
        };
        let pieces = &self.pieces[self.piece_at(first)..=self.piece_at(last)];
        pieces.windows(2).all(is_joined).then(|| edits.into_iter().map(moved).collect())
    }

    /// Returns the chapter's or the document's own file.
    pub fn own_file(&self) -> &Path {
        self.pieces[0].file.path()
    }
}
