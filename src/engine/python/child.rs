//! Runs a `python-run` block. Python is this process's child, so whatever ends this ends it.

use std::io::{self, ErrorKind, Read};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};

use regex::bytes::{NoExpand, Regex};
use serde::Deserialize;

use super::job::Job;
use crate::process::{die, join_parent};
use crate::transcript::{Code, Error, PythonRun};

/// What `driver.py` writes.
#[derive(Deserialize)]
struct Report {
    python: String,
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
    let job: Job = parent.receive()?;
    let run = try_run(&job).unwrap_or_else(|error| {
        let error = Error::new(
            Code::Machine,
            format!("cannot run `{}`: {error}", job.interpreter.display()),
        );
        Some(PythonRun { error: Some(error), ..PythonRun::default() })
    });
    _ = parent.send(&run);
    die()
}

/// `None` if there is no such interpreter.
fn try_run(job: &Job) -> io::Result<Option<PythonRun>> {
    let (script, report) =
        (job.private_folder.join("block.py"), job.private_folder.join("report.json"));
    std::fs::write(&script, &job.code)?;
    let (reader, writer) = io::pipe()?;
    let child = Command::new(&job.interpreter)
        // Unbuffered, or `os._exit` would lose what was printed.
        .args(["-u", "-B", "-X", "utf8", "-c", include_str!("driver.py")])
        .args([&script, &report])
        .current_dir(&job.folder)
        .envs([("PYTHONHASHSEED", "0"), ("PYTHONIOENCODING", "utf-8"), ("NO_COLOR", "1")])
        .env("TMPDIR", &job.private_folder)
        .stdin(Stdio::null())
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .spawn();
    let mut child = match child {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        child => child?,
    };
    let mut printed = Vec::new();
    reader.take(job.limits.value_bytes as u64 + 1).read_to_end(&mut printed)?;
    let is_too_long = printed.len() > job.limits.value_bytes;
    if is_too_long {
        child.kill()?;
    }
    let status = child.wait()?;
    let report: Report = std::fs::read(report)
        .ok()
        .and_then(|json| serde_json::from_slice(&json).ok())
        .ok_or_else(|| {
            io::Error::other(format!(
                "it did not start as Python 3 with `sqlite3`: {}",
                String::from_utf8_lossy(&printed).trim()
            ))
        })?;

    let scrub = scrubber(&job.folder, &job.private_folder);
    let error_line = report.exception.as_ref().and_then(|exception| exception.line);
    let error = match (report.exception, status.code(), status.signal()) {
        _ if is_too_long => Some(job.limits.value_error("the output")),
        (Some(Exception { class, message, .. }), ..) => Some(Error::new(
            Code::Exception(class),
            String::from_utf8_lossy(&scrub(message.as_bytes())),
        )),
        (None, Some(0), _) => None,
        (None, Some(code), _) => {
            Some(Error::new(Code::Exit, format!("Python exited with status {code}")))
        }
        (None, None, signal) => Some(Error::new(
            Code::Exit,
            format!("Python was killed by signal {}", signal.unwrap_or(0)),
        )),
    };
    let printed = if is_too_long { Vec::new() } else { scrub(&printed) };
    Ok(Some(PythonRun {
        printed,
        error,
        error_line,
        python_version: report.python,
        sqlite_version: report.sqlite,
    }))
}

/// Replaces the scratch folders, and the one that holds them, with `.`.
fn scrubber(folder: &Path, private_folder: &Path) -> impl Fn(&[u8]) -> Vec<u8> {
    let paths = [folder, private_folder, folder.parent().unwrap_or(folder)];
    let pattern = paths.map(|path| regex::escape(&path.to_string_lossy())).join("|");
    let paths = Regex::new(&pattern).expect("escaped text is a valid pattern");
    move |text| paths.replace_all(text, NoExpand(b".")).into_owned()
}
