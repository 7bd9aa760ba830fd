//! The manual's examples. That they run is the drift check's concern.

use crate::support::{Book, assert_has, repository};

#[test]
fn each_example_is_shown_as_typed_and_then_runs_unchanged() {
    let mut examples = 0;
    for page in std::fs::read_dir(repository("book/manual")).unwrap() {
        let text = std::fs::read_to_string(page.unwrap().path()).unwrap().replace("\r\n", "\n");
        for example in text.split("````markdown\n").skip(1) {
            let (typed, below) = example.split_once("````\n\n").unwrap();
            if typed.starts_with("<!-- sql-") {
                let checked =
                    Book::new("").write("notes.md", typed).run("check notes.md").succeeds();
                assert_has(&checked.stderr, &["1 output in 1 file"]);
            } else {
                assert!(below.starts_with(typed), "this is not what runs below it:\n{typed}");
            }
            examples += 1;
        }
    }
    assert!(examples > 10);
}

#[cfg(all(postgres, mysql))]
#[test]
fn every_setting_that_a_server_is_started_with_is_listed() {
    let read = |path: &str| std::fs::read_to_string(repository(path)).unwrap();
    let manual = read("book/manual/servers.md");
    for server in ["postgres", "mysql"] {
        let source = read(&format!("src/engine/server/{server}/mod.rs"));
        let list = source.split_once("const SETTINGS").unwrap().1.split_once("];").unwrap().0;
        let settings: Vec<_> = list.split('"').skip(1).step_by(2).collect();
        assert!(settings.len() > 10);
        for setting in settings {
            assert!(
                manual.contains(&format!("`{}`", setting.trim_start_matches("loose-"))),
                "{setting}"
            );
        }
    }
}
