//! The authorizer, which limits all SQL, and a value in prose further. The VFS guards files.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rusqlite::Connection;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};

use crate::script::lex::is_in;

/// These pragmas would move files out of the scratch folder.
const DIRECTORY_PRAGMAS: &str = "temp_store_directory data_store_directory lock_proxy_file";
/// `fts3_tokenizer` takes the address of code to run.
const CODE_FUNCTIONS: &str = "load_extension fts3_tokenizer";
/// These pragmas change something even without an argument.
const ACTING_PRAGMAS: &str = "incremental_vacuum optimize shrink_memory wal_checkpoint";
/// The argument of these pragmas is a thing to inspect, not a new setting.
const ASKING_PRAGMAS: &str = "foreign_key_check foreign_key_list index_info index_list index_xinfo \
    integrity_check quick_check table_info table_list table_xinfo";

#[derive(Default)]
struct Flags {
    only_reading: AtomicBool,
    has_refused: AtomicBool,
    has_confined: AtomicBool,
}

#[derive(Default)]
pub struct Guard(Arc<Flags>);

impl Guard {
    pub fn install(&self, connection: &mut Connection) -> rusqlite::Result<()> {
        let shared = Arc::clone(&self.0);
        connection.authorizer(Some(move |context: AuthContext<'_>| {
            if shared.allows(&context.action) { Authorization::Allow } else { Authorization::Deny }
        }))
    }

    /// Says whether SQL has tried to load code or leave its folder since the last call.
    pub fn take_escape_attempt(&self) -> bool {
        self.0.has_confined.swap(false, Relaxed)
    }

    /// Refuses changes to the connection until the scope is dropped. SQLite calls such statements
    /// read-only, and a pragma takes effect as soon as it is compiled.
    pub fn only_reading(&self) -> ReadOnlyScope<'_> {
        self.0.only_reading.store(true, Relaxed);
        self.0.has_refused.store(false, Relaxed);
        ReadOnlyScope(&self.0)
    }
}

impl Flags {
    fn allows(&self, action: &AuthAction<'_>) -> bool {
        let confine = || {
            self.has_confined.store(true, Relaxed);
            false
        };
        let changes_connection = match *action {
            AuthAction::Function { function_name } if is_in(function_name, CODE_FUNCTIONS) => {
                return confine();
            }
            AuthAction::Pragma { pragma_name, .. } if is_in(pragma_name, DIRECTORY_PRAGMAS) => {
                return confine();
            }
            AuthAction::Pragma { pragma_name, pragma_value } => {
                is_in(pragma_name, ACTING_PRAGMAS)
                    || (pragma_value.is_some() && !is_in(pragma_name, ASKING_PRAGMAS))
            }
            AuthAction::Transaction { .. }
            | AuthAction::Savepoint { .. }
            | AuthAction::Attach { .. }
            | AuthAction::Detach { .. } => true,
            _ => false,
        };
        let refuses = changes_connection && self.only_reading.load(Relaxed);
        self.has_refused.fetch_or(refuses, Relaxed);
        !refuses
    }
}

pub struct ReadOnlyScope<'a>(&'a Flags);

impl ReadOnlyScope<'_> {
    pub fn has_refused(&self) -> bool {
        self.0.has_refused.load(Relaxed)
    }
}

impl Drop for ReadOnlyScope<'_> {
    fn drop(&mut self) {
        self.0.only_reading.store(false, Relaxed);
    }
}
