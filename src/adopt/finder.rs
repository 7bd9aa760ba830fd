//! Finds the examples of a page, each with the engine that it is for.

use regex::regex;

use super::below;
use super::elements::{self, ElementKind};
use super::examples::{Example, Reader, SqlBlock};
use super::page::{Form, Page};
use super::products::{self, Labels, Product};
use super::remark::Reason;
use super::tables::Uses;
use crate::markdown::marked;
use crate::run::Config;
use crate::script::{Kind, Recognition};
use crate::transcript::Dialect;

pub fn has_any(text: &str, form: Form) -> bool {
    elements::find(text, form).iter().any(|element| SqlBlock::of(element).is_some())
}

enum Found<'a> {
    Live(Product, Uses),
    Plain {
        /// This is the index of the block's element.
        index: usize,
        block: SqlBlock<'a>,
        stated: Option<Product>,
        /// The example is read again if its product turns out to be another.
        example: Box<Example>,
    },
}

impl Found<'_> {
    fn live(options: &str, code: &str, default: Dialect) -> Self {
        let engines = regex!(r"\bengine=(\S+)").captures(options);
        let named = engines.and_then(|found| Product::all_in(&found[1]).next());
        let product = named.unwrap_or(Product::Ours(default));
        Self::Live(product, Uses::of_script(code, product.dialect().unwrap_or_default()))
    }

    fn evidence(&self) -> (Option<Product>, &Uses) {
        match self {
            Self::Live(product, uses) => (Some(*product), uses),
            Self::Plain { stated, example, .. } => (*stated, &example.uses),
        }
    }
}

/// Returns the product that the folder of the file with this offset is named after.
fn product_of_folder(page: &Page, at: usize) -> Option<Product> {
    products::of_folder(page.origin(at).0.path()).or_else(|| products::of_folder(&page.path))
}

fn blocks<'a>(reader: &Reader<'a>, default: Dialect) -> Vec<Found<'a>> {
    let Reader { page: page @ Page { text, .. }, elements } = reader;
    let (labels, marked) = (Labels::new(text, default), marked::find(text).blocks);
    let (mut found, mut other_code) = (Vec::new(), Vec::new());
    for (index, element) in elements.iter().enumerate() {
        let ElementKind::Code { info, code } = &element.kind else { continue };
        let (at, info) = (element.range.start, info.as_deref().unwrap_or_default());
        let above = marked[..marked.partition_point(|block| block.range.start <= at)].last();
        let mark = above.filter(|block| block.range.contains(&at));
        if let Some(mark) = mark.filter(|_| page.form != Form::Chapter) {
            found.push(Found::live(&text[mark.range.start..at], code, default));
        } else if info.starts_with("sql-")
            && matches!(Kind::recognise(info), Some((Recognition::Exact(_), _)))
        {
            found.push(Found::live(info, code, default));
        } else if above.is_some_and(|block| mark.is_none() && at < block.end()) {
            // A new mark here would come between a block and its output.
        } else if let Some(block) = SqlBlock::of(element).filter(|_| mark.is_none()) {
            let stated = (block.product)
                .or_else(|| labels.product_of(at, info, code))
                .or_else(|| Product::of_traces(code))
                .or_else(|| Product::of_replies(&below::announced_text(text, &elements[index..])?));
            let product =
                stated.or_else(|| product_of_folder(page, at)).unwrap_or(Product::Ours(default));
            let mut example = Box::new(reader.example(index, &block, product));
            example.other_code = std::mem::take(&mut other_code);
            found.push(Found::Plain { index, block, stated, example });
        } else {
            other_code.extend(Uses::of_other_code(code).map(|uses| (page.line_at(at), uses)));
        }
    }
    found
}

/// `default` is the engine of a block that names none.
pub fn find(page: &Page, config: &Config, default: Dialect) -> Vec<Example> {
    let reader = Reader { page, elements: &elements::find(&page.text, page.form) };
    let found = blocks(&reader, default);
    let usual = products::of_folder(&page.path).unwrap_or(Product::Ours(default));
    let linked = products::linked_by_tables(found.iter().map(Found::evidence).collect(), usual);
    let spoken_of =
        Vec::from_iter(Product::all_in(&page.text).chain(linked.iter().flatten().copied()));
    let is_undecided = config.engine.is_none() && !spoken_of.contains(&Product::Ours(default));
    let server = spoken_of.iter().find_map(|product| product.dialect()).filter(|_| is_undecided);

    let settle = |(found, product): (Found<'_>, Option<Product>)| {
        let Found::Plain { index, block, mut example, .. } = found else { return None };
        if let Some(product) = product.filter(|product| *product != example.product) {
            let former = std::mem::replace(&mut *example, reader.example(index, &block, product));
            example.other_code = former.other_code;
        }
        let is_assumed = product.or_else(|| product_of_folder(page, example.start)).is_none();
        let obstacle = match example.product.dialect() {
            None => Some("it is for an unsupported database engine, or for several engines".into()),
            Some(Dialect::Sqlite) if is_assumed => server
                .or_else(|| products::suspected_server(&example.script))
                .map(Reason::may_be_for),
            Some(Dialect::Sqlite) => None,
            Some(own) => (!config.programs.contains_key(own.name())).then(|| Reason::unnamed(own)),
        };
        example.obstacle = obstacle.or(example.obstacle);
        Some(*example)
    };
    let mut examples = Vec::from_iter(found.into_iter().zip(linked).filter_map(settle));
    leave_previews(&mut examples);
    examples
}

/// Authors show a statement, and then a session that runs it. A write must not happen twice.
fn leave_previews(examples: &mut [Example]) {
    let code = |example: &Example| example.uses.words.join(" ");
    for index in 1..examples.len() {
        let [.., preview, session] = &mut examples[..=index] else { continue };
        // A statement may also be repeated in order to fail.
        let fails = || {
            session.passages.iter().any(|own| regex!(r"(?im)^(?:\w+ )?error\b").is_match(&own.text))
        };
        if preview.uses.writes
            && preview.passages.is_empty()
            && session.is_session
            && !preview.is_session
            && preview.product == session.product
            && code(session).contains(code(preview).trim_end_matches(';'))
            && !fails()
        {
            preview.obstacle =
                Some("the session below repeats its SQL, which would then run twice".into());
            preview.uses = Uses::default();
        }
    }
}
