//! A database as it may be published: with its live rows, and nothing else.

use anyhow::Result;

use crate::engine::disk::Contents;
use crate::engine::{FileJob, Job};
use crate::guidance::Withheld;
use crate::run::{Context, Database, Scheduler};
use crate::script::{Command, statements};
use crate::snapshot::format::spelling;
use crate::transcript::Output;

/// A larger file is not rebuilt, even though most of it might be free pages.
const LARGEST_REBUILT: u64 = 32 << 20;
const LONGEST_DUMP: usize = 16 << 10;

pub struct Published {
    pub bytes: Vec<u8>,
    pub database: Database,
}

impl Published {
    pub fn of(
        context: &Context<'_>,
        original: &Database,
        most: u64,
    ) -> Result<Result<Self, Withheld>> {
        let size = original.files()?.size_of_main_file();
        if size > LARGEST_REBUILT {
            return Ok(Err(Withheld::TooLarge));
        }
        let copy = original.with_storage(original.storage.committed_copy()?);
        let mut scheduler = Scheduler::solo(context, copy);
        // An empty file must stay empty, or its page size and encoding could no longer be chosen.
        let error = if size == 0 { None } else { scheduler.ask_files(FileJob::Publish)?.error };
        scheduler.close_all()?;
        if let Some(error) = error {
            return Ok(Err(Withheld::Because(format!(
                "it may hold deleted data: {}",
                error.message
            ))));
        }
        let files = scheduler.database.files()?;
        let Some(bytes) = files.published(most)? else {
            return Ok(Err(Withheld::TooLarge));
        };
        let database = scheduler.database.with_storage(files.sibling_with(&bytes)?);
        Ok(Ok(Self { bytes, database }))
    }

    /// Returns the database as SQL, if a page can list that and one paste of it gives the same.
    pub fn as_sql(&self, context: &Context<'_>) -> Result<Option<String>> {
        let mut original = Scheduler::solo(context, self.database.exact_copy()?);
        let output = original.ask_files(FileJob::Dump)?;
        let wanted = contents(&mut original)?;
        original.close_all()?;
        let Some(dump) = listable(output.text) else {
            return Ok(None);
        };

        // The shell lets a dump write to the schema only when its first lines come one at a time.
        let needs_that = [
            "PRAGMA foreign_keys=OFF;",
            "PRAGMA writable_schema=",
            "CREATE TABLE IF NOT EXISTS sqlite_sequence(",
        ];
        let all = statements(&dump).map(|range| &dump[range]);
        let kept: Vec<_> =
            all.filter(|sql| !needs_that.iter().any(|start| sql.starts_with(start))).collect();
        let mut trial =
            Scheduler::solo(context, Database::new(self.database.files()?.sibling_with(&[])?));
        let mut has_failed = output.error.is_some();
        for sql in &kept {
            has_failed |= trial.ask(Job::of(Command::Sql((*sql).into()), 0))?.error.is_some();
        }
        let is_same = !has_failed && wanted.is_some() && contents(&mut trial)? == wanted;
        trial.close_all()?;
        Ok(is_same.then(|| kept.join("\n")))
    }
}

/// Returns `None` if the scheduler's main database cannot be read.
pub fn contents(scheduler: &mut Scheduler<'_>) -> Result<Option<Contents>> {
    let main = scheduler.database.files()?.main();
    Ok(Contents::from_bytes(&scheduler.ask_files(FileJob::Fingerprint(vec![main]))?.text))
}

/// Returns `None` if the dump is too long for a page, or has characters that a page spells out.
fn listable(dump: Vec<u8>) -> Option<String> {
    String::from_utf8(dump)
        .ok()
        .filter(|dump| dump.len() <= LONGEST_DUMP && spelling::lines(dump) == *dump)
}

pub fn temp_objects(dump: &Output) -> Result<String, Withheld> {
    let reason = match (dump.error.clone(), listable(dump.text.clone())) {
        (None, Some(sql)) => return Ok(sql),
        (Some(error), _) => error.message,
        (None, None) => "they are too large".into(),
    };
    Err(Withheld::Because(format!("its TEMP tables cannot be listed: {reason}")))
}
