//! The child process that talks to one shell, and takes the shell along when it ends.
//!
//! After each input the shell prints a mark on standard output, and another on standard error, where
//! it complains of an unknown command. The two streams are kept apart, as versions mix them differently.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::mpsc::{Sender, channel};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::printed::Printed;
use crate::fingerprint;
use crate::limits::Limits;
use crate::process::channel::Channel;
use crate::process::{die, join_parent, os};

/// The time limit is for one input, so progress is reported about this often.
pub const HEARTBEAT: Duration = Duration::from_millis(50);

#[derive(Serialize, Deserialize)]
pub struct Start {
    pub program: PathBuf,
    pub folder: PathBuf,
    pub private_folder: PathBuf,
    pub limits: Limits,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Heartbeat,
    Done(Vec<Printed>),
    Failed(String),
}

pub fn main() -> io::Result<()> {
    let mut parent = join_parent()?;
    let mut relay = Relay::start(parent.receive()?);
    while let Ok(inputs) = parent.receive::<Vec<String>>() {
        let printed = match &mut relay {
            Ok(relay) => relay.exchange(&inputs, &mut parent).map_err(|error| error.to_string()),
            Err(error) => Err(format!("it cannot be started: {error}")),
        };
        _ = parent.send(&printed.map_or_else(Reply::Failed, Reply::Done));
    }
    die()
}

struct Relay {
    shell: Child,
    /// A thread writes to the shell, which stops reading while its output is not taken.
    input: Sender<String>,
    output: BufReader<ChildStdout>,
    errors: File,
    /// No value can pass for the mark, because no book can know it.
    mark: String,
    limits: Limits,
}

impl Relay {
    fn start(Start { program, folder, private_folder, limits }: Start) -> io::Result<Self> {
        let [empty, errors] = ["sqliterc", "errors"].map(|name| private_folder.join(name));
        File::create(&empty)?;
        let mut shell = Command::new(program)
            .arg("-init")
            .args([empty.as_os_str(), "-batch".as_ref()])
            .current_dir(folder)
            .env(os::SQLITE_TEMPORARIES.0, &private_folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::create(&errors)?)
            .spawn()?;
        let pipes = shell.stdin.take().zip(shell.stdout.take());
        let ((mut stdin, stdout), (input, inputs)) =
            (pipes.expect("both are piped"), channel::<String>());
        std::thread::spawn(move || {
            inputs.iter().try_for_each(|text| stdin.write_all(text.as_bytes()))
        });
        let mark = format!("zz{:x}", fingerprint::of(SystemTime::now()) as u64);
        let (output, errors) = (BufReader::new(stdout), File::open(errors)?);
        Ok(Self { shell, input, output, errors, mark, limits })
    }

    fn exchange(&mut self, inputs: &[String], parent: &mut Channel) -> Result<Vec<Printed>> {
        let mark = self.mark.clone();
        let marked = inputs.iter().map(|input| format!("{input}\n.{mark}\n.print {mark}\n"));
        _ = self.input.send(marked.collect());
        let (mut texts, mut room, mut last_heartbeat) =
            (Vec::new(), self.limits.memory_bytes(), Instant::now());
        for _ in inputs {
            texts.push(self.text_before_mark(&mut room)?);
            if last_heartbeat.elapsed() >= HEARTBEAT {
                parent.send(&Reply::Heartbeat)?;
                last_heartbeat = Instant::now();
            }
        }
        let errors = self.new_errors()?;
        let lines = Vec::from_iter(errors.split_inclusive('\n'));
        let errors = Vec::from_iter(lines.split(|line| line.contains(&mark)).map(<[_]>::concat));
        ensure!(errors.len() > texts.len(), "it reports no errors on standard error");
        Ok(texts.into_iter().zip(errors).map(|(text, errors)| Printed { text, errors }).collect())
    }

    fn text_before_mark(&mut self, room: &mut u64) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        loop {
            let length = self.output.by_ref().take(*room).read_until(b'\n', &mut text)?;
            *room -= length as u64;
            ensure!(*room > 0, "its output {}", self.limits.memory_error().message);
            let line = text.strip_suffix(b"\r\n").or(text.strip_suffix(b"\n"));
            if let Some(before) = line.and_then(|line| line.strip_suffix(self.mark.as_bytes())) {
                text.truncate(before.len());
                return Ok(text);
            }
            if length == 0 {
                let (status, errors) = (self.shell.wait()?, self.new_errors()?);
                let last = errors.lines().rfind(|line| !line.contains(&self.mark));
                bail!(
                    "it ended ({status}){}",
                    last.map(|line| format!(": {line}")).unwrap_or_default()
                );
            }
        }
    }

    fn new_errors(&mut self) -> io::Result<String> {
        let mut errors = Vec::new();
        (&self.errors).take(self.limits.memory_bytes()).read_to_end(&mut errors)?;
        Ok(String::from_utf8_lossy(&os::as_printed(errors)).into())
    }
}
