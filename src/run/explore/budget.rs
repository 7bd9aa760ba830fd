//! Limits how much work an exploration may take.

use num_bigint::BigUint;

use crate::engine::Obstacle;
use crate::limits::Limits;
use crate::problem::Problem;
use crate::script::{Block, Sections};

const DEFAULT_STATES: usize = 250_000;
/// A race with no more orders than this needs no setting, however few of its states merge.
const ALWAYS_ALLOWED_ORDERS: u64 = 100_000;
/// This is the most orders that may each start a server.
const ORDERS_ON_NEW_SERVERS: u64 = 2_000;
/// Every state is reached by running its order from the start, so long orders cost dearly.
const LONGEST_ORDER: u64 = 1_000;

#[derive(Clone, Copy)]
pub struct Budget {
    pub states: usize,
    /// The clients can stand in their scripts in this many ways.
    pub positions: usize,
    /// Where states cannot be merged, each order runs whole. Were there no waits, this many would.
    pub whole_orders: Option<u64>,
}

impl Budget {
    pub fn of(
        block: &Block,
        sections: &Sections,
        limits: &Limits,
        merges: bool,
    ) -> Result<Self, Problem> {
        let choices = |client| {
            let steps = sections.steps_of(client).filter(|step| step.is_choice());
            steps.fold(0_u64, |sum, step| sum.saturating_add(step.turns().unwrap_or(1)))
        };
        let lengths: Vec<u64> = (0..sections.clients.len()).map(choices).collect();
        let length = lengths.iter().fold(0_u64, |sum, length| sum.saturating_add(*length));
        if length > LONGEST_ORDER {
            return Err(refusal(
                block,
                format!(
                    "this race has {length} steps, and no more than {LONGEST_ORDER} can be explored"
                ),
            ));
        }
        let turns = lengths.iter().flat_map(|length| 1..=*length).zip(1_u64..);
        let orders = turns.fold(BigUint::from(1_u8), |orders, (own, all)| orders * all / own);
        let is_small = orders <= limits.orders.unwrap_or(ALWAYS_ALLOWED_ORDERS).into();
        if let Some(limit) = limits
            .orders
            .or((!merges).then_some(ALWAYS_ALLOWED_ORDERS))
            .filter(|limit| orders > (*limit).into())
        {
            return Err(refusal(
                block,
                format!("this race has {orders} orders to explore (`max-orders` = {limit})"),
            ));
        }
        let states = limits.states.unwrap_or(if is_small { usize::MAX } else { DEFAULT_STATES });
        let positions = lengths
            .iter()
            .fold(1_usize, |product, length| product.saturating_mul(*length as usize + 1));
        let whole_orders = (!merges).then(|| orders.try_into().unwrap_or(u64::MAX));
        let budget = Self { states, positions, whole_orders };
        if positions > states { Err(budget.exceeded(block)) } else { Ok(budget) }
    }

    pub fn admit_new_servers(
        self,
        block: &Block,
        limits: &Limits,
        Obstacle(why): Obstacle,
    ) -> Result<(), Problem> {
        let limit = limits.orders.unwrap_or(ORDERS_ON_NEW_SERVERS);
        let Some(orders) = self.whole_orders.filter(|orders| *orders > limit) else {
            return Ok(());
        };
        Err(refusal(
            block,
            format!(
                "this race has {orders} orders to explore (`max-orders` = {limit}), and each needs a \
             new server because {why}"
            ),
        )
        .help("change that (see \"Resets\" in the manual), use fewer steps, or raise the setting"))
    }

    pub fn exceeded(self, block: &Block) -> Problem {
        refusal(
            block,
            format!("this race has too many states to explore (`max-states` = {})", self.states),
        )
    }
}

fn refusal(block: &Block, title: String) -> Problem {
    Problem::new(&block.place, title)
        .focus("explore")
        .help("move steps into the setup, use fewer clients, or raise the setting")
}
