//! Prints what `adopt` found: the counts first, and then each block that needs the author.

use std::cmp::Reverse;
use std::collections::HashMap;

use crate::adopt::{Contrast, Detail, Note, Reason, Remark, Stale};
use crate::chapter::report::shown_path;
use crate::cli::summary::counted;
use crate::mdbook::project::{MANIFEST, Project};
use crate::render::escape;

pub fn print(notes: &[Note], converted: usize, has_written: bool, stale: Stale) {
    let mut kinds = Vec::<(usize, &Reason)>::new();
    for note in notes {
        let Remark::Left(reason) = &note.remark else { continue };
        match kinds.iter_mut().find(|(_, known)| known.kind == reason.kind) {
            Some((count, _)) => *count += 1,
            None => kinds.push((1, reason)),
        }
    }
    kinds.sort_by_key(|(count, _)| Reverse(*count));
    let wrong = notes.iter().filter(|note| matches!(note.remark, Remark::Wrong(..))).count();
    let mut lines = vec![format!(
        "{} {}, found {}, and left {} in doubt",
        if has_written { "converted" } else { "would convert" },
        counted(converted, "block"),
        counted(wrong, "wrong output"),
        kinds.iter().map(|(count, _)| count).sum::<usize>()
    )];
    for (count, Reason { kind, help, .. }) in kinds {
        lines.push(format!("{count:>5}  {kind}"));
        lines.extend(help.iter().map(|help| format!("       help: {help}")));
    }
    let lacks_settings = |note: &Note| {
        matches!(&note.remark, Remark::Left(Reason { help: Some(help), .. }) if help.contains(MANIFEST))
            && !Project::root_of(&note.path).join(MANIFEST).is_file()
    };
    if notes.iter().any(lacks_settings) {
        lines.push(format!(
            "help: these files have no {MANIFEST}; create one in a folder above them"
        ));
    }
    if wrong > 0 && stale == Stale::Keep {
        lines.push("help: `--replace` converts the blocks with wrong output too".into());
    }
    lines.extend((!notes.is_empty()).then(String::new));
    lines.extend(listed(notes));
    anstream::eprintln!("{}", escape::for_log(&escape::lines(lines.join("\n"))));
}

/// Wrong output comes first. The blocks of a file that stay for the same reason share a line.
fn listed(notes: &[Note]) -> Vec<String> {
    let (mut wrong, mut lead_ins, mut left) =
        (Vec::new(), Vec::new(), Vec::<(String, Vec<String>)>::new());
    let mut positions = HashMap::new();
    for Note { path, line, remark } in notes {
        let place = format!("{}:{line}", shown_path(path));
        match remark {
            Remark::Wrong(dialect, contrast) => {
                wrong.push(format!(
                    "wrong: {place}: the pasted output is not what {} gives",
                    dialect.product()
                ));
                wrong.extend(contrasted(contrast));
            }
            Remark::LeadIn => lead_ins.push(format!(
                "reword: {place}: this text introduces output that will appear \
                    above it once the block is converted"
            )),
            Remark::Left(Reason { kind, detail, .. }) => {
                let position = *positions.entry((path, kind, detail)).or_insert(left.len());
                let detail = detail.as_ref().map(|detail| match detail {
                    Detail::Text(text) => format!(": {}", shortened(text)),
                    Detail::Line(file, line) if file == path => format!(": line {line}"),
                    Detail::Line(file, line) => format!(": {}:{line}", shown_path(file)),
                });
                match left.get_mut(position) {
                    Some((_, others)) => others.push(line.to_string()),
                    None => left.push((
                        format!("left: {place}: {kind}{}", detail.unwrap_or_default()),
                        Vec::new(),
                    )),
                }
            }
        }
    }
    let left = left.into_iter().map(|(first, others)| match others.len() {
        0 => first,
        1 => format!("{first} (also line {})", others[0]),
        _ => format!("{first} (also lines {})", others.join(", ")),
    });
    wrong.into_iter().chain(lead_ins).chain(left).collect()
}

fn shortened(text: &str) -> String {
    const LONGEST: usize = 160;
    escape::line(escape::shortened(text, LONGEST))
}

fn contrasted(Contrast { columns, pasted, real, .. }: &Contrast) -> Vec<String> {
    const MOST_ROWS: usize = 5;
    let sides = [("columns:", columns.as_slice()), ("pasted:", pasted), ("real:", real)];
    let side = |(label, rows): (&'static str, &[String])| {
        let more = rows.len().checked_sub(MOST_ROWS).filter(|more| *more > 0);
        let more = more.map(|more| format!("… and {}", counted(more, "more row")));
        let labels = [label].into_iter().chain(std::iter::repeat(""));
        let rows = rows.iter().take(MOST_ROWS).map(|row| shortened(row)).chain(more);
        Vec::from_iter(labels.zip(rows).map(|(label, row)| format!("  {label:8} {row}")))
    };
    sides.into_iter().flat_map(side).collect()
}
