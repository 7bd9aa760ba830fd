//! A server's private folder, its log, and its process.

use std::fs::File;

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};

use crate::process::keeper::{Kept, Stop};
use crate::process::scratch::Scratch;
use crate::process::{lock, os};
use crate::transcript::{Code, Dialect, Error};

/// Even a slow machine sets up a server, starts it or ends a session within this time.
const PATIENCE: Duration = Duration::from_secs(180);

pub struct Home {
    // The server comes before `scratch`, so that it ends before its folder goes.
    server: Mutex<Option<Kept>>,
    scratch: Scratch,
    log: File,
    dialect: Dialect,
    stop: Stop,
}

impl Home {
    pub fn new(dialect: Dialect, stop: Stop) -> Result<Self> {
        let scratch = Scratch::new(&os::folder_for_servers()?)?;
        let log = File::options().create(true).append(true).open(scratch.path().join("log"))?;
        os::give_to_server_user(scratch.path())?;
        Ok(Self { server: Mutex::default(), scratch, log, dialect, stop })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub fn run(&self, program: &Path, arguments: &[String]) -> Result<()> {
        let mut kept = Kept::start(program, arguments, self.scratch.path(), &self.log, self.stop)?;
        if until(|| Ok(kept.ending()))? {
            Ok(())
        } else {
            bail!("`{}` failed. {}", program.display(), self.last_words())
        }
    }

    pub fn start<T>(
        &self,
        program: &Path,
        arguments: &[String],
        connect: impl Fn() -> Result<T>,
    ) -> Result<T> {
        *lock(&self.server) =
            Some(Kept::start(program, arguments, self.scratch.path(), &self.log, self.stop)?);
        let attempt = || if self.has_died() { bail!("it ended") } else { Ok(connect().ok()) };
        until(attempt).map_err(|error| {
            anyhow!("`{}` did not start: {error}. {}", program.display(), self.last_words())
        })
    }

    fn has_died(&self) -> bool {
        lock(&self.server).as_mut().is_some_and(|server| server.ending().is_some())
    }

    fn last_words(&self) -> String {
        const LINES: usize = 8;
        let log = std::fs::read(self.path("log")).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let lines: Vec<_> = log.lines().filter(|line| !line.trim().is_empty()).collect();
        format!("Its last words:\n{}", lines[lines.len().saturating_sub(LINES)..].join("\n"))
    }

    pub fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        anyhow!("{} failed: {error:#}. {}", self.dialect.product(), self.last_words())
    }

    /// Turns a failure of the server into the error of a step.
    pub fn lost(&self, error: impl Into<anyhow::Error>) -> Error {
        Error::new(Code::Machine, self.explain(error.into()).to_string())
    }
}

/// Polls for something that is sure to come. The clock only decides when to give up.
pub fn until<T>(mut poll: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let started = Instant::now();
    loop {
        match poll()? {
            Some(found) => return Ok(found),
            None if started.elapsed() > PATIENCE => {
                bail!("no answer came in {} seconds", PATIENCE.as_secs())
            }
            None => std::thread::sleep(
                (started.elapsed() / 8)
                    .clamp(Duration::from_micros(100), Duration::from_millis(20)),
            ),
        }
    }
}
