//! Works out which file a name in the author's SQL means.

use std::fs::{self, File};
use std::io;

use super::state::{Trouble, VfsState};
use crate::engine::disk::{Change, Event};
use crate::engine::sqlite::originals::{self, JOURNAL_SUFFIXES, with_suffix};
use crate::engine::sqlite::scratch_names::{file_here, scratch_name};
use crate::inputs::{refuse_backslash, refuse_database, unreadable};
use crate::process::os::names;
use crate::transcript::Error;

impl VfsState {
    /// Returns the name of a database's scratch file, or `None` if it cannot be opened. A database
    /// of the author's gets a private copy.
    pub fn database_named(&mut self, path: &str) -> Option<String> {
        let name = scratch_name(path);
        let is_plain = !name.contains("%2F");
        if matches!(name.as_str(), "" | "..") {
            return None;
        }
        if let Err(error) = refuse_backslash(path) {
            self.trouble = Some(Trouble::Input(unreadable(path, &error)));
            return None;
        }
        if self.creates || fs::symlink_metadata(file_here(&name)).is_ok() {
            return (stays_inside(path) || file_here(&name).exists()).then_some(name);
        }
        let original = self.author.path_of(path);
        self.inputs.push(original.clone());
        if !self.author.has_any_case_of(&original) {
            return is_plain.then_some(name);
        }
        self.inputs.extend(JOURNAL_SUFFIXES.map(|suffix| with_suffix(&original, suffix)));
        let adopted = originals::adopt(&original, &file_here(&name), &self.author, &self.limits);
        if let Err(error) = adopted {
            self.trouble = Some(Trouble::Input(unreadable(path, &error)));
            return None;
        }
        for suffix in JOURNAL_SUFFIXES.into_iter().chain([""]) {
            let copy = format!("{name}{suffix}");
            let file = originals::contents(file_here(&copy));
            self.log(|_| Some(Event::Found(copy, fs::read(file).ok()?)));
        }
        Some(name)
    }

    /// Only a lone connection reads through a placeholder, since another could fill it in unseen.
    pub(super) fn before_opening(&mut self, name: &str) -> io::Result<()> {
        let Some(original) = originals::original_of(&file_here(name)) else { return Ok(()) };
        if self.is_alone {
            self.originals.insert(name.into(), File::open(original)?.into());
        } else {
            originals::copy(&original, &file_here(name))?;
            originals::forget_original(&file_here(name));
        }
        Ok(())
    }

    /// Reads the file that the chapter has written, or else the author's.
    pub fn read_file(&mut self, path: &str, is_text: bool) -> io::Result<Vec<u8>> {
        let name = scratch_name(path);
        if !file_here(&name).is_file() {
            refuse_backslash(path)?;
            let original = self.author.path_of(path);
            self.inputs.push(original.clone());
            let read = if is_text {
                crate::inputs::Inputs::read_text
            } else {
                crate::inputs::Inputs::read
            };
            return read(&self.author, &original, &self.limits);
        }
        self.refuse_open(&name)?;
        let file = originals::contents(file_here(&name));
        if file.metadata()?.len() > self.limits.memory_bytes() {
            return Err(io::Error::other(self.limits.memory_error().message));
        }
        let bytes = fs::read(file)?;
        self.observe(|| (path, crate::fingerprint::of_bytes(&bytes)));
        if is_text {
            refuse_database(&bytes)?;
        }
        Ok(bytes)
    }

    /// Makes an empty scratch file, and removes any old file of that name with its journals.
    pub fn create_file(&mut self, path: &str) -> Result<File, Error> {
        let name = scratch_name(path);
        let mut create = || {
            if !stays_inside(path) {
                return Err(io::Error::other("a book can write only inside its chapter's folder"));
            }
            refuse_backslash(path)?;
            self.refuse_open(&name)?;
            for suffix in JOURNAL_SUFFIXES.into_iter().chain([""]) {
                self.remove_file(&format!("{name}{suffix}"));
            }
            if cfg!(windows) && file_here(&name).exists() {
                let reason = "another client has it open, and Windows cannot replace an open file";
                return Err(io::Error::other(reason));
            }
            originals::forget_original(&file_here(&name));
            self.originals.remove(&name);
            File::create_new(file_here(&name))
        };
        let file = create();
        self.log(|_| file.is_ok().then_some(Event::Change(name, Change::Create)));
        file.map_err(|error| {
            Error::new(crate::transcript::Code::Input, format!("cannot write `{path}`: {error}"))
                .hint("choose another name")
        })
    }

    pub fn remove_file(&mut self, name: &str) {
        if fs::remove_file(file_here(name)).is_ok() {
            self.note_removal(name);
        }
    }

    /// Closing a file drops all of a process's POSIX locks on it, SQLite's included.
    fn refuse_open(&self, name: &str) -> io::Result<()> {
        let database = name.strip_suffix("-shm").unwrap_or(name);
        if self.databases.iter().any(|(_, holding)| holding.file == database) {
            return Err(io::Error::other("it is a database that this connection has open"));
        }
        Ok(())
    }
}

fn stays_inside(path: &str) -> bool {
    names::root_of(path).is_empty() && path.split('/').all(|part| part != "..")
}
