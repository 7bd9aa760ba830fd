//! Finds every state of a race, by running it.
//!
//! A process cannot be copied, so a state is reached again by replaying an order that led to it.
//! A walk does that, and then goes on for as long as the state that it is in has an untried move.
//! Which walk tries which move makes no difference to the graph.

use std::sync::Mutex;

use anyhow::{Result, ensure};
use indicatif::ProgressBar;

use super::budget::Budget;
use super::graph::{Edge, Ending, Graph};
use super::order::{Move, Order};
use super::state;
use crate::engine::Watch;
use crate::fingerprint::{self, Fingerprint};
use crate::process::{lock, pin};
use crate::run::Context;
use crate::run::database::Database;
use crate::run::scheduler::Scheduler;
use crate::script::{Sections, Step};
use crate::snapshot::format::digest::Digester;
use crate::transcript::{Actor, Phase, Timing, Trace};

/// Pinning takes new workers for each core, which a smaller race would not repay.
const FEWEST_PINNED: usize = 40;

pub struct Race<'a> {
    pub context: &'a Context<'a>,
    pub sections: &'a Sections,
    pub programs: Vec<Vec<&'a Step>>,
    /// The database as the setup left it.
    pub start: Database,
    pub rows: Option<usize>,
    pub timing: Timing,
}

pub enum Stop {
    Fatal(anyhow::Error),
    /// A step in this order ran into a limit.
    Limit(Box<Trace>),
    TooLarge,
}

impl From<anyhow::Error> for Stop {
    fn from(error: anyhow::Error) -> Self {
        Self::Fatal(error)
    }
}

impl Race<'_> {
    /// Runs the start of an order, and gives the moves that are then open.
    fn replay(&self, path: &[Move]) -> Result<(Order<'_>, Vec<Move>)> {
        let mut scheduler = Scheduler::new(
            self.context,
            self.start.exact_copy()?,
            &self.sections.clients,
            self.rows,
        );
        (0..self.programs.len())
            .for_each(|client| scheduler.client(Actor::Client(client)).watch = Watch::Inputs);
        let mut order = Order::new(scheduler, &self.programs, self.timing);
        let mut moves = order.moves()?;
        for made in path {
            ensure!(moves.contains(made), NOT_REPEATABLE);
            order.make(*made)?;
            moves = order.moves()?;
        }
        Ok((order, moves))
    }

    fn conclude(&self, order: Order<'_>) -> Result<Trace> {
        let mut scheduler = order.finish()?;
        scheduler.run_all(Actor::Finally, &self.sections.finally)?;
        Ok(scheduler.take_trace())
    }

    pub fn run_whole(&self, path: &[Move]) -> Result<Trace> {
        self.conclude(self.replay(path)?.0)
    }

    pub fn search(&self, budget: Budget) -> Result<Graph, Stop> {
        let (order, moves) = self.replay(&[])?;
        let progress = self.context.runner.progress.bar("Exploring", 1);
        let search = Search {
            race: self,
            budget,
            progress,
            graph: Mutex::default(),
            stop: Mutex::default(),
        };
        let key = key(&order, &[])?;
        let count = moves.len();
        lock(&search.graph).reach(key, None, moves);
        if count == 0 {
            search.end(order, 0)?;
        }
        rayon::scope(|scope| (0..count).for_each(|_| search.spawn(scope, 0)));
        let stop = lock(&search.stop).take();
        stop.map_or_else(|| Ok(std::mem::take(&mut *lock(&search.graph))), Err)
    }
}

const NOT_REPEATABLE: &str = "a race behaved differently when one order was repeated";

/// Where states cannot be compared, no two beginnings share one.
fn key(order: &Order<'_>, path: &[Move]) -> Result<Fingerprint> {
    Ok(state::key(order)?.unwrap_or_else(|| fingerprint::of(path)))
}

struct Search<'a> {
    race: &'a Race<'a>,
    budget: Budget,
    progress: ProgressBar,
    graph: Mutex<Graph>,
    stop: Mutex<Option<Stop>>,
}

impl Search<'_> {
    /// There is one of these for each untried move, though another walk may get to it first.
    fn spawn<'s>(&'s self, scope: &rayon::Scope<'s>, node: usize) {
        scope.spawn(move |scope| {
            let Some(made) = self.claim(node) else { return };
            let walk = || self.walk(scope, node, made);
            if let Err(stop) = if self.budget.is_local && self.budget.positions >= FEWEST_PINNED {
                pin::during(walk)
            } else {
                walk()
            } {
                lock(&self.stop).get_or_insert(stop);
            }
        });
    }

    fn claim(&self, node: usize) -> Option<Move> {
        lock(&self.graph).nodes[node].untried.pop().filter(|_| lock(&self.stop).is_none())
    }

    fn walk<'s>(
        &'s self,
        scope: &rayon::Scope<'s>,
        mut node: usize,
        mut made: Move,
    ) -> Result<(), Stop> {
        let (mut path, expected) = {
            let graph = lock(&self.graph);
            (graph.path_to(node), graph.nodes[node].key)
        };
        let (mut order, _) = self.race.replay(&path)?;
        if key(&order, &path)? != expected {
            return Err(anyhow::anyhow!(NOT_REPEATABLE).into());
        }
        loop {
            let first = order.scheduler.trace().moments.len();
            order.make(made)?;
            path.push(made);
            let (moves, key) = (order.moves()?, key(&order, &path)?);
            let (trace, count) = (order.scheduler.trace(), moves.len());
            refuse_limits(trace)?;
            let mut digest = Digester::default();
            digest.moments(trace, first);
            let has_wait =
                trace.moments[first..].iter().any(|moment| moment.phase == Phase::Blocked);

            let mut graph = lock(&self.graph);
            let (target, is_new) = graph.reach(key, Some((node, made)), moves);
            graph.nodes[node].edges.push(Edge { made, target, digest: digest.finish(), has_wait });
            if graph.nodes.len() > self.budget.states {
                return Err(Stop::TooLarge);
            }
            drop(graph);
            node = target;
            self.progress.inc(1);
            if is_new {
                self.progress.inc_length(count as u64);
                if count == 0 {
                    return self.end(order, node);
                }
                (1..count).for_each(|_| self.spawn(scope, node));
            }
            match self.claim(node) {
                Some(next) => made = next,
                None => return Ok(order.scheduler.abandon()?),
            }
        }
    }

    fn end(&self, order: Order<'_>, node: usize) -> Result<(), Stop> {
        let first = order.scheduler.trace().moments.len();
        let trace = self.race.conclude(order)?;
        refuse_limits(&trace)?;
        let mut digest = Digester::default();
        digest.moments(&trace, first);
        lock(&self.graph).nodes[node].ending =
            Some(Box::new(Ending { outcome: state::outcome(&trace), digest: digest.finish() }));
        Ok(())
    }
}

fn refuse_limits(trace: &Trace) -> Result<(), Stop> {
    match trace.errors().any(|(_, error)| error.code.stops_search()) {
        true => Err(Stop::Limit(Box::new(trace.clone()))),
        false => Ok(()),
    }
}
