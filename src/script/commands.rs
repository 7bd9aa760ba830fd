//! The commands that mean the same on every engine. A [`Vocabulary`] adds those of SQLite's shell.

use std::sync::Arc;

use super::arguments::{Arguments, Mistake, Usage};
use super::command::{Action, Command, Effect, Parameter, ShellCommand};
use super::engine::EngineInfo;
use super::flow::Flow;
use super::lex;
use crate::problem::suggest;
use crate::transcript::Dialect;

pub trait Vocabulary: Sync {
    fn version(&self) -> &'static str;
    /// The first engine is the bundled SQLite.
    fn engines(&self) -> &[Arc<EngineInfo>];
    fn default_engine(&self) -> &Arc<EngineInfo>;
    fn error_codes(&self, dialect: Dialect) -> Vec<&'static str>;
    fn usages(&self) -> Vec<Usage>;
    fn check(&self, index: usize, arguments: &Arguments<'_>) -> Result<Effect, Mistake>;
    /// Refuses an `.if` whose expression depends on anything but its parameters.
    fn check_condition(&self, expression: &str) -> Result<(), Mistake>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Line,
    /// The command runs to the first line end at which every parenthesis is closed.
    Expression,
    /// The command takes a count and then a whole statement.
    Statement,
}

type Parse = fn(&Arguments<'_>) -> Result<Action, Mistake>;

const COMMANDS: &[(Usage, Extent, Parse)] = &[
    (Usage(".again", ".again"), Extent::Line, |arguments| {
        arguments.exactly().map(|[]| Action::Flow(Flow::Again))
    }),
    (Usage(".assert EXPRESSION", ".assert"), Extent::Expression, |arguments| {
        expression(arguments).map(|claim| Command::Assert(claim).into())
    }),
    (Usage(".bail on|off", ".bai"), Extent::Line, |arguments| arguments.switch().map(Action::Bail)),
    (Usage(".diagram [PATTERN]", ".diagram"), Extent::Line, |arguments| {
        arguments
            .flags_and_word([])
            .map(|(_, pattern)| Command::Diagram(pattern.unwrap_or("%".into())).into())
    }),
    (Usage(".diff TABLE", ".diff"), Extent::Line, |arguments| {
        arguments.exactly().map(|[table]| Command::Diff(table.into()).into())
    }),
    (Usage(".else", ".else"), Extent::Line, |arguments| {
        let help =
            "`.else` takes no condition; for a second test, nest another `.if` and `.end` below it";
        let no_arguments =
            arguments.exactly().map_err(|Mistake(title, _)| Mistake(title, help.into()));
        no_arguments.map(|[]| Action::Flow(Flow::Else))
    }),
    (Usage(".end", ".end"), Extent::Line, |arguments| {
        arguments.exactly().map(|[]| Action::Flow(Flow::End))
    }),
    (Usage(".expect TEXT", ".expect"), Extent::Line, |arguments| {
        let text = arguments.text.trim();
        let unquoted = ['"', '\''].iter().find_map(|&quote| {
            text.strip_prefix(quote)?.strip_suffix(quote).filter(|inner| !inner.contains(quote))
        });
        match unquoted.unwrap_or(text) {
            "" => Err(arguments.misused()),
            text => Ok(Action::Expect(text.into())),
        }
    }),
    (Usage(".exit [CODE]", ".ex"), Extent::Line, |arguments| {
        arguments.flags_and_word([]).map(|_| Action::Quit)
    }),
    (Usage(".fetch N [STATEMENT]", ".fetch"), Extent::Statement, |arguments| {
        count_and_statement(arguments).map(|(rows, sql)| Command::Fetch { rows, sql }.into())
    }),
    (Usage(".finish", ".finish"), Extent::Line, |arguments| {
        arguments.exactly().map(|[]| Command::Finish.into())
    }),
    (Usage(".if EXPRESSION", ".if"), Extent::Expression, |arguments| {
        expression(arguments).map(|condition| Action::Flow(Flow::If(condition)))
    }),
    (Usage(".keep :NAME…", ".keep"), Extent::Line, |arguments| {
        Flow::keep(arguments).map(Action::Flow)
    }),
    (Usage(".kill", ".kill"), Extent::Line, |arguments| arguments.exactly().map(|[]| Action::Kill)),
    (
        Usage(".parameter set :NAME VALUE | unset :NAME | list | clear | init", ".par"),
        Extent::Line,
        |arguments| {
            Ok(Command::Parameter(match arguments.words()[..] {
                ["clear"] => Parameter::Clear,
                ["init"] => Parameter::Init,
                ["list"] => Parameter::List,
                ["set", name, value] if name.starts_with([':', '@', '$', '?']) => {
                    Parameter::Set { name: name.into(), value: value.into() }
                }
                ["unset", name] => Parameter::Unset(name.into()),
                _ => return Err(arguments.misused()),
            })
            .into())
        },
    ),
    (Usage(".print TEXT…", ".pri"), Extent::Line, |arguments| {
        Ok(Command::Print(arguments.literal_words().join(" ")).into())
    }),
    (Usage(".quit", ".q"), Extent::Line, |arguments| arguments.exactly().map(|[]| Action::Quit)),
    (Usage(".read FILE", ".rea"), Extent::Line, |arguments| {
        arguments.exactly().map(|[file]| Action::Read(file.into()))
    }),
    (Usage(".repeat N STATEMENT", ".repeat"), Extent::Statement, |arguments| {
        match count_and_statement(arguments)? {
            (times, Some(sql)) => Ok(Command::Repeat { turns: 1..=times, sql }.into()),
            (_, None) => Err(arguments.misused()),
        }
    }),
    (Usage(".retry N", ".retry"), Extent::Line, |arguments| {
        Flow::retry(arguments).map(Action::Flow)
    }),
    (Usage(".sleep MS", ".sleep"), Extent::Line, |arguments| {
        let [ms] = arguments.exactly()?;
        ms.parse()
            .ok()
            .filter(|ms| *ms < 1 << 48)
            .map(Action::Sleep)
            .ok_or_else(|| arguments.misused())
    }),
    (Usage(".timeout MS", ".timeo"), Extent::Line, |arguments| {
        let ms = arguments.words().first().map_or(Ok(0), |ms| ms.parse::<i32>());
        let ms =
            ms.ok().filter(|_| arguments.words().len() <= 1).ok_or_else(|| arguments.misused())?;
        Ok(Command::Timeout(ms.try_into().unwrap_or(0)).into())
    }),
    (Usage(".vary NAME VALUE VALUE…", ".vary"), Extent::Line, |arguments| {
        match arguments.words().split_first() {
            Some((name, values @ [_, ..])) => {
                Ok(Action::Vary((*name).into(), values.iter().map(|&value| value.into()).collect()))
            }
            _ => Err(arguments.misused()),
        }
    }),
];

fn expression(arguments: &Arguments<'_>) -> Result<String, Mistake> {
    match lex::trim_end(arguments.text).trim_start() {
        "" => Err(arguments.misused()),
        expression => Ok(expression.into()),
    }
}

fn count_and_statement(arguments: &Arguments<'_>) -> Result<(u64, Option<String>), Mistake> {
    let text = arguments.text.trim_start();
    let (count, sql) =
        text.split_at(text.find(|c: char| c.is_whitespace() || c == ';').unwrap_or(text.len()));
    let count = count.parse().ok().filter(|count| *count > 0).ok_or_else(|| arguments.misused())?;
    match lex::significant(sql).next() {
        None | Some(";") => Ok((count, None)),
        Some(".") => Err(arguments.misused()),
        Some(_) => Ok((count, Some(sql.trim_start().into()))),
    }
}

fn name_and_rest(text: &str) -> (&str, &str) {
    let (name, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (name.trim_end_matches(';'), rest)
}

pub fn extent(text: &str) -> Extent {
    let (typed, _) = name_and_rest(text);
    COMMANDS
        .iter()
        .find(|(usage, ..)| usage.is_named_by(typed))
        .map_or(Extent::Line, |(_, extent, _)| *extent)
}

pub fn parse(text: &str, vocabulary: &dyn Vocabulary) -> Result<Action, Mistake> {
    let (typed, rest) = name_and_rest(text);
    if let Some((usage, _, parse)) = COMMANDS.iter().find(|(usage, ..)| usage.is_named_by(typed)) {
        return parse(&Arguments::new(*usage, rest));
    }
    let usages = vocabulary.usages();
    let Some(index) = usages.iter().position(|usage| usage.is_named_by(typed)) else {
        let mut names: Vec<_> = COMMANDS
            .iter()
            .map(|(usage, ..)| usage)
            .chain(&usages)
            .map(|usage| usage.name())
            .collect();
        names.sort_unstable();
        return Err(Mistake(
            format!("the command `{typed}` is not supported"),
            suggest(typed, names),
        ));
    };
    let effect = vocabulary.check(index, &Arguments::new(usages[index], rest))?;
    Ok(Command::Shell(ShellCommand {
        index,
        name: usages[index].name().into(),
        arguments: rest.into(),
        effect,
    })
    .into())
}
