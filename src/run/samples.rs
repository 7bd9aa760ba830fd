//! The databases that `book.toml` names. Each is built once, when a chapter first needs it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::database::Database;
use super::scheduler::Scheduler;
use super::{Context, Halt, Runner};

use crate::engine::{Job, Storage};
use crate::inputs::{Inputs, unreadable};
use crate::problem::{Place, Problem};
use crate::process::lock;
use crate::script::{self, Command, EngineInfo};
use crate::transcript::{Actor, Error, ErrorClass, NotRun, Value};

#[derive(Clone, Debug)]
pub struct Recipe {
    pub place: Place,
    /// The scripts run on a copy of this file. The paths are as `book.toml` has them.
    pub database: Option<String>,
    pub scripts: Vec<String>,
}

pub struct Sample {
    built: Result<Built, Result<Vec<Problem>, NotRun>>,
    files_read: BTreeSet<PathBuf>,
}

struct Built {
    /// Chapters copy this database.
    database: Database,
    /// Copies of plain files read the original's until they are written.
    _original: Option<Box<dyn Storage>>,
}

impl Context<'_> {
    /// Returns a copy of a sample database, or `None` if the book has none of this name.
    pub(super) fn sample(
        &self,
        name: &str,
        engine: &EngineInfo,
        place: &Place,
    ) -> Option<Result<Database, Halt>> {
        let recipe = self.runner.config.databases.get(name)?;
        if let Some(file) = recipe.database.as_ref().filter(|_| !engine.has_files) {
            let title = format!("`{name}` is not a {} database", engine.dialect.product());
            let help = format!(
                "it starts from `{file}`, but a server can only run a `.sql` script; `pg_restore \
                 -f` turns a `pg_dump` archive into a script"
            );
            return Some(Err(Problem::new(place, title).help(help).into()));
        }
        let sample =
            self.runner.samples.get(&(name.into(), engine.name.clone()))?.get_or_init(|| {
                let mut files_read = BTreeSet::new();
                let built =
                    build(self.runner, recipe, engine, &mut files_read).map_err(
                        |halt| match halt {
                            Halt::Problems(problems) => Ok(problems),
                            Halt::Fatal(error) => Ok(vec![
                                Problem::new(&recipe.place, format!("{error:#}")).accidental(),
                            ]),
                            Halt::NotRun(reason) => Err(reason),
                        },
                    );
                Sample { built, files_read }
            });
        lock(&self.files_read).extend(sample.files_read.iter().cloned());
        Some(match &sample.built {
            Ok(built) => built.database.committed_copy().map_err(Halt::from),
            Err(failure) => Err(failure.clone().map_or_else(Halt::NotRun, Halt::Problems)),
        })
    }
}

fn build(
    runner: &Runner,
    recipe: &Recipe,
    engine: &EngineInfo,
    files_read: &mut BTreeSet<PathBuf>,
) -> Result<Built, Halt> {
    let root = &runner.config.root;
    let inputs = |bases| Inputs { bases, allowed: runner.config.readable.clone() };
    let mut database = runner.empty(engine, &recipe.place)?;
    if let Some(name) = &recipe.database {
        files_read.extend(["", "-wal"].map(|suffix| root.join(format!("{name}{suffix}"))));
        let context = Context::new(runner, inputs(vec![root.clone()]));
        database = fill_from(&context, database, name, &recipe.place)?;
    }
    for name in &recipe.scripts {
        // A script finds files beside itself, or else from the folder of book.toml.
        let path = root.join(name);
        let context =
            Context::new(runner, inputs(vec![path.parent().unwrap_or(root).into(), root.clone()]));
        let parsing = script::ParseContext {
            vocabulary: &runner.engines.catalog,
            files: &context.inputs,
            limits: &runner.config.limits,
            samples: &[],
        };
        files_read.insert(path.clone());
        context.inputs.admit(&path).map_err(|error| refusal(name, &error, &recipe.place))?;
        let own_name = path.file_name().and_then(|name| name.to_str());
        let (steps, parsed) =
            script::parse_file(own_name.unwrap_or(name), engine, &recipe.place, parsing);
        files_read.extend(parsed);
        let mut scheduler = Scheduler::solo(&context, database);
        scheduler.rows = 0;
        // A mistake early in a dump would otherwise be followed by thousands more.
        scheduler.client(Actor::Setup).always_bails = true;
        scheduler.run_all(Actor::Setup, &steps.map_err(Halt::Problems)?)?;
        files_read.append(&mut lock(&context.files_read));
        if let Some((step, error)) = scheduler.take_trace().errors().next() {
            let usual = "a script that builds a database must run without an error";
            let mut problem = Problem::in_step(&step.source, error)
                .help(error.explanation_lines() + error.hint.as_deref().unwrap_or(usual));
            problem
                .title
                .extend((!engine.has_files).then(|| format!(", on {}", engine.dialect.product())));
            return Err(problem.into());
        }
        database = scheduler.database;
    }
    database.history.provenance.files.extend(files_read.iter().cloned());
    database.storage.set_aside()?;
    Ok(match database.storage.files() {
        Some(files) => Built {
            database: database.with_storage(files.lazy_copy()?),
            _original: Some(database.storage),
        },
        None => Built { database, _original: None },
    })
}

/// Fills an empty database with a copy of the author's file, recovered and found to be sound.
fn fill_from(
    context: &Context<'_>,
    empty: Database,
    name: &str,
    place: &Place,
) -> Result<Database, Halt> {
    let filled = empty.files()?.fill_from(&context.runner.config.root.join(name), &context.inputs);
    filled.map_err(|error| refusal(name, &error, place))?;
    let mut scheduler = Scheduler::solo(context, empty);
    let output = scheduler.ask(Job::of(Command::Sql("PRAGMA quick_check(1)".into()), 1))?;
    scheduler.close_all()?;
    let answer =
        output.table.and_then(|table| table.rows.concat().first().and_then(Value::to_text));
    let is_damage = |error: &Error| error.code.class() == ErrorClass::Corruption;
    match output
        .error
        .filter(is_damage)
        .map(|error| error.message)
        .or(answer.filter(|answer| answer != "ok"))
    {
        None => Ok(scheduler.database),
        Some(complaint) => {
            let reason = format!("it is corrupt: {}", complaint.lines().last().unwrap_or_default());
            Err(refusal(name, &std::io::Error::other(reason), place).into())
        }
    }
}

fn refusal(name: &str, reason: &std::io::Error, place: &Place) -> Problem {
    Problem::new(place, unreadable(name, reason).message)
        .focus(name)
        .help("fix the file or its path, which is relative to book.toml")
}
