//! One connection, with the state that the `sqlite3` shell keeps beside it.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rusqlite::{Connection, OpenFlags};

use super::functions::{self, Random};
use super::guard::Guard;
use super::parameters::Parameters;
use super::shell::Settings;
use super::shell::switches::{self, Restoring};
use crate::engine::sqlite::ffi::{self, state::vfs_state};
use crate::engine::sqlite::protocol::Opening;
use crate::inputs::Inputs;
use crate::limits::Limits;
use crate::transcript::{Code, Error};

pub struct Session {
    pub connection: Connection,
    pub restoring: Restoring,
    pub parameters: Parameters,
    // The rest outlasts a connection.
    pub guard: Guard,
    pub random: Random,
    pub limits: Limits,
    pub measuring: bool,
    pub inputs: Arc<Inputs>,
    pub settings: Settings,
}

impl Session {
    pub fn open(Opening { location, profile, limits }: Opening) -> Result<Self, Error> {
        enter(&location.folder, &limits)?;
        let mut state = vfs_state();
        (state.measuring, state.entropy) = (profile.measuring, profile.seed);
        drop(state);
        ffi::forget_seed();
        let (random, guard) = (Random::new(profile.seed), Guard::default());
        let connection = connect(&location.main, OpenFlags::default(), &random, &guard, &limits)
            .map_err(|error| cannot_open(&location.folder.join(&location.main), &error))?;
        Ok(Self {
            connection,
            restoring: Restoring::No,
            parameters: Parameters::from_numbers(profile.parameters),
            guard,
            random,
            limits,
            measuring: profile.measuring,
            inputs: profile.inputs,
            settings: Settings::default(),
        })
    }
}

/// Makes `folder` the only one that SQLite can reach, under these limits.
pub fn enter(folder: &Path, limits: &Limits) -> Result<(), Error> {
    std::env::set_current_dir(folder).map_err(|error| cannot_open(folder, &error))?;
    let mut state = vfs_state();
    (state.measuring, state.quota) = (false, limits.disk_bytes());
    drop(state);
    ffi::limit_heap(limits.memory_bytes());
    Ok(())
}

fn connect(
    file: &str,
    flags: OpenFlags,
    random: &Random,
    guard: &Guard,
    limits: &Limits,
) -> rusqlite::Result<Connection> {
    let mut connection = Connection::open_with_flags(file, flags)?;
    vfs_state().main = file.into();
    // rusqlite sets one, and the shell does not.
    connection.busy_timeout(Duration::ZERO)?;
    switches::set_as_the_shell(&connection);
    functions::register(&connection, random, limits)?;
    guard.install(&mut connection)?;
    Ok(connection)
}

fn cannot_open(path: &Path, reason: &dyn std::fmt::Display) -> Error {
    Error::new(Code::Machine, format!("cannot open `{}`: {reason}", path.display()))
}
