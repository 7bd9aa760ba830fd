//! Parses everything found in a chapter.

use std::path::PathBuf;

use super::kind::{Kind, Recognition};
use super::options::{self, Options};
use super::parser::{Context, Parser};
use super::{Block, Body, Item, Query, Script, Step, lex, references};
use crate::problem::{Place, Problem};
use crate::snapshot::format::id::Ids;

/// Something of ours in a chapter's Markdown.
pub enum Found {
    Fence(Fence),
    /// What follows `{{#sql`, and its line.
    Query(String, usize),
}

pub struct Fence {
    pub line: usize,
    pub recognition: Recognition,
    pub options: String,
    /// With `\n` line ends, and without the marks of any list or quote around it.
    pub text: String,
}

/// Never fails: an item that has a problem is marked as broken, and the rest can still run.
pub fn parse_chapter<'a>(found: impl Iterator<Item = &'a Found>, context: Context<'_>) -> Script {
    let mut parser = Parser::new(context);
    let mut ids = Ids::default();
    let parse = |found: &Found| match found {
        Found::Fence(fence) => Item::Block(parser.block(fence, &mut ids)),
        Found::Query(text, line) => Item::Query(parser.query(text, *line, &mut ids)),
    };
    let mut items: Vec<Item> = found.map(parse).collect();
    let Parser { mut problems, mut inputs, .. } = parser;
    for (index, problem) in references::check(&items, context.samples) {
        match &mut items[index] {
            Item::Block(block) => block.is_broken = true,
            Item::Query(query) => query.is_broken = true,
        }
        problems.push(problem);
    }
    inputs.sort();
    inputs.dedup();
    Script { items, problems, inputs }
}

/// The steps of a script file that `place` names, and the files that it took to find them.
pub fn parse_file(
    name: &str,
    place: &Place,
    context: Context<'_>,
) -> (Result<Vec<Step>, Vec<Problem>>, Vec<PathBuf>) {
    let mut parser = Parser::new(context);
    let steps = parser.read(name, place, 0);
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
            Kind::Run => Body::Run(self.steps(&fence.text, &Place::in_chapter(fence.line + 1), 0)),
            Kind::Race => Body::Race(self.variants(&fence.text, &place)),
            Kind::Bench => Body::Bench(self.sections(&fence.text, kind, &place)),
            Kind::Python => Body::Python,
        };
        let is_empty = match &body {
            Body::Run(steps) => steps.is_empty(),
            _ => fence.text.trim().is_empty(),
        };
        if is_empty && self.problems.len() == problems_before {
            self.problems.push(
                Problem::new(&place, "this block has nothing to run")
                    .help("give it a statement, or make it a plain code block"),
            );
        }
        // Python brings its own SQLite, which is known only once it runs.
        if kind != Kind::Python {
            self.problems.extend(options.check_version(self.context.vocabulary.version(), &place));
        }
        let words: Vec<_> = options::split(&fence.options).collect();
        let id = ids.block(kind.name(), &words, &fence.text);
        let is_broken = self.problems.len() > problems_before;
        Block { place, id, kind, options, text: fence.text.clone(), body, is_broken }
    }

    fn query(&mut self, text: &str, line: usize, ids: &mut Ids) -> Query {
        let place = Place::in_chapter(line);
        let text = text.trim();
        let option = options::split(text)
            .next()
            .filter(|word| word.to_ascii_lowercase().starts_with("from="));
        let from = option
            .map(|word| options::unquote(&word["from=".len()..]).unwrap_or_default().to_owned());
        let sql = text[option.map_or(0, |word| text.find(word).unwrap_or(0) + word.len())..]
            .trim_start_matches(',');
        let sql = lex::trim_end(sql).trim_start().to_owned();
        let is_broken = sql.is_empty();
        if is_broken {
            self.problems.push(
                Problem::new(&place, "`{{#sql}}` needs a query")
                    .help("as in `{{#sql SELECT count(*) FROM stock}}`"),
            );
        }
        Query { place, id: ids.value(text), from, sql, is_broken }
    }
}
