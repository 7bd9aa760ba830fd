//! What the parser and the runner may know of an engine.

use std::sync::Arc;

use crate::problem::suggest;
use crate::transcript::{Dialect, Program};

#[derive(Debug, PartialEq)]
pub struct EngineInfo {
    pub name: String,
    pub dialect: Dialect,
    /// The engine runs in this program, unless it is built in.
    pub program: Option<Program>,
    /// The databases are plain files, which can be crashed, measured and handed to a program.
    pub has_files: bool,
    /// Sleeps and timeouts take no real time.
    pub has_virtual_clock: bool,
    /// The engine takes all the commands of the `sqlite3` shell, and `.fetch`.
    pub has_shell: bool,
}

/// Finds an engine by name. The error is help text that suggests a name.
pub fn engine_named(engines: &[Arc<EngineInfo>], name: &str) -> Result<Arc<EngineInfo>, String> {
    let found = engines.iter().find(|engine| engine.name.eq_ignore_ascii_case(name));
    found.cloned().ok_or_else(|| suggest(name, engines.iter().map(|engine| engine.name.as_str())))
}
