//! A race in every order.
//!
//! An order's future depends only on the state that it has reached. So each state is run once, and
//! orders are counted over the graph of states.

mod budget;
mod graph;
mod order;
mod search;
mod state;

use rayon::prelude::*;

use super::database::Database;
use super::scheduler::Scheduler;
use super::{Context, Halt, judge};
use crate::script::{Block, Sections};
use crate::snapshot::format::digest;
use crate::transcript::{Actor, Exploration, Outcome, Timing};
use budget::Budget;
use graph::Example;
use search::{Race, Stop};

pub fn run(
    context: &Context<'_>,
    block: &Block,
    sections: &Sections,
    timing: Timing,
    database: Database,
) -> Result<Exploration, Halt> {
    let merges = database.storage.fingerprint()?.is_some();
    let budget = Budget::of(block, sections, &context.runner.config.limits, merges)?;
    let mut scheduler = Scheduler::new(context, database, &sections.clients, block.options.rows);
    scheduler.run_all(Actor::Setup, &sections.setup)?;
    let setup = scheduler.take_trace();
    let programs =
        (0..sections.clients.len()).map(|client| sections.steps_of(client).collect()).collect();
    let race = Race {
        context,
        sections,
        programs,
        start: scheduler.database,
        rows: block.options.rows,
        timing,
    };
    let graph = race.search(budget).map_err(|stop| match stop {
        Stop::Fatal(error) => Halt::Fatal(error),
        Stop::Limit(trace) => Halt::Problems(judge::stopped_exploring(&setup.followed_by(*trace))),
        Stop::TooLarge => budget.exceeded(block).into(),
    })?;
    let outcome = |(orders, example): (_, Example)| {
        Ok(Outcome { orders, trace: setup.followed_by(race.run_whole(&example.moves)?) })
    };
    Ok(Exploration {
        outcomes: graph.outcomes().into_par_iter().map(outcome).collect::<anyhow::Result<_>>()?,
        digest: digest::short(&graph.digest()),
        waited: graph.has_wait(),
        timing,
        states: merges.then_some(graph.nodes.len()),
    })
}
