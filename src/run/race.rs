//! A race, with its steps begun in the order written.

use anyhow::Result;

use super::Runner;
use super::database::Database;
use super::stage::Stage;
use crate::script::Cast;
use crate::transcript::{Actor, Trace};

pub fn run(
    runner: &Runner,
    cast: &Cast,
    database: Database,
    rows: Option<usize>,
) -> Result<(Trace, Database)> {
    let mut stage = Stage::new(runner, database, &cast.clients, rows);
    stage.play_all(Actor::Setup, &cast.setup)?;
    for (client, step) in &cast.turns {
        stage.play(Actor::Client(*client), step)?;
    }
    stage.close_all()?;
    stage.play_all(Actor::Finally, &cast.finally)?;
    Ok((stage.take_trace(), stage.database))
}
