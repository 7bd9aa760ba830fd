//! Reads `{{#include}}` as mdBook does.

use regex::{Regex, regex};

/// mdBook has the same limit.
pub const DEEPEST_INCLUDE: usize = 10;

/// The groups are the file and the selector. An escaped directive matches with neither.
pub fn include_pattern() -> &'static Regex {
    regex!(r"\\\{\{#.*\}\}|\{\{\s*#include\s+([^\s}:]+):?([^\s}]*)[^}]*\}\}")
}

/// Returns the lines that an include's selector picks, each with its number from 1.
pub fn select<'a>(lines: impl Iterator<Item = &'a str>, selector: &str) -> Vec<(usize, &'a str)> {
    let numbered = (1..).zip(lines);
    let (first, last) = selector.split_once(':').unwrap_or((selector, selector));
    if first.is_empty() || first.parse::<usize>().is_ok() {
        let wanted = first.parse().unwrap_or(1)..=last.parse().unwrap_or(usize::MAX);
        return numbered.filter(|(number, _)| wanted.contains(number)).collect();
    }
    let is_mark = |line: &str, mark: &str| {
        let name = line.split_once(mark).and_then(|(_, rest)| {
            rest.trim_start().split(|c: char| !c.is_alphanumeric() && !"_-".contains(c)).next()
        });
        name == Some(first)
    };
    let inside = numbered
        .skip_while(|(_, line)| !is_mark(line, "ANCHOR:"))
        .take_while(|(_, line)| !is_mark(line, "ANCHOR_END:"));
    inside.filter(|(_, line)| !line.contains("ANCHOR:") && !line.contains("ANCHOR_END:")).collect()
}
