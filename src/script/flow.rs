//! `.keep`, `.if` and `.retry`, and the checks that they fit together.

use std::collections::BTreeSet;

use super::arguments::{Arguments, Mistake};
use super::command::{Action, Command, Parameter, Step};
use super::parser::Parser;
use super::{ClientCommand, lex, parameters};
use crate::problem::{Problem, suggest};
use crate::transcript::Dialect;

const MOST_ATTEMPTS: u32 = 100;
const DEEPEST_NESTING: usize = 8;

/// These commands touch no database, so no other client can tell when they run.
#[derive(Clone)]
pub enum Flow {
    Keep(Vec<String>),
    If(String),
    Else,
    Retry(u32),
    Again,
    End,
}

impl Flow {
    pub(super) fn keep(arguments: &Arguments<'_>) -> Result<Self, Mistake> {
        let names =
            Vec::from_iter(arguments.words().into_iter().map(|name| name.trim_end_matches(',')));
        let is_name = |name: &&str| parameters::names(Dialect::Sqlite, name) == [*name];
        if names.is_empty() || !names.iter().all(is_name) {
            return Err(arguments.misused());
        }
        match (1..names.len()).find(|index| names[..*index].contains(&names[*index])) {
            Some(index) => Err(Mistake(
                format!("this `.keep` names `{}` twice", names[index]),
                "give each column a name of its own".into(),
            )),
            None => Ok(Self::Keep(names.into_iter().map(String::from).collect())),
        }
    }

    pub(super) fn retry(arguments: &Arguments<'_>) -> Result<Self, Mistake> {
        let [attempts] = arguments.exactly()?;
        let attempts = attempts.parse().ok().filter(|count| (1..=MOST_ATTEMPTS).contains(count));
        attempts.map(Self::Retry).ok_or_else(|| {
            Mistake(
                arguments.misused().0,
                format!("write `.retry N`, with N from 1 to {MOST_ATTEMPTS}"),
            )
        })
    }

    pub fn opens(&self) -> bool {
        matches!(self, Self::If(_) | Self::Retry(_))
    }
}

impl Action {
    /// Returns the names that the action keeps or sets.
    pub fn assigned_names(&self) -> &[String] {
        match self {
            Self::Flow(Flow::Keep(names)) => names,
            Self::Work(command) => match &**command {
                Command::Parameter(Parameter::Set { name, .. }) => std::slice::from_ref(name),
                _ => &[],
            },
            _ => &[],
        }
    }
}

impl Step {
    pub fn flow(&self) -> Option<&Flow> {
        if let Action::Flow(flow) = &self.action { Some(flow) } else { None }
    }

    pub fn kept_names(&self) -> &[String] {
        if let Some(Flow::Keep(names)) = self.flow() { names } else { &[] }
    }

    /// Outside parentheses, a value such as `ann@example.org` is text.
    fn may_set_text(&self) -> bool {
        matches!(self.command(), Some(Command::Parameter(_)))
            && !self.action.sql().trim_start().starts_with('(')
    }

    /// Says whether a `.keep` can take its row from the step.
    fn is_statement(&self) -> bool {
        matches!(
            self.command(),
            Some(
                Command::Sql(_)
                    | Command::Repeat { .. }
                    | Command::Fetch { .. }
                    | Command::ReadWritten(_)
                    | Command::Client(ClientCommand::Expanded(_) | ClientCommand::Copy { .. })
            )
        )
    }
}

/// Returns the index of the `.else` or `.end` that ends the branch or attempt after `opener`.
pub fn closer_of(steps: &[&Step], opener: usize) -> usize {
    let mut depth = 0;
    let closes = |index: &usize| {
        depth += match steps[*index].flow() {
            Some(Flow::Else | Flow::End) if depth == 0 => return true,
            Some(Flow::End) => -1,
            flow => i32::from(flow.is_some_and(Flow::opens)),
        };
        false
    };
    (opener + 1..steps.len()).find(closes).unwrap_or(steps.len())
}

pub fn assigned_names<'a>(steps: impl Iterator<Item = &'a Step>) -> BTreeSet<String> {
    steps.flat_map(|step| step.action.assigned_names()).cloned().collect()
}

impl Parser<'_> {
    /// Checks the steps of one client, and marks the statements whose row a `.keep` may want.
    pub(super) fn check_flow(&mut self, mut steps: Vec<&mut Step>) {
        let mut mistake = check_nesting(&steps).err();
        for keep in 0..steps.len() {
            if !steps[keep].kept_names().is_empty() && !mark_kept(&mut steps[..keep]) {
                let problem = Problem::new(
                    &steps[keep].source.place,
                    "no statement comes before this `.keep`",
                );
                mistake.get_or_insert(problem.help("put it after the query whose row it keeps, inside the same `.retry` if there is one"));
            }
        }
        self.report_once(mistake);
    }

    /// Refuses a parameter that can have no value, which would otherwise pass for NULL.
    pub(super) fn check_names<'s>(
        &mut self,
        steps: impl Iterator<Item = &'s Step>,
        known: &BTreeSet<String>,
        is_suspect: impl Fn(&str) -> bool,
    ) {
        for step in steps {
            let is_unknown = |name: &&str| {
                !known.contains(*name)
                    && (*name != "?" || !known.iter().any(|own| own.starts_with('?')))
                    && *name != parameters::CHANGES
                    && (*name != ":i" || step.turns().is_none())
                    && is_suspect(name)
                    && !may_be_syntax(self.engine.dialect, &step.source.text, name)
            };
            let others = (self.engine.dialect == Dialect::Sqlite && !step.may_set_text())
                .then(|| parameters::names_without_colon(step.action.sql()));
            let mut names =
                step.parameters.iter().map(String::as_str).chain(others.into_iter().flatten());
            let problem = names.find(is_unknown).map(|name| {
                let known = known.iter().map(String::as_str).chain([parameters::CHANGES]);
                Problem::new(
                    &step.source.place,
                    format!("the parameter `{name}` is never given a value"),
                )
                .focus(name)
                .help(
                    suggest(name, known)
                        + "\ngive it a value with `.keep` or `.parameter set`, after a statement \
                        that ends in `;`\nthe setup and each client have their own \
                        parameters, and only `finally:` can read those of a client: A's `:job` \
                        is `:A_job` there",
                )
            });
            self.report_once(problem);
            self.report_once(lookalike(self.engine.dialect, step, |name| {
                known.contains(name) && is_suspect(name)
            }));
        }
    }

    /// Clients that share their steps also share their mistakes.
    fn report_once(&mut self, problem: Option<Problem>) {
        let is_new = |new: &Problem| {
            !self.problems.iter().any(|old| (&old.place, &old.title) == (&new.place, &new.title))
        };
        self.problems.extend(problem.filter(is_new));
    }
}

/// On a server `@id` is valid SQL, a variable or an absolute value, so a slip for `:id` would run.
fn lookalike(
    dialect: Dialect,
    step: &Step,
    is_parameter: impl Fn(&str) -> bool,
) -> Option<Problem> {
    let sql = step.action.sql();
    if dialect == Dialect::Sqlite || step.may_set_text() || !sql.contains('@') {
        return None;
    }
    let (_, name) = lex::code_in(dialect, sql).find(|(at, word)| {
        // `@@` and `<@` are operators, or start a system variable.
        let before = sql[..*at].strip_suffix('@');
        before.is_some_and(|before| !before.ends_with(['@', '<']))
            && is_parameter(&format!(":{word}"))
    })?;
    let problem =
        Problem::new(&step.source.place, format!("`@{name}` is not the parameter `:{name}`"));
    Some(problem.focus(format!("@{name}")).help(format!(
        "write `:{name}`; if you mean a variable or a column, give the parameter another name"
    )))
}

/// On a server a colon is also part of a slice, as in `list[2:n]`, or of a label, as in `top:LOOP`.
fn may_be_syntax(dialect: Dialect, sql: &str, name: &str) -> bool {
    let is_syntax = |before: &str| {
        before.ends_with(char::is_alphanumeric) || before.rfind('[') > before.rfind(']')
    };
    let mut uses = parameters::ranges(dialect, sql).filter(|range| sql[range.clone()] == *name);
    dialect != Dialect::Sqlite && uses.any(|range| is_syntax(&sql[..range.start]))
}

/// Marks each of the steps that may be the last statement to have run. Says whether there is one.
fn mark_kept(steps: &mut [&mut Step]) -> bool {
    let (mut has_any, mut may_have_jumped) = (false, false);
    for step in steps.iter_mut().rev() {
        // A large file's INSERTs run in batches, which keep no row.
        if matches!(step.action, Action::Batch(_)) {
            return false;
        }
        // In a later attempt, the last statement would be the ROLLBACK.
        if matches!(step.flow(), Some(Flow::Retry(_))) && !may_have_jumped {
            return false;
        }
        may_have_jumped |= matches!(step.flow(), Some(Flow::Else | Flow::End));
        if step.is_statement() {
            (step.is_kept, has_any) = (true, true);
            if !may_have_jumped {
                break;
            }
        }
    }
    has_any
}

fn check_nesting(steps: &[&mut Step]) -> Result<(), Problem> {
    let mut open = Vec::<(&Step, &Flow)>::new();
    for (step, flow) in steps.iter().filter_map(|step| Some((&**step, step.flow()?))) {
        let refuse =
            |title: &str, help: &str| Err(Problem::new(&step.source.place, title).help(help));
        match (flow, open.last_mut()) {
            (Flow::Keep(_), _) => {}
            (Flow::If(_) | Flow::Retry(_), _) => open.push((step, flow)),
            (Flow::Else, Some((_, innermost @ Flow::If(_)))) => *innermost = flow,
            (Flow::Else, _) => {
                return refuse(
                    "this `.else` has no `.if`",
                    "write `.if`, `.else` and `.end` in that order, once each",
                );
            }
            (Flow::End, Some(_)) => _ = open.pop(),
            (Flow::End, None) => {
                return refuse(
                    "this `.end` has no `.if` or `.retry` to close",
                    "remove it, or move it to the client that has the `.if` or `.retry`",
                );
            }
            (Flow::Again, _) => {
                if !open.iter().any(|(_, flow)| matches!(flow, Flow::Retry(_))) {
                    return refuse(
                        "this `.again` is outside any `.retry`",
                        "put the steps to repeat between `.retry N` and `.end`",
                    );
                }
            }
        }
        if open.len() > DEEPEST_NESTING {
            let title = format!("`.if` and `.retry` can be nested only {DEEPEST_NESTING} deep");
            return refuse(&title, "join conditions with AND");
        }
    }
    open.last().map_or(Ok(()), |(step, _)| {
        let name = lex::significant(&step.source.text).nth(1).unwrap_or_default();
        let problem = Problem::new(&step.source.place, format!("this `.{name}` is never closed"));
        Err(problem
            .help("add `.end` after its last step, in the same block and for the same client"))
    })
}
