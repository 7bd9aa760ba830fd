//! Keeps the state in which a block found its database.

use std::rc::Rc;

use super::Halt;
use super::database::Database;
use super::databases::Databases;
use crate::engine::FileJob;
use crate::script::{Block, Start, Step, VariantOf};
use crate::transcript::{Actor, Output, Trace};

/// Copying takes time, so by default a run copies the database only where the SQL on the page does
/// not lead to it: at a `from=`, at a race, and after a hidden block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Checkpoints {
    Default,
    AlsoAfterReadingFiles,
    Everywhere,
}

impl Checkpoints {
    pub(super) fn may_follow(self, block: &Block) -> bool {
        block.options.hide_sql || self != Self::Default
    }
}

/// A checkpoint belongs to the first variant of its part.
pub struct Checkpoint {
    pub main_file: String,
    pub in_transaction: bool,
    /// The copy holds what was committed. It is `None` if no copy was due or possible.
    pub database: Option<Rc<Database>>,
    /// After unseen work, this SQL makes the connection's TEMP objects, which no copy has.
    pub temp_objects: Option<Output>,
}

pub(super) struct Checkpointer {
    policy: Checkpoints,
    /// Since the last copy, the chapter's connection has done work that the page does not show.
    has_unseen_work: bool,
    pub latest: Option<Checkpoint>,
    /// The last copy of the chapter's database serves again until a block changes the database.
    unchanged: Option<Rc<Database>>,
}

impl Checkpointer {
    pub fn new(policy: Checkpoints, has_unseen_work: bool) -> Self {
        Self { policy, has_unseen_work, latest: None, unchanged: None }
    }

    pub fn before_script<'a>(
        &mut self,
        databases: &mut Databases<'a>,
        variant: VariantOf<'a>,
    ) -> Result<(), Halt> {
        let VariantOf { block: Block { options, place, .. }, engine, .. } = variant;
        let live = databases.live(&options.start, engine, place)?;
        if !engine.has_files {
            return Ok(());
        }
        let follows_unseen = !options.hide_sql && std::mem::take(&mut self.has_unseen_work);
        let (main_file, client) = (live.database.files()?.main(), live.client(Actor::Main));
        let (in_transaction, may_have_temp) =
            (client.held().in_transaction, client.status().is_some());
        let temp = (follows_unseen && may_have_temp).then(|| live.ask_files(FileJob::DumpTemp));
        let is_due = follows_unseen
            || self.policy == Checkpoints::Everywhere
            || matches!(options.start, Start::From(_));
        self.unchanged.take_if(|_| options.start != Start::Current);
        if is_due && !options.hide_sql && self.unchanged.is_none() {
            // Only the playground needs a copy that is exactly as far on as the chapter's database.
            let saved = match &options.start {
                Start::From(name) if self.policy != Checkpoints::Everywhere => {
                    databases.saved(name, engine).ok()
                }
                _ => None,
            };
            self.unchanged =
                saved.or_else(|| databases.copy(&Start::Current, engine, place).ok().map(Rc::new));
        }
        let (database, temp_objects) = (self.unchanged.clone(), temp.transpose()?);
        self.latest = Some(Checkpoint { main_file, in_transaction, database, temp_objects });
        Ok(())
    }

    pub fn after_script(&mut self, variant: VariantOf<'_>, steps: &[Step], trace: &Trace) {
        let (options, reads_files) = (&variant.block.options, !trace.files_read.is_empty());
        if !variant.engine.has_files {
            return;
        }
        let is_due_again = self.policy == Checkpoints::Everywhere;
        self.unchanged.take_if(|_| !is_due_again || !steps.iter().all(Step::only_looks));
        let is_work =
            |step: &Step| !step.only_looks() && !step.is_setting() || step.may_bring_data();
        self.has_unseen_work |= match options.hide_sql {
            true => options.start != Start::Current || steps.iter().any(is_work),
            false => reads_files && self.policy != Checkpoints::Default,
        };
    }

    pub fn before_race<'a>(
        &mut self,
        databases: &mut Databases<'a>,
        variant: VariantOf<'a>,
        own: &Database,
    ) -> Result<(), Halt> {
        let VariantOf { block, engine, .. } = variant;
        if engine.has_files && self.latest.is_none() && block.can_be_replayed() {
            self.latest = Some(Checkpoint {
                main_file: own.files()?.main(),
                in_transaction: false,
                database: databases
                    .copy(&block.options.start, engine, &block.place)
                    .ok()
                    .map(Rc::new),
                temp_objects: None,
            });
        }
        Ok(())
    }
}
