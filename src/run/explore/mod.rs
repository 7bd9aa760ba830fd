//! A race in every order.
//!
//! Who can move depends on who is waiting, which only SQLite knows, so orders cannot be listed
//! beforehand. Each run follows a given start, goes on with the first client that can move, and
//! hands the choices that it passed over to other runs. That reaches every order exactly once.

mod fingerprint;
mod order;

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use indicatif::ProgressBar;

use super::database::Database;
use super::scheduler::Scheduler;
use super::{Context, Halt, judge};
use crate::problem::Problem;
use crate::process::pin;
use crate::script::{Block, Sections, Step};
use crate::snapshot::format::digest::short;
use crate::transcript::{Actor, Exploration, Outcome, Trace};
use fingerprint::Fingerprint;

/// Pinning takes new workers for each core, which fewer orders than this would not repay.
const FEWEST_PINNED: u64 = 100;

/// Which client moved, at each choice.
type Order = Vec<usize>;

/// The number of interleavings, which waits can only lower, unless it is over the limit.
pub fn count_orders(
    context: &Context<'_>,
    block: &Block,
    sections: &Sections,
) -> Result<u64, Problem> {
    let mut placed = vec![0_u128; sections.clients.len()];
    let mut choices = sections
        .turns
        .iter()
        .filter(|(_, step)| step.is_choice())
        .flat_map(|turn| std::iter::repeat_n(turn, turn.1.turns().unwrap_or(1) as usize))
        .zip(1..);
    let count = choices.try_fold(1_u128, |count, ((client, _), total)| {
        placed[*client] += 1;
        Some(count.checked_mul(total)? / placed[*client])
    });
    let limit = context.runner.config.limits.orders;
    count.and_then(|count| u64::try_from(count).ok()).filter(|count| *count <= limit).ok_or_else(
        || {
            let count = count.map_or_else(|| "more than 10^30".into(), |count| count.to_string());
            Problem::new(
                &block.place,
                format!("this race has {count} orders to explore (`max-orders` = {limit})"),
            )
            .focus("explore")
            .help("move steps into the setup, use fewer clients, or raise the setting")
        },
    )
}

pub fn run(
    context: &Context<'_>,
    block: &Block,
    sections: &Sections,
    database: Database,
) -> Result<Exploration, Halt> {
    let mut scheduler = Scheduler::new(context, database, &sections.clients, block.options.rows);
    scheduler.run_all(Actor::Setup, &sections.setup)?;
    let setup = scheduler.take_trace();
    let most_orders = count_orders(context, block, sections)?;
    let explorer = Explorer {
        context,
        sections,
        programs: (0..sections.clients.len())
            .map(|client| sections.steps_of(client).collect())
            .collect(),
        start: scheduler.database,
        rows: block.options.rows,
        pins: most_orders >= FEWEST_PINNED,
        progress: context.runner.progress.bar("Exploring", most_orders),
        tally: Mutex::default(),
    };
    rayon::scope(|scope| explorer.explore(scope, Order::new()));

    let tally = explorer.tally.into_inner().unwrap_or_else(PoisonError::into_inner);
    match tally.stop {
        Some(Stop::Fatal(error)) => return Err(error.into()),
        Some(Stop::Limit(trace)) => {
            return Err(Halt::Problems(judge::stopped_exploring(&after(&setup, *trace))));
        }
        None => {}
    }
    let mut groups: Vec<Group> = tally.groups.into_values().collect();
    groups.sort_by(|one, other| one.rank.ease().cmp(&other.rank.ease()));
    let waited = groups.iter().any(|group| !group.rank.lacks_wait);
    let outcomes = groups
        .into_iter()
        .map(|group| Outcome { orders: group.orders, trace: after(&setup, group.trace) });
    Ok(Exploration { outcomes: outcomes.collect(), digest: short(&tally.digest), waited })
}

/// A trace with the setup, which ran only once, put before it.
fn after(setup: &Trace, trace: Trace) -> Trace {
    let mut whole = setup.clone();
    whole.append(trace);
    whole
}

struct Explorer<'a> {
    context: &'a Context<'a>,
    sections: &'a Sections,
    programs: Vec<Vec<&'a Step>>,
    /// The database as the setup left it.
    start: Database,
    rows: Option<usize>,
    pins: bool,
    progress: ProgressBar,
    tally: Mutex<Tally>,
}

/// Nothing here depends on which order finished first.
#[derive(Default)]
struct Tally {
    groups: HashMap<Fingerprint, Group>,
    /// The XOR of every order's fingerprint. No two are equal, since each covers its own order.
    digest: Fingerprint,
    stop: Option<Stop>,
}

struct Group {
    orders: u64,
    /// That of `trace`, the order to show.
    rank: Rank,
    trace: Trace,
}

/// The least is the best order to show: one with a wait, since that explains why the outcome holds,
/// and then the easiest to read.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    lacks_wait: bool,
    changes_of_client: usize,
    order: Order,
}

impl Rank {
    fn ease(&self) -> (usize, &Order) {
        (self.changes_of_client, &self.order)
    }
}

enum Stop {
    Fatal(anyhow::Error),
    Limit(Box<Trace>),
}

impl Explorer<'_> {
    fn tally(&self) -> MutexGuard<'_, Tally> {
        self.tally.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn explore<'s>(&'s self, scope: &rayon::Scope<'s>, start: Order) {
        if self.tally().stop.is_some() {
            return;
        }
        let branch = |other| scope.spawn(move |scope| self.explore(scope, other));
        let play = || self.play(start, branch);
        match if self.pins { pin::during(play) } else { play() } {
            Ok((order, trace)) => self.count(order, trace),
            Err(error) => self.tally().stop = Some(Stop::Fatal(error)),
        }
        self.progress.inc(1);
    }

    /// Plays one order that begins with `order`, and passes each new beginning to `branch`.
    fn play(&self, mut order: Order, branch: impl Fn(Order)) -> Result<(Order, Trace)> {
        let database = self.start.exact_copy()?;
        let scheduler = Scheduler::new(self.context, database, &self.sections.clients, self.rows);
        let mut walk = order::Order::new(scheduler, &self.programs);
        for depth in 0.. {
            let ready = walk.moves()?;
            let Some((first, others)) = ready.split_first() else { break };
            if depth == order.len() {
                others.iter().for_each(|other| branch([order.as_slice(), &[*other]].concat()));
                order.push(*first);
            }
            let client = order[depth];
            anyhow::ensure!(
                ready.contains(&client),
                "a race behaved differently when one order was repeated"
            );
            walk.make(client)?;
        }
        let mut scheduler = walk.finish()?;
        scheduler.run_all(Actor::Finally, &self.sections.finally)?;
        Ok((order, scheduler.take_trace()))
    }

    fn count(&self, order: Order, trace: Trace) {
        let (own, outcome) = (fingerprint::of_order(&trace), fingerprint::of_outcome(&trace));
        let rank = Rank {
            lacks_wait: trace.steps.iter().all(|step| step.wait.is_none()),
            changes_of_client: order.windows(2).filter(|pair| pair[0] != pair[1]).count(),
            order,
        };
        let mut tally = self.tally();
        if trace.errors().any(|(_, error)| error.code.stops_search()) {
            tally.stop = Some(Stop::Limit(Box::new(trace)));
            return;
        }
        tally.digest.iter_mut().zip(own).for_each(|(sum, byte)| *sum ^= byte);
        match tally.groups.get_mut(&outcome) {
            Some(group) if group.rank < rank => group.orders += 1,
            Some(group) => *group = Group { orders: group.orders + 1, rank, trace },
            None => _ = tally.groups.insert(outcome, Group { orders: 1, rank, trace }),
        }
    }
}
