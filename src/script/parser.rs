//! Turns the pieces of a script into steps.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::arguments::Mistake;
use super::command::{Action, ClientCommand, Command, Parameter, Step};
use super::commands::{self, Vocabulary};
use super::engine::EngineInfo;
use super::flow::{Flow, assigned_names};
use super::lex::{self, Token};
use super::listing::source;
use super::server::{mysql, pastes::Client, psql};
use super::split::{Piece, PieceKind, newlines, split};
use super::{parameters, words};
use crate::inputs::Inputs;
use crate::limits::Limits;
use crate::problem::{Place, Problem};
use crate::transcript::Dialect;

/// Up to this size, every statement of a file is a step.
const SMALL_FILE: usize = 1 << 18;

#[derive(Clone, Copy)]
pub struct ParseContext<'a> {
    pub vocabulary: &'a dyn Vocabulary,
    pub files: &'a Inputs,
    pub limits: &'a Limits,
    /// `book.toml` has databases with these names.
    pub samples: &'a [&'a str],
}

pub struct Parser<'a> {
    pub context: ParseContext<'a>,
    pub problems: Vec<Problem>,
    pub inputs: Vec<PathBuf>,
    written: HashSet<String>,
    /// The chapter has given values to these parameters so far.
    parameters: HashSet<String>,
    is_in_client: bool,
    pub engine: Arc<EngineInfo>,
}

impl<'a> Parser<'a> {
    pub fn new(context: ParseContext<'a>) -> Self {
        let (problems, inputs, written) = Default::default();
        let parameters = [parameters::CLIENT, parameters::CHANGES].map(String::from).into();
        let engine = Arc::clone(context.vocabulary.default_engine());
        Self { context, problems, inputs, written, parameters, is_in_client: false, engine }
    }
}

pub enum Element {
    Label(Vec<String>, Place),
    Step(Step),
    Vary(Place),
}

impl Parser<'_> {
    /// Parses and checks the whole script of one connection.
    pub fn script(&mut self, parse: impl FnOnce(&mut Self) -> Vec<Step>) -> Vec<Step> {
        let problems_before = self.problems.len();
        let mut steps = parse(self);
        // A command that could not be parsed would make its `.end` look wrong too.
        if self.problems.len() == problems_before && steps.iter().any(|step| step.flow().is_some())
        {
            self.check_flow(steps.iter_mut().collect());
            let known = self.parameters.iter().cloned();
            let known =
                known.filter(|name| name != parameters::CLIENT && name != parameters::CHANGES);
            let known = known.chain(assigned_names(steps.iter())).collect();
            self.check_names(steps.iter(), &known, |_| true);
        }
        steps
    }

    pub fn steps(&mut self, text: &str, start: &Place, depth: usize) -> Vec<Step> {
        let elements = self.elements(text, start, depth).into_iter();
        let keep_step = |element| {
            self.problems.push(match element {
                Element::Step(step) => return Some(step),
                Element::Label(names, place) => Problem::new(
                    &place,
                    format!("the label `{}:` has no meaning here", names.join(", ")),
                )
                .help("a label must be written directly in a `sql-race` or `sql-bench` block"),
                Element::Vary(place) => misplaced_vary(&place),
            });
            None
        };
        elements.filter_map(keep_step).collect()
    }

    fn admit(&self, action: Action, text: &str) -> Result<Action, Mistake> {
        let help = match &action {
            Action::Flow(Flow::If(condition)) => {
                return self.context.vocabulary.check_condition(condition).map(|()| action);
            }
            Action::Sleep(ms)
                if !self.engine.has_virtual_clock
                    && u128::from(*ms) > self.context.limits.time.as_millis() =>
            {
                "on a server, a sleep takes real time, and this one is longer than \
                 `max-seconds`; shorten it, or raise that limit"
            }
            Action::Work(command) if !self.engine.has_shell => match &**command {
                Command::Shell(command) if lex::is_in(&command.name, ".import .schema .tables") => {
                    return Ok(action);
                }
                Command::Shell(_) | Command::Fetch { .. } | Command::Finish => {
                    "this command works only on SQLite"
                }
                Command::Parameter(Parameter::Set { name, .. }) if !name.starts_with(':') => {
                    "on a server, a parameter's name must start with `:`"
                }
                _ => return Ok(action),
            },
            _ => return Ok(action),
        };
        let name = text.split_whitespace().next().unwrap_or_default();
        Err(Mistake(
            format!("`{name}` cannot run on {}", self.engine.dialect.product()),
            help.into(),
        ))
    }

    /// Parses a script that may have labels. `depth` counts the `.read`s that led to it.
    pub fn elements(&mut self, text: &str, start: &Place, depth: usize) -> Vec<Element> {
        let place = |line, line_count| Place {
            file: start.file.clone(),
            line: start.line + line,
            line_count,
        };
        if let Some(at) = text.find('\0') {
            self.problems.push(Problem::new(
                &place(newlines(&text[..at]), 1),
                "a script cannot hold a NUL character",
            ));
            return Vec::new();
        }
        let dialect = self.engine.dialect;
        let is_large = depth > 0 && text.len() > SMALL_FILE;
        // A client's statements are never batched, because other clients can come between them.
        let script = split(dialect, text, is_large && !self.is_in_client);
        self.is_in_client &= depth > 0;
        let labels: Vec<&str> =
            script.pieces.iter().flat_map(label_names).map(String::as_str).collect();
        let (mut elements, mut at_end) = (Vec::new(), None);
        for (index, piece) in script.pieces.iter().enumerate() {
            let here = place(piece.line, piece.line_count());
            let problems_before = self.problems.len();
            if matches!(piece.kind, PieceKind::Label(_) | PieceKind::Command) && !piece.starts_line
            {
                let word = piece.text.split_whitespace().next().unwrap_or_default();
                self.problems
                    .push(Problem::new(&here, format!("`{word}` must start a line")).focus(word));
            }
            if let Some(at) = piece.sql().and_then(|sql| lex::runaway_comment(dialect, sql)) {
                let problem = Problem::new(
                    &place(piece.line + newlines(&piece.text[..at]), 1),
                    "this comment is never closed, so the rest would not run",
                );
                self.problems.push(problem.focus("/*").help("end it with `*/`"));
                break;
            }
            if let Some((line, name)) = (piece.sql().filter(|_| piece.kind != PieceKind::Batch))
                .and_then(|sql| swallowed_label(dialect, sql, &labels))
            {
                let title = format!("the label `{name}:` is inside the statement above it");
                self.problems.push(Problem::new(&place(piece.line + line, 1), title).help(
                    format!(
                        "end the statement that starts `{}` with a semicolon, and close its quotes",
                        piece.text.lines().next().unwrap_or_default()
                    ),
                ));
            }
            if let PieceKind::Label(names) = &piece.kind {
                self.is_in_client = true;
                elements.push(Element::Label(names.clone(), here));
                continue;
            }
            let line = self.action(piece);
            self.parameters.extend(line.iter().flat_map(Action::assigned_names).cloned());
            let client = (dialect != Dialect::Sqlite)
                .then_some(Client { dialect, parameters: &self.parameters });
            let next = script.pieces.get(index + 1);
            let below = if next.is_none() { script.below.as_slice() } else { &[] };
            let shares_line = next.is_some_and(|next| !next.starts_line && next.above.is_empty())
                && piece.beside.is_empty();
            let step = |action| {
                let source =
                    source(piece, &action, client.as_ref(), here.clone(), below, shares_line);
                Element::Step(Step::new(dialect, source, action))
            };
            match line {
                Err(Mistake(title, help)) => {
                    self.problems.push(Problem::new(&here, title).help(help))
                }
                Ok(Action::Vary(..)) => elements.push(Element::Vary(here)),
                // As in the shell, `.quit` ends only the file that is being read.
                Ok(Action::Quit) if depth > 0 => break,
                Ok(Action::Read(name)) if self.written.contains(&name) => {
                    elements.push(step(Command::ReadWritten(name).into()))
                }
                Ok(ref action @ (Action::Read(ref name) | Action::ReadBeside(ref name))) => {
                    let neighbour =
                        start.file.as_deref().filter(|_| matches!(action, Action::ReadBeside(_)));
                    elements.push(step(Action::Read(name.clone())));
                    elements.extend(
                        self.read(name, neighbour, &here, depth).into_iter().map(Element::Step),
                    );
                }
                // A reader's `psql` lives on after a file that stops at an error.
                Ok(Action::Bail(on)) if depth > 0 && piece.kind == PieceKind::ClientCommand => {
                    if on != at_end.is_some() {
                        elements.push(step(Action::BailInFile(on)));
                        at_end = on.then(|| step(Action::BailInFile(false)));
                    }
                }
                Ok(action) => {
                    if let Action::Work(command) = &action
                        && let Command::Shell(command) = &**command
                        && matches!(command.name.as_str(), ".output" | ".once")
                    {
                        self.written.extend(
                            words::split(command.arguments.trim_end_matches(';'))
                                .into_iter()
                                .next(),
                        );
                    }
                    elements.push(step(action));
                }
            }
            // A file that reads itself twice would otherwise fail in 2^depth ways.
            if depth > 0 && self.problems.len() > problems_before {
                break;
            }
        }
        if let Some(last) = script.pieces.last().filter(|_| depth == 0 && script.delimiter != ";") {
            let title =
                format!("the block ends while the delimiter is still `{}`", script.delimiter);
            let problem = Problem::new(&place(last.line, last.line_count()), title);
            self.problems.push(
                problem.help("add `DELIMITER ;`, or a reader's next statements will not run"),
            );
        }
        elements.extend(at_end);
        elements
    }

    fn action(&self, piece: &Piece<'_>) -> Result<Action, Mistake> {
        let text = piece.text;
        match piece.kind {
            PieceKind::Batch => Ok(Action::Batch(text.into())),
            PieceKind::Command => commands::parse(text, self.context.vocabulary)
                .and_then(|action| self.admit(action, text)),
            PieceKind::ClientCommand if self.engine.dialect == Dialect::Mysql => {
                mysql::command(text)
            }
            PieceKind::ClientCommand => psql::command(text),
            PieceKind::Copy(length) => psql::copy_with_rows(&text[..length], &text[length..]),
            PieceKind::Delimited(length) if &text[length..] == r"\G" => {
                Ok(Command::Client(ClientCommand::Expanded(text[..length].into())).into())
            }
            _ => Ok(Command::Sql(piece.sql().unwrap_or(text).into()).into()),
        }
    }
}

pub fn misplaced_vary(place: &Place) -> Problem {
    Problem::new(place, "`.vary` must be written directly in a `sql-race` block")
}

fn label_names<'a>(piece: &'a Piece<'_>) -> &'a [String] {
    if let PieceKind::Label(names) = &piece.kind { names } else { &[] }
}

/// Finds a line of `statement` that looks like a label. Returns its index and the label's name.
fn swallowed_label(dialect: Dialect, statement: &str, labels: &[&str]) -> Option<(usize, String)> {
    let is_known = |name: &str| labels.contains(&name) || name == "finally";
    let line_starts = lex::tokens_in(dialect, statement).flat_map(|(at, token, own)| {
        // A quote left open swallows labels too.
        let counts = token == Token::Newline || (token == Token::Unclosed && !labels.is_empty());
        own.match_indices('\n').filter(move |_| counts).map(move |(inside, _)| at + inside + 1)
    });
    line_starts.into_iter().find_map(|start| {
        let line = statement[start..].trim_start_matches([' ', '\t']);
        let (names, length) = words::label(line)?;
        // `LIMIT:n` is SQL with a parameter, and MySQL's routines have labels of their own.
        let is_label = names.iter().all(|name| is_known(name))
            || (dialect != Dialect::Mysql
                && names.len() == 1
                && line[length..].chars().next().is_none_or(char::is_whitespace));
        is_label.then(|| (newlines(&statement[..start]), names.join(", ")))
    })
}
