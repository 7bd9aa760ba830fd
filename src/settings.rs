//! Reads `[preprocessor.sqlite]`, and the little else that we need from `book.toml`.
//!
//! The configuration is read as untyped JSON, which is the same in mdBook 0.4 and 0.5.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use jiff::tz::TimeZone;
use serde_json::Value;

use crate::engine::server_settings;
use crate::engine::shell::{self, ShellPath};
use crate::inputs::Inputs;
use crate::limits::Limits;
use crate::problem::{Place, Problem, suggest};
use crate::process::os::Resolve;
use crate::reader::Offers;
use crate::render::{PUBLIC_SQLITE, Words};
use crate::run::{Checkpoints, Config, Recipe};

const OURS: &[&str] = &[
    "from",
    "engine",
    "superuser",
    "postgres",
    "mysql",
    "optional-engines",
    "databases",
    "input-dirs",
    "snapshots",
    "playground",
    "share-data",
    "words",
    "python",
    "sh",
    "shells",
    "now",
    "seed",
    "jobs",
    "max-seconds",
    "max-memory-mb",
    "max-disk-mb",
    "max-value-bytes",
    "max-clients",
    "max-read-depth",
    "max-orders",
    "max-states",
];
const MDBOOKS: [&str; 5] = ["command", "before", "after", "optional", "renderers"];

/// This is 2025-01-01 00:00:00 UTC.
const DEFAULT_NOW_MS: i64 = 1_735_689_600_000;
pub const DEFAULT_ROWS: usize = 50;

pub struct Settings {
    pub run: Config,
    pub source: PathBuf,
    pub snapshots: PathBuf,
    /// This many chapters, or orders of a race, run at once.
    pub jobs: usize,
    pub optional_engines: Vec<String>,
    pub words: &'static Words,
    /// This folder holds the book's own translations of the words in our pages.
    pub own_words: Option<PathBuf>,
    /// The playground loads SQLite from this path or URL. `None` turns the playground off.
    pub playground: Option<String>,
    /// A setting that could not be used has a problem here, and keeps its default.
    pub problems: Vec<Problem>,
}

impl Settings {
    /// `root` is the absolute path of the folder that holds `book.toml`.
    pub fn new(root: &Path, config: &Value) -> Self {
        let folder =
            |setting: &Value, default| normalised(&root.join(setting.as_str().unwrap_or(default)));
        let source = folder(&config["book"]["src"], "src");
        let run = Config {
            limits: Limits::default(),
            now_ms: DEFAULT_NOW_MS,
            seed: 0,
            programs: BTreeMap::new(),
            shells: Vec::new(),
            place_of_shells: Place::default(),
            published: source.resolved().unwrap_or(source.clone()),
            rows: DEFAULT_ROWS,
            root: root.into(),
            readable: [root, &source].into_iter().flat_map(Path::resolved).collect(),
            databases: BTreeMap::new(),
            from: None,
            engine: None,
            is_superuser: false,
            checkpoints: Checkpoints::Default,
            shares_data: false,
        };
        let mut settings = Self {
            run,
            source,
            snapshots: root.join("sql-snapshots"),
            jobs: default_jobs(),
            optional_engines: Vec::new(),
            words: Words::english(),
            own_words: None,
            playground: None,
            problems: Vec::new(),
        };
        let table = config["preprocessor"]["sqlite"].as_object();
        for (name, value) in
            table.into_iter().flatten().filter(|(name, _)| !MDBOOKS.contains(&name.as_str()))
        {
            let problem = match settings.set(name, &with_slashes(value)) {
                Ok(()) => continue,
                Err(None) => {
                    Problem::new(&place_of(root, &[name]), format!("unknown setting `{name}`"))
                        .help(suggest(name, OURS.iter().copied()))
                }
                Err(Some(wanted)) => {
                    Problem::new(&place_of(root, &[name]), format!("`{name}` must be {wanted}"))
                }
            };
            settings.problems.push(problem);
        }
        if settings.playground.is_some() && config["preprocessor"]["sqlite"]["share-data"] == false
        {
            let title = "`share-data = false` cannot be used with `playground`, which publishes each block's database";
            settings.problems.push(
                Problem::new(&place_of(root, &["share-data"]), title).help("remove one of the two"),
            );
        }
        settings.run.shares_data |= settings.playground.is_some();
        settings.run.checkpoints = match (&settings.playground, settings.run.shares_data) {
            (Some(_), _) => Checkpoints::Everywhere,
            (None, true) => Checkpoints::AlsoAfterReadingFiles,
            (None, false) => Checkpoints::Default,
        };
        match settings.words_for(config["book"]["language"].as_str().unwrap_or("en")) {
            Ok(words) => settings.words = words,
            Err(problem) => settings.problems.push(problem),
        }
        let names = || settings.run.databases.keys().map(String::as_str);
        if let Some(name) =
            settings.run.from.as_deref().filter(|name| !names().any(|known| known == *name))
        {
            let problem = Problem::new(
                &place_of(root, &["from"]),
                format!("`from` names `{name}`, which is not in `databases`"),
            );
            let help = if names().next().is_some() {
                suggest(name, names())
            } else {
                "add the database, as in `databases.shop = \"shop.db\"` with `from = \"shop\"`"
                    .into()
            };
            settings.problems.push(problem.help(help));
        }
        let first = settings.run.from.as_ref().and_then(|name| settings.run.databases.get(name));
        if let Some(file) = first.and_then(|recipe| recipe.database.as_ref())
            && let Some(engine) = settings.run.engine.as_ref().filter(|engine| *engine != "sqlite")
        {
            let title =
                format!("chapters on `{engine}` cannot start from `{file}`, which is not a script");
            settings.problems.push(Problem::new(&place_of(root, &["from"]), title).help(
                "name a file that ends in `.sql`; `pg_restore -f` turns a `pg_dump` archive into a script",
            ));
        }
        let dangers = [
            (settings.source.clone(), "source folder, where mdBook would publish them"),
            (folder(&config["build"]["build-dir"], "book"), "build folder, which mdBook empties"),
        ];
        if let Some((_, danger)) =
            dangers.iter().find(|(folder, _)| settings.snapshots.starts_with(folder))
        {
            let problem = Problem::new(
                &place_of(root, &["snapshots"]),
                format!("snapshots cannot be kept in the book's {danger}"),
            );
            settings.problems.push(problem.help("set `snapshots` to a folder outside it"));
        }
        settings
    }

    fn words_for(&self, language: &str) -> Result<&'static Words, Problem> {
        let tags = [language, language.split(['-', '_']).next().unwrap_or_default()];
        let files = self
            .own_words
            .iter()
            .flat_map(|folder| tags.map(|tag| folder.join(format!("{tag}.toml"))));
        let file = files.into_iter().find(|file| file.exists());
        let place = |line| Place { file: file.clone(), line, line_count: 1 };
        let own = file.as_ref().map(std::fs::read_to_string).transpose();
        let own = own
            .map_err(|error| Problem::new(&place(1), format!("cannot read this file: {error}")))?
            .unwrap_or_default();
        Words::of(language, &own).map_err(|mistake| Problem {
            help: mistake.help.map(Into::into),
            ..Problem::new(
                &place(1 + own[..mistake.span.start].matches('\n').count()),
                mistake.title,
            )
        })
    }

    pub fn offers(&self) -> Offers {
        Offers {
            source: self.source.clone(),
            has_playground: self.playground.is_some(),
            shares_data: self.run.shares_data,
        }
    }

    pub fn inputs(&self, bases: &[&Path]) -> Inputs {
        Inputs {
            bases: bases.iter().map(PathBuf::from).collect(),
            allowed: self.run.readable.clone(),
        }
    }

    /// The error says what the value must be, or is `None` for a name that is not ours.
    fn set(&mut self, name: &str, value: &Value) -> Result<(), Option<&'static str>> {
        fn count<T: TryFrom<u64>>(value: &Value) -> Result<T, &'static str> {
            value
                .as_u64()
                .filter(|count| *count > 0)
                .and_then(|count| count.try_into().ok())
                .ok_or("a whole number of at least 1")
        }
        let text = || value.as_str().filter(|text| !text.is_empty()).ok_or("a string");
        // A bare name is looked up on PATH.
        let path_of = |root: &Path, name: &str| {
            if name.contains('/') { root.join(name) } else { name.into() }
        };
        let Config { limits, root, databases, programs, .. } = &mut self.run;
        match name {
            "snapshots" => self.snapshots = normalised(&root.join(text()?)),
            "input-dirs" => {
                let folder = |name: &Value| {
                    root.join(name.as_str()?).resolved().ok().filter(|path| path.is_dir())
                };
                let folders = value
                    .as_array()
                    .and_then(|names| names.iter().map(folder).collect::<Option<Vec<_>>>());
                self.run
                    .readable
                    .extend(folders.ok_or("a list of existing folders, relative to book.toml")?);
            }
            "words" => {
                self.own_words = Some(
                    Some(root.join(text()?))
                        .filter(|folder| folder.is_dir())
                        .ok_or("an existing folder, relative to book.toml")?,
                )
            }
            "playground" => {
                self.playground = match value.as_bool() {
                    Some(is_on) => is_on.then(|| PUBLIC_SQLITE.into()),
                    None => Some(
                        text()
                            .map_err(|_| "`true`, `false`, or the path or URL of a folder")?
                            .into(),
                    ),
                }
            }
            "share-data" => self.run.shares_data = value.as_bool().ok_or("`true` or `false`")?,
            "from" => self.run.from = Some(text()?.into()),
            "engine" => {
                let name = value.as_str().map(str::to_ascii_lowercase);
                let is_known =
                    |name: &String| name == "sqlite" || server_settings().contains(&name.as_str());
                self.run.engine =
                    Some(name.filter(is_known).ok_or("\"sqlite\", \"postgres\" or \"mysql\"")?);
            }
            "superuser" => self.run.is_superuser = value.as_bool().ok_or("`true` or `false`")?,
            "databases" => {
                for (name, files) in
                    value.as_object().ok_or("a table, as in `databases.shop = \"shop.db\"`")?
                {
                    let recipe = recipe(files, place_of(root, &["databases", name]));
                    let recipe =
                        recipe.ok_or("a table in which each value is a path or a list of paths")?;
                    databases.insert(name.clone(), recipe);
                }
            }
            "python" | "sh" | "postgres" | "mysql" => {
                _ = programs.insert(name.into(), path_of(root, text()?))
            }
            "shells" => {
                let shell = |name: &Value| {
                    let written = name.as_str().filter(|name| !name.is_empty())?;
                    Some(ShellPath { written: written.into(), path: path_of(root, written) })
                };
                let shells = value.as_array().and_then(|names| names.iter().map(shell).collect());
                self.run.place_of_shells = place_of(root, &[name]);
                self.run.shells = shells.ok_or("a list of programs, as in `[\"sqlite3\"]`")?;
            }
            "optional-engines" => {
                let server = |name: &Value| {
                    let name = name.as_str()?.to_ascii_lowercase();
                    (name == shell::SETTING || server_settings().contains(&name.as_str()))
                        .then_some(name)
                };
                let engines = value.as_array().and_then(|names| names.iter().map(server).collect());
                self.optional_engines =
                    engines.ok_or("a list with any of \"postgres\", \"mysql\" and \"shells\"")?;
            }
            "now" => {
                self.run.now_ms = parse_time(value)
                    .ok_or("a date and time in UTC, such as \"2025-01-01 12:00:00\"")?
            }
            "seed" => self.run.seed = value.as_i64().ok_or("a whole number")?,
            "jobs" => self.jobs = count::<u16>(value)?.into(),
            "max-seconds" => {
                let seconds = value.as_f64().filter(|seconds| (0.001..1e9).contains(seconds));
                limits.time = Duration::from_secs_f64(seconds.ok_or("a positive number")?);
            }
            "max-memory-mb" => limits.memory_mb = count(value)?,
            "max-disk-mb" => limits.disk_mb = count(value)?,
            "max-value-bytes" => limits.value_bytes = count(value)?,
            "max-clients" => limits.clients = count(value)?,
            "max-read-depth" => {
                limits.read_depth =
                    count::<u8>(value).map_err(|_| "a whole number from 1 to 255")?.into()
            }
            "max-orders" => limits.orders = Some(count(value)?),
            "max-states" => limits.states = Some(count(value)?),
            _ => return Err(None),
        }
        Ok(())
    }
}

/// An author on Windows may write `\` in a path, and the book must still build elsewhere.
fn with_slashes(setting: &Value) -> Value {
    match setting {
        Value::String(text) => text.replace('\\', "/").into(),
        Value::Array(list) => list.iter().map(with_slashes).collect(),
        Value::Object(table) => {
            table.iter().map(|(name, value)| (name.clone(), with_slashes(value))).collect()
        }
        other => other.clone(),
    }
}

/// A lone path is a database unless it ends in `.sql`. A list of scripts may start with a database.
fn recipe(files: &Value, place: Place) -> Option<Recipe> {
    let list = files.as_array().map_or(std::slice::from_ref(files), Vec::as_slice);
    let mut scripts =
        list.iter().map(|file| file.as_str().map(String::from)).collect::<Option<Vec<_>>>()?;
    let extension =
        Path::new(scripts.first()?).extension().unwrap_or_default().to_ascii_lowercase();
    let is_database = if files.is_array() {
        ["db", "db3", "sqlite", "sqlite3"].iter().any(|known| extension == *known)
    } else {
        extension != "sql"
    };
    Some(Recipe { place, database: is_database.then(|| scripts.remove(0)), scripts })
}

/// A job leaves its core idle whenever a message is on its way, so a few extra jobs are faster.
fn default_jobs() -> usize {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    cores + cores.min(4)
}

fn parse_time(value: &Value) -> Option<i64> {
    // A TOML date without quotes arrives as an object with one member.
    let text = value.as_str().or_else(|| value.as_object()?.values().next()?.as_str())?;
    let in_utc = || TimeZone::UTC.to_timestamp(text.parse().ok()?).ok();
    text.parse::<jiff::Timestamp>().ok().or_else(in_utc).map(jiff::Timestamp::as_millisecond)
}

/// Resolves `.` and `..` in a path that need not exist.
pub fn normalised(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => _ = normal.pop(),
            _ => normal.push(component),
        }
    }
    normal
}

fn place_of(root: &Path, setting: &[&str]) -> Place {
    let path = root.join("book.toml");
    let text = std::fs::read_to_string(&path).unwrap_or_default();
    let document = toml_edit::Document::parse(text.as_str()).ok();
    let table = document.as_ref().and_then(|document| document.get("preprocessor")?.get("sqlite"));
    let span = table.and_then(|table| {
        setting.iter().fold(table, |item, key| item.get(key).unwrap_or(item)).span()
    });
    Place::in_file(path, 1 + text[..span.map_or(0, |span| span.start)].matches('\n').count())
}
