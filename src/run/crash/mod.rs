//! Crashes a race at every point. The steps run once while their changes to files are logged.
//! Each set of files that a crash could leave is then recovered by the real engine.

mod choice;
mod commits;
mod disk;
mod picture;
mod recovery;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Mutex;

use anyhow::Result;
use rayon::prelude::*;

use super::database::Database;
use super::scheduler::Scheduler;
use super::{Context, Halt, judge};
use crate::engine::Watch;
use crate::engine::disk::{Bytes, Change, Event, Image, fingerprint_of};

use crate::fingerprint::Fingerprint;
use crate::problem::Problem;
use crate::process::{lock, pin};
use crate::script::{Block, Sections, Step};
use crate::snapshot::format::digest::{Digester, Hash};
use crate::transcript::{Actor, CrashOutcome, CrashShare, Crashes, Disaster, Trace};
use commits::Commits;
use disk::{Crash, Disk};
use recovery::{Health, Knowledge, Memo, Recoverer, Recovery};

struct Survey<'a> {
    recoverer: Recoverer<'a>,
    commits: Commits,
    disk: Disk,
    /// Each event was caused by the step with this index.
    steps: Vec<Option<usize>>,
    /// This is what the clients knew at each point.
    known: Vec<Knowledge>,
}

/// Crashes have the same aftermath if the clients knew the same and the files are the same.
type Key = (Knowledge, Fingerprint);

pub fn run(
    context: &Context<'_>,
    block: &Block,
    sections: &Sections,
    disaster: Disaster,
    database: Database,
) -> Result<Crashes, Halt> {
    let mut scheduler = Scheduler::new(context, database, &sections.clients, block.options.rows);
    scheduler.run_all(Actor::Setup, &sections.setup)?;
    let mut start = scheduler.database.files()?.image()?;
    (0..sections.clients.len())
        .for_each(|client| scheduler.client(Actor::Client(client)).watch = Watch::Disk);
    scheduler.begin_report_log(&sections.reports);
    scheduler.run_turns(sections)?;
    let (reported, run) = (scheduler.end_report_log(), scheduler.take_trace());
    if run.errors().any(|(_, error)| error.code.stops_search()) {
        return Err(Halt::Problems(judge::stopped_exploring(sections, &run)));
    }
    if let Some(step) = scheduler.first_unlinking {
        let title =
            "this step replaces a file that another client has open, which `crash` cannot simulate";
        let problem = Problem::new(&run.steps[step].source.place, title);
        return Err(problem
            .help("have the other client close the file first, or use another file name")
            .into());
    }
    let (mut steps, mut events) = (Vec::new(), Vec::new());
    for (step, event) in std::mem::take(&mut scheduler.disk_log) {
        if let Event::Found(name, bytes) = event {
            start.insert(name, Bytes::new(&bytes));
        } else {
            steps.push(step);
            events.push(event);
        }
    }
    let changed = events.iter().filter_map(|event| match event {
        Event::Change(name, Change::Write { .. } | Change::Truncate(_)) => Some(name),
        _ => None,
    });
    let recoverer = Recoverer {
        context,
        block,
        sections,
        reported,
        database: scheduler.database,
        changed: changed.collect::<BTreeSet<_>>().into_iter().cloned().collect(),
        examined: Memo::new(),
        concluded: Memo::new(),
        sites: Mutex::default(),
    };
    Survey::new(recoverer, Disk::new(start, events), steps)?.run(disaster, run, &sections.finally)
}

impl<'a> Survey<'a> {
    fn new(
        recoverer: Recoverer<'a>,
        logged: Disk,
        steps: Vec<Option<usize>>,
    ) -> Result<Self, Halt> {
        let commits = Commits::find(&logged, &recoverer)?;
        let kept = logged.events.into_iter().zip(steps).zip(&commits.keeps);
        let (events, steps): (Vec<_>, _) =
            kept.filter_map(|(pair, keeps)| keeps.then_some(pair)).unzip();
        let later = events.iter().scan(Knowledge::default(), |known, event| {
            known.committed += usize::from(matches!(event, Event::Commit));
            known.reported += usize::from(matches!(event, Event::Told));
            Some(*known)
        });
        let known = [Knowledge::default()].into_iter().chain(later).collect();
        Ok(Self { recoverer, commits, disk: Disk::new(logged.start, events), steps, known })
    }

    fn run(&self, disaster: Disaster, run: Trace, finally: &[Step]) -> Result<Crashes, Halt> {
        let (mut crashes, possible) = choice::crashes(&self.disk, disaster);
        // The page shows the first crash of each kind, so the simplest come first.
        crashes.sort_by_key(|crash| {
            (self.known[crash.point].committed, crash.lost.len(), crash.point)
        });
        let (keys, aftermaths) = self.recover_all(&crashes, finally)?;

        let (mut outcomes, mut index_of) = (Vec::<CrashOutcome>::new(), HashMap::new());
        let mut leaves = vec![BTreeSet::new(); self.known.len()];
        for (crash, key @ (Knowledge { committed, .. }, _)) in crashes.iter().zip(&keys) {
            let (health, finally) = &aftermaths[key];
            let index =
                *index_of.entry((committed, digest(health, finally))).or_insert(outcomes.len());
            outcomes.extend((index == outcomes.len()).then(|| CrashOutcome {
                committed: *committed,
                corruption: health.clone().err(),
                finally: Trace::clone(finally),
                shares: Vec::new(),
            }));
            // What a client is told does not begin any work on the disk.
            let point = self.disk.events[..crash.point]
                .iter()
                .rposition(|event| !matches!(event, Event::Told));
            let fate = self.commits.fate(health, point.map_or(0, |last| last + 1), crash.point);
            let shares = &mut outcomes[index].shares;
            match shares.iter_mut().find(|share| share.fate == fate) {
                Some(share) => share.crashes += 1,
                None => {
                    let lost =
                        picture::counted(crash.lost.iter().map(|&index| &self.disk.events[index]));
                    shares.push(CrashShare { fate, crashes: 1, row: crash.point, lost });
                }
            }
            leaves[crash.point].insert((index, fate));
        }
        let (rows, row_of) =
            picture::rows(&self.disk.events, &self.steps, leaves, possible != crashes.len().into());
        let shares = outcomes.iter_mut().flat_map(|outcome| &mut outcome.shares);
        shares.for_each(|share| share.row = row_of[share.row]);
        let images = keys.iter().map(|(_, image)| image).collect::<HashSet<_>>().len();
        Ok(Crashes { disaster, run, rows, possible, tried: crashes.len(), images, outcomes })
    }

    fn recover_all(
        &self,
        crashes: &[Crash],
        finally: &[Step],
    ) -> Result<(Vec<Key>, HashMap<Key, Recovery>), Halt> {
        let progress =
            self.recoverer.context.runner.progress.bar("Recovering", crashes.len() as u64);
        let (keys, claimed) =
            (Mutex::new(vec![Key::default(); crashes.len()]), Mutex::new(HashSet::new()));
        let recover = |(index, image): (usize, Image)| {
            progress.inc(1);
            let known = self.known[crashes[index].point];
            let key = (known, fingerprint_of(&image));
            lock(&keys)[index] = key;
            let is_new = lock(&claimed).insert(key);
            is_new.then(|| {
                Ok((key, pin::during(|| self.recoverer.aftermath(image, finally, known))?))
            })
        };
        let aftermaths = self
            .disk
            .images(crashes)
            .par_bridge()
            .filter_map(recover)
            .collect::<Result<_, Halt>>()?;
        Ok((std::mem::take(&mut *lock(&keys)), aftermaths))
    }
}

/// Crashes that end alike get one digest. All corruption is one outcome, whatever the complaint.
fn digest(health: &Health, finally: &Trace) -> Hash {
    let mut digest = Digester::default();
    digest.number(health.is_err().into());
    digest.answers(&finally.steps);
    digest.finish()
}
