//! Works out what `finally:` can see of each client, and checks the parameters of a whole race.

use std::collections::BTreeSet;

use super::flow::assigned_names;
use super::kind::Kind;
use super::parser::Parser;
use super::{Sections, lex, parameters};
use crate::problem::Problem;

const DONE: &str = ":done";
const COMMITTED: &str = ":committed";

/// A parameter of `finally:` that reports on a client, such as `:A_job` or `:A_done`.
#[derive(Clone)]
pub struct Report {
    pub name: String,
    pub client: usize,
    /// The report is of this parameter of the client's, or else of whether it reached its end.
    pub parameter: Option<String>,
}

impl Sections {
    fn possible_reports(&self) -> Vec<Report> {
        let mut reports = Vec::new();
        for (client, label) in self.clients.iter().enumerate() {
            let own = assigned_names(self.steps_of(client));
            let done = (!own.contains(DONE)).then_some(None);
            let own = own.into_iter().filter(|name| name.starts_with(':')).map(Some);
            reports.extend(own.chain(done).map(|parameter| {
                let name = &parameter.as_deref().unwrap_or(DONE)[1..];
                Report { name: format!("{}_{name}", lex::parameter_for(label)), client, parameter }
            }));
        }
        reports
    }
}

impl Parser<'_> {
    pub(super) fn check_decisions(&mut self, sections: &mut Sections, kind: Kind) {
        let first_decision = sections.steps().find(|step| step.flow().is_some());
        if kind == Kind::Bench {
            self.problems.extend(first_decision.map(|step| {
                Problem::new(&step.source.place, "a benchmark cannot use `.keep`, `.if` or `.retry`")
                    .help("use `.parameter set` to set a value, or a `sql-race` block for conditions and retries")
            }));
            return;
        }
        // Elsewhere a parameter without a value is NULL, as in the shell.
        let is_strict = first_decision.is_some() || sections.has_shared_steps();
        self.check_flow(sections.setup.iter_mut().collect());
        self.check_names(sections.setup.iter(), &assigned_names(sections.setup.iter()), |_| {
            is_strict
        });
        for client in 0..sections.clients.len() {
            let own = sections.turns.iter_mut().filter(|(owner, _)| *owner == client);
            self.check_flow(own.map(|(_, step)| step).collect());
            let mut known = assigned_names(sections.steps_of(client));
            known.insert(parameters::CLIENT.into());
            self.check_names(sections.steps_of(client), &known, |_| is_strict);
        }
        self.check_flow(sections.finally.iter_mut().collect());
        sections.reports = self.reports(sections, is_strict).into();
    }

    /// Returns the reports that `finally:` uses.
    fn reports(&mut self, sections: &Sections, is_strict: bool) -> Vec<Report> {
        let mut reports = sections.possible_reports();
        let mut known = assigned_names(sections.finally.iter());
        known.extend(reports.iter().map(|report| report.name.clone()).chain([COMMITTED.into()]));
        let resembles_report = |name: &str| {
            reports.iter().any(|report| {
                let prefix = lex::parameter_for(&sections.clients[report.client]) + "_";
                name.starts_with(&prefix) || name.ends_with(&report.name[prefix.len() - 1..])
            })
        };
        self.check_names(sections.finally.iter(), &known, |name| {
            is_strict || resembles_report(name)
        });

        let user_of =
            |name: &String| sections.finally.iter().find(|step| step.parameters.contains(name));
        reports.retain(|report| user_of(&report.name).is_some());
        let mut seen = BTreeSet::new();
        for Report { name, .. } in reports.iter().filter(|report| !seen.insert(&report.name)) {
            self.problems.extend(user_of(name).map(|step| {
                Problem::new(
                    &step.source.place,
                    format!("`{name}` could be a parameter of either of two clients"),
                )
                .focus(name)
                .help("rename one of the clients, or one of the parameters")
            }));
        }
        reports
    }
}
