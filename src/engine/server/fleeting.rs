//! Keeps track of what MySQL remembers only until the session's next query.

use regex::regex;

use crate::transcript::{Code, Error};

#[derive(Default)]
pub struct Fleeting {
    /// These statements of the author's have set up the next transaction.
    pub transaction_settings: Vec<String>,
    /// A query of ours has replaced the warnings and the count of the author's last statement.
    pub has_lost_diagnostics: bool,
}

impl Fleeting {
    pub fn admit(&self, sql: &str) -> Result<(), Error> {
        let asks = regex!(
            r"(?is)^(SHOW\s+(WARNINGS|ERRORS|COUNT)|GET\s|(SELECT|SET|DO)\b.*\b(ROW_COUNT|FOUND_ROWS)\s*\()"
        );
        if self.has_lost_diagnostics && asks.is_match(sql) {
            let message = "this asks MySQL about the previous statement, but mdbook-sqlite has run a query of its own since then";
            return Err(Error::new(Code::Input, message)
                .hint("put it straight after that statement, in the same block"));
        }
        Ok(())
    }

    /// Takes note of a statement of the author's.
    pub fn follow(&mut self, sql: &str, has_succeeded: bool) {
        self.has_lost_diagnostics = false;
        if !regex!(r"(?i)^SET\s[^(]*$").is_match(sql) {
            self.transaction_settings.clear();
        } else if has_succeeded && regex!(r"(?i)^SET\s+TRANSACTION\s").is_match(sql) {
            self.transaction_settings.push(sql.into());
        }
    }
}
