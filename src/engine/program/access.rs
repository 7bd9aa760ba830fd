//! Leads a program's database clients to the block's own copy, and away from the author's settings.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};

use crate::process::os;

#[derive(Default, Serialize, Deserialize)]
pub struct Access {
    pub environment: Vec<(String, String)>,
    /// The author's variables with these prefixes could lead to a real server, and are removed.
    pub foreign_prefixes: Vec<String>,
    pub clients: Vec<ClientProgram>,
    /// A client that is not on `PATH` may be in this folder.
    pub programs: Option<PathBuf>,
    /// The server's socket is in this folder, whose path must not show in any output.
    pub folder: Option<PathBuf>,
}

/// A client that no variable can keep from the author's own option files.
#[derive(Serialize, Deserialize)]
pub struct ClientProgram {
    pub name: String,
    pub file: PathBuf,
    pub first_arguments: Vec<String>,
}

impl Access {
    /// `bin` is a folder to make, for the scripts that stand in for the clients.
    pub(super) fn give_to(&self, command: &mut Command, bin: &Path) -> io::Result<()> {
        std::fs::create_dir(bin)?;
        for ClientProgram { name, file, first_arguments } in &self.clients {
            let words = [file.to_string_lossy().into()].into_iter().chain(first_arguments.clone());
            let words =
                Vec::from_iter(words.map(|word| format!("'{}'", word.replace('\'', r"'\''"))));
            std::fs::write(
                bin.join(name),
                format!("#!/bin/sh\nexec {} \"$@\"\n", words.join(" ")),
            )?;
            os::make_private(&bin.join(name))?;
        }
        for (name, _) in std::env::vars_os() {
            if self
                .foreign_prefixes
                .iter()
                .any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
            {
                command.env_remove(name);
            }
        }
        let own = std::env::var_os("PATH").unwrap_or_default();
        let path = [bin.into()]
            .into_iter()
            .chain(std::env::split_paths(&own))
            .chain(self.programs.clone());
        command
            .envs(self.environment.clone())
            .env("PATH", std::env::join_paths(path).map_err(io::Error::other)?);
        Ok(())
    }
}
