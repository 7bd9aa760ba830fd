//! The child process that runs an interpreter, and takes it along when it ends.

use std::io::{self, ErrorKind, Read};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use regex::bytes::{Captures, NoExpand, Regex};
use serde::{Deserialize, Serialize};

use super::Access;
use super::language::{self, SqliteSource};
use crate::limits::Limits;
use crate::process::{die, join_parent, os};
use crate::transcript::{Code, Error, ProgramRun};

#[derive(Serialize, Deserialize)]
pub struct Assignment {
    pub setting: String,
    pub interpreter: PathBuf,
    pub text: String,
    pub folder: PathBuf,
    /// This empty folder is for files that the block should not see.
    pub private_folder: PathBuf,
    pub access: Access,
    pub limits: Limits,
}

#[derive(Serialize, Deserialize)]
pub struct Finished {
    pub run: ProgramRun,
    pub sqlite: String,
}

impl From<Error> for Finished {
    fn from(error: Error) -> Self {
        Self {
            run: ProgramRun { error: Some(error), ..ProgramRun::default() },
            sqlite: String::new(),
        }
    }
}

#[derive(Default, Deserialize)]
struct InterpreterReport {
    version: String,
    sqlite: String,
    exception: Option<Exception>,
}

#[derive(Deserialize)]
struct Exception {
    class: String,
    message: String,
    line: Option<usize>,
}

pub fn main() -> io::Result<()> {
    let mut parent = join_parent()?;
    let job: Assignment = parent.receive()?;
    let run = try_run(&job).unwrap_or_else(|error| {
        let message = format!("cannot run `{}`: {error}", job.interpreter.display());
        Some(Error::new(Code::Machine, message).into())
    });
    _ = parent.send(&run);
    die()
}

/// Returns `None` if there is no such interpreter.
fn try_run(job: &Assignment) -> io::Result<Option<Finished>> {
    let Some(language) = language::named(&job.setting) else { return Ok(None) };
    let product = language.product;
    let (script, report) =
        (job.private_folder.join(language.file), job.private_folder.join("report.json"));
    std::fs::write(&script, &job.text)?;
    let (reader, writer) = io::pipe()?;
    let mut command = Command::new(&job.interpreter);
    job.access.give_to(&mut command, &job.private_folder.join("bin"))?;
    let child = command
        .args(language.arguments)
        .arg(&script)
        .args((language.sqlite != SqliteSource::Shell).then_some(&report))
        .current_dir(&job.folder)
        .envs(language.environment.iter().copied())
        .env("TMPDIR", &job.private_folder)
        .stdin(Stdio::null())
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .spawn();
    // The command holds our ends of the pipe, which must close for the output to end.
    drop(command);
    let mut child = match child {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        child => child?,
    };
    let mut printed = Vec::new();
    reader.take(job.limits.value_bytes as u64 + 1).read_to_end(&mut printed)?;
    let is_too_long = printed.len() > job.limits.value_bytes;
    let printed = os::as_printed(printed);
    if is_too_long {
        child.kill()?;
    }
    let status = child.wait()?;
    let report = std::fs::read(report).ok().and_then(|json| serde_json::from_slice(&json).ok());
    let report: InterpreterReport = match (report, language.sqlite) {
        (None, SqliteSource::Reported(_)) if os::is_not_installed(status) => return Ok(None),
        (None, SqliteSource::Reported(requirement)) => {
            let printed = String::from_utf8_lossy(&printed);
            return Err(io::Error::other(format!("it is not {requirement}: {}", printed.trim())));
        }
        (report, _) => report.unwrap_or_default(),
    };

    let scrub = scrubber(job);
    let error_line = report.exception.as_ref().and_then(|exception| exception.line);
    let error = match (report.exception, status.code(), os::fatal_signal(status)) {
        _ if is_too_long => Some(job.limits.value_error("the output")),
        (Some(Exception { class, message, .. }), ..) => Some(Error::new(
            Code::Exception(class),
            String::from_utf8_lossy(&scrub(message.as_bytes())),
        )),
        (None, Some(0), _) => None,
        (None, Some(code), _) => {
            Some(Error::new(Code::Exit, format!("{product} exited with status {code}")))
        }
        (None, None, signal) => Some(Error::new(
            Code::Exit,
            format!("{product} was killed by signal {}", signal.unwrap_or(0)),
        )),
    };
    let printed = if is_too_long { Vec::new() } else { scrub(&printed) };
    let run =
        ProgramRun { printed, error, error_line, version: report.version, product: String::new() };
    Ok(Some(Finished { run, sqlite: report.sqlite }))
}

/// Replaces the paths that differ from one run to the next.
fn scrubber(
    Assignment { folder, private_folder, access, .. }: &Assignment,
) -> impl Fn(&[u8]) -> Vec<u8> {
    let folders = [folder, private_folder, folder.parent().unwrap_or(folder)]
        .into_iter()
        .chain(access.folder.as_deref());
    let folders = Vec::from_iter(folders.map(os::pattern_for)).join("|");
    let regex = |pattern: &str| Regex::new(pattern).expect("escaped text is a valid pattern");
    let folders = regex(&format!("(?:{folders})({})?", os::SEPARATOR_PATTERN));
    // A client that a script stands in for would call itself by its whole path.
    let clients = access.clients.iter();
    let clients =
        Vec::from_iter(clients.map(|own| (regex(&os::pattern_for(&own.file)), &own.name)));
    move |text| {
        let text = clients.iter().fold(text.into(), |text: Vec<u8>, (path, name)| {
            path.replace_all(&text, NoExpand(name.as_bytes())).into()
        });
        let relative = |found: &Captures<'_>| if found.get(1).is_some() { "./" } else { "." };
        folders.replace_all(&text, relative).into()
    }
}
