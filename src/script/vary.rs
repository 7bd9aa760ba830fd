//! Parses a race with `.vary` once for each combination of values.

use super::kind::Kind;
use super::lex::{self, Token};
use super::parser::Parser;
use super::split::{PieceKind, newlines, split};
use super::{Action, Sections, commands};
use crate::problem::{Place, Problem, suggest};
use crate::transcript::Bindings;

/// More variants than this could not be compared on a page.
const MOST_VARIANTS: usize = 64;

impl Parser<'_> {
    pub fn variants(&mut self, text: &str, fence: &Place) -> Vec<(Bindings, Sections)> {
        let problems_before = self.problems.len();
        let variants = self.bindings(text, fence);
        self.check_placeholders(text, &variants[0], fence);
        if self.problems.len() > problems_before {
            return Vec::new();
        }
        let parse = |bindings: Bindings| {
            let sections = self.sections(&substitute(text, &bindings), Kind::Race, fence);
            (bindings, sections)
        };
        variants.into_iter().map(parse).collect()
    }

    /// Returns at least one variant: a race without `.vary` has one, with no bindings.
    fn bindings(&mut self, text: &str, fence: &Place) -> Vec<Bindings> {
        let mut variants = vec![Bindings::new()];
        for piece in split(self.engine.dialect, text, false)
            .pieces
            .iter()
            .filter(|piece| piece.kind == PieceKind::Command)
        {
            let Ok(Action::Vary(name, values)) =
                commands::parse(piece.text, self.context.vocabulary)
            else {
                continue;
            };
            let mistake = if variants[0].iter().any(|(known, _)| *known == name) {
                format!("`{name}` has more than one `.vary`")
            } else if !text.contains(&format!("${{{name}}}")) {
                format!("`{name}` has a `.vary`, but the block never uses `${{{name}}}`")
            } else if values.iter().any(|value| value.contains('\n')) {
                "a value of `.vary` cannot hold a line break".into()
            } else if variants.len() * values.len() > MOST_VARIANTS {
                format!("a race cannot have more than {MOST_VARIANTS} variants")
            } else {
                let extend = |bindings: &Bindings| {
                    let with = |value: &String| {
                        [bindings.as_slice(), &[(name.clone(), value.clone())]].concat()
                    };
                    values.iter().map(with).collect::<Vec<_>>()
                };
                variants = variants.iter().flat_map(extend).collect();
                continue;
            };
            self.problems
                .push(Problem::new(&Place::in_chapter(fence.line + 1 + piece.line), mistake));
        }
        variants
    }

    /// A misspelt `${name}` is an error. Inside a string it may be data, unless it is a near miss.
    fn check_placeholders(&mut self, text: &str, bindings: &Bindings, fence: &Place) {
        let names = || bindings.iter().map(|(name, _)| name.as_str());
        for (at, token, own) in
            lex::tokens(text).filter(|(_, token, _)| matches!(token, Token::Word | Token::Quoted))
        {
            for start in own.match_indices('$').map(|(inside, _)| at + inside) {
                let Some((name, _)) =
                    text[start..].strip_prefix("${").and_then(|rest| rest.split_once('}'))
                else {
                    continue;
                };
                let is_suspect = token == Token::Word
                    || names().any(|known| strsim::damerau_levenshtein(known, name) == 1);
                if is_suspect && !names().any(|known| known == name) {
                    let place = Place::in_chapter(fence.line + 1 + newlines(&text[..start]));
                    let help = if bindings.is_empty() {
                        format!("add `.vary {name} VALUE VALUE…`")
                    } else {
                        suggest(name, names())
                    };
                    let problem =
                        Problem::new(&place, format!("no `.vary` gives `{name}` a value"));
                    self.problems.push(problem.focus(format!("${{{name}}}")).help(help));
                }
            }
        }
    }
}

/// Substitutes in one pass, so that a value which looks like a placeholder stays as it is.
fn substitute(text: &str, bindings: &Bindings) -> String {
    let mut parts = text.split("${");
    let mut substituted = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let bound = bindings
            .iter()
            .find_map(|(name, value)| Some([value, part.strip_prefix(name)?.strip_prefix('}')?]));
        substituted.extend(bound.unwrap_or(["${", part]));
    }
    substituted
}
