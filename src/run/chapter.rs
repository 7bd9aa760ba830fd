//! Runs a chapter's items in order, and keeps track of which database each one gets.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::bench::{Bench, Measuring};
use super::database::Database;
use super::stage::Stage;
use super::{Halt, Played, Product, Runner, explore, python, race, verdict};
use crate::problem::Problem;
use crate::script::{Block, Body, Chapter, Id, Item, Query, Start, Step};
use crate::transcript::{Actor, Measurement, NotRun, Transcript, Value};
use crate::worker::protocol::Job;

impl Runner {
    /// One result for each of the chapter's items. `record` finds a benchmark's recorded numbers.
    pub fn run_chapter<'a>(
        &'a self,
        chapter: &'a Chapter,
        measuring: Measuring,
        record: impl Fn(&Id) -> Option<&'a Measurement>,
    ) -> Result<Vec<Played>> {
        let mut state = State {
            runner: self,
            live: None,
            wanted: chapter.items.iter().filter_map(Item::from).collect(),
            saved: HashMap::new(),
            following: &[],
        };
        // A value that names a block may stand above it, so those go last.
        let is_late = |item: &Item| matches!(item, Item::Query(query) if query.from.is_some());
        let mut order: Vec<_> = chapter.items.iter().enumerate().collect();
        order.sort_by_key(|(_, item)| is_late(item));
        let mut results = Vec::with_capacity(order.len());
        for (index, item) in order {
            state.following = &chapter.items[index + 1..];
            let result = match item {
                Item::Query(query) => state
                    .query(query)
                    .map(|value| Played { product: Product::Value(value), problems: Vec::new() }),
                Item::Block(block) => state.block(block, measuring, record(&block.id)),
            };
            results.push((
                index,
                match result {
                    Ok(played) => played,
                    Err(Halt::NotRun(reason)) => {
                        Played { product: Product::NotRun(reason), problems: Vec::new() }
                    }
                    Err(Halt::Problems(problems)) => {
                        Played { product: Product::NotRun(NotRun::Broken), problems }
                    }
                    Err(Halt::Fatal(error)) => return Err(error),
                },
            ));
        }
        state.end_live()?;
        results.sort_by_key(|(index, _)| *index);
        Ok(results.into_iter().map(|(_, played)| played).collect())
    }
}

struct State<'a> {
    runner: &'a Runner,
    /// The chapter's own connection, once there is one, or why it could not start.
    live: Option<Result<Stage<'a>, NotRun>>,
    /// The names that some `from=` uses. Other blocks' databases are not kept.
    wanted: HashSet<&'a str>,
    saved: HashMap<&'a str, Result<Database, NotRun>>,
    /// The items below the one that is running.
    following: &'a [Item],
}

impl Halt {
    /// What the items that needed this one are told.
    fn consequence(&self) -> NotRun {
        match self {
            Self::NotRun(reason) => *reason,
            Self::Problems(_) | Self::Fatal(_) => NotRun::Broken,
        }
    }
}

impl<'a> State<'a> {
    fn block(
        &mut self,
        block: &'a Block,
        measuring: Measuring,
        record: Option<&Measurement>,
    ) -> Result<Played, Halt> {
        let name = block.options.name.as_deref().filter(|name| self.wanted.contains(name));
        let (result, database) = match self.transcript(block, name.is_some(), measuring, record) {
            Ok((transcript, database)) => (Ok(transcript), database.ok_or(NotRun::Broken)),
            Err(halt) => {
                let reason = halt.consequence();
                (Err(halt), Err(reason))
            }
        };
        self.saved.extend(name.map(|name| (name, database)));
        let transcript = result?;
        if block.is_broken {
            return Err(NotRun::Broken.into());
        }
        Ok(Played {
            problems: verdict::judge(block, &transcript),
            product: Product::Block(transcript),
        })
    }

    /// Runs a block, and gives the database that it left if that `is_wanted`.
    fn transcript(
        &mut self,
        block: &Block,
        is_wanted: bool,
        measuring: Measuring,
        record: Option<&Measurement>,
    ) -> Result<(Transcript, Option<Database>), Halt> {
        let runner = self.runner;
        match &block.body {
            // Even a broken one runs as far as it was understood, or the blocks below would fail too.
            Body::Run(steps) => {
                let transcript = self.run_on_live(block, steps)?;
                Ok((transcript, is_wanted.then(|| self.copy_of_live(block)).transpose()?))
            }
            _ if block.is_broken => Err(NotRun::Broken.into()),
            Body::Race(variants) if block.options.explore => {
                variants.iter().try_for_each(|(_, cast)| {
                    explore::count_orders(runner, block, cast).map(drop)
                })?;
                let mut runs = Vec::new();
                for (bindings, cast) in variants {
                    runs.push((
                        bindings.clone(),
                        explore::run(runner, block, cast, self.start(block)?)?,
                    ));
                }
                Ok((Transcript::Explore(runs), None))
            }
            Body::Race(variants) => {
                let (mut runs, mut left) = (Vec::new(), None);
                for (bindings, cast) in variants {
                    let (trace, database) =
                        race::run(runner, cast, self.start(block)?, block.options.rows)?;
                    runs.push((bindings.clone(), trace));
                    left = Some(database);
                }
                Ok((Transcript::Race(runs), left))
            }
            Body::Bench(cast) => {
                let (transcript, database) =
                    Bench { runner, block, cast }.run(measuring, record, || self.start(block))?;
                Ok((transcript, Some(database)))
            }
            Body::Python => {
                let database = self.start(block)?;
                Ok((Transcript::Python(python::run(runner, block, &database)?), Some(database)))
            }
        }
    }

    fn run_on_live(&mut self, block: &Block, steps: &[Step]) -> Result<Transcript, Halt> {
        let runner = self.runner;
        if block.options.start != Start::Chapter {
            self.end_live()?;
            let start = self.start(block);
            self.live = start.as_ref().err().map(|halt| Err(halt.consequence()));
            self.live = Some(Ok(Stage::solo(runner, start?)));
        }
        let later = self.uninterrupted_steps(block);
        let stage = self.live()?;
        stage.rows = block.options.rows.unwrap_or(runner.config.rows);
        for (index, step) in steps.iter().enumerate() {
            let own = steps[index..].iter().map(|step| (step, block.options.rows));
            stage.send_ahead(own.chain(later.clone()))?;
            stage.play(Actor::Chapter, step)?;
        }

        Ok(Transcript::Run(stage.take_trace()))
    }

    /// The steps after `block` that follow it on its connection, before anything looks at the database.
    fn uninterrupted_steps(
        &self,
        block: &Block,
    ) -> impl Iterator<Item = (&'a Step, Option<usize>)> + Clone + use<'a> {
        let following = if block.options.name.is_some() { &[] } else { self.following };
        let continues = |is_copied: &mut bool, item: &'a Item| match item {
            Item::Block(Block { body: Body::Run(steps), options, .. })
                if options.start == Start::Chapter && !*is_copied =>
            {
                *is_copied = options.name.is_some();
                Some(steps.iter().map(|step| (step, options.rows)))
            }
            _ => None,
        };
        following.iter().scan(false, continues).flatten()
    }

    fn live(&mut self) -> Result<&mut Stage<'a>, Halt> {
        let live = match self.live.take() {
            Some(live) => live,
            None => Ok(Stage::solo(self.runner, Database::empty(&self.runner.scratch)?)),
        };
        self.live.insert(live).as_mut().map_err(|reason| (*reason).into())
    }

    fn end_live(&mut self) -> Result<()> {
        self.live.take().and_then(Result::ok).map_or(Ok(()), |mut stage| stage.close_all())
    }

    /// A database of the block's own, to start from.
    fn start(&mut self, block: &Block) -> Result<Database, Halt> {
        match &block.options.start {
            Start::Fresh => Ok(Database::empty(&self.runner.scratch)?),
            Start::From(name) => self.copy_of_saved(name),
            Start::Chapter => self.copy_of_live(block),
        }
    }

    fn copy_of_saved(&self, name: &str) -> Result<Database, Halt> {
        let saved =
            self.saved.get(name).ok_or(NotRun::Broken)?.as_ref().map_err(|reason| *reason)?;
        Ok(saved.committed_copy(self.runner)?)
    }

    fn copy_of_live(&mut self, block: &Block) -> Result<Database, Halt> {
        let runner = self.runner;
        let stage = self.live()?;
        if stage.seat(Actor::Chapter).in_transaction
            && let Some(error) = stage.ask(Job::CheckCopy)?.error
        {
            let problem = Problem::new(
                &block.place,
                format!("the chapter's database cannot be copied safely: {}", error.message),
            );
            return Err(problem
                .help("COMMIT or ROLLBACK first, or use a journal mode that keeps a file")
                .into());
        }
        Ok(stage.database.committed_copy(runner)?)
    }

    fn query(&mut self, query: &Query) -> Result<Value, Halt> {
        if query.is_broken {
            return Err(NotRun::Broken.into());
        }
        let job = Job::Value(query.sql.clone());
        let output = match &query.from {
            None => self.live()?.ask(job)?,
            Some(name) => {
                let mut stage = Stage::solo(self.runner, self.copy_of_saved(name)?);
                let output = stage.ask(job)?;
                stage.close_all()?;
                output
            }
        };
        match output.error {
            None => Ok(output
                .table
                .and_then(|mut table| table.rows.pop()?.pop())
                .unwrap_or(Value::Null)),
            Some(error) => Err(verdict::raised(&query.place, &error).focus(&query.sql).into()),
        }
    }
}
