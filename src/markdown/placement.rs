//! A value may stand only where it is text. In a link's address, a tag or a script, no escaping
//! would keep it from being code.

use std::ops::Range;

use pulldown_cmark::{Event, LinkType, Tag};
use regex::regex;

use super::{Outline, Scan, Site, holds};
use crate::problem::{Place, Problem};
use crate::script::Found;

fn is_value(site: &Site) -> bool {
    matches!(site.found, Some(Found::Query(..)))
}

pub fn check(outline: &Outline<'_>, scan: &mut Scan) {
    if !scan.sites.iter().any(is_value) {
        return;
    }
    // Each value becomes a plain word of the same length, so no offset moves.
    let mut text = outline.text.to_owned();
    for site in scan.sites.iter().filter(|site| is_value(site)) {
        text.replace_range(site.range.clone(), &"x".repeat(site.range.len()));
    }
    let prose = prose_in(&text);
    for site in scan.sites.extract_if(.., |site| is_value(site) && !holds(&prose, site.range.start))
    {
        let place = Place::in_chapter(outline.lines.line_at(site.range.start));
        let problem =
            Problem::new(&place, "`{{#sql}}` cannot be used in a URL, an HTML tag or a script");
        scan.problems.push(
            problem
                .focus("{{#sql")
                .help("its value could run as code there; move it into ordinary text"),
        );
    }
}

fn prose_in(text: &str) -> Vec<Range<usize>> {
    let any_tag = regex!(r#"<[a-zA-Z/](?:"[^"]*"|'[^']*'|[^>])*>?"#);
    let code_tag = regex!(r"(?i)^<(/?)(?:script|style)\b");
    let (mut prose, mut in_code, mut autolink_end) = (Vec::new(), false, 0);
    for (event, range) in super::events(text) {
        match event {
            Event::Start(Tag::Link { link_type: LinkType::Autolink | LinkType::Email, .. }) => {
                autolink_end = range.end
            }
            Event::Text(_) if !in_code && range.start >= autolink_end => prose.push(range),
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => {
                let mut start = range.start;
                for tag in any_tag.find_iter(&text[range.clone()]) {
                    prose.extend((!in_code).then_some(start..range.start + tag.start()));
                    in_code = code_tag
                        .captures(tag.as_str())
                        .map_or(in_code, |found| found[1].is_empty());
                    start = range.start + tag.end();
                }
                prose.extend((!in_code).then_some(start..range.end));
            }
            _ => {}
        }
    }
    prose
}
