//! A crash at every point of a race. The steps run once while their changes to files are logged.
//! Each set of files that a crash could leave is then recovered by the real engine.

mod choice;
mod disk;
mod picture;

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::Result;
use rayon::prelude::*;

use super::database::Database;
use super::scheduler::Scheduler;
use super::{Context, Halt, judge};
use crate::engine::disk::Event;
use crate::engine::sqlite::Sqlite;
use crate::engine::{Job, Watch};
use crate::fingerprint::{self, Fingerprint};
use crate::process::pin;
use crate::script::{Block, Sections};
use crate::snapshot::format::digest::{Digester, Hash};
use crate::transcript::{Actor, Cause, CrashOutcome, Crashes, Disaster, Error, Trace, Value};
use disk::{Crash, Disk};

/// What was found in the files that a crash left.
struct Recovery {
    corruption: Option<Error>,
    finally: Trace,
}

struct Crashed<'a> {
    context: &'a Context<'a>,
    block: &'a Block,
    sections: &'a Sections,
    /// As the run left it, for its history and the name of its main file.
    database: Database,
    disk: Disk,
    /// Of the files that were changed.
    names: Vec<String>,
    /// How many commits had returned at each point.
    committed: Vec<usize>,
}

pub fn run(
    context: &Context<'_>,
    block: &Block,
    sections: &Sections,
    disaster: Disaster,
    database: Database,
) -> Result<Crashes, Halt> {
    let mut scheduler = Scheduler::new(context, database, &sections.clients, block.options.rows);
    scheduler.run_all(Actor::Setup, &sections.setup)?;
    let mut start = Sqlite::image_of(&scheduler.database.location())?;
    (0..sections.clients.len())
        .for_each(|client| scheduler.client(Actor::Client(client)).watch = Watch::Disk);
    for (client, step) in &sections.turns {
        scheduler.run(Actor::Client(*client), step)?;
    }
    scheduler.close_all()?;
    let run = scheduler.take_trace();
    if run.errors().any(|(_, error)| error.code.stops_search()) {
        return Err(Halt::Problems(judge::stopped_exploring(&run)));
    }
    let (mut steps, mut events) = (Vec::new(), Vec::new());
    for (step, event) in std::mem::take(&mut scheduler.disk_log) {
        if let Event::Found(name, bytes) = event {
            start.insert(name, bytes);
        } else {
            steps.push(step);
            events.push(event);
        }
    }
    let names: BTreeSet<_> = picture::counted(events.iter())
        .into_iter()
        .map(|deeds| deeds.file)
        .filter(|file| !file.is_empty())
        .collect();
    let commits = events.iter().scan(0, |count, event| {
        *count += usize::from(matches!(event, Event::Commit));
        Some(*count)
    });
    let committed = [0].into_iter().chain(commits).collect();
    let crashed = Crashed {
        context,
        block,
        sections,
        database: scheduler.database,
        disk: Disk::new(start, events),
        names: names.into_iter().collect(),
        committed,
    };
    crashed.survey(disaster, run, &steps)
}

impl Crashed<'_> {
    fn survey(
        &self,
        disaster: Disaster,
        run: Trace,
        steps: &[Option<usize>],
    ) -> Result<Crashes, Halt> {
        let (mut crashes, possible) = choice::crashes(&self.disk, disaster);
        // The first of each kind is the one to show, so the simplest come first.
        crashes.sort_by_key(|crash| (self.committed[crash.point], crash.lost.len(), crash.point));
        let key =
            |crash: &Crash| (self.committed[crash.point], fingerprint::of(self.disk.image(crash)));
        let keys: Vec<(usize, Fingerprint)> = crashes.par_iter().map(key).collect();
        let mut seen = HashSet::new();
        let distinct: Vec<_> =
            keys.iter().zip(&crashes).filter(|(key, _)| seen.insert(**key)).collect();
        let progress = self.context.runner.progress.bar("Recovering", distinct.len() as u64);
        let recover = |(key, crash): &(&(usize, Fingerprint), &Crash)| {
            progress.inc(1);
            let recovery = pin::during(|| self.recover(crash))?;
            Ok((**key, (recovery.digest(), recovery)))
        };
        let recovered: BTreeMap<_, _> =
            distinct.par_iter().map(recover).collect::<Result<_, Halt>>()?;

        let (mut outcomes, mut index_of) = (Vec::<CrashOutcome>::new(), BTreeMap::new());
        let mut leaves = vec![BTreeSet::new(); self.committed.len()];
        for (crash, key @ (committed, _)) in crashes.iter().zip(&keys) {
            let (digest, recovery) = &recovered[key];
            let index = *index_of.entry((committed, digest)).or_insert(outcomes.len());
            if index == outcomes.len() {
                outcomes.push(CrashOutcome {
                    crashes: 0,
                    committed: *committed,
                    corruption: recovery.corruption.clone(),
                    finally: recovery.finally.clone(),
                    row: crash.point,
                    lost: picture::counted(
                        crash.lost.iter().map(|&index| &self.disk.events[index]),
                    ),
                });
            }
            outcomes[index].crashes += 1;
            leaves[crash.point].insert(index);
        }
        let (rows, row_of) =
            picture::rows(&self.disk.events, steps, leaves, possible != crashes.len().into());
        outcomes.iter_mut().for_each(|outcome| outcome.row = row_of[outcome.row]);
        let images = keys.iter().map(|(_, image)| image).collect::<HashSet<_>>().len();
        Ok(Crashes { disaster, run, rows, possible, tried: crashes.len(), images, outcomes })
    }

    fn recover(&self, crash: &Crash) -> Result<Recovery, Halt> {
        let storage = self
            .context
            .runner
            .sqlite
            .with_image(&self.disk.image(crash), &self.database.location().main)?;
        let mut database = self.database.with_storage(storage);
        database
            .history
            .parameters
            .push((":committed".into(), Value::Integer(self.committed[crash.point] as i64)));
        let mut scheduler =
            Scheduler::new(self.context, database, &Default::default(), self.block.options.rows);
        let corruption = scheduler.ask(Job::CheckIntegrity(self.names.clone()))?.error;
        scheduler.close_all()?;
        match &corruption {
            None => scheduler.run_all(Actor::Finally, &self.sections.finally)?,
            Some(error) if error.code.cause() == Cause::Corruption => {}
            Some(error) => {
                return Err(judge::raised(&self.block.place, error)
                    .help(judge::advice(error))
                    .into());
            }
        }
        let finally = scheduler.take_trace();
        if finally.errors().any(|(_, error)| error.code.stops_search()) {
            return Err(Halt::Problems(judge::stopped_exploring(&finally)));
        }
        Ok(Recovery { corruption, finally })
    }
}

impl Recovery {
    /// Equal for those that end alike. All corruption is one outcome, whatever the complaint.
    fn digest(&self) -> Hash {
        let mut digest = Digester::default();
        digest.number(self.corruption.is_some().into());
        digest.list(&self.finally.steps, |digest, step| digest.answer(&step.output));
        digest.finish()
    }
}
