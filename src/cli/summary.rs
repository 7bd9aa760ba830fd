//! Prints all of a run's reports, and says once what to do about them.

use std::collections::HashSet;
use std::io::IsTerminal;

use anstream::ColorChoice;
use anstyle::{AnsiColor, Style};
use anyhow::Result;

use super::Exit;
use crate::book::Processed;
use crate::chapter::report::{Report, Severity};

/// Left to itself, `anstream` would colour CI logs as well as terminals.
pub fn choose_colour() {
    if !std::io::stderr().is_terminal() && std::env::var_os("CLICOLOR_FORCE").is_none() {
        ColorChoice::Never.write_global();
    }
}

pub fn error(message: &str) {
    const RED: Style = AnsiColor::BrightRed.on_default().bold();
    anstream::eprintln!("{RED}error{RED:#}: {message}");
}

pub fn done(message: &str) {
    const GREEN: Style = AnsiColor::Green.on_default().bold();
    anstream::eprintln!("{GREEN}ok{GREEN:#}: {message}");
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn extent(processed: &[Processed], noun: &str) -> String {
    let counts = || processed.iter().map(|chapter| chapter.item_count).filter(|count| *count > 0);
    format!("{} in {}", counted(counts().sum(), "output"), counted(counts().count(), noun))
}

/// A fault in one of the book's databases comes up in every chapter that uses it, but is told once.
fn reports(processed: &[Processed]) -> impl Iterator<Item = &Report> {
    let mut told = HashSet::new();
    let all = processed.iter().flat_map(|chapter| &chapter.reports);
    all.filter(move |report| {
        report.problem.place.file.is_none()
            || told.insert((&report.excerpt.path, report.excerpt.line, &report.problem.title))
    })
}

pub fn conclude(processed: &[Processed], how_to_accept: &str) -> Result<()> {
    reports(processed).for_each(Report::print);
    if reports(processed).any(|report| report.finding.is_mended_by_bless()) {
        anstream::eprintln!("{how_to_accept}");
    }
    fail_on_errors(processed, "")
}

/// Prints only the errors if there are any, since `bless` will then record no change.
pub fn conclude_recording(processed: &[Processed], noun: &str) -> Result<()> {
    let has_failed = reports(processed).any(|report| report.severity == Severity::Error);
    reports(processed)
        .filter(|report| !has_failed || report.severity == Severity::Error)
        .for_each(Report::print);
    fail_on_errors(processed, &format!(", so no {noun} was changed"))
}

fn fail_on_errors(processed: &[Processed], consequence: &str) -> Result<()> {
    match reports(processed).filter(|report| report.severity == Severity::Error).count() {
        0 => Ok(()),
        errors => {
            error(&format!("mdbook-sqlite found {}{consequence}", counted(errors, "problem")));
            Err(Exit::Reported.into())
        }
    }
}
