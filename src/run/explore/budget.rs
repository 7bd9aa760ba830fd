//! Limits how much work an exploration may take.

use num_bigint::BigUint;

use crate::engine::Obstacle;
use crate::limits::Limits;
use crate::problem::Problem;
use crate::script::{Block, Flow, Hazards, Step};

const DEFAULT_STATES: usize = 250_000;
/// A race with no more orders than this needs no setting, however few of its states merge.
const ALWAYS_ALLOWED_ORDERS: u64 = 100_000;
/// This is the most orders that may each start a server.
const ORDERS_ON_NEW_SERVERS: u64 = 2_000;
/// Every state is reached by running its order from the start, so long orders cost dearly.
const LONGEST_ORDER: u64 = 1_000;

pub struct Budget {
    pub states: usize,
    /// Only a search can count the orders of a race with branches or kills. It may find this many.
    pub orders: Option<u64>,
    /// The clients can stand in their scripts in at least this many ways.
    pub positions: usize,
    /// Where states cannot be merged, each order runs whole. Were there no waits, this many would.
    pub whole_orders: Option<u64>,
    /// The race has branches or kills, so its count of whole orders is a lower bound.
    is_open_ended: bool,
    obstacle: Option<Obstacle>,
}

impl Budget {
    pub fn of(
        block: &Block,
        scripts: &[Vec<&Step>],
        hazards: Hazards,
        limits: &Limits,
        merges: bool,
    ) -> Result<Self, Problem> {
        let (fewest, most): (Vec<u64>, Vec<u64>) =
            scripts.iter().map(|steps| choices(steps)).unzip();
        let length = most.iter().fold(0_u64, |sum, length| sum.saturating_add(*length));
        if length > LONGEST_ORDER {
            let attempts = if fewest == most { "" } else { " if every retry is used" };
            let title = format!(
                "this race has {length} steps{attempts}, but `explore` allows at most {LONGEST_ORDER}"
            );
            return Err(refusal(block, title));
        }
        let (orders, is_open_ended) = (interleavings(&fewest), fewest != most || hazards.has_kills);
        let is_small =
            !is_open_ended && orders <= limits.orders.unwrap_or(ALWAYS_ALLOWED_ORDERS).into();
        let states =
            limits.states.unwrap_or(if is_small || !merges { usize::MAX } else { DEFAULT_STATES });
        let positions = fewest
            .iter()
            .fold(1_usize, |product, length| product.saturating_mul(*length as usize + 1));
        let whole_orders = (!merges).then(|| (&orders).try_into().unwrap_or(u64::MAX));
        let mut budget =
            Self { states, orders: None, positions, whole_orders, is_open_ended, obstacle: None };
        if let Some(limit) = limits.orders.or((!merges).then_some(ALWAYS_ALLOWED_ORDERS)) {
            budget.limit_orders(block, &orders, limit)?;
        }
        if positions > states { Err(budget.too_many_states(block)) } else { Ok(budget) }
    }

    pub fn admit_new_servers(
        &mut self,
        block: &Block,
        limits: &Limits,
        obstacle: Obstacle,
    ) -> Result<(), Problem> {
        self.obstacle = Some(obstacle);
        let limit = limits.orders.unwrap_or(ORDERS_ON_NEW_SERVERS);
        self.limit_orders(block, &self.whole_orders.unwrap_or(0).into(), limit)
    }

    fn limit_orders(&mut self, block: &Block, orders: &BigUint, limit: u64) -> Result<(), Problem> {
        self.orders = self.is_open_ended.then_some(limit);
        let at_least = if self.is_open_ended { "at least " } else { "" };
        match *orders > limit.into() {
            true => Err(self.refuse_orders(block, &format!("{at_least}{orders}"), limit)),
            false => Ok(()),
        }
    }

    pub fn too_many_orders(&self, block: &Block) -> Problem {
        self.refuse_orders(block, "too many", self.orders.unwrap_or_default())
    }

    fn refuse_orders(&self, block: &Block, count: &str, limit: u64) -> Problem {
        let title = format!("this race has {count} orders to explore (`max-orders` = {limit})");
        match &self.obstacle {
            None => refusal(block, title),
            Some(Obstacle(why)) => refusal(
                block,
                format!("{title}, and each needs a new server because {why}"),
            )
            .help(
                "remove that cause (see \"Resets\" in the manual), use fewer steps, or raise `max-orders`",
            ),
        }
    }

    pub fn too_many_states(&self, block: &Block) -> Problem {
        refusal(
            block,
            format!("this race has too many states to explore (`max-states` = {})", self.states),
        )
    }
}

/// Returns how many choices a script has outside any `.if`, and how many with every attempt made.
fn choices(steps: &[&Step]) -> (u64, u64) {
    let (mut open, mut fewest, mut most) = (Vec::<Option<u64>>::new(), 0_u64, 0_u64);
    for step in steps {
        let attempts = open.iter().flatten().fold(1_u64, |all, own| all.saturating_mul(*own));
        let mut own = step.turns().unwrap_or(step.is_choice().into());
        match step.flow() {
            Some(Flow::If(_)) => open.push(None),
            Some(Flow::Retry(count)) => open.push(Some(u64::from(*count))),
            // Each attempt may end in a ROLLBACK.
            Some(Flow::End) => own = open.pop().flatten().is_some().into(),
            _ => {}
        }
        most = most.saturating_add(own.saturating_mul(attempts));
        if step.flow().is_none() && open.iter().all(Option::is_some) {
            fewest = fewest.saturating_add(own);
        }
    }
    (fewest, most)
}

fn interleavings(lengths: &[u64]) -> BigUint {
    let turns = lengths.iter().flat_map(|length| 1..=*length).zip(1_u64..);
    turns.fold(BigUint::from(1_u8), |orders, (own, all)| orders * all / own)
}

fn refusal(block: &Block, title: String) -> Problem {
    Problem::new(&block.place, title)
        .focus("explore")
        .help("move steps into the setup, use fewer clients, or raise the setting")
}
