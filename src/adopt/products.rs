//! Works out which database each example was written for, so that none changes engine.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use regex::{Regex, regex};

use super::tables::Uses;
use crate::script::lex;
use crate::transcript::Dialect;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Product {
    Ours(Dialect),
    /// We cannot run this product, or the example is for several.
    Other,
}

const SQLITE: Product = Product::Ours(Dialect::Sqlite);
const POSTGRES: Product = Product::Ours(Dialect::Postgres);
const MYSQL: Product = Product::Ours(Dialect::Mysql);

fn name_pattern() -> &'static Regex {
    regex!(
        r"(?i-u)\b(?:(sqlite3?)|(postgres(?:ql)?|psql|(?:pl)?pgsql)|(mysql)|mariadb|sql ?server|mssql|t-?sql|oracle|pl/?sql|duckdb|snowflake|bigquery|redshift|clickhouse|db2|cockroachdb|trino)\b"
    )
}

impl Product {
    pub fn dialect(self) -> Option<Dialect> {
        match self {
            Self::Ours(dialect) => Some(dialect),
            Self::Other => None,
        }
    }

    pub fn all_in(text: &str) -> impl Iterator<Item = Self> {
        name_pattern().captures_iter(text).map(|found| {
            let mut ours = (1..).zip([SQLITE, POSTGRES, MYSQL]);
            ours.find(|(group, _)| found.get(*group).is_some()).map_or(Self::Other, |(_, own)| own)
        })
    }

    /// Reads a label that does no more than name products, as "In MySQL 8:" does.
    fn all_in_label(label: &str) -> Vec<Self> {
        let filler = regex!(r"(?i)^(?:[\W\d_]|\b(?:in|on|for|with|using|and|or|only)\b)*$");
        let is_label = label.len() < 80 && filler.is_match(&name_pattern().replace_all(label, " "));
        if is_label { Self::all_in(label).collect() } else { Vec::new() }
    }

    /// Recognises the commands of a client, and its output below a statement.
    pub fn of_traces(code: &str) -> Option<Self> {
        let commands = [
            (SQLITE, regex!(r"(?m)^\.[a-z]{2,}\b")),
            (POSTGRES, regex!(r"(?m)^(?:> )?\\[a-z]")),
            (MYSQL, regex!(r"(?m)\\G;?\s*$|^(?i:delimiter) ")),
        ];
        let found = commands.into_iter().find(|(_, pattern)| pattern.is_match(code));
        found.map(|(product, _)| product).or_else(|| Self::of_replies(code))
    }

    /// Recognises what only one client prints.
    pub fn of_replies(text: &str) -> Option<Self> {
        let replies = [
            (POSTGRES, regex!(r"(?m)^\s*\(\d+ rows?\)\s*$|^-\[ RECORD |^ERROR:  ")),
            (MYSQL, regex!(r"(?m)^Query OK, |^\d+ rows? in set|^Empty set|^ERROR \d+ \(")),
        ];
        replies.into_iter().find(|(_, pattern)| pattern.is_match(text)).map(|(product, _)| product)
    }
}

/// Returns the server whose own syntax a script seems to use. SQLite would accept some of it.
pub fn suspected_server(script: &str) -> Option<Dialect> {
    let words = Vec::from_iter(lex::significant(script));
    let has = |list| words.iter().any(|word| lex::is_in(word, list));
    let is_serial = |pair: &[&str]| {
        lex::is_in(pair[1], "serial bigserial")
            && pair[0].contains(char::is_alphabetic)
            && !lex::is_in(pair[0], "select by where and or on set distinct")
    };
    if has("auto_increment innodb") {
        Some(Dialect::Mysql)
    } else {
        (has("ilike timestamptz plpgsql $$")
            || words.windows(2).any(|pair| pair == [":", ":"] || is_serial(pair) && has("create")))
        .then_some(Dialect::Postgres)
    }
}

/// What a page says of the products that its blocks are for.
pub struct Labels<'a> {
    text: &'a str,
    tabs: Vec<(Range<usize>, Vec<Product>)>,
    default: Product,
}

impl<'a> Labels<'a> {
    pub fn new(text: &'a str, default: Dialect) -> Self {
        let opening = regex!(
            r#"(?m)^([ \t>]*)===[+!]* +"(.*)"|<TabItem\b([^>]*)>|\{\{\s*#tab\s+name="([^"]*)""#
        );
        let tab = |found: regex::Captures<'_>| {
            let (start, label) = (found.get(0)?.end(), found.iter().flatten().last()?.as_str());
            let length = match found.get(1) {
                // A tab of MkDocs holds the lines that are indented further.
                Some(margin) => {
                    let is_inside = |line: &&str| {
                        let own = line.trim_start_matches([' ', '\t', '>']);
                        own.trim().is_empty() || line.len() - own.len() > margin.len()
                    };
                    text[start..].split_inclusive('\n').take_while(is_inside).map(str::len).sum()
                }
                None => regex!(r"</TabItem>|#endtab\b").find(&text[start..])?.start(),
            };
            Some((start..start + length, Vec::from_iter(Product::all_in(label))))
        };
        let tabs = opening.captures_iter(text).filter_map(tab).filter(|(_, own)| !own.is_empty());
        Self { text, tabs: tabs.collect(), default: Product::Ours(default) }
    }

    /// Looks at the comments of the block at this offset, its title, the line above, and its tab.
    pub fn product_of(&self, at: usize, info: &str, code: &str) -> Option<Product> {
        let comments = code.lines().filter_map(|line| line.trim().strip_prefix("--"));
        let mut in_comments =
            Vec::from_iter(comments.filter_map(|own| self.pick(&Product::all_in_label(own))));
        in_comments.dedup();
        if in_comments.len() > 1 {
            return Some(Product::Other);
        }
        let title = regex!(r#"title="([^"]*)""#).captures(info);
        let mut above = self.text[..at].lines().rev().map(super::elements::without_marks);
        let above = above.find(|line| !line.trim().is_empty() && !line.contains("sql-run"));
        let tab = self.tabs.iter().rfind(|(range, _)| range.contains(&at));
        (in_comments.pop())
            .or_else(|| self.pick(&Product::all_in_label(&title?[1])))
            .or_else(|| self.pick(&Product::all_in_label(above?)))
            .or_else(|| self.pick(&tab?.1))
    }

    /// Any of the products that share a label can run its block.
    fn pick(&self, products: &[Product]) -> Option<Product> {
        let rank = |product: &Product| (*product != self.default, *product == Product::Other);
        products.iter().copied().min_by_key(rank)
    }
}

/// A folder such as `mysql/` holds pages about that product.
pub fn of_folder(file: &Path) -> Option<Product> {
    let name = file.parent()?.file_name()?.to_str()?;
    let is_name = name_pattern().find(name).is_some_and(|found| found.len() == name.len());
    Product::all_in(name).next().filter(|_| is_name)
}

/// Gives a product to each block that has none, if it shares a table with a block that has.
pub fn linked_by_tables(
    mut blocks: Vec<(Option<Product>, &Uses)>,
    default: Product,
) -> Vec<Option<Product>> {
    let mut creators = HashMap::<&String, Vec<usize>>::new();
    let mut needs = Vec::new();
    for (index, (_, uses)) in blocks.iter().enumerate() {
        let words = uses.words.iter().filter(|word| !uses.created.contains(word));
        let mut found = Vec::from_iter(words.filter_map(|word| creators.get(word).cloned()));
        found.sort();
        found.dedup();
        needs.extend(found.into_iter().map(|creators| (index, creators)));
        uses.created.iter().for_each(|table| creators.entry(table).or_default().push(index));
    }
    // Where products compete for a set-up, the default one gets it.
    for is_default_turn in [true, false] {
        for (user, creators) in needs.iter().rev() {
            let product = blocks[*user].0.filter(|own| (*own == default) == is_default_turn);
            if product.is_some()
                && creators.iter().all(|creator| blocks[*creator].0 != product)
                && let Some(&creator) = creators.iter().rfind(|own| blocks[**own].0.is_none())
            {
                blocks[creator].0 = product;
            }
        }
    }
    for (user, creators) in &needs {
        let products = Vec::from_iter(creators.iter().map(|creator| blocks[*creator].0));
        let rank = |own: &Option<Product>| {
            (own.is_none(), *own == Some(default), *own != Some(Product::Other))
        };
        blocks[*user].0 = blocks[*user].0.or(products.into_iter().max_by_key(rank).flatten());
    }
    blocks.into_iter().map(|(product, _)| product).collect()
}
