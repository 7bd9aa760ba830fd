//! Keeps the state in which a block found its database.

use serde::Serialize;

use super::Halt;
use super::database::Database;
use super::databases::Databases;
use crate::engine::FileJob;
use crate::script::{Block, Start, VariantOf};
use crate::transcript::{Actor, Output, Trace};

/// Copying takes time, so by default a run copies the database only where the SQL on the page does
/// not lead to it: at a `from=`, at a race, and after a hidden block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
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

pub struct Checkpoint {
    /// The checkpoint belongs to the block's variant with this index.
    pub variant: usize,
    pub main_file: String,
    pub in_transaction: bool,
    /// The copy holds what was committed. It is `None` if no copy was due or possible.
    pub database: Option<Database>,
    /// After unseen work, this SQL makes the connection's TEMP objects, which no copy has.
    pub temp_objects: Option<Output>,
}

pub(super) struct Checkpointer {
    pub policy: Checkpoints,
    /// Since the last copy, the chapter's connection has done work that the page does not show.
    pub has_unseen_work: bool,
    pub latest: Option<Checkpoint>,
}

impl Checkpointer {
    pub fn before_script<'a>(
        &mut self,
        databases: &mut Databases<'a>,
        variant: VariantOf<'a>,
    ) -> Result<(), Halt> {
        let VariantOf { block: Block { options, place, .. }, engine, index, .. } = variant;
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
        let copy =
            (is_due && !options.hide_sql).then(|| databases.copy(&Start::Current, engine, place));
        let (database, temp_objects) = (copy.and_then(Result::ok), temp.transpose()?);
        self.latest =
            Some(Checkpoint { variant: index, main_file, in_transaction, database, temp_objects });
        Ok(())
    }

    pub fn after_script(&mut self, VariantOf { block, engine, .. }: VariantOf<'_>, trace: &Trace) {
        let is_unseen = block.options.hide_sql || !trace.files_read.is_empty();
        self.has_unseen_work |= engine.has_files && is_unseen && self.policy.may_follow(block);
    }

    pub fn before_race<'a>(
        &mut self,
        databases: &mut Databases<'a>,
        variant: VariantOf<'a>,
        own: &Database,
    ) -> Result<(), Halt> {
        let VariantOf { block, engine, index, .. } = variant;
        if engine.has_files && self.latest.is_none() && block.can_be_replayed() {
            self.latest = Some(Checkpoint {
                variant: index,
                main_file: own.files()?.main(),
                in_transaction: false,
                database: databases.copy(&block.options.start, engine, &block.place).ok(),
                temp_objects: None,
            });
        }
        Ok(())
    }
}
