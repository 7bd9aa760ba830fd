//! Checks that a chapter's `name=` and `from=` fit together.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Block, Body, EngineInfo, Item, Kind, Options, Query};
use crate::problem::{Problem, suggest};

type Named<'a> = HashMap<&'a str, (usize, &'a Block)>;

/// A value without `engine=` takes the first engine of the block it names, or of the block above.
pub fn choose_engines(items: &mut [Item]) {
    let first_engine = |item: &Item| match item {
        Item::Block(block) => Some(Arc::clone(&block.options.engines[0])),
        Item::Query(_) => None,
    };
    let named: HashMap<String, _> =
        items.iter().filter_map(|item| Some((item.name()?.into(), first_engine(item)?))).collect();
    let mut above = None;
    for item in items {
        above = first_engine(item).or(above);
        if let Item::Query(query @ Query { names_engine: false, .. }) = item
            && let Some(engine) = query.from.as_ref().map_or(above.as_ref(), |name| named.get(name))
        {
            query.engine = Arc::clone(engine);
        }
    }
}

pub fn check(items: &[Item], samples: &[&str]) -> Vec<(usize, Problem)> {
    let mut problems = Vec::new();
    let mut named = Named::new();
    for (index, item) in items.iter().enumerate() {
        let Item::Block(block @ Block { options: Options { name: Some(name), .. }, .. }) = item
        else {
            continue;
        };
        if samples.contains(&name.as_str()) {
            let problem = Problem::new(
                &block.place,
                format!("book.toml already has a database named `{name}`"),
            );
            problems.push((index, problem.focus(name)));
        } else if named.entry(name).or_insert((index, block)).0 != index {
            let problem =
                Problem::new(&block.place, format!("another block is already named `{name}`"));
            problems.push((index, problem.focus(name)));
        }
    }
    let mut block_above: Option<&Block> = None;
    for (index, item) in items.iter().enumerate() {
        let mistake = match (item.from(), item) {
            (Some(name), _) if samples.contains(&name) => None,
            (Some(name), _) => wrong_source(item, index, name, &named, samples),
            (None, Item::Query(_)) => block_above.and_then(|block| missing_source(item, block)),
            (None, Item::Block(_)) => None,
        };
        problems.extend(mistake.map(|problem| (index, problem)));
        if let Item::Block(block) = item {
            block_above = Some(block);
        }
    }
    problems
}

fn wrong_source(
    item: &Item,
    index: usize,
    name: &str,
    named: &Named<'_>,
    samples: &[&str],
) -> Option<Problem> {
    let (title, help) = match named.get(name) {
        None => {
            let mut names: Vec<_> = named.keys().chain(samples).copied().collect();
            names.sort_unstable();
            (format!("no block in this chapter is named `{name}`"), suggest(name, names))
        }
        Some((source, _)) if *source >= index && matches!(item, Item::Block(_)) => (
            format!("the block named `{name}` has not run yet"),
            "`from=` can name only a block that comes earlier in the chapter".into(),
        ),
        Some((_, source)) if !leaves_one_database(source) => (
            format!("`{name}` runs many times, so it leaves no single database"),
            "a block with `.vary`, `explore` or `crash` cannot be the source of `from=`".into(),
        ),
        Some((_, source)) => {
            return wrong_engine(item, name, |engine| source.options.engines.contains(engine));
        }
    };
    Some(Problem::new(item.place(), title).help(help))
}

fn wrong_engine(
    item: &Item,
    name: &str,
    has_it: impl Fn(&Arc<EngineInfo>) -> bool,
) -> Option<Problem> {
    let wanted = match item {
        Item::Block(block) => &block.options.engines[..],
        Item::Query(query) => std::slice::from_ref(&query.engine),
    };
    let lacking = wanted.iter().find(|engine| !has_it(engine))?;
    let problem = Problem::new(
        item.place(),
        format!("`{name}` is not a {} database", lacking.dialect.product()),
    );
    Some(problem.help(
        "each engine has its own databases; `from=` must name a database that was made on the same engine",
    ))
}

/// Below a block that worked on a copy, the chapter's own database gives a plausible wrong answer.
fn missing_source(value: &Item, above: &Block) -> Option<Problem> {
    let (kind, name) = (above.kind.name(), above.options.name.as_deref().unwrap_or("ID"));
    (above.kind != Kind::Run).then(|| {
        let title = format!(
            "this value needs `from=`, because the `{kind}` block above it worked on a copy of the database"
        );
        Problem::new(value.place(), title).help(format!(
            "write `{{{{#sql from={name} …}}}}` to query the database of the block with \
             `name={name}`; to query the chapter's database, name an earlier `sql-run` block in \
             `from=`"
        ))
    })
}

fn leaves_one_database(block: &Block) -> bool {
    match &block.body {
        Body::Race(variants) => {
            block.options.search.is_none()
                && variants.iter().all(|variant| {
                    variant.bindings.len() == usize::from(block.options.engines.len() > 1)
                })
        }
        _ => true,
    }
}
