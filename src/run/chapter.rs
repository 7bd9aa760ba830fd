//! Runs the parts of a chapter, one at a time.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::bench::{Bench, Measuring};
use super::checkpoint::{Checkpoint, Checkpointer};
use super::database::{Database, Provenance};
use super::databases::Databases;
use super::lookahead::uninterrupted_steps;
use super::parts::Part;
use super::scheduler::{Scheduler, Secrecy};
use super::shells::{ShellResults, Shells};
use super::{Context, Halt, crash, explore, race};
use crate::engine::{Job, Waiters};
use crate::problem::Problem;
use crate::process::os::Resolve;
use crate::script::{
    Block, Body, Item, Query, Script, Search, Sections, Start, Step, VariantOf, Vocabulary,
};
use crate::snapshot::Id;
use crate::transcript::{Actor, Content, Measurement, NotRun, Run, Value, Version};

/// Parts must come in running order. One may be left out if none that runs starts from it.
pub struct ChapterRun<'a> {
    context: &'a Context<'a>,
    pub databases: Databases<'a>,
    measuring: Measuring,
    records: &'a dyn Fn(&Id) -> Option<Measurement>,
    checkpointer: Checkpointer,
    /// This is `None` unless the book names shells.
    pub shells: Option<Shells<'a>>,
    latest_shell_results: Option<ShellResults>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct BlockRun {
    pub variants: Vec<Result<Produced<Run>, NotRun>>,
    /// A variant failed for some other reason than a missing program.
    pub halt: Option<Halt>,
    pub shells: Option<ShellResults>,
}

impl BlockRun {
    /// Adds the variants of the block's next engine. The first halt with something to tell stays.
    pub fn append(&mut self, mut next: Self) {
        self.variants.append(&mut next.variants);
        self.shells = self.shells.take().or(next.shells);
        if matches!(
            (&self.halt, &next.halt),
            (None | Some(Halt::NotRun(_)), _) | (_, Some(Halt::Fatal(_)))
        ) {
            self.halt = next.halt.or(self.halt.take());
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Produced<T> {
    pub product: T,
    /// The product took a program that another machine may lack.
    pub needs_program: bool,
}

struct Ran {
    engine: Version,
    content: Content,
    needs_program: bool,
    /// The variant left this database, unless it was a script or a search.
    left: Option<Database>,
}

impl Ran {
    fn on(database: &Database, content: Content) -> Self {
        let needs_program = database.history.needs_program;
        Self { engine: database.storage.version(), content, needs_program, left: None }
    }

    fn leaving(mut database: Database, content: Content, is_hidden: bool) -> Self {
        database.history.provenance.has_hidden_writer |= is_hidden;
        let ran = Self::on(&database, content);
        Self { left: Some(database), ..ran }
    }
}

impl<'a> ChapterRun<'a> {
    pub fn new(
        context: &'a Context<'a>,
        script: &'a Script,
        measuring: Measuring,
        records: &'a dyn Fn(&Id) -> Option<Measurement>,
    ) -> Self {
        let (databases, config) = (Databases::new(context, script), &context.runner.config);
        let checkpointer = Checkpointer::new(config.checkpoints, config.from.is_some());
        let shells = Shells::new(context, script);
        Self {
            context,
            databases,
            measuring,
            records,
            checkpointer,
            shells,
            latest_shell_results: None,
        }
    }

    pub fn finish(mut self) -> Result<()> {
        self.databases.close_all()
    }

    /// Every item of `below` must be sure to run. Only a script or a race on an engine with files
    /// has a checkpoint.
    pub fn block(
        &mut self,
        block: &'a Block,
        part: &Part<'a>,
        below: &'a [Item],
    ) -> (BlockRun, Option<Checkpoint>) {
        let name = block.options.name.as_deref().filter(|name| self.databases.is_wanted(name));
        let is_script = matches!(block.body, Body::Run(_));
        let (mut variants, mut halt) = (Vec::new(), None);
        for &variant @ VariantOf { engine, bindings, .. } in
            &block.variants()[part.variants.clone()]
        {
            let mut note = |failure: Halt| {
                let reason = failure.consequence();
                if !matches!(reason, NotRun::Missing(_)) {
                    halt = Some(failure.on(engine, &block.place));
                }
                reason
            };
            let mut ran = self.variant(variant, below).map_err(&mut note);
            if let Some(name) = name {
                let left = match &mut ran {
                    Ok(_) if is_script => {
                        self.databases.copy(&Start::Current, engine, &block.place).map_err(note)
                    }
                    Ok(ran) => ran.left.take().ok_or(NotRun::Broken).and_then(|left| {
                        left.storage.set_aside().map(|()| left).map_err(|error| note(error.into()))
                    }),
                    Err(reason) => Err(reason.clone()),
                };
                self.databases.save(name, engine, left);
            }
            variants.push(ran.map(|Ran { engine, content, needs_program, .. }| Produced {
                product: Run { bindings: bindings.clone(), engine, content },
                needs_program,
            }));
            if halt.is_some() {
                break;
            }
        }
        variants.resize_with(part.variants.len(), || Err(NotRun::Broken));
        (
            BlockRun { variants, halt, shells: self.latest_shell_results.take() },
            self.checkpointer.latest.take(),
        )
    }

    fn variant(&mut self, variant: VariantOf<'a>, below: &'a [Item]) -> Result<Ran, Halt> {
        let VariantOf { block, engine, index, .. } = variant;
        let (start, place) = (&block.options.start, &block.place);
        match &block.body {
            // A broken script runs as far as it was parsed, or the blocks below would fail too.
            Body::Run(variants) => self.script(variant, &variants[index].script, below),
            _ if block.is_broken => Err(NotRun::Broken.into()),
            Body::Race(variants) => self.race(variant, &variants[index].script),
            Body::Bench(sections) => {
                let bench = Bench { context: self.context, block, sections, engine };
                let record = (self.records)(&block.id);
                let copy = || self.databases.copy(start, engine, place);
                let (run, database) = bench.run(self.measuring, record.as_ref(), copy)?;
                Ok(Ran::leaving(database, run.content, block.options.hide_sql))
            }
            Body::Program(setting) => {
                let (runner, refused) = (self.context.runner, |why| Halt::unavailable(why, place));
                let interpreter = runner.engines.interpreter(setting).map_err(refused)?;
                let Database { storage, history } = self.databases.copy(start, engine, place)?;
                let scratch = runner.empty(&runner.engines.catalog.engines()[0], place)?;
                let ran =
                    interpreter.run(&block.text, storage, scratch.files()?, runner.config.limits);
                let (run, engine, storage) = ran.map_err(refused)?;
                let mut database = Database { storage, history };
                database.history.needs_program = true;
                // A program can read anything, so what it wrote counts as hidden.
                Ok(Ran { engine, ..Ran::leaving(database, Content::Program(run), true) })
            }
        }
    }

    fn script(
        &mut self,
        variant: VariantOf<'a>,
        steps: &[Step],
        below: &[Item],
    ) -> Result<Ran, Halt> {
        let VariantOf { block, engine, index, .. } = variant;
        let (options, config) = (&block.options, &self.context.runner.config);
        let mut shells = self.shells.as_mut().filter(|_| engine.has_shell);
        // A shell may need a copy of the database after any block.
        let later = uninterrupted_steps(
            block,
            if shells.is_some() { &[] } else { below },
            config.checkpoints,
        );
        self.checkpointer.before_script(&mut self.databases, variant)?;
        shells
            .iter_mut()
            .try_for_each(|shells| shells.before_script(&mut self.databases, variant))?;
        let scheduler = self.databases.live(&Start::Current, engine, &block.place)?;
        scheduler.shell_notes = shells.is_some().then(Default::default);
        scheduler.keep_baselines(block.diffed_tables(index))?;
        scheduler.rows = options.rows.unwrap_or(config.rows);
        scheduler.compares_engines = options.engines.len() > 1;
        let Provenance { has_hidden_writer, files } = &scheduler.database.history.provenance;
        let may_be_private = options.hide_sql || *has_hidden_writer || !files.is_empty();
        scheduler.secrecy = match (options.hide_output && !config.shares_data, may_be_private) {
            (false, _) => Secrecy::None,
            (true, false) => Secrecy::OnceFilesAreRead,
            (true, true) => Secrecy::All,
        };
        scheduler.run_script(Actor::Main, steps, |scheduler, left| {
            let own = left.iter().map(|step| (*step, options.rows));
            #[expect(clippy::map_identity, reason = "it shortens the later steps' lifetime")]
            let later = later.clone().map(|(step, rows)| (step, rows));
            scheduler.send_ahead(own.chain(later))
        })?;
        let trace = scheduler.take_trace();
        scheduler.database.history.provenance.has_hidden_writer |=
            options.hide_sql && steps.iter().any(Step::may_bring_data);
        self.checkpointer.after_script(variant, steps, &trace);
        if let Some((shells, notes)) = shells.zip(scheduler.shell_notes.take()) {
            let Provenance { has_hidden_writer, files } = &scheduler.database.history.provenance;
            let is_published = |file: &PathBuf| {
                file.resolved().ok().is_none_or(|file| file.starts_with(&config.published))
            };
            let may_be_private =
                !config.shares_data && (*has_hidden_writer || !files.iter().all(is_published));
            let results = shells.after_script(block, steps, &trace, &notes);
            self.latest_shell_results = Some(ShellResults { may_be_private, ..results });
        }
        Ok(Ran::on(&scheduler.database, Content::Script(trace)))
    }

    fn race(&mut self, variant: VariantOf<'a>, sections: &Sections) -> Result<Ran, Halt> {
        let VariantOf { block, engine, index, .. } = variant;
        let (context, diffed) = (self.context, block.diffed_tables(index));
        let mut database = self.databases.copy(&block.options.start, engine, &block.place)?;
        if !diffed.is_empty() {
            let mut scheduler = Scheduler::solo(context, database.exact_copy()?);
            scheduler.keep_baselines(diffed)?;
            scheduler.close_all()?;
            database.history.baselines = scheduler.database.history.baselines;
        }
        self.checkpointer.before_race(&mut self.databases, variant, &database)?;
        let (engine, needs_program) = (database.storage.version(), database.history.needs_program);
        let content = match block.options.search {
            Some(Search::Orders(hazards)) => {
                Content::Explore(explore::run(context, block, sections, hazards, database)?)
            }
            Some(Search::Crashes(disaster)) => {
                Content::Crash(crash::run(context, block, sections, disaster, database)?.into())
            }
            None => {
                let is_checked = self.measuring.is_for_the_record()
                    && database.storage.waiters() != Waiters::Retry;
                let start = is_checked.then(|| database.committed_copy()).transpose()?;
                let (trace, database) = race::run(context, sections, database, &block.options)?;
                if let Some(start) = start.filter(|_| trace.contested) {
                    race::check_repeats(context, block, sections, start, &trace)?;
                }
                return Ok(Ran::leaving(database, Content::Race(trace), block.options.hide_sql));
            }
        };
        Ok(Ran { engine, content, needs_program, left: None })
    }

    pub fn value(&mut self, query: &'a Query) -> Result<Produced<Value>, Halt> {
        self.ask(query).map_err(|halt| halt.on(&query.engine, &query.place))
    }

    fn ask(&mut self, query: &'a Query) -> Result<Produced<Value>, Halt> {
        if query.is_broken {
            return Err(NotRun::Broken.into());
        }
        let (engine, place, mut own) = (&*query.engine, &query.place, None);
        let scheduler = match &query.from {
            None => self.databases.live(&Start::Current, engine, place)?,
            Some(name) => {
                let copy = self.databases.copy(&Start::From(name.clone()), engine, place)?;
                own.insert(Scheduler::solo(self.context, copy))
            }
        };
        let output = scheduler.ask(Job::Value(query.sql.clone()))?;
        let needs_program = scheduler.database.history.needs_program;
        own.iter_mut().try_for_each(Scheduler::close_all)?;
        if let Some(error) = output.error {
            let help = error.hint.as_deref().map(Into::into);
            let problem = Problem::raised(place, &error).focus(&query.sql);
            return Err(Problem { help, ..problem }.into());
        }
        let product = output.table.and_then(|mut table| table.rows.pop()?.pop());
        Ok(Produced { product: product.unwrap_or(Value::Null), needs_program })
    }
}
