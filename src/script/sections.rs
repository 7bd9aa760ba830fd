//! Hands the steps of a race or a benchmark to its labels.

use super::command::{Command, Effect, Parameter};
use super::kind::Kind;
use super::parser::{Element, Parser, misplaced_vary};
use super::pragmas::Assignment;
use super::{Action, Label, Sections, Step, lex};
use crate::problem::{Place, Problem};
use crate::transcript::Dialect;

fn is_finally(name: &str) -> bool {
    name.eq_ignore_ascii_case("finally")
}

impl Parser<'_> {
    pub fn sections(&mut self, text: &str, kind: Kind, fence: &Place) -> Sections {
        let (mut sections, problems_before) = (Sections::default(), self.problems.len());
        let mut clients: Vec<(String, Place)> = Vec::new();
        let mut passages: Vec<(Vec<usize>, Vec<Step>)> = Vec::new();
        let mut is_in_finally = false;
        for element in self.elements(text, &Place::in_chapter(fence.line + 1), 0) {
            match (element, passages.last_mut()) {
                (Element::Vary(_), _) if kind == Kind::Race => {}
                (Element::Vary(place), _) => self.problems.push(misplaced_vary(&place)),
                (Element::Step(step), _) if is_in_finally => sections.finally.push(step),
                (Element::Step(step), Some((_, steps))) => steps.push(step),
                (Element::Step(step), None) => sections.setup.push(step),
                (Element::Label(names, _), _) if names.len() == 1 && is_finally(&names[0]) => {
                    is_in_finally = true
                }
                (Element::Label(names, place), _) if is_in_finally => {
                    let title = format!("`{}:` comes after `finally:`", names.join(", "));
                    self.problems
                        .push(Problem::new(&place, title).help("move `finally:` to the end"));
                }
                (Element::Label(names, place), _) => match check_label(&names, &place) {
                    Err(problem) => self.problems.push(problem),
                    Ok(()) => {
                        let index = |name| self.client_named(name, &place, kind, &mut clients);
                        passages.push((names.into_iter().map(index).collect(), Vec::new()));
                    }
                },
            }
        }
        for (sharers, steps) in passages {
            for client in &sharers {
                sections.turns.extend(steps.iter().map(|step| (*client, step.clone())));
            }
            sections.labels.push(Label { clients: sharers, steps: steps.len() });
        }
        self.check_labels(&sections, &clients, kind, fence);
        self.check_setup(&sections.setup);
        sections.clients = clients.into_iter().map(|(name, _)| name).collect();
        // A command that could not be parsed would make its `.end` look wrong too.
        if self.problems.len() == problems_before {
            self.check_decisions(&mut sections, kind);
        }
        sections
    }

    /// Returns the index of a client or a case, and adds it to `clients` if it is new.
    fn client_named(
        &mut self,
        name: String,
        place: &Place,
        kind: Kind,
        clients: &mut Vec<(String, Place)>,
    ) -> usize {
        let parameter = lex::parameter_for(&name);
        if kind == Kind::Bench
            && clients.iter().any(|(known, _)| lex::parameter_for(known) == parameter)
        {
            let title = format!("another case already has the parameter name `{parameter}`");
            self.problems.push(Problem::new(place, title));
        }
        clients.iter().position(|(known, _)| *known == name).unwrap_or_else(|| {
            clients.push((name, place.clone()));
            clients.len() - 1
        })
    }

    fn check_labels(
        &mut self,
        sections: &Sections,
        clients: &[(String, Place)],
        kind: Kind,
        fence: &Place,
    ) {
        if clients.is_empty() {
            let problem =
                Problem::new(fence, format!("this `{}` block has no labels", kind.name()));
            self.problems
                .push(problem.help("start a line with a name and a colon, as in `A: BEGIN;`"));
        }
        if let Some((_, place)) =
            clients.get(self.context.limits.clients).filter(|_| kind == Kind::Race)
        {
            let title = format!(
                "a race with {} clients is too large (`max-clients` = {})",
                clients.len(),
                self.context.limits.clients
            );
            self.problems.push(Problem::new(place, title));
        }
        let mut is_idle = vec![true; clients.len()];
        sections.turns.iter().for_each(|(client, _)| is_idle[*client] = false);
        for ((name, place), _) in clients.iter().zip(is_idle).filter(|(_, is_idle)| *is_idle) {
            self.problems.push(Problem::new(place, format!("`{name}:` has no steps")));
        }
    }

    /// Refuses a setting in the setup, which would look as if it applied to the clients.
    fn check_setup(&mut self, setup: &[Step]) {
        let imports_after =
            |index: usize| setup[index..].iter().any(|step| step.is_shell_command(".import"));
        for (index, step) in setup.iter().enumerate() {
            let name = || step.source.text.split_whitespace().next().map(String::from);
            let setting = match step.command() {
                // A dump has settings for its own sake.
                _ if self.engine.dialect != Dialect::Sqlite && step.source.is_from_file() => None,
                None if matches!(step.action, Action::Bail(true)) => name(),
                Some(Command::Sql(sql)) if self.engine.dialect == Dialect::Sqlite => {
                    Assignment::parse(sql)
                        .filter(Assignment::is_lost_on_closing)
                        .map(|pragma| format!("PRAGMA {}", pragma.name))
                }
                Some(Command::Sql(_)) => name().filter(|word| word.eq_ignore_ascii_case("set")),
                _ if [".mode", ".separator"].iter().any(|name| step.is_shell_command(name))
                    && imports_after(index) =>
                {
                    None
                }
                Some(Command::Parameter(Parameter::Set { .. })) => name(),
                Some(command) if command.effect() == Effect::Setting => name(),
                _ => None,
            };
            self.problems.extend(setting.map(|setting| {
                let title = format!(
                    "`{setting}` would apply only to the setup's connection, which closes before the labelled steps run"
                );
                Problem::new(&step.source.place, title)
                    .help("move it under each label that needs it")
            }));
        }
    }
}

fn check_label(names: &[String], place: &Place) -> Result<(), Problem> {
    for (index, name) in names.iter().enumerate() {
        let (title, help) = if name.eq_ignore_ascii_case("setup") {
            (
                "`setup` cannot be a label".into(),
                "remove it: whatever comes before the first label is the setup",
            )
        } else if is_finally(name) {
            (
                "`finally` cannot share a label with other names".into(),
                "give `finally:` a line of its own",
            )
        } else if strsim::damerau_levenshtein(&name.to_lowercase(), "finally") == 1 {
            (
                format!("`{name}:` would start another client"),
                "did you mean `finally:`? If not, choose another name",
            )
        } else if names[..index].contains(name) {
            (format!("this label names `{name}` twice"), "give each client a name of its own")
        } else {
            continue;
        };
        return Err(Problem::new(place, title).help(help));
    }
    Ok(())
}
