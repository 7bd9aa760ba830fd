//! Works out which part of a chapter each part starts from.

use std::collections::{HashMap, HashSet};

use crate::run::parts::Part;
use crate::script::{Block, Body, Item, Start};

#[derive(Clone, Copy)]
pub struct Descent {
    /// The part starts from what the part with this index leaves.
    pub parent: Option<usize>,
    /// The part's server has been copied since the parent ran, which moves its log and its counters.
    pub follows_copy: bool,
}

/// A value on the chapter's connection is a parent too, because it can take a lock or a snapshot.
pub fn of(parts: &[Part<'_>]) -> Vec<Descent> {
    let wanted: HashSet<_> = parts.iter().filter_map(|part| part.item.from()).collect();
    let (mut latest, mut named, mut copied) = (HashMap::new(), HashMap::new(), HashSet::new());
    let mut all = Vec::with_capacity(parts.len());
    for (number, &Part { item, engine, .. }) in parts.iter().enumerate() {
        let (name, is_server) = (engine.name.as_str(), !engine.has_files);
        let (is_current, is_on_connection, may_copy) = match item {
            Item::Query(query) => (query.from.is_none(), query.from.is_none(), false),
            Item::Block(Block { options, body, is_broken, .. }) => {
                (options.start == Start::Current, matches!(body, Body::Run(_)), !is_broken)
            }
        };
        let parent = match (item, item.from()) {
            // A benchmark is drawn from its record alone.
            (Item::Block(Block { body: Body::Bench(_), .. }), _) => None,
            (_, Some(from)) => named.get(&(from, name)).copied(),
            (_, None) => latest.get(name).copied().filter(|_| is_current),
        };
        let follows_copy = is_on_connection && copied.remove(name) && is_current;
        all.push(Descent { parent, follows_copy: follows_copy && is_server && parent.is_some() });
        latest.extend(is_on_connection.then_some((name, number)));
        named.extend(item.name().map(|own| ((own, name), number)));
        let copies = match is_on_connection {
            true => item.name().is_some_and(|own| wanted.contains(own)),
            false => is_current && may_copy,
        };
        copied.extend(copies.then_some(name));
    }
    all
}
