//! Reads from the server's log which waiting sessions have had their deadlock check.
//!
//! PostgreSQL checks each wait once, after `deadlock_timeout`, and the victim is whoever's check
//! finds the cycle. If no step begins until every earlier wait has been checked, that is always the
//! step that closed the cycle. The server logs each check that finds nothing.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::Result;

use crate::engine::server::SessionId;

pub struct Log {
    file: BufReader<File>,
    /// This holds a line until the server has written its end.
    line: Vec<u8>,
    checked: HashSet<SessionId>,
}

impl Log {
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self {
            file: BufReader::new(File::open(path)?),
            line: Vec::new(),
            checked: HashSet::new(),
        })
    }

    pub fn catch_up(&mut self) -> Result<()> {
        while self.file.read_until(b'\n', &mut self.line)? > 0 && self.line.ends_with(b"\n") {
            let line = String::from_utf8_lossy(&self.line);
            let news = line.strip_prefix("LOG:  process ").and_then(|rest| rest.split_once(' '));
            match news.and_then(|(session, news)| {
                Some((session.parse().ok()?, news.starts_with("still waiting")))
            }) {
                Some((session, true)) => _ = self.checked.insert(session),
                Some((session, false)) => _ = self.checked.remove(&session),
                None => {}
            }
            self.line.clear();
        }
        Ok(())
    }

    pub fn has_checked(&self, session: SessionId) -> bool {
        self.checked.contains(&session)
    }

    /// A wait that ended in an error is not logged as over.
    pub fn forget(&mut self, session: SessionId) -> Result<()> {
        self.catch_up()?;
        self.checked.remove(&session);
        Ok(())
    }
}
