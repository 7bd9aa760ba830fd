//! Follows a reader who pastes each block into their own `sqlite3`, and says what keeps them in step.

mod playground;
mod settings;

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;

use super::database::Database;
use super::databases::Databases;
use super::scheduler::Scheduler;
use super::{Context, Halt};
use crate::engine::Job;
use crate::engine::sqlite::Sqlite;
use crate::process::lock;
use crate::script::{Action, Block, Body, Command, Script, Search, Start, Step, lex};
use crate::transcript::{
    Actor, Approach, Engine, Form, RACE_FILE, Reason, Reset, StepResult, Trace, kept_file,
};
use playground::Playground;
use settings::Settings;

/// A database goes into the page as SQL up to the first size, and as a file up to the second.
const LONGEST_DUMP: usize = 16 << 10;
const LARGEST_DOWNLOAD: u64 = 1 << 20;

#[derive(Clone, Debug, Serialize)]
pub struct Offers {
    /// mdBook publishes the files in this folder.
    pub source: PathBuf,
    pub has_playground: bool,
}

pub struct Reader<'a> {
    context: &'a Context<'a>,
    offers: &'a Offers,
    /// The names from which a block on the page starts.
    wanted: HashSet<&'a str>,
    /// Those for which they have a file.
    kept: HashSet<String>,
    /// Why their shell is not where the chapter's connection is.
    behind: Option<Reason>,
    has_begun: bool,
    /// The statements of the open transaction, which no copy of the database has.
    uncommitted: Vec<String>,
    settings: Settings<'a>,
    files_offered: BTreeSet<PathBuf>,
    /// The files that the chapter had read when the block began.
    read_before: BTreeSet<PathBuf>,
    playground: Playground<'a>,
}

fn is_shown(block: &Block) -> bool {
    !block.options.hide_sql
}

/// Whether it leaves the database and the connection as they were.
fn only_looks(step: &Step) -> bool {
    match &step.action {
        Action::Work(command) => match &**command {
            Command::Sql(sql) => lex::only_reads(sql),
            Command::Assert(_) | Command::Diagram(_) | Command::Diff(_) | Command::Print(_) => true,
            _ => [".files", ".schema", ".tables", ".indexes"]
                .iter()
                .any(|name| step.is_shell_command(name)),
        },
        action => matches!(action, Action::Expect(_) | Action::Read(_) | Action::Sleep(_)),
    }
}

/// As an argument of a command of the shell.
fn argument(file: &str) -> String {
    if file.contains(char::is_whitespace) { format!("'{file}'") } else { file.into() }
}

impl<'a> Reader<'a> {
    pub fn new(context: &'a Context<'a>, chapter: &'a Script) -> Option<Self> {
        let config = &context.runner.config;
        let name = |block: &'a Block| match &block.options.start {
            Start::From(name) => Some(name.as_str()),
            _ => None,
        };
        let is_replayed =
            |block: &&Block| matches!(block.body, Body::Run(_)) || can_be_replayed(block);
        Some(Self {
            context,
            offers: config.offers.as_ref()?,
            wanted: chapter.blocks().filter(is_replayed).filter_map(name).collect(),
            kept: HashSet::new(),
            behind: config.from.clone().map(Reason::From),
            has_begun: false,
            uncommitted: Vec::new(),
            settings: Settings::default(),
            files_offered: BTreeSet::new(),
            read_before: BTreeSet::new(),
            playground: Playground::default(),
        })
    }

    /// Whether the database must be looked at between two blocks that follow each other.
    pub fn looks_between(&self, earlier: &Block) -> bool {
        self.offers.has_playground || !is_shown(earlier)
    }

    /// Before a `sql-run` block, once the chapter's connection is on its database.
    pub fn before_script(
        &mut self,
        block: &Block,
        databases: &mut Databases<'a>,
    ) -> Result<Approach, Halt> {
        if block.options.start != Start::Current {
            self.behind = match &block.options.start {
                Start::From(name) => Some(Reason::From(name.clone())),
                _ => self.has_begun.then_some(Reason::Fresh),
            };
            self.settings.forget();
            self.playground = Playground::default();
        }
        let mut approach = Approach::default();
        if !is_shown(block) {
            return Ok(approach);
        }
        self.has_begun = true;
        self.read_before = lock(&self.context.files_read).clone();
        let live = databases.live(&Start::Current, Engine::Sqlite, &block.place)?;
        let (file, in_transaction) = (
            argument(&live.database.location().main),
            live.client(Actor::Main).held().in_transaction,
        );
        let mut copy = || databases.copy(&Start::Current, Engine::Sqlite, &block.place);
        let has_lost_transaction = in_transaction && self.behind.is_some();
        if let Some(reason) = self.behind.take() {
            let opening = match reason {
                Reason::NewConnection => format!(".open {file}"),
                _ => format!(".open --new {file}"),
            };
            let mut reset =
                Reset { reason, script: self.settings.undo() + &opening, download: None };
            self.fill(&mut reset, &mut approach, true, &mut copy);
            approach.reset = Some(reset);
        }
        for line in self.settings.catch_up() {
            let reset = approach.reset.get_or_insert(Reset {
                reason: Reason::Unseen,
                script: String::new(),
                download: None,
            });
            reset.script.extend(["\n", line]);
        }
        if let Some(reset) =
            approach.reset.as_mut().filter(|reset| has_lost_transaction && !reset.script.is_empty())
        {
            reset.script.extend(self.uncommitted.iter().flat_map(|sql| ["\n", sql]));
        }
        if self.offers.has_playground && block.options.engines == [Engine::Sqlite] {
            self.playground.before(copy().ok(), in_transaction, self.settings.statements());
        }
        Ok(approach)
    }

    pub fn after_script(
        &mut self,
        block: &Block,
        steps: &'a [Step],
        trace: &Trace,
        approach: &mut Approach,
    ) -> Result<(), Halt> {
        self.playground.after(self.context, block, steps, trace, approach)?;
        if block.options.start != Start::Current {
            self.uncommitted.clear();
        }
        for StepResult { source, held, output, .. } in &trace.steps {
            match &source.form {
                _ if !held.in_transaction => self.uncommitted.clear(),
                Form::Repeat(repeat) => self.uncommitted.push(repeat.for_shell.clone()),
                Form::Sql if output.error.is_none() && !lex::only_reads(&source.text) => {
                    self.uncommitted.push(format!("{};", lex::trim_end(&source.text)))
                }
                _ => {}
            }
        }
        for step in steps {
            let has_run = || trace.steps.iter().any(|ran| Arc::ptr_eq(&ran.source, &step.source));
            if settings::is_setting(step) && has_run() {
                self.settings.note(step, is_shown(block));
            }
        }
        if !is_shown(block)
            && !steps.iter().all(|step| only_looks(step) || settings::is_setting(step))
        {
            self.behind = Some(Reason::Unseen);
            self.settings.reopen();
        }
        if trace.steps.iter().any(|step| step.ending.is_some()) {
            self.behind.get_or_insert(Reason::NewConnection);
            self.settings.forget();
            self.playground = Playground::default();
        }
        if is_shown(block) {
            let read_before = std::mem::take(&mut self.read_before);
            self.offer_files(trace, &read_before, approach);
            // The shell's `.backup` fails in the middle of a write.
            let is_settled = self.behind.is_none()
                && !trace.steps.last().is_some_and(|step| step.held.in_transaction);
            approach.kept_as = block
                .options
                .name
                .clone()
                .filter(|name| is_settled && self.wanted.contains(name.as_str()));
            self.kept.extend(approach.kept_as.clone());
        }
        Ok(())
    }

    /// Before a race, which they replay on a file of its own.
    pub fn before_race(
        &mut self,
        block: &Block,
        databases: &mut Databases<'a>,
    ) -> Result<Approach, Halt> {
        let mut approach = Approach::default();
        if !can_be_replayed(block) {
            return Ok(approach);
        }
        let (start, mut script) = (&block.options.start, format!(".open --new {RACE_FILE}"));
        let reason = match (start, &self.behind) {
            (Start::Fresh, _) => Reason::Fresh,
            (Start::From(name), _) => Reason::From(name.clone()),
            (Start::Current, None) if !self.has_begun => Reason::Fresh,
            (Start::Current, None | Some(Reason::NewConnection)) => {
                let live = databases.live(start, Engine::Sqlite, &block.place)?;
                script += &format!("\n.restore {}", argument(&live.database.location().main));
                Reason::NewConnection
            }
            (Start::Current, Some(reason)) => reason.clone(),
        };
        let mut reset = Reset { reason, script, download: None };
        self.fill(&mut reset, &mut approach, false, &mut || {
            databases.copy(start, Engine::Sqlite, &block.place)
        });
        Ok(Approach { reset: Some(reset), ..approach })
    }

    /// Adds what gives the newly opened file its contents. A reader may skip a race's, so only one
    /// that `is_in_order` is counted on.
    fn fill(
        &mut self,
        reset: &mut Reset,
        approach: &mut Approach,
        is_in_order: bool,
        copy: &mut dyn FnMut() -> Result<Database, Halt>,
    ) {
        let name = match &reset.reason {
            Reason::Fresh | Reason::NewConnection => return,
            Reason::From(name) => Some(name.clone()),
            Reason::Unseen => None,
        };
        let file = kept_file(name.as_deref().unwrap_or("set-up"));
        let restore = format!("\n.restore {file}");
        if name.as_ref().is_some_and(|name| self.kept.contains(name)) {
            return reset.script += &restore;
        }
        if let Some(path) = name.as_ref().and_then(|name| self.published_sample(name)) {
            reset.script += &format!(
                "\n.restore {}",
                argument(&path.file_name().unwrap_or_default().to_string_lossy())
            );
            return approach.files.push(path);
        }
        let small = copy().ok().and_then(|database| {
            Some((Sqlite::main_file(&database.location(), LARGEST_DOWNLOAD).ok()??, database))
        });
        let Some((bytes, database)) = small else {
            reset.script.clear();
            return approach.is_too_large = true;
        };
        match self.dump(database) {
            Some(dump) => {
                reset.script.extend(["\n", dump.trim_end()]);
                if let Some(name) =
                    name.filter(|name| is_in_order && self.wanted.contains(name.as_str()))
                {
                    reset.script += &format!("\n.backup {file}");
                    self.kept.insert(name);
                }
            }
            None => {
                reset.script += &restore;
                reset.download = Some((file, bytes));
                self.kept.extend(name);
            }
        }
    }

    fn dump(&self, database: Database) -> Option<String> {
        let mut scheduler = Scheduler::solo(self.context, database);
        let output = scheduler.ask(Job::Dump).ok()?;
        scheduler.close_all().ok()?;
        let is_listable = |dump: &String| {
            dump.len() <= LONGEST_DUMP && crate::snapshot::format::spelling::lines(dump) == *dump
        };
        String::from_utf8(output.text)
            .ok()
            .filter(|dump| output.error.is_none() && is_listable(dump))
    }

    /// A database of the book's that is one whole file, which mdBook publishes.
    fn published_sample(&self, name: &str) -> Option<PathBuf> {
        let config = &self.context.runner.config;
        let file = config
            .databases
            .get(name)
            .filter(|recipe| recipe.scripts.is_empty())?
            .database
            .as_ref()?;
        let has_log = config.root.join(format!("{file}-wal")).exists();
        self.published(&config.root.join(file)).filter(|_| !has_log)
    }

    fn published(&self, file: &std::path::Path) -> Option<PathBuf> {
        let (file, source) = (file.canonicalize().ok()?, self.offers.source.canonicalize().ok()?);
        Some(self.offers.source.join(file.strip_prefix(source).ok()?))
    }

    /// Each is offered once, by the first block to read it.
    fn offer_files(
        &mut self,
        trace: &Trace,
        read_before: &BTreeSet<PathBuf>,
        approach: &mut Approach,
    ) {
        let scripts = trace.steps.iter().filter_map(|step| step.source.place.file.clone());
        let read: BTreeSet<_> = scripts
            .chain(lock(&self.context.files_read).difference(read_before).cloned())
            .collect();
        let published: Vec<_> = read.iter().filter_map(|file| self.published(file)).collect();
        approach
            .files
            .extend(published.into_iter().filter(|file| self.files_offered.insert(file.clone())));
    }
}

/// The shell cannot leave a query half read, or crash at a given write.
fn can_be_replayed(block: &Block) -> bool {
    let Body::Race(variants) = &block.body else { return false };
    let mut forms = variants
        .iter()
        .flat_map(|variant| &variant.script.turns)
        .map(|(_, step)| &step.source.form);
    is_shown(block)
        && block.options.engines.contains(&Engine::Sqlite)
        && !matches!(block.options.search, Some(Search::Crashes(_)))
        && !forms.any(|form| matches!(form, Form::Fetch(..)))
}
