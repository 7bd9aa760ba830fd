//! Runs a race in every order.
//!
//! An order's future depends only on the state that it has reached. So each state is run once, and
//! orders are counted over the graph of states.

mod budget;
mod graph;
mod order;
mod race;
mod search;
mod state;

use rayon::prelude::*;

use super::database::Database;
use super::scheduler::Scheduler;
use super::{Context, Halt, judge};
use crate::process::lock;
use crate::script::{Block, Sections};
use crate::snapshot::format::digest;
use crate::transcript::{Actor, Exploration, Outcome, Timing};
use budget::Budget;
use graph::ShownOrder;
use race::{Race, Stop};

pub fn run(
    context: &Context<'_>,
    block: &Block,
    sections: &Sections,
    timing: Timing,
    database: Database,
) -> Result<Exploration, Halt> {
    let merges = database.storage.files().is_some();
    let limits = &context.runner.config.limits;
    let budget = Budget::of(block, sections, limits, merges)?;
    let mut scheduler = Scheduler::new(context, database, &sections.clients, block.options.rows);
    scheduler.run_all(Actor::Setup, &sections.setup)?;
    let setup = scheduler.take_trace();
    if let Some(obstacle) =
        scheduler.database.storage.allow_resets(sections.statements_after_setup())?
    {
        budget.admit_new_servers(block, limits, obstacle)?;
    }
    let scripts =
        (0..sections.clients.len()).map(|client| sections.steps_of(client).collect()).collect();
    let race = Race {
        context,
        sections,
        scripts,
        start: scheduler.database,
        rows: block.options.rows,
        timing,
        found: Default::default(),
    };
    let halt = |stop| match stop {
        Stop::Fatal(error) => Halt::Fatal(error),
        Stop::Limit(trace) => Halt::Problems(judge::stopped_exploring(&setup.followed_by(*trace))),
        Stop::Unrepeatable(trace) => {
            let found = std::mem::take(&mut *lock(&race.found)).into_values();
            let found: Vec<_> = found.map(|trace| setup.followed_by(trace)).collect();
            Halt::Problems(judge::unrepeatable(block, &found, &setup.followed_by(*trace)))
        }
        Stop::TooLarge => budget.exceeded(block).into(),
    };
    let graph = race.search(budget).map_err(halt)?;
    let outcome = |(orders, example): (_, ShownOrder)| {
        let (path, end) = graph.follow(&example.moves);
        let conclusion = end.conclusion.as_deref().expect("an outcome's order has ended");
        Ok(Outcome { orders, trace: setup.followed_by(race.run_again(&path, conclusion)?) })
    };
    let outcomes: Result<_, Stop> = graph.outcomes().into_par_iter().map(outcome).collect();
    Ok(Exploration {
        outcomes: outcomes.map_err(halt)?,
        digest: digest::short(&graph.digest()),
        waited: graph.has_wait(),
        timing,
        states: merges.then_some(graph.nodes.len()),
    })
}
