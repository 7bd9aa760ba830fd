//! A server's process, in its private folder and with its log.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};

use super::folder::ServerFolder;
use crate::engine::program::Access;
use crate::process::keeper::{Kept, Stop};
use crate::process::lock;
use crate::transcript::{Code, Dialect, Error};

pub const LOG: &str = "log";

/// Even a slow machine sets up a server, starts it or ends a session within this time.
const PATIENCE: Duration = Duration::from_secs(180);

/// Each server has a cache of this size by default.
pub const CACHE_BYTES: u64 = 128 << 20;

pub struct Process {
    // The process comes before its folder, so that it ends before the folder is used again.
    kept: Mutex<Kept>,
    pub folder: ServerFolder,
    program: PathBuf,
    dialect: Dialect,
    /// The id is known once the server is ready.
    pub id: u32,
    pub overhead: Overhead,
    /// Resets have left files of this size behind, which are not the author's.
    pub discarded_bytes: AtomicU64,
}

/// What a server takes before the author has asked anything of it.
#[derive(Clone, Copy, Default)]
pub struct Overhead {
    pub disk_bytes: u64,
    /// This includes the cache, which counts in the memory of every process that uses it.
    pub memory_bytes: u64,
}

impl Process {
    pub fn start(
        (dialect, program): (Dialect, &Path),
        arguments: &[String],
        folder: ServerFolder,
        stop: Stop,
    ) -> Result<Self> {
        let log = File::options().create(true).append(true).open(folder.path().join(LOG))?;
        let kept = Kept::start(program, arguments, folder.path(), &log, stop)?.into();
        Ok(Self {
            kept,
            folder,
            program: program.into(),
            dialect,
            id: 0,
            overhead: Overhead::default(),
            discarded_bytes: 0.into(),
        })
    }

    /// Returns what lets a client in. The author's URL and variables with `prefix` are removed.
    pub fn access(&self, prefix: &str, environment: &[(&str, &str)]) -> Access {
        Access {
            environment: environment
                .iter()
                .map(|&(name, value)| (name.into(), value.into()))
                .collect(),
            foreign_prefixes: vec![prefix.into(), "DATABASE_URL".into()],
            clients: Vec::new(),
            programs: self.program.parent().map(Into::into),
            folder: Some(self.folder.path().into()),
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn wait_for_end(&self) -> Result<()> {
        match until(|| Ok(lock(&self.kept).ending()))? {
            true => Ok(()),
            false => bail!("`{}` failed. {}", self.program.display(), self.last_words()),
        }
    }

    pub fn wait_until_ready<T>(&self, mut poll: impl FnMut() -> Option<T>) -> Result<T> {
        until(|| if self.has_died() { bail!("it ended") } else { Ok(poll()) }).map_err(|error| {
            anyhow!("`{}` did not start: {error}. {}", self.program.display(), self.last_words())
        })
    }

    pub fn has_died(&self) -> bool {
        lock(&self.kept).ending().is_some()
    }

    fn last_words(&self) -> String {
        const LINES: usize = 8;
        const BYTES: u64 = 4096;
        let mut end = Vec::new();
        _ = File::open(self.path(LOG)).and_then(|mut log| {
            log.seek(SeekFrom::Start(log.metadata()?.len().saturating_sub(BYTES)))?;
            log.read_to_end(&mut end)
        });
        let end = String::from_utf8_lossy(&end);
        let lines: Vec<_> = end.lines().filter(|line| !line.trim().is_empty()).collect();
        format!("Its log ends with:\n{}", lines[lines.len().saturating_sub(LINES)..].join("\n"))
    }

    pub fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        anyhow!("{} failed: {error:#}. {}", self.dialect.product(), self.last_words())
    }

    /// Turns a failure of the server into the error of a step.
    pub fn lost(&self, error: impl Into<anyhow::Error>) -> Error {
        Error::new(Code::Machine, self.explain(error.into()).to_string())
    }
}

/// Returns what a program says of its version.
pub fn about(program: &Path, arguments: &[&str]) -> Result<String> {
    let about = Command::new(program).args(arguments).output();
    let about = about.with_context(|| format!("cannot run `{}`", program.display()))?;
    Ok(String::from_utf8_lossy(&[about.stdout, about.stderr].concat()).trim().to_owned())
}

/// Turns the error of one of our own statements into a failure of the server.
pub fn own_failure(error: Error) -> anyhow::Error {
    anyhow!("{} ({})", error.message, error.code.name())
}

/// Adds the advice for a statement that only a superuser may run.
pub fn needing_superuser(error: Error) -> Error {
    let hint = format!(
        "to allow this, set `superuser = true` in book.toml; to show the error, add `error={}` to the block's options",
        error.code.name()
    );
    error.hint(hint)
}

pub fn broken(error: std::io::Error) -> Error {
    Error::new(Code::Machine, error.to_string())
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
            None => pause_after(started),
        }
    }
}

/// Sleeps between two polls, for longer as the wait goes on.
pub fn pause_after(started: Instant) {
    let (shortest, longest) = (Duration::from_micros(100), Duration::from_millis(10));
    std::thread::sleep((started.elapsed() / 16).clamp(shortest, longest));
}
