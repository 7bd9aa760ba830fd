//! Concludes an item that has run.
//!
//! Output that needs a program which another machine may lack is recorded here. Where the program
//! is missing, the recording replaces the run, so the rest of the pipeline sees no difference.

use anyhow::Result;

use crate::guidance::Guidance;
use crate::problem::{Place, Problem};
use crate::run::{BlockRun, Halt, Produced, judge};
use crate::script::{Block, Item, VariantOf};
use crate::snapshot::Entry;
use crate::snapshot::format::recording::Recording;
use crate::transcript::{NotRun, Program, Transcript, Value};

pub struct ItemResult {
    pub product: Product,
    /// An item that raised an undeclared error still has a product to look at.
    pub problems: Vec<Problem>,
    /// The item needs these programs, which this machine lacks.
    pub missing: Vec<Program>,
    pub recordings: Vec<Recording>,
    pub guidance: Guidance,
}

pub enum Product {
    Block(Transcript),
    Value(Value),
    /// If a missing program has no recording, as in an older format, the snapshot's text stands in.
    NotRun(NotRun, Option<String>),
}

impl ItemResult {
    fn new(product: Product) -> Self {
        let (problems, missing, recordings, guidance) = Default::default();
        Self { product, problems, missing, recordings, guidance }
    }

    fn halted(halt: Halt, entry: Option<&Entry>) -> Result<Self> {
        let mut result = Self::new(Product::NotRun(halt.consequence(), None));
        match halt {
            Halt::NotRun(NotRun::Missing(program)) => {
                result.missing.push(program.clone());
                let text = entry.map(|entry| entry.output.clone());
                result.product = Product::NotRun(NotRun::Missing(program), text);
            }
            Halt::NotRun(_) => {}
            Halt::Problems(problems) => result.problems = problems,
            Halt::Fatal(error) => return Err(error),
        }
        Ok(result)
    }

    fn record_or_revive<T>(
        &mut self,
        (place, variant, entry): (&Place, usize, Option<&Entry>),
        ran: Result<Produced<T>, NotRun>,
        record: impl FnOnce(&T) -> Result<Recording>,
        revive: impl FnOnce(&Recording) -> Option<T>,
    ) -> Result<T, Halt> {
        match ran {
            Ok(Produced { product, needs_program }) => {
                let refusal = |error| {
                    Problem::new(place, format!("this result cannot be recorded: {error:#}"))
                };
                self.recordings
                    .extend(needs_program.then(|| record(&product)).transpose().map_err(refusal)?);
                Ok(product)
            }
            Err(NotRun::Missing(program)) => {
                let mut stored = entry.iter().flat_map(|entry| &entry.recordings);
                let stored = stored.find(|recording| recording.variant == variant);
                self.recordings.extend(stored.cloned());
                self.missing.push(program.clone());
                self.missing.dedup();
                Ok(stored.and_then(revive).ok_or(NotRun::Missing(program))?)
            }
            Err(reason) => Err(reason.into()),
        }
    }
}

pub fn of_value(
    item: &Item,
    ran: Result<Produced<Value>, Halt>,
    entry: Option<&Entry>,
) -> Result<ItemResult> {
    let ran = match ran {
        Ok(value) => Ok(value),
        Err(Halt::NotRun(reason)) => Err(reason),
        Err(halt) => return ItemResult::halted(halt, entry),
    };
    let mut result = ItemResult::new(Product::Value(Value::Null));
    match result.record_or_revive(
        (item.place(), 0, entry),
        ran,
        Recording::of_value,
        Recording::value,
    ) {
        Ok(value) => Ok(ItemResult { product: Product::Value(value), ..result }),
        Err(halt) => ItemResult::halted(halt, entry),
    }
}

pub fn of_block(
    block: &Block,
    ran: BlockRun,
    mut guidance: Guidance,
    entry: Option<&Entry>,
) -> Result<ItemResult> {
    let mut result = ItemResult::new(Product::Block(Vec::new()));
    let conclude = |(ran, VariantOf { index, bindings, .. })| {
        result.record_or_revive(
            (&block.place, index, entry),
            ran,
            |run| Recording::of_run(index, run, &block.sources(index)),
            |recording| recording.run(bindings, &block.sources(index)),
        )
    };
    let variants = ran.variants.into_iter().zip(block.variants());
    let runs =
        match ran.halt.map_or_else(|| variants.map(conclude).collect::<Result<Vec<_>, _>>(), Err) {
            Ok(_) if block.is_broken => return ItemResult::halted(NotRun::Broken.into(), entry),
            Ok(runs) => runs,
            Err(halt) => return ItemResult::halted(halt, entry),
        };
    let mut problems = judge::judge(block, &runs);
    let exercise = guidance.sandbox.as_mut().and_then(|sandbox| sandbox.exercise.as_mut());
    problems.extend(exercise.into_iter().flat_map(|exercise| exercise.problems.drain(..)));
    Ok(ItemResult { product: Product::Block(runs), problems, guidance, ..result })
}
