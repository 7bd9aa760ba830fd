//! Works out what a reader pastes into the `sqlite3` shell to do what a command does.

use super::arguments::inline_rows;
use super::{Action, Command, lex, words};

/// Returns one string for each paste. `text` is the step as typed.
pub fn for_shell(text: &str, action: &Action) -> Vec<String> {
    let command = match action {
        Action::Work(command) => &**command,
        Action::Bail(_) | Action::Read(_) => return vec![without_comment(text).into()],
        _ => return Vec::new(),
    };
    match command {
        Command::Repeat { turns, sql } => repeat(*turns.end(), sql),
        Command::Shell(command) if command.name == ".files" => Vec::new(),
        // `.print` and `.nullvalue` take `--` as text.
        Command::Print(_) => vec![text.into()],
        Command::Shell(command) if command.name == ".nullvalue" => vec![text.into()],
        Command::Shell(_)
        | Command::Parameter(_)
        | Command::ReadWritten(_)
        | Command::Timeout(_) => {
            import_of_inline_rows(text).unwrap_or_else(|| vec![without_comment(text).into()])
        }
        _ => Vec::new(),
    }
}

/// We allow a comment after a command, but the shell would take it for arguments.
fn without_comment(command: &str) -> &str {
    let starts_comment = |at: &usize| {
        let before = words::split(&command[..*at]);
        let all = words::split(command);
        all.starts_with(&before) && all.get(before.len()).is_some_and(|word| word == "--")
    };
    let start = command.match_indices("--").map(|(at, _)| at).find(starts_comment);
    command[..start.unwrap_or(command.len())].trim_end()
}

/// Returns a statement that writes a file and prints nothing. `source` is a FROM clause or empty.
fn writing(file: &str, contents: &str, source: &str) -> String {
    format!(
        "SELECT 'cannot write the file' WHERE (\n  SELECT writefile('{file}', {contents}){source}) IS NULL;"
    )
}

/// The shell has no loop, so these pastes write every turn to a file and read it back.
fn repeat(times: u64, sql: &str) -> Vec<String> {
    let mut parts = vec![String::new()];
    let mut tokens = lex::tokens(lex::trim_end(sql)).map(|(_, _, own)| own).peekable();
    while let Some(own) = tokens.next() {
        if own == ":" && tokens.next_if_eq(&"i").is_some() {
            parts.push(String::new());
        } else if let Some(part) = parts.last_mut() {
            *part += &own.replace('\'', "''");
        }
    }
    let turns = format!("group_concat('{};', char(10))", parts.join("' || value || '"));
    let source = format!("\n  FROM generate_series(1, {times})");
    vec![writing("repeat.sql", &turns, &source), ".read repeat.sql".into()]
}

/// The rows after `.import <<END` would be pasted as part of the command, so they go via a file.
fn import_of_inline_rows(text: &str) -> Option<Vec<String>> {
    let (command, lines) = text.split_once('\n')?;
    let word = words::split(command).into_iter().find(|word| word.starts_with("<<"))?;
    let rows = inline_rows(".import", lines, &word[2..]).ok()?.replace('\'', "''");
    let import = without_comment(command).replacen(&word, "rows.csv", 1);
    Some(vec![writing("rows.csv", &format!("'{rows}'"), ""), import])
}
