//! A book in a temporary folder, and ways to run the program on it.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_mdbook-sqlite");
/// Far beyond what anything takes. It only keeps a failure from hanging.
pub const DEADLINE: Duration = Duration::from_secs(300);
pub const CHAPTER: &str = "src/chapter.md";
pub const SNAPSHOT: &str = "sql-snapshots/chapter.md.snap.toml";
pub const ENDLESS: &str =
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n;";

/// A fenced block, and the blank line after it.
pub fn block(info: &str, body: &str) -> String {
    format!("`````{info}\n{body}\n`````\n\n")
}

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Whether a program is here whose `--version` says this. A test skips without it, but not under CI.
pub fn has_program(program: &str, about: &str) -> bool {
    let ran = Command::new(program).arg("--version").output();
    let is_here = ran.is_ok_and(|ran| String::from_utf8_lossy(&ran.stdout).contains(about));
    assert!(
        is_here || std::env::var_os("MDBOOK_SQLITE_SKIP_NOTHING").is_none(),
        "`{program}` is missing"
    );
    if !is_here {
        eprintln!("skipped: no {program}");
    }
    is_here
}

/// Waits for a state that is sure to come. The deadline only keeps a failure from hanging.
#[track_caller]
pub fn eventually<T>(mut state: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + DEADLINE;
    loop {
        match state() {
            Some(state) => return state,
            None => assert!(Instant::now() < deadline, "it never happened"),
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// The steps of a chapter's last block, which must pass.
#[track_caller]
pub fn steps(chapter: &str) -> Vec<Value> {
    Book::new(chapter).steps()
}

/// One field of each of some JSON objects.
pub fn each(objects: &[Value], field: &str) -> Value {
    objects.iter().map(|object| object[field].clone()).collect()
}

pub struct Book {
    folder: TempDir,
}

impl Book {
    pub fn new(chapter: &str) -> Self {
        // The program prints resolved paths, and on macOS the temporary folder is behind a link.
        let parent = dunce::canonicalize(std::env::temp_dir()).unwrap();
        let book = Self { folder: tempfile::tempdir_in(parent).unwrap() };
        fs::create_dir(book.scratch()).unwrap();
        // All tests share the servers' pristine data, which takes seconds to make.
        let shared = Path::new(env!("CARGO_TARGET_TMPDIR")).join("servers");
        [&shared, &book.cache()].into_iter().try_for_each(fs::create_dir_all).unwrap();
        #[cfg(unix)]
        std::os::unix::fs::symlink(shared, book.cache().join("servers")).unwrap();
        book.write("src/SUMMARY.md", "- [Chapter](chapter.md)\n").write(CHAPTER, chapter);
        book.with("")
    }

    /// Sets what follows `[preprocessor.sqlite]` in `book.toml`.
    pub fn with(self, settings: &str) -> Self {
        self.write("book.toml", format!("[preprocessor.sqlite]\n{settings}\n"));
        self
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.folder.path().join("book").join(path)
    }

    pub fn cache(&self) -> PathBuf {
        self.folder.path().join("cache/mdbook-sqlite")
    }

    /// The files in which `serve` and `bless` keep the results of chapters.
    pub fn cached_chapters(&self) -> Vec<PathBuf> {
        let paths = fs::read_dir(self.cache()).unwrap().map(|entry| entry.unwrap().path());
        paths.filter(|path| path.is_file()).collect()
    }

    /// The program's `TMPDIR`.
    pub fn scratch(&self) -> PathBuf {
        self.folder.path().join("tmp")
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), contents).unwrap();
        self
    }

    /// Only some users of Windows may make a symbolic link.
    #[cfg(unix)]
    pub fn link(&self, path: &str, target: impl AsRef<Path>) {
        std::os::unix::fs::symlink(target, self.path(path)).unwrap();
    }

    pub fn set_read_only(&self, path: &str, is_read_only: bool) {
        let mut permissions = self.path(path).metadata().unwrap().permissions();
        permissions.set_readonly(is_read_only);
        fs::set_permissions(self.path(path), permissions).unwrap();
    }

    /// Makes a database as another program would, and leaves it open.
    pub fn database(&self, path: &str, sql: &str) -> rusqlite::Connection {
        self.write(path, "");
        let connection = rusqlite::Connection::open(self.path(path)).unwrap();
        connection.execute_batch(sql).unwrap();
        connection
    }

    /// Every file in the book's folder, with its bytes.
    pub fn files(&self) -> Vec<(PathBuf, Vec<u8>)> {
        let entries = walkdir::WalkDir::new(self.path(""))
            .sort_by_file_name()
            .into_iter()
            .map(Result::unwrap);
        entries
            .filter(|entry| entry.file_type().is_file())
            .map(|entry| (entry.path().into(), fs::read(entry.path()).unwrap()))
            .collect()
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    #[track_caller]
    pub fn edit(&self, path: &str, old: &str, new: &str) -> &Self {
        assert!(self.read(path).contains(old), "{path} lacks {old}");
        self.write(path, self.read(path).replace(old, new))
    }

    /// Any program, in the book's folder, and away from the settings of whoever runs the tests.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.path(""))
            .env(if cfg!(windows) { "TMP" } else { "TMPDIR" }, self.scratch())
            .env("XDG_CACHE_HOME", self.folder.path().join("cache"));
        for name in ["CI", "GITHUB_ACTIONS", "GITHUB_WORKSPACE", "CLICOLOR_FORCE", "NO_COLOR"] {
            command.env_remove(name);
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(PROGRAM);
        command.args(arguments.split_whitespace());
        command
    }

    #[track_caller]
    pub fn run(&self, arguments: &str) -> Ran {
        self.finish(&mut self.command(arguments), "")
    }

    /// Every run is also a test that no scratch folder outlives the program.
    #[track_caller]
    pub fn finish(&self, command: &mut Command, input: &str) -> Ran {
        let mut child = command.spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let mut ran = Ran::wait_for(child);
        ran.stderr = as_on_unix(&ran.stderr, self.folder.path());
        self.assert_no_scratch();
        ran
    }

    #[track_caller]
    pub fn assert_no_scratch(&self) {
        let entries = [self.scratch(), self.path("")]
            .into_iter()
            .flat_map(|folder| fs::read_dir(folder).unwrap());
        let left: Vec<_> = entries
            .map(|entry| entry.unwrap().file_name())
            .filter(|name| name.as_encoded_bytes().starts_with(b"."))
            .collect();
        assert!(left.is_empty(), "left behind: {left:?}");
    }

    #[track_caller]
    pub fn blessed(self) -> Self {
        self.run("bless").succeeds();
        self
    }

    pub fn run_chapter(&self) -> Ran {
        self.run("run src/chapter.md --format json")
    }

    /// The runs of the chapter's last block, which must pass.
    #[track_caller]
    pub fn runs(&self) -> Vec<Value> {
        let json = self.run_chapter().succeeds().json();
        json["blocks"].as_array().unwrap().last().unwrap()["runs"].as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn steps(&self) -> Vec<Value> {
        self.runs()[0]["steps"].as_array().unwrap().clone()
    }

    /// Builds the book, and gives the chapter's part of its page without our stylesheet.
    #[track_caller]
    pub fn html(&self) -> String {
        self.run("build").succeeds();
        let page = self.read("book/chapter.html");
        let main = &page[page.find("<main>").unwrap()..page.find("</main>").unwrap()];
        match main.find("<style>").zip(main.find("</style>")) {
            Some((start, end)) => format!("{}{}", &main[..start], &main[end + "</style>".len()..]),
            None => main.into(),
        }
    }

    /// What mdBook 0.5 would send for these chapters.
    pub fn protocol_input(&self, renderer: &str, is_serving: bool, chapters: &[&str]) -> Value {
        let mut config: Value = toml::from_str(&self.read("book.toml")).unwrap();
        if is_serving {
            config["output"]["html"]["live-reload-endpoint"] = "__livereload".into();
        }
        let chapter = |path: &&str| json!({ "Chapter": { "content": self.read(&format!("src/{path}")), "path": path, "source_path": path, "sub_items": [] } });
        let items: Vec<_> = chapters.iter().map(chapter).collect();
        json!([{ "root": self.path(""), "config": config, "renderer": renderer, "mdbook_version": "0.5.4" }, { "items": items }])
    }

    /// The text of each chapter as the preprocessor returns it, which must succeed.
    #[track_caller]
    pub fn preprocess(&self, renderer: &str, is_serving: bool, chapters: &[&str]) -> Vec<String> {
        let input = self.protocol_input(renderer, is_serving, chapters).to_string();
        let book = self.finish(&mut self.command(""), &input).succeeds().json();
        book["items"]
            .as_array()
            .unwrap()
            .iter()
            .map(|item| item["Chapter"]["content"].as_str().unwrap().into())
            .collect()
    }

    #[track_caller]
    pub fn served(&self) -> String {
        self.preprocess("html", true, &["chapter.md"]).remove(0)
    }
}

/// Hides the test's folder, and spells paths in it and the commonest system error as Unix does.
fn as_on_unix(messages: &str, folder: &Path) -> String {
    let folder = regex::escape(folder.to_str().unwrap()).replace(r"\\", r"[\\/]");
    let path = regex::Regex::new(&format!(r"{folder}([\w.\\/]*)")).unwrap();
    let with_slashes =
        |found: &regex::Captures<'_>| format!("[FOLDER]{}", found[1].replace('\\', "/"));
    let not_found = std::io::Error::from_raw_os_error(2).to_string();
    path.replace_all(messages, with_slashes)
        .replace(&not_found, "No such file or directory (os error 2)")
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    /// A program that never ends fails the test.
    #[track_caller]
    pub fn wait_for(child: Child) -> Self {
        let (id, (sender, receiver)) = (sysinfo::Pid::from_u32(child.id()), mpsc::channel());
        std::thread::spawn(move || sender.send(child.wait_with_output().unwrap()));
        let Ok(output) = receiver.recv_timeout(DEADLINE) else {
            sysinfo::System::new_all().process(id).map(sysinfo::Process::kill);
            panic!("the program did not end");
        };
        Self {
            code: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0)
    }

    /// The book is at fault, and standard error has all these texts.
    #[track_caller]
    pub fn fails(self, texts: &[&str]) -> Self {
        assert_has(&self.stderr, texts);
        self.exits(1)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

/// The first order that a failure prints, as a script for a plain race.
#[track_caller]
pub fn printed_order(stderr: &str) -> String {
    let (_, printed) = stderr.split_once("plain `sql-race` block:\n\n").expect(stderr);
    printed.split("\n\n").next().unwrap().into()
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in:\n{text}");
    }
}

#[track_caller]
pub fn assert_lacks(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(!text.contains(part), "`{part}` is in:\n{text}");
    }
}

/// Compares a whole output with its file in `tests/expected`. `SNAPSHOTS=overwrite` writes those.
#[track_caller]
pub fn assert_expected(name: &str, text: &str) {
    let text = text.replace(rusqlite::version(), "[VERSION]");
    let expected = snapbox::Data::read_from(&repository("tests/expected").join(name), None);
    snapbox::assert_data_eq!(text, expected.raw());
}

/// Likewise, with a line for each part of a page.
#[track_caller]
pub fn assert_expected_page(name: &str, html: &str) {
    let parts = ["<div", "<tr", "<pre", "<details"];
    assert_expected(
        name,
        &parts.iter().fold(html.to_owned(), |html, tag| html.replace(tag, &format!("\n{tag}"))),
    );
}
