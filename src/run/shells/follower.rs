//! One shell, which follows the chapter's connection as a reader would.

use std::collections::BTreeSet;
use std::path::Path;

use regex::regex;
use semver::{Version, VersionReq};

use super::compare::{self, Verdict};
use super::harmless;
use super::plan::{Check, Plan, Probe};
use super::state::ConnectionState;
use crate::engine::Files;
use crate::engine::shell::printed::Printed;
use crate::engine::shell::{DEPTH, Session, Shell};
use crate::inputs::Inputs;
use crate::limits::Limits;
use crate::process::os::{self, names};
use crate::script::lex;
use crate::transcript::{Difference, Gravity, ShellRun, Table, Trace, Value};

/// One failure can make every later statement of a file fail.
const MOST_DIFFERENCES: usize = 8;

/// In earlier shells `.mode column` cuts long values, so the same rows can look different.
const FIRST_WITH_WHOLE_COLUMNS: Version = Version::new(3, 33, 0);

const LIST_STAND_INS: &str = ".mode list\n.headers off\n\
    SELECT 'DROP TABLE ' || name || ';' FROM sqlite_master WHERE name GLOB 'mdbook_sqlite_unread_*';";

pub struct Follower<'a> {
    pub shell: &'a Shell,
    pub version: &'a Version,
    session: Session,
    /// The shell has the database and the settings that the chapter's connection has.
    pub is_in_step: bool,
    /// The shell has run all that the chapter's connection has, and so has the same counters.
    has_followed_all: bool,
    /// Before 3.28 a shell has no `.parameter`, which matters only to blocks that use one.
    lacks_parameters: bool,
}

/// What a shell needs to take up a chapter at some block.
pub struct Handover<'a> {
    /// The copy is `None` if none could be made.
    pub files: Option<&'a Files>,
    pub state: &'a ConnectionState,
    /// The SQL is `None` if the TEMP objects could not be listed.
    pub temp_objects: Option<String>,
    pub is_new_connection: bool,
    /// A reader gets the database as a file, and does not make it by pasting.
    pub is_downloaded: bool,
}

impl<'a> Follower<'a> {
    pub fn new(shell: &'a Shell, version: &'a Version, session: Session) -> Self {
        Self {
            shell,
            version,
            session,
            is_in_step: false,
            has_followed_all: false,
            lacks_parameters: false,
        }
    }

    /// The shell stays out of step if it cannot be given everything.
    pub fn catch_up(&mut self, handover: &Handover<'_>) -> Result<(), String> {
        let Handover { files, state, temp_objects, .. } = handover;
        self.session.ask([".open :memory:".into()])?;
        let refill = || {
            for entry in walkdir::WalkDir::new(self.session.root()) {
                let entry = entry?;
                if !entry.file_type().is_dir() {
                    std::fs::remove_file(entry.path())?;
                }
            }
            files.map_or(Ok(false), |files| {
                files.unpack_into(&self.session.folder, harmless::stays_inside)
            })
        };
        let has_files = refill().map_err(|error| format!("{error:#}"))?;
        let main = files
            .map(Files::main_as_named)
            .filter(|main| harmless::stays_inside(main) && !main.contains('\''));
        let option = if state.is_read_only { "--readonly " } else { "" };
        let open = format!(".open {option}'{}'", main.as_deref().unwrap_or(":memory:"));
        let has_opened = self.open(&open, handover.is_downloaded)?;
        let inputs = state.attachments.iter().chain(temp_objects).chain(&state.settings);
        let has_settings =
            self.session.ask(inputs.cloned())?.iter().all(|printed| printed.errors.is_empty());
        self.is_in_step = has_files
            && has_opened
            && main.is_some()
            && temp_objects.is_some()
            && has_settings
            && state.can_be_rebuilt();
        self.has_followed_all = handover.is_new_connection;
        let parameters =
            (!state.parameters.is_empty()).then(|| self.session.ask(state.parameters.clone()));
        self.lacks_parameters =
            parameters.transpose()?.iter().flatten().any(|printed| !printed.errors.is_empty());
        Ok(())
    }

    /// One table that a version cannot parse makes the whole file unreadable. But a reader who pastes
    /// only lacks that table, so the shell's copy loses it too. Says whether the file opened.
    fn open(&mut self, command: &str, is_downloaded: bool) -> Result<bool, String> {
        let mut replaced = None;
        loop {
            let printed = self.session.ask([command.into(), LIST_STAND_INS.into()])?;
            let unreadable =
                regex!(r"malformed database schema \((.*?)\)").captures(&printed[1].errors);
            let name = unreadable.map(|found| lex::quote_text(&found[1]));
            let Some(name) = name.filter(|name| !is_downloaded && replaced.as_ref() != Some(name))
            else {
                if replaced.is_some() {
                    self.session.ask([String::from_utf8_lossy(&printed[1].text).into()])?;
                }
                return Ok(printed[0].errors.is_empty());
            };
            self.session.ask([include_str!("stand_in.sql").replace(":name", &name)])?;
            replaced = Some(name);
        }
    }

    /// Gives the shell its own copy of each of the author's files that the block read, and the block.
    pub fn begin(&mut self, plan: &Plan, trace: &Trace, inputs: &Inputs) -> std::io::Result<()> {
        for name in &plan.files {
            let (original, copy) = (inputs.path_of(name), names::join(&self.session.folder, name));
            std::fs::create_dir_all(copy.parent().unwrap_or(&copy))?;
            if copy.exists() || !trace.files_read.contains(&original) {
                continue;
            }
            if plan.text_files.contains(name) && inputs.admit(&original).is_ok() {
                // We read CRLF as LF, so that a checkout on Windows gives the same results.
                let text = std::fs::read(&original)?;
                std::fs::write(copy, regex::bytes::regex!(r"\r\n").replace_all(&text, b"\n"))?;
            } else {
                for suffix in ["", "-wal", "-journal"] {
                    let [original, copy] =
                        [&original, &copy].map(|path| format!("{}{suffix}", path.display()));
                    if inputs.admit(Path::new(&original)).is_ok() {
                        std::io::copy(
                            &mut std::fs::File::open(original)?,
                            &mut std::fs::File::create(copy)?,
                        )?;
                    }
                }
            }
        }
        self.session.send(plan.probes.iter().map(|probe| probe.input.as_str()));
        Ok(())
    }

    pub fn finish(
        &mut self,
        plan: &Plan,
        trace: &Trace,
        floor: Option<&VersionReq>,
        most_rows: usize,
        limits: &Limits,
    ) -> Result<ShellRun, String> {
        let mut printed = self.session.receive()?;
        printed.iter_mut().for_each(|own| self.hide_folder(own));
        let table = |(probe, printed): (&Probe, &Printed)| {
            (probe.check == Check::Rows).then(|| compare::table_of(printed, most_rows)).flatten()
        };
        let mut tables = Vec::from_iter(plan.probes.iter().zip(&printed).map(table));
        printed.iter_mut().for_each(|own| own.text = os::as_printed(std::mem::take(&mut own.text)));
        self.respell_reals(tables.iter_mut().flatten())?;
        let mut is_alike = self.is_in_step
            && (self.has_followed_all || !plan.reads_counters)
            && !(self.lacks_parameters && plan.uses_parameters);
        let may_cut = plan.shows_columns && *self.version < FIRST_WITH_WHOLE_COLUMNS;
        let mut run = ShellRun {
            version: self.version.clone(),
            is_whole: plan.is_whole && is_alike && !may_cut,
            differences: Vec::new(),
        };
        let mut ends_alike = is_alike && plan.keeps_in_step;
        for ((probe, printed), table) in plan.probes.iter().zip(printed).zip(tables) {
            let ours = &trace.steps[probe.step];
            match compare::compare(probe, ours, printed, table, limits) {
                Verdict::Same => {}
                Verdict::Unknown => run.is_whole = false,
                Verdict::Lacks => (run.is_whole, is_alike, ends_alike) = (false, false, false),
                Verdict::Differs(gravity, output) => {
                    ends_alike &= gravity == Gravity::Wording;
                    let is_certain =
                        gravity == Gravity::Result && compare::is_the_versions_doing(ours, &output);
                    if is_alike && probe.is_repeatable || is_certain {
                        add(
                            &mut run.differences,
                            Difference {
                                step: probe.step,
                                gravity,
                                output: *output,
                                is_withheld: false,
                            },
                            probe.check,
                        );
                    }
                }
            }
        }
        // Below its floor, a block may have written something else without a sign.
        self.is_in_step &=
            plan.only_looks || ends_alike && floor.is_none_or(|floor| floor.matches(self.version));
        Ok(run)
    }

    fn hide_folder(&self, Printed { text, errors }: &mut Printed) {
        for (depth, folder) in self.session.folder.ancestors().take(DEPTH + 1).enumerate() {
            let (folder, relative) = (folder.join("").display().to_string(), "../".repeat(depth));
            *errors = errors.replace(&folder, &relative);
            if let Some(own) = str::from_utf8(text).ok().filter(|text| text.contains(&folder)) {
                *text = own.replace(&folder, &relative).into();
            }
        }
    }

    /// `.mode quote` prints more digits than the reader sees, so the shell is asked for its usual ones.
    fn respell_reals<'t>(
        &mut self,
        tables: impl Iterator<Item = &'t mut Table>,
    ) -> Result<(), String> {
        let values = tables.flat_map(|table| &mut table.rows).flatten();
        let mut reals = Vec::from_iter(values.filter_map(|value| match value {
            Value::Real(number, spelling) if spelling.len() > 15 || spelling.contains('e') => {
                Some((number, spelling))
            }
            _ => None,
        }));
        let distinct =
            Vec::from_iter(BTreeSet::from_iter(reals.iter().map(|(_, own)| (*own).clone())));
        if distinct.is_empty() {
            return Ok(());
        }
        let queries = distinct.iter().map(|real| format!("SELECT {real};\n"));
        let printed = self
            .session
            .ask([format!(".mode list\n.headers off\n{}", queries.collect::<String>())])?;
        let usual = String::from_utf8_lossy(&printed[0].text);
        let usual = Vec::from_iter(usual.lines());
        for (number, spelling) in &mut reals {
            if let Some(usual) =
                distinct.binary_search(spelling).ok().and_then(|index| usual.get(index))
            {
                (**number, **spelling) = (usual.parse().unwrap_or(**number), (*usual).into());
            }
        }
        Ok(())
    }
}

fn add(differences: &mut Vec<Difference>, new: Difference, check: Check) {
    let is_first_result =
        new.gravity == Gravity::Result && differences.iter().all(|own| own.gravity != new.gravity);
    let has_room = is_first_result || differences.len() < MOST_DIFFERENCES;
    match differences.last_mut().filter(|last| check == Check::Layout && last.step == new.step) {
        // The reader sees the rows in their own text mode.
        Some(of_rows) => of_rows.output = new.output,
        None => differences.extend(has_room.then_some(new)),
    }
}
