//! Finds `{{#sql …}}` and `{{#sqlite-version}}` in prose, and any `{{#include}}` that mdBook left.

use super::{Outline, Scan, Site, holds, last_line};
use crate::problem::{Place, Problem};
use crate::script::lex::{self, Token};
use crate::script::{Found, Kind};

const VERSION: &str = "sqlite-version";
const UNEXPANDED: &str =
    "this `{{#include}}` was not expanded, so any block in its file would not run";
const HOW_TO_EXPAND: &str =
    "check that the file exists, and that `[preprocessor.sqlite]` has `after = [\"links\"]`";

pub fn find(outline: &Outline<'_>, is_escaped: &dyn Fn(usize, &str) -> bool, scan: &mut Scan) {
    let text = outline.text;
    let mut taken_until = 0;
    for (start, _) in text.match_indices("{{") {
        let inside = text[start..].trim_start_matches('{').trim_start_matches([' ', '\t']);
        let Some(named) = inside.strip_prefix('#').filter(|_| start >= taken_until) else {
            continue;
        };
        let (name, rest) = named.split_at(
            named
                .find(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '-' | '_'))
                .unwrap_or(named.len()),
        );
        let head = &text[start..text.len() - rest.len()];
        let place = Place::in_chapter(outline.lines.line_at(start));
        let before = last_line(&text[..start]);
        let is_live = match outline.code_block_at(start) {
            // In one of our blocks an include matters too, unless it is in a string or a comment.
            Some(block) => {
                name == "include"
                    && block.info.as_deref().and_then(Kind::recognise).is_some()
                    && !before.contains(['\'', '"', '#'])
                    && !before.contains("--")
            }
            None => !holds(&outline.code_spans, start) && !holds(&outline.comments, start),
        };
        let name = name.to_ascii_lowercase();
        let meant = directive_meant_by(&name);
        if !is_live
            || (meant.is_none() && name != "include")
            || is_escaped(place.line, &text[start..])
        {
            continue;
        }
        let problem = |title: &str| Problem::new(&place, title).focus(head);
        let Some(ours) = meant else {
            scan.unexpanded.push(problem(UNEXPANDED).help(HOW_TO_EXPAND));
            continue;
        };
        match closing(rest) {
            _ if ours != name => {
                let help = format!("did you mean `{{{{#{ours}`?");
                scan.problems.push(problem("unknown directive").help(help));
            }
            None => {
                let help =
                    "close any open quotes, and end the directive with `}}` in the same paragraph";
                scan.problems.push(problem("this directive is never closed").help(help));
            }
            Some(length) if ours == VERSION && !rest[..length].trim().is_empty() => {
                scan.problems.push(problem("`{{#sqlite-version}}` takes no arguments"));
            }
            Some(length) => {
                taken_until = text.len() - rest.len() + length + "}}".len();
                let sql = || query(&rest[..length], before, holds(&outline.tables, start));
                let found = (ours != VERSION).then(|| Found::Query(sql(), place.line));
                scan.sites.push(Site { range: start..taken_until, found });
            }
        }
    }
}

fn directive_meant_by(name: &str) -> Option<&'static str> {
    let is_near = |ours, slips| strsim::damerau_levenshtein(name, ours) <= slips;
    if is_near("sql", 1) || name == "sqlite" {
        Some("sql")
    } else {
        (is_near(VERSION, 2) || name == "sql-version").then_some(VERSION)
    }
}

/// Finds the first `}}` outside SQL's quotes, if that is within the paragraph.
fn closing(rest: &str) -> Option<usize> {
    let ends_paragraph = |line: &str| {
        let line = line.trim_start_matches([' ', '\t', '>']);
        line.trim().is_empty() || line.starts_with("```") || line.starts_with("~~~")
    };
    let crosses = |at: usize, own: &str| {
        own.match_indices('\n').any(|(inside, _)| {
            ends_paragraph(rest[at + inside + 1..].lines().next().unwrap_or_default())
        })
    };
    let mut tokens = lex::tokens(rest)
        .take_while(|(at, token, own)| *token != Token::Unclosed && !crosses(*at, own));
    tokens.find_map(|(at, token, own)| match token {
        Token::Mark => rest[at..].starts_with("}}").then_some(at),
        Token::Comment => own.find("}}").map(|inside| at + inside),
        _ => None,
    })
}

/// Removes Markdown's own marks from a query: a quote's `>` on later lines, and `\|` in a table.
fn query(raw: &str, before: &str, is_in_table: bool) -> String {
    let depth = before.chars().take_while(|c| !c.is_alphabetic()).filter(|c| *c == '>').count();
    let unquote = |line| {
        (0..depth).fold(line, |line: &str, _| line.trim_start().strip_prefix('>').unwrap_or(line))
    };
    let mut lines = raw.lines();
    let query = lines.next().into_iter().chain(lines.map(unquote)).collect::<Vec<_>>().join("\n");
    if is_in_table { query.replace("\\|", "|") } else { query }
}
