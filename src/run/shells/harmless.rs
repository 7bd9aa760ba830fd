//! Decides what may be given to a shell, which nothing confines.
//!
//! Another version can get further in a statement than ours did. So besides what our confinement
//! stopped, this refuses any step whose text alone does not keep it in the shell's folder.

use crate::engine::shell::DEPTH;
use crate::process::os::names;
use crate::script::{Command, Step, lex, split_words, statements};
use crate::transcript::{Error, StepResult};

const REACHING_FUNCTIONS: &str = "writefile edit load_extension fts3_tokenizer";
const REACHING_NAMES: &str =
    "fsdir zipfile temp_store_directory data_store_directory lock_proxy_file";
const FILE_COMMANDS: &str = ".backup .import .open .restore .save";

/// Returns the names of the files that a step may use, or `None` if no shell may get its block.
pub fn files_of(step: Option<&Step>, result: &StepResult) -> Option<Vec<String>> {
    if result.output.error.as_ref().is_some_and(is_confinement) {
        return None;
    }
    match step.and_then(Step::command) {
        Some(Command::Sql(sql) | Command::Repeat { sql, .. } | Command::Assert(sql)) => {
            files_in(sql)
        }
        Some(Command::Shell(command)) if lex::is_in(&command.name, FILE_COMMANDS) => {
            // Rows may follow `.import <<END`. A word that is no file is harmless to take for one.
            let words = split_words(command.arguments.lines().next().unwrap_or_default());
            // Old shells put the name of `.import`'s table into SQL as it is.
            let is_name = |word: &String| word.len() == 1 || !word.contains(['(', ';']);
            words.iter().all(|word| stays_inside(word) && is_name(word)).then_some(words)
        }
        Some(Command::Parameter(_)) => files_in(&split_words(&result.source.text).join(" ")),
        _ => Some(Vec::new()),
    }
}

fn is_confinement(error: &Error) -> bool {
    error.code.stops_search()
        || ["SQLITE_CANTOPEN", "SQLITE_AUTH"].iter().any(|code| error.code.is_declared_by(code))
        // A view or a trigger can hide a function, so that only the error names it.
        || lex::has_word(&error.message, REACHING_FUNCTIONS) && error.message.contains("function")
|| error.message.contains("not authorized")
        || error.message.contains("the `sqlite3` shell has it")
}

/// Every file must be named by one string, which leads nowhere outside the folder.
pub fn files_in(sql: &str) -> Option<Vec<String>> {
    let tokens = Vec::from_iter(lex::significant(lex::trim_end(sql)));
    let is_at = |index: usize, list| {
        tokens.get(index).is_some_and(|own| lex::is_in(&lex::unquoted(own), list))
    };
    let mut files = Vec::new();
    for index in 0..tokens.len() {
        // A table may well be named `edit`.
        let is_table =
            index > 0 && is_at(index - 1, "table exists into references") && !is_at(0, "vacuum");
        let is_call = is_at(index + 1, "(") && !is_table;
        if is_at(index, REACHING_NAMES) || is_call && is_at(index, REACHING_FUNCTIONS) {
            return None;
        }
        let (first, end) = match () {
            () if index == 0 && is_at(0, "attach") => (1 + usize::from(is_at(1, "database")), "as"),
            () if is_at(0, "vacuum") && is_at(index, "into") => (index + 1, ""),
            () if is_call && is_at(index, "readfile") => (index + 2, ")"),
            () => continue,
        };
        // The lexer ends a string at a doubled quote, so such a name counts as computed.
        let name = tokens.get(first)?.strip_prefix('\'')?.strip_suffix('\'')?;
        (is_at(first + 1, end) || first + 1 == tokens.len()).then_some(())?;
        files.push(Some(name).filter(|name| stays_inside(name))?.into());
    }
    Some(files)
}

pub fn stays_inside(name: &str) -> bool {
    let is_special = name.starts_with(['/', '|', '~']) || name.contains(['\\', '\n']);
    // A colon makes a URI, or names a drive.
    let has_scheme = name.contains(':') && name != ":memory:";
    let is_device = name != ":memory:" && name.split('/').any(names::is_misread);
    !is_special
        && !has_scheme
        && !is_device
        && name.split('/').filter(|part| *part == "..").count() <= DEPTH
}

/// Says whether a shell ends the statement where we do, and finds no command of its own in it.
pub fn is_read_alike(sql: &str) -> bool {
    let followed = format!("{sql}\nSELECT");
    let is_complete = statements(&followed).last().is_some_and(|last| last.start > sql.len());
    is_complete && !sql.contains('\0') && !sql.lines().any(|line| lex::is_in(line.trim(), "go /"))
}
