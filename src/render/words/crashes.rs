//! Says what crashes did, in our words.

use super::{Words, fill};
use crate::transcript::{CrashOutcome, Crashes, Deed, Deeds, Disaster};

impl Words {
    fn possible(&self, crashes: &Crashes) -> String {
        match crashes.possible.to_string().len() {
            ..=15 => self.number(&crashes.possible),
            digits => fill(self.over, &[&format!("10^{}", digits - 1)]),
        }
    }

    /// "Every" is said only where every crash was tried.
    pub fn crash_summary(&self, crashes: &Crashes) -> String {
        let (tried, outcomes) =
            (self.number(&crashes.tried), self.outcome_count(crashes.outcomes.len()));
        match (crashes.disaster, crashes.is_sample()) {
            (Disaster::Kill, false) => fill(self.every_kill, &[&tried, &outcomes]),
            (Disaster::PowerCut, false) => fill(self.every_power_cut, &[&tried, &outcomes]),
            (Disaster::Kill, true) => {
                fill(self.some_kills, &[&tried, &self.possible(crashes), &outcomes])
            }
            (Disaster::PowerCut, true) => {
                fill(self.some_power_cuts, &[&tried, &self.possible(crashes), &outcomes])
            }
        }
    }

    pub fn crashes_tried(&self, crashes: &Crashes) -> String {
        let tried = self.number(&crashes.tried);
        if crashes.is_sample() {
            fill(self.share, &[&tried, &self.possible(crashes)])
        } else {
            fill(self.all_of, &[&tried])
        }
    }

    pub fn disk_model(&self, disaster: Disaster) -> &'static str {
        if disaster == Disaster::Kill { self.kill_model } else { self.power_model }
    }

    pub fn crash_method(&self, crashes: &Crashes) -> String {
        format!(
            "{} {}",
            self.disk_model(crashes.disaster),
            fill(self.recovered, &[&self.number(&crashes.images)])
        )
    }

    pub fn deeds(&self, deeds: &Deeds) -> String {
        let deed = match deeds.deed {
            Deed::Start => self.start,
            Deed::Create => self.create,
            Deed::Write => self.write,
            Deed::Truncate => self.truncate,
            Deed::Delete => self.delete,
            Deed::Sync => self.sync,
            Deed::SyncFolder => self.sync_folder,
            Deed::Commit => self.commit_returns,
        };
        if deeds.times == 1 {
            deed.into()
        } else {
            format!("{deed} ×{}", self.number(&deeds.times))
        }
    }

    pub fn after_commits(&self, committed: usize) -> String {
        match committed {
            0 => self.no_commit.into(),
            1 => self.one_commit.into(),
            _ => fill(self.commits, &[&committed]),
        }
    }

    pub fn share_of_crashes(&self, outcome: &CrashOutcome, crashes: &Crashes) -> String {
        let share =
            fill(self.crash_share, &[&self.number(&outcome.crashes), &self.number(&crashes.tried)]);
        format!("{share}, {}", self.after_commits(outcome.committed))
    }

    /// One crash that has this outcome.
    pub fn crash(&self, outcome: &CrashOutcome) -> String {
        let lost = |Deeds { deed, file, times }: &Deeds| match deed {
            Deed::Create => fill(self.lost_create, &[file]),
            Deed::Delete => fill(self.lost_delete, &[file]),
            Deed::Truncate => fill(self.lost_truncate, &[file]),
            _ if *times == 1 => fill(self.lost_write, &[file]),
            _ => fill(self.lost_writes, &[&self.number(times), file]),
        };
        match outcome.lost.iter().map(lost).collect::<Vec<_>>().join(", ") {
            nothing if nothing.is_empty() => fill(self.crash_keeps, &[&outcome.row]),
            lost => fill(self.crash_loses, &[&outcome.row, &lost]),
        }
    }
}
