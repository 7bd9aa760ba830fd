//! Starts, talks to and ends child processes.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::windows::io::{AsHandle, AsRawHandle};
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use win32job::{ExtendedLimitInfo, Job};
use windows_sys::Win32::System::Threading::{CREATE_NEW_PROCESS_GROUP, DETACHED_PROCESS};

use super::socket::{Impatient, Socket};

/// Temporary files have names here, so they must not lie among the database's files.
pub const SQLITE_TEMPORARIES: (&str, &str) = ("TMP", "..");

/// Windows kills every process in this job when its handle closes, however its holder ends.
pub struct Family {
    _job: Job,
}

impl Family {
    pub fn start(command: &mut Command, patience: Duration) -> io::Result<(Self, Child, Socket)> {
        let job = Job::create_with_limit_info(ExtendedLimitInfo::new().limit_kill_on_job_close())?;
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        // The child starts nothing before its first message, and ends if that never comes.
        job.assign_process(child.as_raw_handle() as isize)?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        let incoming = Box::new(Impatient::new(output, patience)?);
        Ok((Self { _job: job }, child, Socket { incoming, outgoing: Box::new(input) }))
    }
}

/// The job ends an orphan, so nothing needs to watch the parent.
pub fn socket_to_parent(_on_orphaned: fn() -> !) -> io::Result<Socket> {
    if io::stdin().is_terminal() {
        return Err(io::Error::other("this process was not started by mdbook-sqlite"));
    }
    Ok(Socket {
        incoming: Box::new(File::from(io::stdin().as_handle().try_clone_to_owned()?)),
        outgoing: Box::new(File::from(io::stdout().as_handle().try_clone_to_owned()?)),
    })
}

/// Only a write shows that a pipe has closed. The output is JSON, which may have spaces round it.
pub fn wait_for_output_to_close() -> bool {
    loop {
        std::thread::sleep(Duration::from_millis(250));
        let mut output = io::stdout().lock();
        if output.write_all(b" ").and_then(|()| output.flush()).is_err() {
            return true;
        }
    }
}

pub fn in_own_group(command: &mut Command) -> &mut Command {
    command.creation_flags(CREATE_NEW_PROCESS_GROUP)
}

pub fn detached(command: &mut Command) -> &mut Command {
    command.creation_flags(CREATE_NEW_PROCESS_GROUP | DETACHED_PROCESS)
}

/// The parent holds the job, and closes it.
pub fn kill_own_group() {}

pub fn fatal_signal(_: ExitStatus) -> Option<i32> {
    None
}

pub fn find_program(program: &Path) -> Option<PathBuf> {
    let spellings = |path: PathBuf| {
        // Python's installer makes no `python3.exe`, and a book shared with Unix names `python3`.
        let python = path.ends_with("python3").then(|| path.with_file_name("python.exe"));
        let is_whole = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("exe"));
        let mut file = path.into_os_string();
        file.push(if is_whole { "" } else { ".exe" });
        [PathBuf::from(file)].into_iter().chain(python)
    };
    let files = crate::process::os::along_path(program).into_iter().flat_map(spellings);
    // This folder has a `python3.exe` that may only advertise the Store, so it comes last.
    let is_advert = |file: &PathBuf| file.parent().is_some_and(|own| own.ends_with("WindowsApps"));
    std::path::absolute(files.filter(|file| file.is_file()).min_by_key(is_advert)?).ok()
}

pub fn command_for(interpreter: &Path) -> PathBuf {
    find_program(interpreter).unwrap_or(interpreter.into())
}

/// The Store's stand-in for Python ends with the status of `cmd` for an unknown command.
pub fn is_not_installed(status: ExitStatus) -> bool {
    status.code() == Some(9009)
}

/// No shell on Windows expands `*.md`.
pub use wild::args_os as arguments;
