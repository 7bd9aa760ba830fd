//! Divides a chapter into the parts that run apart: each item on each of its engines.

use std::collections::HashMap;
use std::ops::Range;

use crate::script::{EngineInfo, Item, Query, Script, VariantOf};

pub struct Part<'a> {
    /// The item has this index in its chapter.
    pub index: usize,
    pub item: &'a Item,
    pub engine: &'a EngineInfo,
    pub variants: Range<usize>,
}

/// Returns the parts in running order. Every item has at least one.
pub fn of(script: &Script) -> Vec<Part<'_>> {
    let mut parts = Vec::with_capacity(script.items.len());
    for index in running_order(&script.items) {
        let item = &script.items[index];
        let part = |engine, variants| Part { index, item, engine, variants };
        match item {
            Item::Query(query) => parts.push(part(&query.engine, 0..1)),
            Item::Block(block) => {
                let variants = block.variants();
                let is_same_engine =
                    |one: &VariantOf<'_>, next: &VariantOf<'_>| one.engine.name == next.engine.name;
                let groups = variants.chunk_by(is_same_engine);
                parts.extend(
                    groups.map(|own| part(own[0].engine, own[0].index..own[0].index + own.len())),
                );
                parts.extend(variants.is_empty().then(|| part(&block.options.engines[0], 0..0)));
            }
        }
    }
    parts
}

/// A value that names a block runs straight after that block, so no database is kept for its sake.
fn running_order(items: &[Item]) -> Vec<usize> {
    let named: HashMap<_, _> =
        items.iter().enumerate().filter_map(|(index, item)| Some((item.name()?, index))).collect();
    let mut order = Vec::from_iter(0..items.len());
    order.sort_by_key(|index| match &items[*index] {
        Item::Query(Query { from: Some(name), .. }) => {
            (*named.get(name.as_str()).unwrap_or(index), true)
        }
        _ => (*index, false),
    });
    order
}
