//! Keeps track of which database each item of a chapter gets.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;

use super::database::Database;
use super::scheduler::Scheduler;
use super::{Context, Halt, judge};
use crate::engine::Job;
use crate::engine::servers::Unavailable;
use crate::problem::{Place, Problem};
use crate::script::{Item, Script, Start};
use crate::transcript::{Actor, Engine, NotRun, Program};

pub struct Databases<'a> {
    context: &'a Context<'a>,
    /// The chapter's own connection to each engine, once there is one, or why it could not start.
    live: BTreeMap<Engine, Result<Scheduler<'a>, NotRun>>,
    /// How many items have yet to start from each name. No other database is kept.
    uses_left: HashMap<&'a str, usize>,
    saved: HashMap<&'a str, BTreeMap<Engine, Result<Database, NotRun>>>,
}

impl<'a> Databases<'a> {
    pub fn new(context: &'a Context<'a>, chapter: &'a Script) -> Self {
        let mut uses_left = HashMap::new();
        chapter
            .items
            .iter()
            .filter_map(Item::from)
            .for_each(|name| *uses_left.entry(name).or_default() += 1);
        Self { context, live: BTreeMap::new(), uses_left, saved: HashMap::new() }
    }

    pub fn is_wanted(&self, name: &str) -> bool {
        self.uses_left.contains_key(name)
    }

    pub fn save(&mut self, name: &'a str, engine: Engine, database: Result<Database, NotRun>) {
        self.saved.entry(name).or_default().insert(engine, database);
    }

    /// An item that starts from this name has run.
    pub fn release(&mut self, name: &str) {
        if let Some(uses) = self.uses_left.get_mut(name) {
            *uses -= 1;
            if *uses == 0 {
                self.saved.remove(name);
            }
        }
    }

    /// A database of the item's own, to start from.
    pub fn copy(&mut self, start: &Start, engine: Engine, place: &Place) -> Result<Database, Halt> {
        match start {
            Start::Fresh => self.empty(engine, place),
            Start::From(name) => self.copy_of_saved(name, engine),
            Start::Current => self.copy_of_live(engine, place),
        }
    }

    /// The chapter's connection: the one that it has, or a new one on another database.
    pub fn live(
        &mut self,
        start: &Start,
        engine: Engine,
        place: &Place,
    ) -> Result<&mut Scheduler<'a>, Halt> {
        if *start != Start::Current || !self.live.contains_key(&engine) {
            self.close(engine)?;
            let default =
                self.context.runner.config.from.clone().filter(|_| engine == Engine::Sqlite);
            let first = default.map_or(Start::Fresh, Start::From);
            let database =
                self.copy(if *start == Start::Current { &first } else { start }, engine, place);
            self.live.extend(database.as_ref().err().map(|halt| (engine, Err(halt.consequence()))));
            self.live.insert(engine, Ok(Scheduler::solo(self.context, database?)));
        }
        let live = self.live.get_mut(&engine).expect("it was there, or has just been made");
        live.as_mut().map_err(|reason| (*reason).into())
    }

    pub fn close(&mut self, engine: Engine) -> Result<()> {
        self.live
            .remove(&engine)
            .and_then(Result::ok)
            .map_or(Ok(()), |mut scheduler| scheduler.close_all())
    }

    fn empty(&self, engine: Engine, place: &Place) -> Result<Database, Halt> {
        let runner = self.context.runner;
        if engine == Engine::Sqlite {
            return Ok(Database::new(runner.sqlite.empty()?));
        }
        let (product, setting) = (engine.product(), engine.name());
        let storage = runner.servers.empty(engine).map_err(|reason| match reason {
            Unavailable::Missing => Halt::from(NotRun::Missing(Program::Server(engine))),
            Unavailable::Off => {
                let program = if engine == Engine::Mysql { "mysqld" } else { setting };
                let help = format!(
                    "add `{setting} = \"{program}\"` under `[preprocessor.sqlite]` in book.toml"
                );
                Problem::new(
                    place,
                    format!("{product} is off until book.toml names its server program"),
                )
                .help(help)
                .into()
            }
            Unavailable::Failed(reason) => {
                accident(place, format!("cannot use {product}: {reason}"))
            }
        })?;
        let mut database = Database::new(storage);
        database.history.needs_program = true;
        Ok(database)
    }

    fn copy_of_saved(&self, name: &str, engine: Engine) -> Result<Database, Halt> {
        if let Some(sample) = self.context.sample(name) {
            return sample;
        }
        let saved =
            self.saved.get(name).and_then(|saved| saved.get(&engine)).ok_or(NotRun::Broken)?;
        Ok(saved.as_ref().map_err(|reason| *reason)?.committed_copy()?)
    }

    fn copy_of_live(&mut self, engine: Engine, place: &Place) -> Result<Database, Halt> {
        let scheduler = self.live(&Start::Current, engine, place)?;
        if scheduler.client(Actor::Main).status().is_some()
            && let Some(error) = scheduler.ask(Job::CheckCopy)?.error
        {
            let title =
                format!("the chapter's database cannot be copied safely: {}", error.message);
            return Err(Problem::new(place, title).help(judge::advice(&error)).into());
        }
        scheduler.database.committed_copy().map_err(|error| {
            accident(place, format!("cannot copy the chapter's database: {error:#}"))
        })
    }
}

fn accident(place: &Place, title: String) -> Halt {
    Problem { is_accidental: true, ..Problem::new(place, title) }.into()
}
