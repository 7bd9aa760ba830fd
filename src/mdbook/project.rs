//! Opens a book with mdBook's own library, and acts as its preprocessor within this process.

use std::cell::RefCell;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result};
use mdbook_driver::MDBook;
use mdbook_driver::book::{Book as MdBook, Chapter as MdChapter};
use mdbook_driver::builtin_preprocessors::LinkPreprocessor;
use mdbook_driver::config::Config;
use mdbook_preprocessor::{Preprocessor, PreprocessorContext};
use serde_json::{Value, to_value};

use super::manifest;
use super::protocol::Input;
use crate::process::os::{self, Resolve};
use crate::settings::Settings;

pub const MANIFEST: &str = "book.toml";

pub struct Project {
    root: PathBuf,
    config: Config,
    pub ignored: Vec<String>,
}

/// Stands in for the command that `book.toml` names, in the same place in the order.
struct InProcess<F>(F);

impl<F: Fn(Input) -> Result<Value>> Preprocessor for InProcess<F> {
    fn name(&self) -> &str {
        "sqlite"
    }

    fn run(&self, context: &PreprocessorContext, book: MdBook) -> Result<MdBook> {
        Ok(serde_json::from_value(self.0(Input::new(to_value(context)?, to_value(book)?)?)?)?)
    }

    fn supports_renderer(&self, renderer: &str) -> Result<bool> {
        Ok(supports(renderer))
    }
}

/// Translators extract the author's text, and must not get our output.
pub fn supports(renderer: &str) -> bool {
    renderer != "xgettext"
}

impl Project {
    /// `root` is canonical, and holds a `book.toml`.
    pub fn open(root: &Path) -> Result<Self> {
        let (mut config, ignored) = manifest::read(&root.join(MANIFEST))
            .with_context(|| format!("cannot read `{}`", root.join(MANIFEST).display()))?;
        config.update_from_env()?;
        Ok(Self { root: root.into(), config, ignored })
    }

    pub fn is_installed(&self) -> bool {
        self.config.contains_key("preprocessor.sqlite")
    }

    /// Waits until no other `build` or `bless` is writing this book's files.
    pub fn lock(root: &Path) -> Option<File> {
        os::take_turn(&root.join(MANIFEST))
    }

    /// Returns the build folder.
    pub fn build(self, preprocess: impl Fn(Input) -> Result<Value> + 'static) -> Result<PathBuf> {
        let (root, turn) = (self.root.clone(), RefCell::new(None));
        let mut book = MDBook::load_with_config(self.root, self.config)?;
        book.with_preprocessor(InProcess(move |input| {
            let preprocessed = preprocess(input)?;
            // Rendering comes next, and starts by emptying the build folder.
            turn.borrow_mut().get_or_insert_with(|| Self::lock(&root));
            Ok(preprocessed)
        }));
        book.build().map(|()| book.root.join(&book.config.build.build_dir))
    }

    pub fn input(mut self) -> Result<Input> {
        self.config.set("preprocessor.sqlite.renderers", ["html"])?;
        self.config.build.create_missing = false;
        let captured = Rc::new(RefCell::new(None));
        let slot = Rc::clone(&captured);
        let mut book = MDBook::load_with_config(self.root, self.config)?;
        book.with_preprocessor(InProcess(move |input| {
            slot.replace(Some(input));
            anyhow::bail!("the preprocessors after ours need not run")
        }));
        let ending = book.preprocess_book(&Html);
        captured.take().ok_or_else(|| {
            ending.err().unwrap_or_else(|| anyhow::anyhow!("mdBook did not run the preprocessor"))
        })
    }

    /// Returns the folder of the `book.toml` nearest to a file, or else the file's own folder.
    pub fn root_of(file: &Path) -> &Path {
        let nearest = file.ancestors().find(|folder| folder.join(MANIFEST).is_file());
        nearest.or(file.parent()).unwrap_or(file)
    }

    pub fn settings_at(root: &Path) -> Result<Settings> {
        Ok(match root.join(MANIFEST).is_file() {
            true => Settings::new(root, &to_value(Self::open(root)?.config)?),
            false => Settings::new(root, &Value::Null),
        })
    }

    /// Returns `None` if `root` has no chapters, so that its `book.toml` holds only settings.
    fn source_at(root: &Path) -> Option<PathBuf> {
        let source = root.join(Self::open(root).ok()?.config.book.src).resolved().ok()?;
        source.join("SUMMARY.md").is_file().then_some(source)
    }

    /// A `book.toml` that cannot be read counts as a book's, so that its fault is reported.
    pub fn is_book(folder: &Path) -> bool {
        folder.join(MANIFEST).is_file()
            && (Self::source_at(folder).is_some() || Self::open(folder).is_err())
    }

    /// Returns the root of the book in whose source folder `path` lies.
    pub fn book_of(path: &Path) -> Option<PathBuf> {
        let root = Self::root_of(path);
        path.starts_with(Self::source_at(root)?).then(|| root.into())
    }

    /// Expands includes as if `text` were at `path`, whose folder stands for the source folder.
    pub fn expanded(path: &Path, text: &str) -> Result<String> {
        let (folder, name) = path.parent().zip(path.file_name()).context("a chapter is a file")?;
        let chapter =
            MdChapter::new("", text.trim_start_matches('\u{feff}').into(), name, Vec::new());
        let mut config = Config::default();
        config.book.src = ".".into();
        let context = PreprocessorContext::new(folder.into(), config, "html".into());
        let book =
            LinkPreprocessor::new().run(&context, MdBook::new_with_items(vec![chapter.into()]))?;
        Ok(book.chapters().map(|chapter| chapter.content.as_str()).collect())
    }

    pub fn files(mut self) -> Result<Vec<PathBuf>> {
        self.config.build.create_missing = false;
        let book = MDBook::load_with_config(self.root, self.config)?;
        Ok(book
            .book
            .chapters()
            .filter_map(|chapter| Some(book.source_dir().join(chapter.source_path.as_ref()?)))
            .collect())
    }
}

/// mdBook only ever asks for this renderer's name.
struct Html;

impl mdbook_renderer::Renderer for Html {
    fn name(&self) -> &str {
        "html"
    }

    fn render(&self, _: &mdbook_renderer::RenderContext) -> Result<()> {
        Ok(())
    }
}
