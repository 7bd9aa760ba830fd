//! Hands the steps of a race or a benchmark to its labels.

use super::command::{Command, Effect, Parameter};
use super::kind::Kind;
use super::parser::{Element, Parser, misplaced_vary};
use super::pragmas::Assignment;
use super::{Action, Sections, Step, lex};
use crate::problem::{Place, Problem};
use crate::transcript::Dialect;

#[derive(Clone, Copy)]
enum Section {
    Setup,
    Client(usize),
    Finally,
}

impl Parser<'_> {
    pub fn sections(&mut self, text: &str, kind: Kind, fence: &Place) -> Sections {
        let mut sections = Sections::default();
        let mut clients: Vec<(String, Place)> = Vec::new();
        let mut section = Section::Setup;
        for element in self.elements(text, &Place::in_chapter(fence.line + 1), 0) {
            match (element, section) {
                (Element::Vary(_), _) if kind == Kind::Race => {}
                (Element::Vary(place), _) => self.problems.push(misplaced_vary(&place)),
                (Element::Step(step), Section::Setup) => sections.setup.push(step),
                (Element::Step(step), Section::Client(index)) => sections.turns.push((index, step)),
                (Element::Step(step), Section::Finally) => sections.finally.push(step),
                (Element::Label(name, _), _) if name.eq_ignore_ascii_case("finally") => {
                    section = Section::Finally
                }
                (Element::Label(name, place), Section::Finally) => {
                    let problem = Problem::new(&place, format!("`{name}:` comes after `finally:`"));
                    self.problems.push(problem.help("move `finally:` to the end"));
                }
                (Element::Label(name, place), _) if name.eq_ignore_ascii_case("setup") => {
                    let problem = Problem::new(&place, "`setup` cannot be a label");
                    self.problems.push(
                        problem
                            .help("remove it: whatever comes before the first label is the setup"),
                    );
                }
                (Element::Label(name, place), _) => {
                    let known = clients.iter().position(|(known, _)| *known == name);
                    let parameter = lex::parameter_for(&name);
                    if kind == Kind::Bench
                        && clients.iter().any(|(known, _)| lex::parameter_for(known) == parameter)
                    {
                        self.problems.push(Problem::new(
                            &place,
                            format!("there is already a case that is bound as `{parameter}`"),
                        ));
                    }
                    section = Section::Client(known.unwrap_or(clients.len()));
                    clients.extend(known.is_none().then_some((name, place)));
                }
            }
        }
        self.check_labels(&sections, &clients, kind, fence);
        self.check_setup(&sections.setup);
        sections.clients = clients.into_iter().map(|(name, _)| name).collect();
        sections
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
                    "`{setting}` would end with the setup's connection, before any label starts"
                );
                Problem::new(&step.source.place, title)
                    .help("move it under each label that needs it")
            }));
        }
    }
}
