//! Decides whether one example can be converted, and what is to be said of it.

use std::ops::Range;
use std::path::Path;

use anyhow::Result;

use super::examples::{Example, Role};
use super::pasted::Pasted;
use super::{Remark, Verdict};
use crate::book::project::Project;
use crate::render::text;
use crate::script::lex;
use crate::transcript::Run;

impl Example {
    fn text_of(&self, roles: &[Role]) -> String {
        self.lines
            .iter()
            .filter(|line| roles.contains(&line.role))
            .flat_map(|line| [&line.text, "\n"])
            .collect()
    }

    fn words(&self) -> Vec<String> {
        lex::significant(&self.text_of(&[Role::Script])).map(str::to_lowercase).collect()
    }

    /// The names that follow any of these words.
    fn names_after(&self, leaders: &[&str]) -> Vec<String> {
        self.words()
            .windows(2)
            .filter(|pair| {
                leaders.contains(&pair[0].as_str())
                    && !["(", "if", "set"].contains(&pair[1].as_str())
            })
            .map(|pair| pair[1].clone())
            .collect()
    }

    pub(super) fn writes(&self) -> bool {
        let script = self.text_of(&[Role::Script]);
        crate::script::statements(&script).any(|range| !lex::only_reads(&script[range]))
    }

    pub(super) fn left(&self, reason: &str) -> Verdict {
        Verdict { remarks: vec![(self.line, Remark::Left(reason.into()))], edits: None }
    }

    pub(super) fn edits(
        &self,
        info: &str,
        drops_comments: bool,
        drops_output: bool,
    ) -> Vec<(Range<usize>, String)> {
        let lines = self.lines.iter().map(|line| match line.role {
            Role::Script => (line.content.clone(), line.text.clone()),
            Role::Comment if !drops_comments => (line.content.clone(), line.text.clone()),
            _ => (line.whole.clone(), String::new()),
        });
        let output = self
            .output
            .iter()
            .filter(|_| drops_output)
            .map(|output| (output.range.clone(), String::new()));
        lines.chain(output).chain([(self.info.clone(), info.into())]).collect()
    }

    /// Why its text is no example to run, if it is not.
    fn doubt(&self, skipped: &[&Self]) -> Option<String> {
        let words = self.words();
        let has_parameter = words
            .iter()
            .any(|word| ["?", ":", "@"].contains(&word.as_str()) || word.starts_with('$'))
            && !self.text_of(&[Role::Script]).lines().any(|line| line.starts_with('.'));
        let tables = self.names_after(&["from", "join", "into", "update", "table"]);
        // A fragment with a gap in it was never meant to have run.
        let is_needed = |earlier: &&&Self| {
            earlier.writes()
                && !earlier.text_of(&[Role::Script]).contains("...")
                && !earlier.words().contains(&"?".into())
                && earlier
                    .names_after(&["into", "update", "table", "exists", "delete", "from"])
                    .iter()
                    .any(|name| tables.contains(name))
        };
        if has_parameter {
            return Some("it has a parameter with no value".into());
        }
        skipped.iter().rfind(is_needed).map(|earlier| {
            format!("it may depend on the block at line {}, which stays", earlier.line)
        })
    }

    pub(super) fn judge(
        &self,
        path: &Path,
        runs: Result<&[Run], String>,
        skipped: Vec<&Self>,
    ) -> Result<Verdict> {
        let (runs, trace) = match runs.map(|runs| (runs, runs.first().and_then(Run::trace))) {
            Ok((runs, Some(trace))) => (runs, trace),
            Ok(_) => return Ok(self.left("it cannot run")),
            Err(reason) => return Ok(self.left(&reason)),
        };
        let within = self.text_of(&[Role::Output]);
        let after = self.output.as_ref().filter(|_| within.trim().is_empty());
        let text = after.map_or(Ok(within), |after| {
            Project::expanded(path, &after.text).map(|chapter| chapter.content)
        })?;
        let (pasted, has_results) =
            (Pasted::read(&text), trace.steps.iter().any(|step| !step.output.is_empty()));
        let agrees = pasted.agrees_with(trace);
        // A table after an INSERT, or after some prose, may be there for another reason.
        let is_unrelated = !agrees && pasted.errors.is_empty() && after.is_some() && !has_results;
        let is_shown = !text.trim().is_empty() && !is_unrelated;
        let is_confirmed = is_shown && agrees;
        let is_wrong = is_shown && !agrees;

        let unexplained = trace.errors().find(|(_, error)| {
            let is_pasted = pasted.errors.iter().any(|line| line.contains(&error.message));
            !error.code.can_be_declared()
                || error.code.is_limit()
                || !is_pasted
                    && (is_shown && !pasted.has_errors_of(trace)
                        || !error.code.is_declared_by("SQLITE_CONSTRAINT"))
        });
        let varies = self.words().iter().any(|word| {
            ["random", "randomblob", "'now'", "sqlite_version"].contains(&word.as_str())
                || word.starts_with("current_")
        });
        let reason = unexplained
            .map(|(_, error)| format!("it fails: {}", error.message))
            .or_else(|| self.doubt(&skipped).filter(|_| !is_confirmed))
            .or_else(|| {
                [
                    (pasted.is_abridged, "its output is abridged"),
                    (varies, "its output depends on the time, on chance or on the version"),
                    (
                        after.is_some_and(|after| after.lead_in.is_some())
                            && !pasted.is_tabular
                            && pasted.errors.is_empty(),
                        "what follows it may not be its output",
                    ),
                ]
                .into_iter()
                .find_map(|(holds, reason)| (is_wrong && holds).then(|| reason.into()))
            });
        if let Some(reason) = reason {
            return Ok(self.left(&reason));
        }

        let comments = self.text_of(&[Role::Comment]).replace("--", " ");
        let comments_are_output = !is_shown
            && has_results
            && !comments.is_empty()
            && Pasted::read(&comments).agrees_with(trace);
        let mut codes: Vec<_> = trace.errors().map(|(_, error)| error.code.name()).collect();
        codes.sort_unstable();
        codes.dedup();
        let info = if codes.is_empty() {
            "sql-run".into()
        } else {
            format!("sql-run error={}", codes.join("|"))
        };
        let wrong = is_wrong.then(|| {
            (
                after.map_or(self.line, |after| after.line),
                Remark::Wrong { pasted: text, real: text::terminal(runs) },
            )
        });
        let lead_in = after
            .and_then(|after| after.lead_in)
            .filter(|_| is_shown)
            .map(|line| (line, Remark::LeadIn));
        Ok(Verdict {
            remarks: lead_in.into_iter().chain(wrong).collect(),
            edits: Some(self.edits(&info, comments_are_output, is_shown && after.is_some())),
        })
    }
}
