//! Runs a chapter's items in order, and keeps track of which database each one gets.

use std::collections::HashMap;

use anyhow::Result;

use super::bench::{Bench, Measuring};
use super::database::Database;
use super::scheduler::Scheduler;
use super::{
    ChapterResult, Context, Halt, ItemResult, Product, Runner, crash, explore, judge, race,
};
use crate::engine::{Job, python};
use crate::inputs::Inputs;
use crate::problem::Problem;
use crate::script::{Block, Body, Item, Query, Script, Search, Start, Step};
use crate::snapshot::Id;
use crate::transcript::{Actor, Content, Measurement, NotRun, Run, Transcript, Value, Version};

impl Runner {
    /// `record` finds a benchmark's recorded numbers.
    pub fn run_chapter<'a>(
        &self,
        chapter: &'a Script,
        inputs: Inputs,
        measuring: Measuring,
        record: impl Fn(&Id) -> Option<Measurement>,
    ) -> Result<ChapterResult> {
        let context = Context::new(self, inputs);
        let mut state = State {
            context: &context,
            live: None,
            uses_left: HashMap::new(),
            saved: HashMap::new(),
            following: &[],
        };
        chapter
            .items
            .iter()
            .filter_map(Item::from)
            .for_each(|name| *state.uses_left.entry(name).or_default() += 1);
        // A value that names a block runs straight after it, wherever it stands, so that no database is
        // kept for its sake.
        let named = |(index, item): (usize, &'a Item)| Some((item.name()?, index));
        let named: HashMap<_, _> = chapter.items.iter().enumerate().filter_map(named).collect();
        let mut order: Vec<_> = chapter.items.iter().enumerate().collect();
        order.sort_by_key(|(index, item)| match item {
            Item::Query(Query { from: Some(name), .. }) => {
                (*named.get(name.as_str()).unwrap_or(index), true)
            }
            _ => (*index, false),
        });
        let mut results = Vec::with_capacity(order.len());
        for (index, item) in order {
            state.following = &chapter.items[index + 1..];
            let result = match item {
                Item::Query(query) => state.query(query).map(|value| ItemResult {
                    product: Product::Value(value),
                    problems: Vec::new(),
                }),
                Item::Block(block) => state.block(block, measuring, record(&block.id).as_ref()),
            };
            item.from().into_iter().for_each(|name| state.release(name));
            results.push((index, result.or_else(Halt::into_result)?));
        }
        state.end_live()?;
        results.sort_by_key(|(index, _)| *index);
        let files_read = std::mem::take(&mut *crate::process::lock(&context.files_read));
        Ok(ChapterResult {
            items: results.into_iter().map(|(_, result)| result).collect(),
            files_read,
        })
    }
}

struct State<'a> {
    context: &'a Context<'a>,
    /// The chapter's own connection, once there is one, or why it could not start.
    live: Option<Result<Scheduler<'a>, NotRun>>,
    /// How many items have yet to start from each name. No other database is kept.
    uses_left: HashMap<&'a str, usize>,
    saved: HashMap<&'a str, Result<Database, NotRun>>,
    /// The items below the one that is running.
    following: &'a [Item],
}

impl Halt {
    fn into_result(self) -> Result<ItemResult> {
        let product = Product::NotRun(self.consequence());
        match self {
            Self::NotRun(_) => Ok(ItemResult { product, problems: Vec::new() }),
            Self::Problems(problems) => Ok(ItemResult { product, problems }),
            Self::Fatal(error) => Err(error),
        }
    }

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
    ) -> Result<ItemResult, Halt> {
        let name = block.options.name.as_deref().filter(|name| self.uses_left.contains_key(name));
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
        Ok(ItemResult {
            problems: judge::judge(block, &transcript),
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
        let context = self.context;
        match &block.body {
            // Even a broken one runs as far as it was understood, or the blocks below would fail too.
            Body::Run(steps) => {
                let transcript = self.run_on_live(block, steps)?;
                Ok((transcript, is_wanted.then(|| self.copy_of_live(block)).transpose()?))
            }
            _ if block.is_broken => Err(NotRun::Broken.into()),
            Body::Race(variants) => {
                let (mut runs, mut left) = (Vec::new(), None);
                for (bindings, sections) in variants {
                    let database = self.start(block)?;
                    let engine = database.storage.version();
                    let content = match block.options.search {
                        Some(Search::Orders(timing)) => Content::Explore(explore::run(
                            context, block, sections, timing, database,
                        )?),
                        Some(Search::Crashes(disaster)) => Content::Crash(
                            crash::run(context, block, sections, disaster, database)?.into(),
                        ),
                        None => {
                            let (trace, database) =
                                race::run(context, sections, database, block.options.rows)?;
                            left = Some(database);
                            Content::Race(trace)
                        }
                    };
                    runs.push(Run { bindings: bindings.clone(), engine, content });
                }
                Ok((runs, left))
            }
            Body::Bench(sections) => {
                let (run, database) =
                    Bench { context, block, sections }
                        .run(measuring, record, || self.start(block))?;
                Ok((vec![run], Some(database)))
            }
            Body::Python => {
                let runner = context.runner;
                let interpreter = runner.config.python.as_ref().ok_or_else(|| {
            Problem::new(&block.place, "Python blocks are off, because Python is not confined as SQL is")
                .help("to allow them, add `python = \"python3\"` under `[preprocessor.sqlite]` in book.toml")
        })?;
                let database = self.start(block)?;
                let database = database.with_storage(
                    runner.sqlite.plain_copy(&database.location(), runner.scratch.folder()?)?,
                );
                let location = database.location();
                let ran = python::run(
                    interpreter,
                    &block.text,
                    location,
                    &runner.scratch,
                    runner.config.limits,
                )?
                .ok_or(NotRun::NoPython)?;
                let engine =
                    Version { number: ran.sqlite_version.clone(), ..database.storage.version() };
                Ok((
                    vec![Run { bindings: Vec::new(), engine, content: Content::Python(ran) }],
                    Some(database),
                ))
            }
        }
    }

    fn run_on_live(&mut self, block: &Block, steps: &[Step]) -> Result<Transcript, Halt> {
        let context = self.context;
        if block.options.start != Start::Current {
            self.end_live()?;
            let start = self.start(block);
            self.go_live(start)?;
        }
        let later = self.uninterrupted_steps(block);
        let scheduler = self.live()?;
        scheduler.rows = block.options.rows.unwrap_or(context.runner.config.rows);
        for (index, step) in steps.iter().enumerate() {
            let own = steps[index..].iter().map(|step| (step, block.options.rows));
            scheduler.send_ahead(own.chain(later.clone()))?;
            scheduler.run(Actor::Main, step)?;
        }

        let (engine, content) =
            (scheduler.database.storage.version(), Content::Script(scheduler.take_trace()));
        Ok(vec![Run { bindings: Vec::new(), engine, content }])
    }

    /// The steps after `block` that follow it on its connection, before anything looks at the database.
    fn uninterrupted_steps(
        &self,
        block: &Block,
    ) -> impl Iterator<Item = (&'a Step, Option<usize>)> + Clone + use<'a> {
        let following = if block.options.name.is_some() { &[] } else { self.following };
        let continues = |is_copied: &mut bool, item: &'a Item| match item {
            Item::Block(Block { body: Body::Run(steps), options, .. })
                if options.start == Start::Current && !*is_copied =>
            {
                *is_copied = options.name.is_some();
                Some(steps.iter().map(|step| (step, options.rows)))
            }
            _ => None,
        };
        following.iter().scan(false, continues).flatten()
    }

    fn live(&mut self) -> Result<&mut Scheduler<'a>, Halt> {
        if self.live.is_none() {
            let first = self
                .context
                .runner
                .config
                .from
                .as_deref()
                .map_or_else(|| self.empty(), |name| self.copy_of_saved(name));
            self.go_live(first)?;
        }
        self.live.as_mut().expect("just set").as_mut().map_err(|reason| (*reason).into())
    }

    fn go_live(&mut self, start: Result<Database, Halt>) -> Result<(), Halt> {
        self.live = start.as_ref().err().map(|halt| Err(halt.consequence()));
        self.live = Some(Ok(Scheduler::solo(self.context, start?)));
        Ok(())
    }

    fn empty(&self) -> Result<Database, Halt> {
        Ok(Database::new(self.context.runner.sqlite.empty()?))
    }

    fn release(&mut self, name: &str) {
        if let Some(uses) = self.uses_left.get_mut(name) {
            *uses -= 1;
            if *uses == 0 {
                self.saved.remove(name);
            }
        }
    }

    fn end_live(&mut self) -> Result<()> {
        self.live.take().and_then(Result::ok).map_or(Ok(()), |mut scheduler| scheduler.close_all())
    }

    /// A database of the block's own, to start from.
    fn start(&mut self, block: &Block) -> Result<Database, Halt> {
        match &block.options.start {
            Start::Fresh => self.empty(),
            Start::From(name) => self.copy_of_saved(name),
            Start::Current => self.copy_of_live(block),
        }
    }

    fn copy_of_saved(&self, name: &str) -> Result<Database, Halt> {
        if let Some(sample) = self.context.sample(name) {
            return sample;
        }
        let saved =
            self.saved.get(name).ok_or(NotRun::Broken)?.as_ref().map_err(|reason| *reason)?;
        Ok(saved.committed_copy()?)
    }

    fn copy_of_live(&mut self, block: &Block) -> Result<Database, Halt> {
        let scheduler = self.live()?;
        if scheduler.client(Actor::Main).status().is_some()
            && let Some(error) = scheduler.ask(Job::CheckCopy)?.error
        {
            let problem = Problem::new(
                &block.place,
                format!("the chapter's database cannot be copied safely: {}", error.message),
            );
            return Err(problem.help(judge::advice(&error)).into());
        }
        Ok(scheduler.database.committed_copy()?)
    }

    fn query(&mut self, query: &Query) -> Result<Value, Halt> {
        if query.is_broken {
            return Err(NotRun::Broken.into());
        }
        let job = Job::Value(query.sql.clone());
        let output = match &query.from {
            None => self.live()?.ask(job)?,
            Some(name) => {
                let mut scheduler = Scheduler::solo(self.context, self.copy_of_saved(name)?);
                let output = scheduler.ask(job)?;
                scheduler.close_all()?;
                output
            }
        };
        match output.error {
            None => Ok(output
                .table
                .and_then(|mut table| table.rows.pop()?.pop())
                .unwrap_or(Value::Null)),
            Some(error) => Err(Problem {
                help: error.hint.as_deref().map(Into::into),
                ..judge::raised(&query.place, &error)
            }
            .focus(&query.sql)
            .into()),
        }
    }
}
