//! How the `sqlite3` shell prints a result, and where to.

mod drawing;
pub mod modes;

use std::fs::File;
use std::io::{Seek, Write};

use crate::engine::sqlite::ffi::state::{Trouble, vfs_state};
use crate::engine::sqlite::scratch_names::scratch_name;
use crate::transcript::{Error, Output};
use modes::Style;

#[derive(Default)]
pub struct Presentation {
    pub style: Style,
    pub shows_changes: bool,
    pub shows_costs: bool,
    pub shows_plans: bool,
    pub redirection: Option<Redirection>,
    /// The current step keeps this many rows.
    pub rows: usize,
    pub shares_line: bool,
    pub compares_engines: bool,
}

pub struct Redirection {
    file: File,
    once: bool,
    /// The step that began the redirection is still running.
    is_new: bool,
}

impl Drop for Redirection {
    fn drop(&mut self) {
        vfs_state().output_file = None;
    }
}

impl Presentation {
    /// Sends later output to a scratch file, or back to the page if `name` is `None`.
    pub fn begin_redirection(&mut self, name: Option<&str>, once: bool) -> Result<(), Error> {
        let is_new = self.redirection.take().is_some();
        if let Some(name) = name {
            let file = vfs_state().create_file(name)?;
            vfs_state().output_file = Some(scratch_name(name));
            self.redirection = Some(Redirection { file, once, is_new });
        }
        Ok(())
    }

    /// Moves a step's output to the file. The step's error stays on the page.
    pub fn redirect(&mut self, output: &mut Output) -> Result<(), Error> {
        let Some(Redirection { file, once, is_new }) = &mut self.redirection else { return Ok(()) };
        let limits = vfs_state().limits;
        let size =
            file.write_all(&self.style.take_as_text(output)).and_then(|()| file.stream_position());
        if *once && !self.shares_line && !std::mem::take(is_new) {
            self.redirection = None;
        }
        match size {
            Ok(size) if size <= limits.disk_bytes() => Ok(()),
            Ok(_) => Err(Trouble::OverQuota.into_error(&limits)),
            Err(_) => Err(Trouble::DiskFull.into_error(&limits)),
        }
    }
}
