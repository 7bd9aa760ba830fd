//! Parses a dot-command: its name and its arguments.

use super::command::{Command, Indexes, Mode, TextMode};
use super::import::Import;
use super::{lex, words};
use crate::inputs::Inputs;
use crate::problem::suggest;

const MODES: [(&str, Mode); 10] = [
    ("box", Mode::Table),
    ("column", Mode::Table),
    ("markdown", Mode::Table),
    ("table", Mode::Table),
    ("csv", Mode::Text(TextMode::Csv)),
    ("json", Mode::Text(TextMode::Json)),
    ("line", Mode::Text(TextMode::Line)),
    ("list", Mode::Text(TextMode::List)),
    ("quote", Mode::Text(TextMode::Quote)),
    ("tabs", Mode::Text(TextMode::Tabs)),
];

/// What a command's line says.
pub enum Line {
    Work(Command),
    Bail(bool),
    Kill,
    Quit,
    Read(String),
    Sleep(u64),
    Vary(String, Vec<String>),
}

/// What is wrong with a command, and what to do about it.
pub struct Mistake(pub String, pub String);

/// Each command's usage, which starts with its name.
const USAGES: [&str; 22] = [
    ".assert EXPRESSION",
    ".bail on|off",
    ".changes on|off",
    ".dbconfig [NAME [on|off]]",
    ".files",
    ".headers on|off",
    ".import [--csv] [--colsep C] [--skip N] [--schema S] [--encoding E] FILE TABLE",
    ".indexes [--all|--sys|--expr] [PATTERN]",
    ".kill",
    ".mode MODE",
    ".nullvalue TEXT",
    ".parameter set :NAME VALUE | unset :NAME | list | clear | init",
    ".print TEXT…",
    ".quit",
    ".read FILE",
    ".repeat N STATEMENT",
    ".schema [--nosys] [PATTERN]",
    ".sleep MS",
    ".tables [PATTERN]",
    ".timeout MS",
    ".timer on|off",
    ".vary NAME VALUE VALUE…",
];

fn name_in(usage: &str) -> &str {
    usage.split(' ').next().unwrap_or_default()
}

/// The usage of the command that `typed` names. The shell's own may be abbreviated, as there.
fn usage_of(typed: &str) -> Result<&'static str, Mistake> {
    const OURS: [&str; 6] = [".assert", ".files", ".kill", ".repeat", ".sleep", ".vary"];
    let spelled = if typed == ".indices" { ".indexes" } else { typed };
    let mut matching = USAGES.into_iter().filter(|usage| match name_in(usage) {
        name if OURS.contains(&name) => name == spelled,
        name => name.starts_with(spelled) && (spelled.len() > 3 || spelled == ".q"),
    });
    match (matching.next(), matching.next()) {
        (Some(usage), None) => Ok(usage),
        _ => Err(Mistake(
            format!("the command `{typed}` is not supported"),
            suggest(typed, USAGES.map(name_in)),
        )),
    }
}

/// Parses a command.
pub fn parse(text: &str, files: &Inputs) -> Result<Line, Mistake> {
    let (typed, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    let usage = usage_of(typed.trim_end_matches(';'))?;
    let name = name_in(usage);
    let misused = || Mistake(format!("wrong arguments for `{name}`"), format!("usage: `{usage}`"));
    let (first_line, more_lines) = rest.split_once('\n').unwrap_or((rest, ""));
    let mut arguments = words::split(first_line.trim_end().strip_suffix(';').unwrap_or(first_line));
    if name != ".print" && name != ".nullvalue" {
        arguments
            .truncate(arguments.iter().position(|word| word == "--").unwrap_or(arguments.len()));
    }
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let switch = |word: &str| parse_switch(word).ok_or_else(misused);

    Ok(Line::Work(match (name, arguments.as_slice()) {
        (".bail", [word]) => return Ok(Line::Bail(switch(word)?)),
        (".kill", []) => return Ok(Line::Kill),
        (".quit", []) => return Ok(Line::Quit),
        (".read", [file]) => return Ok(Line::Read((*file).into())),
        (".sleep", [ms]) => {
            return Ok(Line::Sleep(
                ms.parse::<u64>().ok().filter(|ms| *ms < 1 << 48).ok_or_else(misused)?,
            ));
        }
        (".vary", [name, values @ ..]) if !values.is_empty() => {
            return Ok(Line::Vary(
                (*name).into(),
                values.iter().map(|&value| value.into()).collect(),
            ));
        }
        (".assert", _) => match lex::trim_end(rest).trim_start() {
            "" => return Err(misused()),
            expression => Command::Assert(expression.into()),
        },
        (".repeat", _) => {
            let (times, sql) =
                rest.trim_start().split_once(char::is_whitespace).ok_or_else(misused)?;
            let times = times.parse().ok().filter(|times| *times > 0).ok_or_else(misused)?;
            if matches!(lex::significant(sql).next(), None | Some("." | ";")) {
                return Err(misused());
            }
            Command::Repeat { turns: 1..=times, sql: sql.trim_start().into() }
        }
        (".changes", [word]) => Command::Changes(switch(word)?),
        (".dbconfig", []) => Command::DbConfig { name: None, wanted: None },
        (".dbconfig", [name, wanted @ ..]) if wanted.len() <= 1 => {
            let names = crate::worker::switches::SWITCHES.map(|(name, _)| name);
            if !names.contains(name) {
                return Err(Mistake(
                    format!("the switch `{name}` is not supported"),
                    suggest(name, names),
                ));
            }
            Command::DbConfig {
                name: Some((*name).into()),
                wanted: wanted.first().map(|word| switch(word)).transpose()?,
            }
        }
        (".files", []) => Command::Files,
        (".headers", [word]) => Command::Headers(switch(word)?),
        (".import", _) => Command::Import(Import::parse(&arguments, more_lines, files, misused)?),
        (".indexes", _) => {
            let (flags, pattern) =
                flags_and_pattern(&arguments, &["a", "all", "sys", "expr"]).ok_or_else(misused)?;
            let has = |flag| flags.contains(&flag);
            let automatic = has("a") || has("all") || has("sys");
            Command::Indexes(Indexes {
                pattern,
                own: !has("sys"),
                automatic,
                expressions_only: has("expr"),
            })
        }
        (".mode", [word]) => match MODES
            .iter()
            .find(|(name, _)| name == word || word.strip_suffix('s') == Some(name))
        {
            Some((_, mode)) => Command::Mode(*mode),
            None => {
                let help = suggest(word, MODES.map(|(name, _)| name));
                return Err(Mistake(format!("the mode `{word}` is not supported"), help));
            }
        },
        (".nullvalue", [text]) => Command::NullValue((*text).into()),
        (".parameter", ["clear"]) => Command::ParameterClear,
        (".parameter", ["init"]) => Command::ParameterInit,
        (".parameter", ["list"]) => Command::ParameterList,
        (".parameter", ["set", name, value]) if name.starts_with([':', '@', '$', '?']) => {
            Command::ParameterSet { name: (*name).into(), value: (*value).into() }
        }
        (".parameter", ["unset", name]) => Command::ParameterUnset((*name).into()),
        (".print", words) => Command::Print(words.join(" ")),
        (".schema", _) => {
            let (flags, pattern) = flags_and_pattern(&arguments, &["nosys"]).ok_or_else(misused)?;
            Command::Schema { pattern, system: flags.is_empty() }
        }
        (".tables", _) => {
            Command::Tables { pattern: flags_and_pattern(&arguments, &[]).ok_or_else(misused)?.1 }
        }
        (".timeout", []) => Command::Timeout(0),
        (".timeout", [ms]) => Command::Timeout(ms.parse().map_err(|_| misused())?),
        (".timer", [word]) => Command::Timer(switch(word)?),
        _ => return Err(misused()),
    }))
}

pub fn parse_switch(word: &str) -> Option<bool> {
    match word.to_ascii_lowercase().as_str() {
        "on" | "yes" | "true" => Some(true),
        "off" | "no" | "false" => Some(false),
        number => number.parse::<u32>().ok().map(|number| number != 0),
    }
}

/// Any of the `known` flags, without their dashes, and at most one other word.
fn flags_and_pattern<'a>(
    arguments: &[&'a str],
    known: &[&str],
) -> Option<(Vec<&'a str>, Option<String>)> {
    let (flags, patterns): (Vec<&str>, Vec<&str>) =
        arguments.iter().partition(|word| word.starts_with('-'));
    let flags: Vec<_> = flags.into_iter().map(|flag| flag.trim_start_matches('-')).collect();
    let is_valid = patterns.len() <= 1 && flags.iter().all(|flag| known.contains(flag));
    is_valid.then(|| (flags, patterns.first().map(|&pattern| pattern.into())))
}
