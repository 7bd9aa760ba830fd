//! Settles which of a chapter's examples are converted.
//!
//! Each round runs the chapter with every example that is still open, and closes those that must
//! stay plain. The last round closes none, so it has run exactly what `bless` will.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use anyhow::Result;

use super::examples::Example;
use super::tables::{Uses, Written};
use super::trial::{ExampleRun, Occasion, Trial};
use super::verdict::{Conversion, Needs, VARIES, Verdict, depends_on};
use super::{Remark, Stale};
use crate::render::text;
use crate::script::lex;

/// For this many rounds, an example is tried again if another may have spoilt it.
const PATIENT_ROUNDS: usize = 3;
/// From this round on, nothing that writes is tried again below an example that stays. Otherwise a
/// chain of examples that each need the last would take a round each.
const LAST_FULL_ROUND: usize = 12;

pub type Staying = BTreeMap<usize, Vec<(usize, Remark)>>;
type Conversions = BTreeMap<usize, Conversion>;
/// Says whether the example with this index may have changed a live block.
type Suspicion<'a> = &'a dyn Fn(usize, &Uses) -> bool;

pub struct Rounds<'a> {
    path: &'a Path,
    text: &'a str,
    examples: &'a [Example],
    staying: Staying,
    round: usize,
}

impl<'a> Rounds<'a> {
    pub fn settle(
        path: &'a Path,
        text: &'a str,
        examples: &'a [Example],
        stale: Stale,
    ) -> Result<(Conversions, Staying)> {
        let mut rounds = Self { path, text, examples, staying: Staying::new(), round: 0 };
        for (index, example) in examples.iter().enumerate() {
            example.obstacle.into_iter().for_each(|obstacle| rounds.leave(index, obstacle));
        }
        while rounds.staying.len() < examples.len() {
            rounds.round += 1;
            if let Some(conversions) = rounds.play(stale)? {
                return Ok((conversions, rounds.staying));
            }
        }
        Ok((Conversions::new(), rounds.staying))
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
        Trial::run(self.path, self.text, self.open(), occasion)
    }

    fn leave(&mut self, index: usize, reason: &str) {
        self.staying.insert(index, vec![(self.examples[index].line, Remark::Left(reason.into()))]);
    }

    fn judge_each(&mut self, trial: &Trial) -> Result<Conversions> {
        let (links, mut conversions) = (trial.links(), Conversions::new());
        // `likely` and `possible` hold what the examples that stay would have written.
        // `spoiled` holds what they did write in this trial.
        let [mut likely, mut possible, mut spoiled] = <[Written; 3]>::default();
        let mut last_closed = None;
        for (index, example @ Example { line, uses, .. }) in self.examples.iter().enumerate() {
            // Pasted output may look like code too, as that of `.schema` does.
            let output = conversions.last_key_value().and_then(|(_, above)| above.last_removed);
            for (line, uses) in example.other_code.iter().filter(|(line, _)| Some(*line) != output)
            {
                possible.add_widely(uses, *line, &links);
            }
            let needs =
                Needs { likely: likely.needed_by(uses), possible: possible.needed_by(uses) };
            if !self.staying.contains_key(&index) {
                let outcome = trial.outcome(index);
                let verdict = match (&outcome, last_closed) {
                    (_, Some(line)) if self.round >= LAST_FULL_ROUND && uses.writes => {
                        Verdict::Left(depends_on(line))
                    }
                    (Ok(outcome), _) => example.judge(self.path, outcome, needs)?,
                    (Err(reason), _) => Verdict::Left((*reason).into()),
                };
                match verdict {
                    Verdict::Converted(conversion) => _ = conversions.insert(index, conversion),
                    Verdict::Left(reason) => {
                        if self.round > PATIENT_ROUNDS || spoiled.needed_by(uses).is_none() {
                            self.leave(index, &reason);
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

    /// A time or a random number may have been stored long before the query that shows it.
    fn leave_what_varies(&mut self, trial: &Trial, conversions: &Conversions) -> Result<()> {
        let mut wrong = conversions.iter().filter(|(_, own)| !own.wrong.is_empty()).peekable();
        if wrong.peek().is_none() {
            return Ok(());
        }
        let other = self.trial(Occasion::Another)?;
        for (&index, _) in wrong {
            let output =
                |trial: &Trial| trial.outcome(index).ok().map(|own| text::terminal(own.runs));
            if output(trial) != output(&other) {
                self.leave(index, VARIES);
            }
        }
        Ok(())
    }

    fn spare_live_blocks(&mut self, trial: &Trial) -> Result<()> {
        let live = trial.live();
        if live.is_empty() {
            return Ok(());
        }
        let before = Trial::run(self.path, self.text, [].into_iter(), Occasion::TheBooks)?.live();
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
            self.leave(index, "it may change what the chapter's live blocks give");
        }
        Ok(())
    }
}

fn has_had_effect(outcome: &ExampleRun<'_>) -> bool {
    let mut steps = outcome.trace.steps.iter();
    steps.any(|step| step.output.error.is_none() && !lex::only_reads(&step.source.text))
}
