//! Parses everything found in a chapter.

use std::path::PathBuf;
use std::sync::Arc;

use super::engine::{EngineInfo, engine_named};
use super::kind::{Kind, Recognition};
use super::options::{self, Options};
use super::parser::{ParseContext, Parser};
use super::words::{self, is_separator};
use super::{Block, Body, Item, Query, Script, Step, Variant, lex, references};
use crate::problem::{Place, Problem};
use crate::snapshot::format::id::{Id, Ids};
use crate::transcript::Bindings;

pub enum Found {
    Fence(Fence),
    /// A value has the text that follows `{{#sql`, and a line number.
    Query(String, usize),
}

pub struct Fence {
    pub line: usize,
    pub recognition: Recognition,
    pub options: String,
    /// The text has `\n` line ends, and lacks the marks of any list or quote around it.
    pub text: String,
}

/// Parsing never fails: an item with a problem is marked as broken, and the rest can still run.
pub fn parse_chapter<'a>(
    found: impl Iterator<Item = &'a Found>,
    context: ParseContext<'_>,
) -> Script {
    let mut parser = Parser::new(context);
    let mut ids = Ids::default();
    let parse = |found: &Found| match found {
        Found::Fence(fence) => Item::Block(parser.block(fence, &mut ids)),
        Found::Query(text, line) => Item::Query(parser.query(text, *line, &mut ids)),
    };
    let mut items: Vec<Item> = found.map(parse).collect();
    let mut problems = parser.problems;
    references::choose_engines(&mut items);
    for (index, problem) in references::check(&items, context.samples) {
        match &mut items[index] {
            Item::Block(block) => block.is_broken = true,
            Item::Query(query) => query.is_broken = true,
        }
        problems.push(problem);
    }
    Script { items, problems }
}

pub fn ids_of<'a>(found: impl Iterator<Item = &'a Found>) -> Vec<Id> {
    let mut ids = Ids::default();
    found
        .map(|found| match found {
            Found::Fence(fence) => fence.id(&mut ids),
            Found::Query(text, _) => ids.value(text),
        })
        .collect()
}

impl Fence {
    fn id(&self, ids: &mut Ids) -> Id {
        let (Recognition::Exact(kind) | Recognition::NearMiss(kind)) = self.recognition;
        ids.block(kind.name(), &words::options(&self.options).collect::<Vec<_>>(), &self.text)
    }
}

pub fn parse_file(
    name: &str,
    engine: &EngineInfo,
    place: &Place,
    context: ParseContext<'_>,
) -> (Result<Vec<Step>, Vec<Problem>>, Vec<PathBuf>) {
    let mut parser = Parser::new(context);
    parser.engine =
        engine_named(context.vocabulary.engines(), &engine.name).expect("it is the book's");
    let steps = parser.script(|parser| parser.read(name, None, place, 0));
    (if parser.problems.is_empty() { Ok(steps) } else { Err(parser.problems) }, parser.inputs)
}

impl Parser<'_> {
    fn block(&mut self, fence: &Fence, ids: &mut Ids) -> Block {
        let place = Place::in_chapter(fence.line);
        let problems_before = self.problems.len();
        let (Recognition::Exact(kind) | Recognition::NearMiss(kind)) = fence.recognition;
        if fence.recognition == Recognition::NearMiss(kind) {
            let problem = Problem::new(&place, "unknown kind of block, which would never run");
            self.problems.push(problem.help(format!("did you mean `{}`?", kind.name())));
        }
        let options = Options::parse(
            &fence.options,
            kind,
            self.context.vocabulary,
            &place,
            &mut self.problems,
        );
        let body = match kind {
            Kind::Run => Body::Run(self.on_each(&options.engines, |parser| {
                let start = Place::in_chapter(fence.line + 1);
                vec![(Vec::new(), parser.script(|parser| parser.steps(&fence.text, &start, 0)))]
            })),
            Kind::Race => Body::Race(
                self.on_each(&options.engines, |parser| parser.variants(&fence.text, &place)),
            ),
            Kind::Bench => {
                let parse = |parser: &mut Self| {
                    vec![(Vec::new(), parser.sections(&fence.text, kind, &place))]
                };
                Body::Bench(self.on_each(&options.engines, parse).remove(0).script)
            }
            Kind::Python | Kind::Sh => Body::Program(kind.short_name()),
        };
        let is_empty = match &body {
            Body::Run(variants) => variants.iter().any(|variant| variant.script.is_empty()),
            _ => fence.text.trim().is_empty(),
        };
        if is_empty && self.problems.len() == problems_before {
            self.problems.push(
                Problem::new(&place, "this block has nothing to run")
                    .help("give it a statement, or make it a plain code block"),
            );
        }
        // An interpreter brings its own SQLite, which is known only once it runs.
        if kind.is_sql() {
            self.problems.extend(options.check_version(self.context.vocabulary.version(), &place));
        }
        let id = fence.id(ids);
        let is_broken = self.problems.len() > problems_before;
        let inputs = std::mem::take(&mut self.inputs);
        Block { place, id, kind, options, text: fence.text.clone(), body, inputs, is_broken }
    }

    /// Parses a script in the dialect of each engine. Each engine makes its own variants.
    fn on_each<T>(
        &mut self,
        engines: &[Arc<EngineInfo>],
        parse: impl Fn(&mut Self) -> Vec<(Bindings, T)>,
    ) -> Vec<Variant<T>> {
        let (mut variants, default) = (Vec::new(), Arc::clone(&self.engine));
        for engine in engines {
            self.engine = Arc::clone(engine);
            let own = (engines.len() > 1).then(|| ("engine".into(), engine.name.clone()));
            let variant = |(bindings, script)| Variant {
                engine: Arc::clone(engine),
                bindings: own.clone().into_iter().chain::<Bindings>(bindings).collect(),
                script,
            };
            variants.extend(parse(self).into_iter().map(variant));
        }
        self.engine = default;
        variants
    }

    fn query(&mut self, text: &str, line: usize, ids: &mut Ids) -> Query {
        let place = Place::in_chapter(line);
        let (text, problems_before) = (text.trim(), self.problems.len());
        let (mut from, mut engine, mut sql) = (None, None, text);
        while let Some((name, value)) =
            words::options(sql).next().and_then(|word| word.split_once('='))
        {
            let unquoted = options::unquote(value).unwrap_or_default();
            match name.to_ascii_lowercase().as_str() {
                "from" => from = Some(unquoted.to_owned()),
                "engine" => match engine_named(self.context.vocabulary.engines(), unquoted) {
                    Ok(named) => engine = Some(named),
                    Err(help) => self.problems.push(
                        Problem::new(&place, format!("unknown engine `{unquoted}`")).help(help),
                    ),
                },
                _ => break,
            }
            sql = sql.trim_start_matches(is_separator)[name.len() + 1 + value.len()..]
                .trim_start_matches(is_separator);
        }
        let sql = lex::trim_end(sql).trim_start().to_owned();
        if sql.is_empty() {
            self.problems.push(Problem::new(&place, "`{{#sql}}` needs a query").help(
                "write the query inside the braces, as in `{{#sql SELECT count(*) FROM stock}}`",
            ));
        }
        Query {
            place,
            id: ids.value(text),
            from,
            names_engine: engine.is_some(),
            engine: engine.unwrap_or_else(|| Arc::clone(&self.engine)),
            sql,
            is_broken: self.problems.len() > problems_before,
        }
    }
}
