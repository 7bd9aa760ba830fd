//! Keeps track of which database each item of a chapter gets.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use anyhow::Result;

use super::database::Database;
use super::scheduler::Scheduler;
use super::{Context, Halt, judge};
use crate::engine::FileJob;
use crate::problem::{Place, Problem};
use crate::process::lock;
use crate::script::{EngineInfo, Item, Script, Start};
use crate::transcript::{Actor, NotRun};

pub struct Databases<'a> {
    context: &'a Context<'a>,
    /// The chapter has one connection to each engine in use. An error says why it could not start.
    live: BTreeMap<&'a str, Result<Scheduler<'a>, NotRun>>,
    /// This many items have yet to start from each name. No other database is kept.
    uses_left: HashMap<&'a str, usize>,
    saved: HashMap<&'a str, BTreeMap<&'a str, Result<Rc<Database>, NotRun>>>,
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

    pub fn save(
        &mut self,
        name: &'a str,
        engine: &'a EngineInfo,
        database: Result<Database, NotRun>,
    ) {
        self.saved.entry(name).or_default().insert(&engine.name, database.map(Rc::new));
    }

    /// Returns the database that a named block left, which nothing ever changes.
    pub fn saved(&self, name: &str, engine: &EngineInfo) -> Result<Rc<Database>, NotRun> {
        self.saved
            .get(name)
            .and_then(|saved| saved.get(&*engine.name))
            .ok_or(NotRun::Broken)?
            .clone()
    }

    pub fn release(&mut self, name: &str) {
        if let Some(uses) = self.uses_left.get_mut(name) {
            *uses -= 1;
            if *uses == 0 {
                self.saved.remove(name);
            }
        }
    }

    pub fn copy(
        &mut self,
        start: &Start,
        engine: &'a EngineInfo,
        place: &Place,
    ) -> Result<Database, Halt> {
        match start {
            Start::Fresh => self.context.runner.empty(engine, place),
            Start::From(name) => self.copy_of_saved(name, engine, place),
            Start::Current => self.copy_of_live(engine, place),
        }
    }

    /// Returns the chapter's connection, which is new unless `start` is the current database.
    pub fn live(
        &mut self,
        start: &Start,
        engine: &'a EngineInfo,
        place: &Place,
    ) -> Result<&mut Scheduler<'a>, Halt> {
        let name = engine.name.as_str();
        if *start != Start::Current || !self.live.contains_key(name) {
            self.close(name)?;
            let default = self.context.runner.config.first_database(engine).cloned();
            let first = default.map_or(Start::Fresh, Start::From);
            let database =
                self.copy(if *start == Start::Current { &first } else { start }, engine, place);
            self.live.extend(database.as_ref().err().map(|halt| (name, Err(halt.consequence()))));
            self.live.insert(name, Ok(Scheduler::solo(self.context, database?)));
        }
        let live = self.live.get_mut(name).expect("it was there, or has just been made");
        let live = live.as_mut().map_err(|reason| reason.clone())?;
        // The item that opened a sample may be a race, which no later item starts from.
        lock(&self.context.files_read)
            .extend(live.database.history.provenance.files.iter().cloned());
        Ok(live)
    }

    /// Says whether the chapter's connection failed to start, which only one item reports.
    pub fn is_broken(&self, engine: &EngineInfo) -> bool {
        matches!(self.live.get(&*engine.name), Some(Err(NotRun::Broken)))
    }

    fn close(&mut self, engine: &str) -> Result<()> {
        self.live.remove(engine).and_then(Result::ok).map_or(Ok(()), |mut live| live.close_all())
    }

    pub fn close_all(&mut self) -> Result<()> {
        self.live.values_mut().flatten().try_for_each(Scheduler::close_all)
    }

    fn copy_of_saved(
        &self,
        name: &str,
        engine: &'a EngineInfo,
        place: &Place,
    ) -> Result<Database, Halt> {
        if let Some(sample) = self.context.sample(name, engine, place) {
            return sample;
        }
        Ok(self.saved(name, engine)?.committed_copy()?)
    }

    fn copy_of_live(&mut self, engine: &'a EngineInfo, place: &Place) -> Result<Database, Halt> {
        let scheduler = self.live(&Start::Current, engine, place)?;
        if engine.has_files
            && scheduler.client(Actor::Main).status().is_some()
            && let Some(error) = scheduler.ask_files(FileJob::CheckCopy)?.error
        {
            let title =
                format!("the chapter's database cannot be copied safely: {}", error.message);
            return Err(Problem::new(place, title).help(judge::advice(&error)).into());
        }
        scheduler.database.committed_copy().map_err(|error| {
            let title = format!("cannot copy the chapter's database: {error:#}");
            Problem::new(place, title).accidental().into()
        })
    }
}
