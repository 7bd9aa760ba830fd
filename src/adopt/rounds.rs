//! Settles which of a page's examples are converted.
//!
//! Each round runs the page with every example that is still open, and closes those that must
//! stay plain. The last round closes none, so it has run exactly what `bless` will.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::Result;

use super::Stale;
use super::examples::Example;
use super::page::Page;
use super::remark::{Reason, Remark};
use super::tables::{Uses, Written, only_reads};
use super::trial::{ExampleRun, Laboratory, Occasion, Trial};
use super::verdict::{Conversion, Needs, VARIES, Verdict, depends_on};
use crate::markdown::Edit;
use crate::render::text;
use crate::transcript::Dialect;

/// For this many rounds, an example is tried again if another may have spoilt it.
const PATIENT_ROUNDS: usize = 3;
/// From this round on, nothing that writes is tried again below an example that stays. Otherwise a
/// chain of examples that each need the last would take a round each.
const LAST_FULL_ROUND: usize = 12;

pub struct Fate {
    /// An example that stays has no edits. The ranges are in the file that holds the example.
    pub edits: Vec<Edit>,
    /// Each remark comes with its line in the page.
    pub remarks: Vec<(usize, Remark)>,
}

type Staying = BTreeMap<usize, Vec<(usize, Remark)>>;
type Conversions = BTreeMap<usize, Conversion>;
/// Says whether the example with this index may have changed a live block.
type Suspicion<'a> = &'a dyn Fn(usize, &Uses) -> bool;

/// What the examples that stay mean for one engine's database.
#[derive(Default)]
struct Missed {
    /// They would have written this.
    likely: Written,
    /// They might have written this.
    possible: Written,
    /// They did write this in the trial.
    spoiled: Written,
}

pub struct Rounds<'a> {
    laboratory: &'a Laboratory,
    page: &'a Page,
    examples: &'a [Example],
    staying: Staying,
    round: usize,
}

impl<'a> Rounds<'a> {
    pub fn settle(
        laboratory: &'a Laboratory,
        page: &'a Page,
        examples: &'a [Example],
        stale: Stale,
    ) -> Result<Vec<Fate>> {
        let mut rounds = Self { laboratory, page, examples, staying: Staying::new(), round: 0 };
        for (index, example) in examples.iter().enumerate() {
            example.obstacle.iter().for_each(|obstacle| rounds.leave(index, obstacle.clone()));
        }
        let mut conversions = None;
        while conversions.is_none() && rounds.staying.len() < examples.len() {
            rounds.round += 1;
            conversions = rounds.play(stale)?;
        }
        let staying = rounds
            .staying
            .into_iter()
            .map(|(index, remarks)| (index, Fate { edits: Vec::new(), remarks }));
        let converted = conversions.into_iter().flatten().map(|(index, own)| {
            let lead_ins = own.lead_ins.into_iter().map(|line| (line, Remark::LeadIn));
            let mut remarks = Vec::from_iter(lead_ins.chain(own.wrong));
            remarks.sort_by_key(|(line, _)| *line);
            (index, Fate { edits: own.edits, remarks })
        });
        Ok(BTreeMap::from_iter(staying.chain(converted)).into_values().collect())
    }

    /// Returns `None` if an example was closed, since each later check then needs a new trial.
    fn play(&mut self, stale: Stale) -> Result<Option<Conversions>> {
        let (trial, closed) = (self.trial(Occasion::TheBooks)?, self.staying.len());
        let mut conversions = self.judge_each(&trial)?;
        if self.staying.len() == closed {
            self.leave_what_varies(&trial, &conversions)?;
        }
        if self.staying.len() == closed && stale == Stale::Keep {
            let wrong = conversions.iter_mut().filter(|(_, own)| !own.wrong.is_empty());
            self.staying.extend(wrong.map(|(index, own)| (*index, std::mem::take(&mut own.wrong))));
        }
        if self.staying.len() == closed {
            self.spare_live_blocks(&trial)?;
        }
        Ok((self.staying.len() == closed).then_some(conversions))
    }

    fn open(&self) -> impl Iterator<Item = (usize, &'a Example)> {
        self.examples.iter().enumerate().filter(|(index, _)| !self.staying.contains_key(index))
    }

    fn trial(&self, occasion: Occasion) -> Result<Trial> {
        Trial::run(self.laboratory, self.page, self.open(), occasion)
    }

    fn leave(&mut self, index: usize, reason: Reason) {
        self.staying.insert(index, vec![(self.examples[index].line, Remark::Left(reason))]);
    }

    fn judge_each(&mut self, trial: &Trial) -> Result<Conversions> {
        let (links, mut conversions) = (trial.links(), Conversions::new());
        // Each engine has a database of its own.
        let mut by_engine = <[Missed; 3]>::default();
        let mut last_closed = None;
        for (index, example @ Example { line, uses, .. }) in self.examples.iter().enumerate() {
            // Pasted output may look like code too, as that of `.schema` does.
            let output = conversions.last_key_value().and_then(|(_, above)| above.last_removed);
            for (line, uses) in example.other_code.iter().filter(|(line, _)| Some(*line) != output)
            {
                by_engine.iter_mut().for_each(|own| own.possible.add_widely(uses, *line, &links));
            }
            let Some(dialect) = example.product.dialect() else { continue };
            let Missed { likely, possible, spoiled } = &mut by_engine[dialect as usize];
            let needs =
                Needs { likely: likely.needed_by(uses), possible: possible.needed_by(uses) };
            if !self.staying.contains_key(&index) {
                let outcome = trial.outcome(index);
                let verdict = match (&outcome, last_closed) {
                    (_, Some(_)) if trial.is_shut_out(index) => continue,
                    (_, Some(line)) if self.round >= LAST_FULL_ROUND && uses.writes => {
                        Verdict::Left(depends_on(self.page, line))
                    }
                    (Ok(outcome), _) => example.judge(self.page, outcome, needs)?,
                    (Err(reason), _) => Verdict::Left(reason.clone()),
                };
                match verdict {
                    Verdict::Converted(conversion) => _ = conversions.insert(index, conversion),
                    Verdict::Left(reason) => {
                        if self.round > PATIENT_ROUNDS || spoiled.needed_by(uses).is_none() {
                            self.leave(index, reason);
                            last_closed = Some(*line);
                        }
                        if uses.writes && outcome.as_ref().map_or(true, has_had_effect) {
                            spoiled.add_widely(uses, *line, &links);
                        }
                    }
                }
            }
            if self.staying.contains_key(&index) {
                possible.add_widely(uses, *line, &links);
                if !example.is_fragment() {
                    likely.add(uses, *line, &links);
                }
            }
        }
        Ok(conversions)
    }

    /// A time or a random number may have been stored long before the query that shows it. On
    /// SQLite that only explains a wrong output, but on a server any such output would drift.
    fn leave_what_varies(&mut self, trial: &Trial, conversions: &Conversions) -> Result<()> {
        let is_on_server = |index: usize| self.examples[index].dialect() != Dialect::Sqlite;
        let suspects = conversions
            .iter()
            .filter(|(index, own)| is_on_server(**index) || !own.wrong.is_empty());
        let suspects = Vec::from_iter(suspects.map(|(index, _)| (*index, is_on_server(*index))));
        if suspects.is_empty() {
            return Ok(());
        }
        // A server may keep a time in whole seconds.
        if suspects
            .iter()
            .any(|&(index, is_on_server)| is_on_server && self.examples[index].may_vary())
        {
            std::thread::sleep(Duration::from_secs(1));
        }
        let other = self.trial(Occasion::Another)?;
        let today = jiff::Timestamp::now().strftime("%F").to_string();
        for (index, is_on_server) in suspects {
            let [output, again] = [trial, &other]
                .map(|trial| trial.outcome(index).ok().map(|own| text::terminal(own.runs)));
            if output != again
                || is_on_server && output.is_some_and(|output| output.contains(&today))
            {
                self.leave(index, VARIES.into());
            }
        }
        Ok(())
    }

    fn spare_live_blocks(&mut self, trial: &Trial) -> Result<()> {
        let live = trial.live();
        if live.is_empty() {
            return Ok(());
        }
        let before =
            Trial::run(self.laboratory, self.page, [].into_iter(), Occasion::TheBooks)?.live();
        let changed: Vec<_> = live
            .iter()
            .zip(before)
            .filter(|(now, before)| now.output != before.output)
            .map(|(now, _)| now)
            .collect();
        let Some(last) = changed.last() else { return Ok(()) };

        let is_above = |index: usize| last.follows.is_none_or(|follows| index <= follows);
        // Each word of a changed block maps to the last example above a block that has the word.
        let readers: HashMap<_, _> = changed
            .iter()
            .flat_map(|live| live.uses.words.iter().map(|word| (word, live.follows)))
            .collect();
        let is_read_below = |index: usize, table: &String| {
            readers.get(table).is_some_and(|&follows| Some(index) <= follows)
        };
        // The narrowest suspicion that falls on any example is acted on.
        let suspicions: [Suspicion<'_>; 4] = [
            &|index, uses| {
                self.round < LAST_FULL_ROUND
                    && uses.written.iter().any(|table| is_read_below(index, table))
            },
            &|index, uses| is_above(index) && uses.changes_connection,
            &|index, uses| is_above(index) && uses.writes,
            &|index, _| is_above(index),
        ];
        let suspects = suspicions.map(|suspects| -> Vec<_> {
            self.open()
                .filter(|(index, example)| suspects(*index, &example.uses))
                .map(|(index, _)| index)
                .collect()
        });
        for index in suspects.into_iter().find(|found| !found.is_empty()).unwrap_or_default() {
            self.leave(
                index,
                "it may change the output of blocks that already run on this page".into(),
            );
        }
        Ok(())
    }
}

fn has_had_effect(outcome: &ExampleRun<'_>) -> bool {
    let mut steps = outcome.trace.steps.iter();
    steps.any(|step| {
        step.output.error.is_none() && !only_reads(&step.source.text, outcome.trace.dialect)
    })
}
