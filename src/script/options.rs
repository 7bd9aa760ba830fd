//! The options that follow a block's kind.

use std::collections::HashSet;
use std::sync::Arc;

use semver::{Version, VersionReq};

use super::commands::Vocabulary;
use super::engine::{EngineInfo, engine_named};
use super::kind::Kind;
use super::words;
use crate::problem::{Place, Problem, closest, suggest};
use crate::transcript::{Code, Dialect, Disaster, Timing};

#[derive(Debug, Default)]
pub struct Options {
    pub name: Option<String>,
    /// A block always has at least one engine.
    pub engines: Vec<Arc<EngineInfo>>,
    pub start: Start,
    pub error: DeclaredErrors,
    pub hide_sql: bool,
    pub hide_output: bool,
    pub reveal: bool,
    pub exercise: bool,
    pub rows: Option<usize>,
    pub sqlite: Option<VersionReq>,
    pub search: Option<Search>,
    /// A sample of the power cuts may stand for them all.
    pub allows_sample: bool,
    pub runs: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Search {
    Orders(Hazards),
    Crashes(Disaster),
}

/// What `explore` lets happen besides the clients' own steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hazards {
    pub timing: Timing,
    /// Any one client may be killed.
    pub has_kills: bool,
}

impl Hazards {
    fn parse(list: Option<&str>) -> Option<Self> {
        let mut hazards = Self { timing: Timing::Instant, has_kills: false };
        for name in list.into_iter().flat_map(|list| list.split('|')) {
            match name.trim() {
                "timeouts" => hazards.timing = Timing::AnyTimeout,
                "kills" => hazards.has_kills = true,
                _ => return None,
            }
        }
        Some(hazards)
    }
}

#[derive(Debug, Default, PartialEq, Eq)]
pub enum Start {
    #[default]
    Current,
    Fresh,
    From(String),
}

#[derive(Debug, Default, PartialEq, Eq)]
pub enum DeclaredErrors {
    #[default]
    NoError,
    AnyError,
    Codes(Vec<String>),
}

const FORMS: [(&str, &str); 14] = [
    ("name", "`name=ID`"),
    ("from", "`from=ID`"),
    ("fresh", "`fresh`, with no value"),
    ("error", "`error` or `error=CODE|CODE`"),
    ("hide", "`hide`, `hide=sql` or `hide=output`"),
    ("reveal", "`reveal`, with no value"),
    ("exercise", "`exercise`, with no value"),
    ("rows", "`rows=N`, with a whole number"),
    ("sqlite", "a version requirement, such as `sqlite=\">=3.35\"`"),
    ("explore", "`explore`, `explore=timeouts`, `explore=kills` or `explore=timeouts|kills`"),
    ("crash", "`crash=kill` or `crash=power`"),
    ("sample", "`sample`, with no value"),
    (
        "engine",
        "`engine=sqlite`, `engine=postgres` or `engine=mysql`, or several, as in `engine=sqlite|postgres`",
    ),
    ("runs", "`runs=N`, with a whole number of at least 1"),
];

impl Options {
    pub(super) fn parse(
        text: &str,
        kind: Kind,
        vocabulary: &dyn Vocabulary,
        place: &Place,
        problems: &mut Vec<Problem>,
    ) -> Self {
        // A benchmark needs SQLite's files, and a program is written for one driver.
        let takes_default = matches!(kind, Kind::Run | Kind::Race);
        let engine =
            if takes_default { vocabulary.default_engine() } else { &vocabulary.engines()[0] };
        let mut options = Self { engines: vec![Arc::clone(engine)], ..Self::default() };
        let mut seen = Vec::new();
        if words::options(text).any(|word| word.starts_with('=')) {
            let problem = Problem::new(place, "an option cannot have a space before its `=`");
            problems.push(problem.focus("=").help("remove the spaces, as in `name=shop`"));
            return options;
        }
        // `engine=` is parsed first, because the engines decide which error codes exist.
        let mut words: Vec<_> = words::options(text).collect();
        words.sort_by_key(|word| !word.to_ascii_lowercase().starts_with("engine="));
        for word in words {
            let (name, value) =
                word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
            let name = name.to_ascii_lowercase();
            let result = if seen.contains(&name) {
                Err(Problem::new(place, format!("the option `{name}` is given twice")))
            } else {
                options.set(&name, value, kind, vocabulary, place)
            };
            problems.extend(result.err().map(|problem| problem.focus(word)));
            seen.push(name);
        }
        if options.allows_sample && options.search != Some(Search::Crashes(Disaster::PowerCut)) {
            let problem = Problem::new(place, "`sample` applies only to `crash=power`");
            problems.push(
                problem
                    .focus("sample")
                    .help("remove `sample`: `crash=kill` and `explore` never use a sample"),
            );
        }
        options
    }

    fn set(
        &mut self,
        name: &str,
        value: Option<&str>,
        kind: Kind,
        vocabulary: &dyn Vocabulary,
        place: &Place,
    ) -> Result<(), Problem> {
        let Some((_, form)) = FORMS.iter().find(|(known, _)| *known == name) else {
            let help = suggest(name, FORMS.map(|(name, _)| name));
            return Err(Problem::new(place, format!("unknown option `{name}`")).help(help));
        };
        let malformed = || {
            Problem::new(place, format!("wrong value for `{name}`")).help(format!("write {form}"))
        };
        let applies = match name {
            "explore" | "crash" | "sample" => kind == Kind::Race,
            "engine" => kind != Kind::Bench,
            "runs" => kind == Kind::Bench,
            "exercise" => kind == Kind::Run,
            "rows" => kind.is_sql(),
            _ => true,
        };
        if !applies {
            return Err(Problem::new(
                place,
                format!("`{name}` does not apply to a `{}` block", kind.name()),
            ));
        }
        let value = value.map(|value| unquote(value).ok_or_else(malformed)).transpose()?;
        match (name, value) {
            ("from" | "fresh", _) if self.start != Start::Current => {
                return Err(Problem::new(place, "a block cannot have both `from` and `fresh`"));
            }
            ("name", Some(id)) => self.name = Some(id.into()),
            ("from", Some(id)) => self.start = Start::From(id.into()),
            ("fresh", None) => self.start = Start::Fresh,
            ("error", None) => self.error = DeclaredErrors::AnyError,
            ("error", Some(codes)) => {
                let codes = codes
                    .split('|')
                    .map(|name| parse_code(name.trim(), kind, &self.engines, vocabulary, place));
                self.error = DeclaredErrors::Codes(codes.collect::<Result<_, _>>()?);
            }
            ("hide", None) => (self.hide_sql, self.hide_output) = (true, true),
            ("hide", Some(part)) if part.eq_ignore_ascii_case("sql") => self.hide_sql = true,
            ("hide", Some(part)) if part.eq_ignore_ascii_case("output") => self.hide_output = true,
            ("engine", Some(names)) if !kind.is_sql() && names.contains('|') => {
                let problem =
                    Problem::new(place, format!("a `{}` block runs on one engine", kind.name()));
                return Err(problem
                    .help("name one engine, and write a separate block for each of the others"));
            }
            ("engine", Some(names)) => {
                let engines: Vec<_> = names
                    .split('|')
                    .map(|name| engine_named(vocabulary.engines(), name.trim()).ok())
                    .collect::<Option<_>>()
                    .ok_or_else(malformed)?;
                self.engines = Some(engines)
                    .filter(|engines| {
                        engines.iter().map(|engine| &engine.name).collect::<HashSet<_>>().len()
                            == engines.len()
                    })
                    .ok_or_else(malformed)?;
            }
            ("sample", None) => self.allows_sample = true,
            ("reveal", None) => self.reveal = true,
            ("exercise", None) if self.engines.len() > 1 => {
                return Err(Problem::new(place, "an exercise can run on only one engine")
                    .help("name one engine, or use `reveal` instead of `exercise`"));
            }
            ("exercise", None) => self.exercise = true,
            ("rows", Some(count)) => self.rows = Some(count.parse().map_err(|_| malformed())?),
            ("sqlite", Some(versions)) => {
                self.sqlite = Some(versions.parse().map_err(|_| malformed())?)
            }
            ("explore" | "crash", _) if self.search.is_some() => {
                let problem = Problem::new(place, "a race cannot have both `explore` and `crash`");
                return Err(problem
                    .help("`crash` runs the steps only in the order written; use a separate block for each option"));
            }
            ("explore" | "crash", _) => {
                self.search = Some(match (name, value.map(str::to_ascii_lowercase).as_deref()) {
                    ("explore", list) => {
                        Search::Orders(Hazards::parse(list).ok_or_else(malformed)?)
                    }
                    ("crash", Some("kill")) => Search::Crashes(Disaster::Kill),
                    ("crash", Some("power")) => Search::Crashes(Disaster::PowerCut),
                    _ => return Err(malformed()),
                });
                let is_able = |engine: &EngineInfo| match self.search {
                    Some(Search::Orders(Hazards { timing, .. })) => {
                        timing == Timing::Instant || engine.has_virtual_clock
                    }
                    _ => engine.has_virtual_clock && engine.has_files,
                };
                let server = self.engines.iter().find(|engine| !is_able(engine));
                if let (Some(server), Some(value)) = (server, value) {
                    let problem = Problem::new(
                        place,
                        format!("`{name}={value}` cannot run on {}", server.dialect.product()),
                    );
                    return Err(problem.help(
                        "this option needs control of the engine's files and \
                        clock, so it works only on SQLite",
                    ));
                }
            }
            ("runs", Some(count)) => {
                self.runs =
                    Some(count.parse().ok().filter(|runs| *runs > 0).ok_or_else(malformed)?);
            }
            _ => return Err(malformed()),
        }
        Ok(())
    }

    pub fn check_version(&self, version: &str, place: &Place) -> Option<Problem> {
        let wanted = self.sqlite.as_ref()?;
        let is_met = Version::parse(version).is_ok_and(|version| wanted.matches(&version));
        (!is_met).then(|| {
            Problem::new(
                place,
                format!("this block needs SQLite {wanted}, and this is SQLite {version}"),
            )
            .help("change `sqlite=`, or build with a version that meets it")
        })
    }
}

/// Returns `None` for an empty value or an unclosed quote.
pub(super) fn unquote(value: &str) -> Option<&str> {
    let inner = match value.chars().next()? {
        quote @ ('"' | '\'') => value[1..].strip_suffix(quote)?,
        _ => value,
    };
    (!inner.is_empty()).then_some(inner)
}

fn parse_code(
    name: &str,
    kind: Kind,
    engines: &[Arc<EngineInfo>],
    vocabulary: &dyn Vocabulary,
    place: &Place,
) -> Result<String, Problem> {
    let is_number = |engine: &Arc<EngineInfo>| match engine.dialect {
        Dialect::Sqlite => false,
        Dialect::Postgres => {
            name.len() == 5
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric())
                && name.contains(|c: char| c.is_ascii_digit())
        }
        Dialect::Mysql => name.parse::<u16>().is_ok(),
    };
    let own = Code::OWN;
    let names = || {
        own.iter().map(Code::name).chain(
            engines
                .iter()
                .flat_map(|engine| vocabulary.error_codes(engine.dialect))
                .map(|name| name as &str),
        )
    };
    match names().find(|known| known.eq_ignore_ascii_case(name)) {
        Some(known) => Ok(known.into()),
        None if engines.iter().any(is_number) => Ok(name.to_ascii_uppercase()),
        None if !kind.is_sql() => Ok(name.into()),
        None => {
            let suffix = format!("_{}", name.to_ascii_uppercase());
            let help = match names()
                .find(|known| known.ends_with(&suffix))
                .or_else(|| closest(name, names()))
            {
                Some(known) => format!("did you mean `{known}`?"),
                None => "use a code of the block's engine, such as `SQLITE_CONSTRAINT`, `23505` or `1062`".into(),
            };
            Err(Problem::new(place, format!("unknown error code `{name}`")).help(help))
        }
    }
}
