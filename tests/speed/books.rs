//! The books that are measured, as mdBook would hand them to the preprocessor.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;

use regex::{Captures, regex};
use serde_json::{Value, json};
use tempfile::TempDir;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_mdbook-sqlite");
pub const SETUP: &str = "CREATE TABLE stock(item TEXT PRIMARY KEY, qty INTEGER);\n\
    INSERT INTO stock VALUES ('bolt', 7), ('nut', 4), ('pin', 9);\n";
pub const BLOCK: &str =
    "UPDATE stock SET qty = qty + 1 WHERE item = 'bolt';\nSELECT * FROM stock;\n";

/// While this is set, [`program`] starts that file in place of this build.
pub static OTHER_PROGRAM: Mutex<Option<PathBuf>> = Mutex::new(None);

pub fn program() -> Command {
    Command::new(OTHER_PROGRAM.lock().unwrap().clone().unwrap_or(PROGRAM.into()))
}

pub fn output_of(command: &mut Command) -> String {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("cannot start {:?}: {error}", command.get_program()));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

pub struct Book {
    folder: TempDir,
    /// The protocol's input: the context and the book.
    json: Value,
}

fn chapter(path: &str, content: &str) -> Value {
    json!({ "Chapter": { "name": path, "content": content, "path": path, "source_path": path, "sub_items": [] } })
}

/// The paths of the course's lessons, in order.
pub fn lessons() -> Vec<String> {
    let summary =
        fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/book/SUMMARY.md")).unwrap();
    regex!(r"course/\S+\.md").find_iter(&summary).map(|path| path.as_str().into()).collect()
}

impl Book {
    /// A book with its snapshots recorded. Each block holds [`BLOCK`] `repeats` times.
    pub fn of_blocks(chapters: usize, blocks: usize, repeats: usize) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let source = folder.path().join("src");
        let block = |index| {
            format!(
                "Step {index}.\n\n```sql-run\n{}{}```\n\n",
                if index == 0 { SETUP } else { "" },
                BLOCK.repeat(repeats)
            )
        };
        let content: String = (0..blocks).map(block).collect();
        let paths: Vec<_> = (0..chapters).map(|index| format!("{index}.md")).collect();
        fs::create_dir(&source).unwrap();
        paths.iter().for_each(|path| fs::write(source.join(path), &content).unwrap());
        fs::write(
            source.join("SUMMARY.md"),
            paths.iter().map(|path| format!("- [{path}]({path})\n")).collect::<String>(),
        )
        .unwrap();
        fs::write(folder.path().join("book.toml"), "[preprocessor.sqlite]\n").unwrap();
        output_of(program().arg("bless").arg(folder.path()));
        let context = json!({ "root": folder.path(), "config": {}, "renderer": "html", "mdbook_version": "0.5.4" });
        let items: Vec<_> = paths.iter().map(|path| chapter(path, &content)).collect();
        let book = Self { folder, json: json!([context, { "items": items }]) };
        book.write_input(&book.json);
        book
    }

    /// A copy of the lessons of this repository's own book, under `mdbook serve`.
    pub fn course() -> Self {
        let (original, folder) =
            (Path::new(env!("CARGO_MANIFEST_DIR")), tempfile::tempdir().unwrap());
        let root = folder.path();
        for name in ["book", "book.toml", "tests/snapshots/course"] {
            output_of(
                Command::new("cp").args(["-r", "--parents", name]).arg(root).current_dir(original),
            );
        }
        let mut config: Value =
            toml::from_str(&fs::read_to_string(root.join("book.toml")).unwrap()).unwrap();
        config["output"]["html"]["live-reload-endpoint"] = "__livereload".into();
        let read = |path: &str| fs::read_to_string(root.join("book").join(path)).unwrap();
        let included =
            |found: &Captures<'_>| read(&format!("course/{}", &found[1])).trim_end().to_owned();
        let lesson = |path: &String| {
            chapter(path, &regex!(r"\{\{#include (\S+)}}").replace_all(&read(path), included))
        };
        let items: Vec<_> = lessons().iter().map(lesson).collect();
        let summary =
            lessons().iter().map(|path| format!("- [{path}]({path})\n")).collect::<String>();
        fs::write(root.join("book/SUMMARY.md"), summary).unwrap();
        let context = json!({ "root": root, "config": config, "renderer": "html", "mdbook_version": "0.5.4" });
        let book = Self { json: json!([context, { "items": items }]), folder };
        book.write_input(&book.json);
        book
    }

    /// Runs a subcommand on the book, with the book's own cache.
    pub fn run(&self, command: &str) {
        output_of(
            program().arg(command).arg(self.folder.path()).env("XDG_CACHE_HOME", self.cache()),
        );
    }

    pub fn set(&mut self, setting: &str, value: Value) {
        self.json[0]["config"]["preprocessor"]["sqlite"][setting] = value;
        self.write_input(&self.json);
    }

    fn cache(&self) -> PathBuf {
        self.folder.path().join("cache")
    }

    fn write_input(&self, json: &Value) {
        fs::write(self.folder.path().join("input.json"), json.to_string()).unwrap();
    }

    pub fn input(&self) -> File {
        File::open(self.folder.path().join("input.json")).unwrap()
    }

    pub fn preprocess(&self) {
        // Under CI an unrecorded block fails, which proves that every output was compared.

        let mut command = program();
        output_of(
            command
                .env("CI", "true")
                .env("XDG_CACHE_HOME", self.cache())
                .stdin(self.input())
                .stdout(Stdio::null()),
        );
    }

    /// Preprocesses the book with a new first line in one chapter, which moves all of its blocks.
    pub fn preprocess_edited(&self, path: &str, line: &str) {
        let mut json = self.json.clone();
        let mut chapters =
            json[1]["items"].as_array_mut().unwrap().iter_mut().map(|item| &mut item["Chapter"]);
        let content = &mut chapters.find(|chapter| chapter["path"] == path).unwrap()["content"];
        *content = format!("{line}\n\n{}", content.as_str().unwrap()).into();
        self.write_input(&json);
        self.preprocess();
    }

    pub fn forget(&self) {
        _ = fs::remove_dir_all(self.cache());
    }
}
