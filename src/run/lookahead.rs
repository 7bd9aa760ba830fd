//! Finds the steps that the chapter's connection can be given before their block begins.

use super::checkpoint::Checkpoints;
use crate::script::{Block, Body, Item, Start, Step};

/// Returns the steps that follow `block` on its connection, each with its block's `rows=`. They
/// stop where anything else may need the connection or a copy of its database.
pub fn uninterrupted_steps<'a>(
    block: &'a Block,
    below: &'a [Item],
    checkpoints: Checkpoints,
) -> impl Iterator<Item = (&'a Step, Option<usize>)> + Clone {
    // A server would go on with later blocks after a step that ran past a limit.
    let is_bundled = matches!(&block.options.engines[..], [engine] if engine.program.is_none());
    let continues = move |above: &mut &'a Block, item: &'a Item| match item {
        Item::Block(next @ Block { body: Body::Run(variants), options, .. })
            if is_bundled
                && above.options.name.is_none()
                && !checkpoints.may_follow(above)
                && options.start == Start::Current
                && options.engines == block.options.engines
                && next.diffed_tables(0).is_empty() =>
        {
            *above = next;
            Some(variants[0].script.iter().map(|step| (step, options.rows)))
        }
        _ => None,
    };
    below.iter().scan(block, continues).flatten()
}
