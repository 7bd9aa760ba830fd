//! Draws what a race did to the disk, and what a crash after each operation can leave.

use std::collections::BTreeSet;

use maud::{Markup, html};

use super::Html;
use super::crashes::mark;
use crate::render::aftermaths::Aftermaths;
use crate::render::words::fill;
use crate::render::{escape, listing};
use crate::transcript::{Crashes, DiskOperation, DiskRow, Fate};

/// A longer log shows only its start and its end.
const MOST_ROWS: usize = 80;
/// With more files than this, the files get no columns of their own on any screen.
const MOST_FILES: usize = 4;

impl Html<'_> {
    pub(super) fn disk(self, aftermaths: &Aftermaths<'_>) -> Markup {
        let crashes = aftermaths.crashes;
        let files = crashes
            .rows
            .iter()
            .map(|row| row.operations.file.as_str())
            .filter(|file| !file.is_empty());
        let files = Some(files.collect::<BTreeSet<_>>())
            .filter(|files| files.len() <= MOST_FILES)
            .unwrap_or_default();
        let width = files.len().max(1);
        let left_out = MOST_ROWS / 2..crashes.rows.len().saturating_sub(MOST_ROWS / 2);
        html! {
            table.sqlite-disk.sqlite-by-file[!files.is_empty()] {
                caption { (self.words.on_disk) }
                thead { tr {
                    td {}
                    @for file in &files { th.sqlite-file scope="col" { samp { (escape::line(file)) } } }
                    @if files.is_empty() { td {} }
                    th.sqlite-leaves scope="col" { (self.words.leaves(crashes.disaster)) }
                } }
                tbody {
                    @for (index, row) in crashes.rows.iter().enumerate() {
                        @if !left_out.contains(&index) {
                            @if index == 1 || (index > 1 && row.step != crashes.rows[index - 1].step) {
                                tr { th.sqlite-doer scope="rowgroup" colspan=(width + 2) { (self.step_heading(crashes, row)) } }
                            }
                            (self.disk_row(aftermaths, index, &files))
                        } @else if index == left_out.start {
                            tr { td.sqlite-note colspan=(width + 2) { (fill(self.words.rows_left_out, &[&left_out.len()])) } }
                        }
                    }
                }
            }
        }
    }

    fn step_heading(self, crashes: &Crashes, row: &DiskRow) -> Markup {
        let Some(step) = row.step.map(|step| &crashes.run.steps[step]) else {
            return html! { (self.words.closing) };
        };
        html! {
            b { (escape::line(crashes.run.label(step.actor).unwrap_or_default())) }
            @if self.shows_source { " " samp { (escape::line(listing::reminder(&step.source))) } }
        }
    }

    fn disk_row(self, aftermaths: &Aftermaths<'_>, index: usize, files: &BTreeSet<&str>) -> Markup {
        let operations = &aftermaths.crashes.rows[index].operations;
        let kind = html! {
            span.sqlite-deed.sqlite-synced[matches!(operations.kind, DiskOperation::Sync | DiskOperation::SyncFolder)]
                .sqlite-returned[operations.kind == DiskOperation::Commit] {
                (self.words.operations(operations))
                @if !operations.file.is_empty() { " " samp.sqlite-file { (escape::line(&operations.file)) } }
            }
        };
        let leaves = aftermaths.at_row(index);
        html! {
            tr {
                th.sqlite-note scope="row" { (index) }
                @if files.contains(operations.file.as_str()) { @for file in files { td { @if *file == operations.file { (kind) } } } }
                @else { td colspan=(files.len().max(1)) { (kind) } }
                td.sqlite-leaves {
                    @for alike in leaves.chunk_by(|one, other| one.share.fate == other.share.fate) {
                        @let fate = alike[0].share.fate;
                        span.sqlite-leaf {
                            @for aftermath in alike { (mark(aftermath)) }
                            @if fate != Fate::Intact { (self.words.fate(fate)) }
                        } " "
                    }
                }
            }
        }
    }
}
