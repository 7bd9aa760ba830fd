//! Recovers the queries in prose from a preprocessor that has written the chapter's Markdown anew,
//! as mdbook-i18n-helpers does. That escapes punctuation, and may spell emphasis with other marks.

use super::{Scan, scan};
use crate::script::Found;
use crate::script::lex;

/// Keeps only the part of a query that rewriting the Markdown cannot change.
fn skeleton(query: &str) -> String {
    let plain = [("&lt;", "<"), ("&gt;", ">"), ("&amp;", "&")]
        .iter()
        .fold(query.to_owned(), |text, (entity, mark)| text.replace(entity, mark));
    plain.replace(|c: char| c.is_whitespace() || "\\*_".contains(c), "")
}

/// `authors_text` gives the chapter's file. A query that is not there has come from an included
/// file or a translator, and loses only the backslashes that SQL cannot mean.
pub fn restore_queries(rewritten: &mut Scan, authors_text: impl FnOnce() -> String) {
    fn queries(scan: &mut Scan) -> Vec<&mut String> {
        scan.sites
            .iter_mut()
            .filter_map(|site| match &mut site.found {
                Some(Found::Query(text, _)) => Some(text),
                _ => None,
            })
            .collect()
    }
    let mut suspects = queries(rewritten);
    suspects.retain(|query| query.contains(['\\', '_', '&']));
    if suspects.is_empty() {
        return;
    }
    let mut original = scan(&authors_text(), |_, _| false);
    let originals = queries(&mut original);
    for query in suspects.into_iter().filter(|query| !originals.contains(query)) {
        let wanted = skeleton(query);
        let mut alike: Vec<_> = originals.iter().filter(|own| skeleton(own) == wanted).collect();
        alike.sort();
        alike.dedup();
        alike.sort_by_key(|own| own.replace('\\', "") != query.replace('\\', ""));
        *query = match alike[..] {
            [own, ..] if alike.len() == 1 || own.replace('\\', "") == query.replace('\\', "") => {
                (**own).clone()
            }
            _ => lex::tokens(query).map(|(.., own)| own).filter(|own| *own != "\\").collect(),
        };
    }
}
