//! Runs a race, beginning its steps in the order written.

use anyhow::Result;

use super::Context;
use crate::run::database::Database;
use crate::run::scheduler::Scheduler;
use crate::script::{Options, Sections};
use crate::transcript::{Actor, Trace};

pub fn run(
    context: &Context<'_>,
    sections: &Sections,
    database: Database,
    options: &Options,
) -> Result<(Trace, Database)> {
    let mut scheduler = Scheduler::new(context, database, &sections.clients, options.rows);
    scheduler.compares_engines = options.engines.len() > 1;
    scheduler.run_all(Actor::Setup, &sections.setup)?;
    scheduler.run_turns(&sections.turns)?;
    scheduler.run_all(Actor::Finally, &sections.finally)?;
    Ok((scheduler.take_trace(), scheduler.database))
}
