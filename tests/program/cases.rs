//! Replays what the real programs did. See `tests/cases/README.md`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::{Book, block, each, repository, steps};

pub fn cases(folder: &str) -> Vec<(String, Value)> {
    let read = |entry: std::io::Result<std::fs::DirEntry>| {
        let path = entry.unwrap().path();
        (
            path.display().to_string(),
            serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap(),
        )
    };
    let cases: Vec<_> = std::fs::read_dir(repository(folder)).unwrap().map(read).collect();
    assert!(!cases.is_empty());
    cases
}

#[test]
fn races_agree_with_real_shell_processes() {
    for (name, case) in [cases("tests/cases/race"), cases("tests/cases/cursor")].concat() {
        assert_race_agrees(&name, &case, &steps(&race(&case)));
    }
}

/// A recorded race, as a block.
pub fn race(case: &Value) -> String {
    let steps = case["steps"].as_array().unwrap();
    let turn = |step: &Value| {
        format!("\n{}: {}", step["client"].as_str().unwrap(), step["sql"].as_str().unwrap())
    };
    let script = case["setup"].as_str().unwrap_or_default().to_owned()
        + &steps.iter().map(turn).collect::<String>();
    let needs_no_declaring = |code: &str| {
        code.starts_with("SQLITE_BUSY")
            || ["40001", "40P01", "55P03", "1205", "1213"].contains(&code)
    };
    let is_declared =
        !steps.iter().filter_map(|step| step["code"].as_str()).all(needs_no_declaring);
    let engine = case["engine"].as_str().unwrap_or("sqlite");
    block(&format!("sql-race engine={engine}{}", if is_declared { " error" } else { "" }), &script)
}

#[track_caller]
pub fn assert_race_agrees(name: &str, case: &Value, steps: &[Value]) {
    let wanted = case["steps"].as_array().unwrap();
    let setup = steps.iter().filter(|step| step["client"] == "setup").count();
    assert_eq!(steps.len() - setup, wanted.len(), "{name}");
    for (index, (step, wanted)) in (0..).zip(steps[setup..].iter().zip(wanted)) {
        let mut finished_after = step["finished_after"].as_u64().map(|index| index - setup as u64);
        // The recorder saw the victim of a deadlock wait for PostgreSQL's check. We wait for it first.
        if wanted["code"] == "40P01" {
            finished_after.get_or_insert(index);
        }
        assert_eq!(
            json!([step["rows"], step["error"]["code"], step["error"]["message"], finished_after]),
            json!([wanted["rows"], wanted["code"], wanted["message"], wanted["finished_after"]]),
            "{name}: {}",
            wanted["sql"]
        );
        let told = ["tag", "changed", "more_results"].map(|field| (field, &step[field]));
        let explained = ["detail", "hint"].map(|field| (field, &step["error"][field]));
        for (field, value) in told.into_iter().chain(explained) {
            assert_eq!(value, wanted.get(field).unwrap_or(value), "{name}: {}", wanted["sql"]);
        }
    }
}

#[test]
fn scripts_print_what_the_shell_prints() {
    for (name, case) in [cases("tests/cases/run"), cases("tests/cases/shell")].concat() {
        let info = if case["errors"] == json!([]) { "sql-run" } else { "sql-run error" };
        let book = Book::new(&block(info, case["script"].as_str().unwrap()));
        let beside = |field| {
            case[field]
                .as_object()
                .into_iter()
                .flatten()
                .map(|(name, text)| (format!("src/{name}"), text.as_str().unwrap()))
        };
        beside("files").for_each(|(path, text)| _ = book.write(&path, text));
        beside("databases").for_each(|(path, sql)| _ = book.database(&path, sql));
        let before = book.files();
        let steps = book.steps();
        assert!(book.files() == before, "{name} changed the author's files");
        let text: String = steps.iter().filter_map(|step| step["text"].as_str()).collect();
        let errors: Vec<_> =
            steps.iter().map(|step| step["error"].clone()).filter(Value::is_object).collect();
        assert_eq!(text, case["text"].as_str().unwrap(), "{name}");
        assert_eq!(each(&errors, "message"), case["errors"], "{name}");
    }
}

/// The cases were recorded under another logging VFS, by a brute force that shares nothing with ours.
#[test]
fn crashes_leave_what_was_recorded() {
    for (name, case) in cases("tests/cases/crash") {
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let steps: Vec<_> = case["steps"].as_array().unwrap().iter().map(text).collect();
        let script = format!(
            "{}\napp: {}\nfinally: {}",
            text(&case["setup"]),
            steps.join("\n"),
            text(&case["finally"])
        );
        let run = Book::new(&block(&format!("sql-race crash={}", text(&case["crash"])), &script))
            .run_chapter()
            .json()["blocks"][0]["runs"][0]
            .take();
        let (corrupt, sound): (Vec<_>, Vec<_>) = run["outcomes"]
            .as_array()
            .unwrap()
            .iter()
            .partition(|outcome| outcome["corrupt"].is_string());
        let found = sound.iter().map(|outcome| {
            json!([
                outcome["committed"],
                outcome["steps"].as_array().unwrap().last().unwrap()["rows"]
            ])
            .to_string()
        });
        let recorded = case["outcomes"]
            .as_array()
            .unwrap()
            .iter()
            .map(|outcome| json!([outcome["committed"], outcome["rows"]]).to_string());
        assert_eq!(found.collect::<BTreeSet<_>>(), recorded.collect(), "{name}");
        assert_eq!(json!(!corrupt.is_empty()), case["can_corrupt"], "{name}");
    }
}
