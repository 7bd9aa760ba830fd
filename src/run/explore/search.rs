//! Finds every state of a race, by running it.
//!
//! A process cannot be copied, so a state is reached again by replaying an order that led to it.
//! A walk does that, and then goes on for as long as the state that it is in has an untried move.
//! Which walk tries which move makes no difference to the graph.

use std::sync::Mutex;

use anyhow::Result;
use indicatif::ProgressBar;

use super::budget::Budget;
use super::graph::{Edge, Graph};
use super::order::{Move, Order};
use super::race::{Race, Stop, digest_since, expect_repeat, refuse_limits};
use super::state;
use crate::engine::Waiters;
use crate::fingerprint::{self, Fingerprint};
use crate::process::{lock, pin};
use crate::transcript::Phase;

/// Pinning takes new workers for each core, which a smaller race would not repay.
const FEWEST_PINNED: usize = 40;
/// An order in which a server chooses among waiters is run again this many times.
const REPEATS: usize = 4;

impl Race<'_> {
    pub fn search(&self, budget: Budget) -> Result<Graph, Stop> {
        let (order, moves) = self.replay(&[])?;
        let progress = self.context.runner.progress.bar("Exploring", 1);
        let search = Explorer {
            race: self,
            budget,
            progress,
            graph: Mutex::default(),
            stop: Mutex::default(),
        };
        let key = key(&order, &[])?;
        let count = moves.len();
        lock(&search.graph).reach(key, None, moves);
        // An order may hold one of the few servers that the walks can have.
        if count == 0 {
            search.end(order, 0)?
        } else {
            drop(order)
        }
        rayon::scope(|scope| (0..count).for_each(|_| search.spawn(scope, 0)));
        let stop = lock(&search.stop).take();
        stop.map_or_else(|| Ok(std::mem::take(&mut *lock(&search.graph))), Err)
    }
}

/// Where states cannot be compared, the path is the key, so no two paths merge.
fn key(order: &Order<'_>, path: &[Move]) -> Result<Fingerprint> {
    Ok(state::key(order)?.unwrap_or_else(|| fingerprint::of(path)))
}

struct Explorer<'a> {
    race: &'a Race<'a>,
    budget: Budget,
    progress: ProgressBar,
    graph: Mutex<Graph>,
    stop: Mutex<Option<Stop>>,
}

impl Explorer<'_> {
    /// Starts a walk for one untried move, though another walk may claim the move first.
    fn spawn<'s>(&'s self, scope: &rayon::Scope<'s>, node: usize) {
        scope.spawn(move |scope| {
            let Some(made) = self.claim(node) else { return };
            let walk = || self.walk(scope, node, made);
            if let Err(stop) = if self.budget.can_pin && self.budget.positions >= FEWEST_PINNED {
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
        let (mut path, edges, expected) = {
            let graph = lock(&self.graph);
            let path = graph.path_to(node);
            let (edges, _) = graph.follow(&path);
            (path, edges, graph.nodes[node].key)
        };
        let (mut order, _) = self.race.replay(&edges)?;
        expect_repeat(key(&order, &path)? == expected, order.scheduler.trace())?;
        loop {
            let first = order.scheduler.trace().moments.len();
            order.make(made)?;
            path.push(made);
            let (moves, key) = (order.moves()?, key(&order, &path)?);
            let (trace, count) = (order.scheduler.trace(), moves.len());
            refuse_limits(trace)?;
            let digest = digest_since(trace, first);
            let has_wait =
                trace.moments[first..].iter().any(|moment| moment.phase == Phase::Blocked);

            let mut graph = lock(&self.graph);
            let (target, is_new) = graph.reach(key, Some((node, made)), moves);
            graph.nodes[node].edges.push(Edge { made, target, digest, has_wait });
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
        let (conclusion, trace) = self.race.conclude(order)?;
        if trace.contested && self.race.start.storage.waiters() == Waiters::Compete {
            let graph = lock(&self.graph);
            let (path, _) = graph.follow(&graph.path_to(node));
            drop(graph);
            (0..REPEATS).try_for_each(|_| self.race.run_again(&path, &conclusion).map(drop))?;
        }
        lock(&self.graph).nodes[node].conclusion = Some(Box::new(conclusion));
        Ok(())
    }
}
