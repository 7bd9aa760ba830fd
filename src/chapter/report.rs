//! Prints diagnostics in the manner of rustc: file, line, the quoted source, and what to do.

use std::path::Path;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use super::policy::{Finding, Purpose, Response};
use crate::markdown::{Excerpt, Origin};
use crate::problem::{Detail, Problem};
use crate::process::os::{Resolve, with_slashes};
use crate::render::escape;
use crate::settings::Settings;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Note,
}

pub struct Report {
    pub severity: Severity,
    pub finding: Finding,
    pub problem: Problem,
    pub excerpt: Excerpt,
}

pub fn for_terminal(
    purpose: Purpose,
    findings: &[(Finding, Problem)],
    origin: &Origin<'_>,
) -> Vec<Report> {
    let report = |(finding, mut problem): (Finding, Problem)| {
        let severity = match purpose.response(finding) {
            Response::Fail => Severity::Error,
            Response::Record => Severity::Note,
            Response::Notice => {
                problem.detail = None;
                Severity::Note
            }
            Response::Show | Response::Ignore => return None,
        };
        Some(Report { severity, finding, excerpt: origin.excerpt(&problem.place), problem })
    };
    findings.iter().cloned().filter_map(report).collect()
}

pub fn for_page(
    purpose: Purpose,
    findings: &[(Finding, Problem)],
    origin: &Origin<'_>,
) -> Vec<Report> {
    let shown = findings.iter().filter(|(finding, _)| purpose.response(*finding) == Response::Show);
    let report = |(finding, problem): (_, Problem)| Report {
        severity: Severity::Error,
        finding,
        excerpt: origin.excerpt(&problem.place),
        problem,
    };
    shown.cloned().map(report).collect()
}

/// With a wrong setting every result is suspect, so nothing runs if this gives any report.
pub fn of_settings(purpose: Purpose, settings: &Settings) -> Vec<Report> {
    let faults = settings.problems.iter().map(|problem| (Finding::Fault, problem.clone()));
    for_terminal(purpose, &Vec::from_iter(faults), &Origin::new(&settings.source, ""))
}

impl Report {
    /// The text has colour codes, which `anstream` removes where they are not wanted.
    pub fn render(&self) -> String {
        const MOST_QUOTED: usize = 8;
        let Problem { title, focus, detail, help, .. } = &self.problem;
        let level = if self.severity == Severity::Error { Level::ERROR } else { Level::NOTE };
        let path = shown_path(&self.excerpt.path);
        let source = escape::lines(
            self.excerpt.text.lines().take(MOST_QUOTED).collect::<Vec<_>>().join("\n"),
        );
        let focused = focus
            .as_deref()
            .and_then(|focus| source.find(focus).map(|start| start..start + focus.len()));
        let span = focused
            .unwrap_or_else(|| source.len() - source.trim_start().len()..source.trim_end().len());

        let mut group = Group::with_title(level.primary_title(escape::lines(title)));
        group = if source.trim().is_empty() {
            group.element(annotate_snippets::Origin::path(&path).line(self.excerpt.line))
        } else {
            group.element(
                Snippet::source(&source)
                    .path(&path)
                    .line_start(self.excerpt.line)
                    .annotation(AnnotationKind::Primary.span(span)),
            )
        };
        group = group.elements(help.iter().map(|help| Level::HELP.message(escape::lines(&**help))));
        // A fixed width would cut long lines short in a CI log.
        let mut text = Renderer::styled().term_width(400).render(&[group]) + "\n";
        match detail.as_deref() {
            Some(Detail::Diff { recorded, now }) => text += &diff(recorded, now),
            Some(Detail::Script(heading, script)) => {
                text += &format!("{heading}:\n\n{}", escape::lines(script))
            }
            None => {}
        }
        escape::for_log(&text)
    }

    pub fn plain(&self) -> String {
        anstream::adapter::strip_str(&self.render()).to_string()
    }

    pub fn print(&self) {
        // Drift beyond the rows that are shown has no diff, so its help says what changed.
        let tells_change = self.problem.detail.is_some()
            || self.finding == Finding::Drift && self.problem.place.file.is_none();
        if self.severity == Severity::Note && !tells_change {
            let (path, title) = (shown_path(&self.excerpt.path), escape::line(&self.problem.title));
            anstream::eprintln!(
                "{}",
                escape::for_log(&format!("note: {path}:{}: {title}", self.excerpt.line))
            );
        } else {
            anstream::eprintln!("{}", self.render());
        }
        if self.severity == Severity::Error
            && std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true")
        {
            eprintln!("{}", self.github_annotation());
        }
    }

    /// Returns a workflow command, which puts the failure beside its line in a pull request.
    fn github_annotation(&self) -> String {
        let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
        let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
        let workspace = std::env::var_os("GITHUB_WORKSPACE")
            .and_then(|folder| Path::new(&folder).resolved().ok());
        let path = self.excerpt.path.resolved().unwrap_or_else(|_| self.excerpt.path.clone());
        let in_workspace =
            workspace.and_then(|workspace| path.strip_prefix(workspace).ok().map(with_slashes));
        let file = property(&in_workspace.unwrap_or_else(|| shown_path(&path)));
        format!(
            "::error file={file},line={},title={}::{}",
            self.excerpt.line,
            property(&escape::for_log(&escape::line(&self.problem.title))),
            data(self.plain().trim_end())
        )
    }
}

/// Makes a path relative to the working folder if it can, so that editors can follow it.
pub fn shown_path(path: &Path) -> String {
    let here = Path::new(".").resolved().unwrap_or_default();
    let path: std::path::PathBuf = path.strip_prefix(here).unwrap_or(path).components().collect();
    escape::line(with_slashes(&path))
}

fn diff(recorded: &str, now: &str) -> String {
    use anstyle::{AnsiColor, Style};
    let mut text = String::new();
    let diff = similar::TextDiff::from_lines(recorded, now);
    for (index, hunk) in diff.grouped_ops(3).iter().enumerate() {
        text += if index > 0 { "  …\n" } else { "" };
        for change in hunk.iter().flat_map(|operation| diff.iter_changes(operation)) {
            let style = match change.tag() {
                similar::ChangeTag::Delete => AnsiColor::Red.on_default(),
                similar::ChangeTag::Insert => AnsiColor::Green.on_default(),
                similar::ChangeTag::Equal => Style::new(),
            };
            text += &format!(
                "{style}{} {}{style:#}\n",
                change.tag(),
                escape::lines(change.value().trim_end_matches('\n'))
            );
        }
    }
    text
}
