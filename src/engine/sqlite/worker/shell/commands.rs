//! The commands that only SQLite's shell has. Each is just one row of [`COMMANDS`].

use super::dump::Dump;
use super::{catalog, databases, dump, import};
use crate::engine::import::Import;
use crate::engine::sqlite::worker::presentation::modes::Mode;
use crate::engine::sqlite::worker::session::Session;
use crate::engine::sqlite::worker::switches;
use crate::script::Effect::{Database, Setting};
use crate::script::{Arguments, Effect, Mistake, ShellCommand, Usage};
use crate::transcript::{Code, Error, Output};

type Work = Box<dyn FnOnce(&mut Session, &mut Output) -> Result<(), Error>>;
/// A command is parsed twice: with its chapter, to find mistakes, and again in the worker.
type Parse = fn(&Arguments<'_>) -> Result<Work, Mistake>;

fn work(
    work: impl FnOnce(&mut Session, &mut Output) -> Result<(), Error> + 'static,
) -> Result<Work, Mistake> {
    Ok(Box::new(work))
}

fn sets(change: impl FnOnce(&mut Session) + 'static) -> Result<Work, Mistake> {
    work(|session, _| {
        change(session);
        Ok(())
    })
}

fn prints<E: Into<Error>>(
    text: impl FnOnce(&mut Session) -> Result<Vec<u8>, E> + 'static,
) -> Result<Work, Mistake> {
    work(|session, output| {
        output.text = text(session).map_err(Into::into)?;
        Ok(())
    })
}

pub const COMMANDS: &[(Usage, Effect, Parse)] = &[
    (Usage(".backup [SCHEMA] FILE", ".bac"), Database, |arguments| {
        copies(arguments, databases::backup)
    }),
    (Usage(".changes on|off", ".cha"), Setting, |arguments| {
        let on = arguments.switch()?;
        sets(move |session| session.presentation.shows_changes = on)
    }),
    (Usage(".databases", ".da"), Database, |arguments| {
        let [] = arguments.exactly()?;
        prints(|session| catalog::databases(&session.connection))
    }),
    (Usage(".dbconfig [NAME [on|off]]", ".dbc"), Setting, |arguments| {
        let (name, wanted) = switches::parse(arguments)?;
        prints(move |session| {
            Ok::<_, Error>(switches::configure(&session.connection, name, wanted))
        })
    }),
    (
        Usage(".dump [--data-only] [--nosys] [--preserve-rowids] [PATTERN…]", ".d"),
        Database,
        |arguments| {
            let ([data_only, nosys, preserve_rowids], patterns) =
                arguments.flags(["data-only", "nosys", "preserve-rowids"])?;
            let dump = Dump { patterns, data_only, nosys, preserve_rowids };
            prints(move |session| dump.print(&session.connection, &session.output_limits()))
        },
    ),
    (Usage(".eqp on|off", ".eq"), Setting, |arguments| {
        let on = arguments.switch()?;
        sets(move |session| session.presentation.shows_plans = on)
    }),
    (Usage(".files", ".files"), Database, |arguments| {
        let [] = arguments.exactly()?;
        work(|_, output| {
            *output = catalog::files();
            Ok(())
        })
    }),
    (Usage(".fullschema [--indent]", ".fu"), Database, |arguments| {
        let ([indents], None) = arguments.flags_and_word(["indent"])? else {
            return Err(arguments.misused());
        };
        prints(move |session| {
            dump::full_schema(&session.connection, indents, &session.output_limits())
        })
    }),
    (Usage(".headers on|off", ".h"), Setting, |arguments| {
        let on = arguments.switch()?;
        sets(move |session| session.presentation.style.headers = Some(on))
    }),
    (crate::engine::import::USAGE, Database, |arguments| {
        let options = Import::parse(arguments)?;
        work(move |session, _| import::run(session, &options))
    }),
    (Usage(".indexes [--all|--sys|--expr] [PATTERN]", ".in"), Database, indexes),
    (Usage(".indices [--all|--sys|--expr] [PATTERN]", ".indi"), Database, indexes),
    (Usage(".mode MODE [TABLE]", ".m"), Setting, |arguments| {
        let ([], words) = arguments.flags([])?;
        let ([name] | [name, _]) = &words[..] else { return Err(arguments.misused()) };
        let mode = Mode::named(name)?;
        sets(move |session| {
            session.presentation.style.set_mode(mode, words.get(1).map(String::as_str))
        })
    }),
    (Usage(".nullvalue TEXT", ".n"), Setting, |arguments| {
        let [text] = arguments.literal_words() else { return Err(arguments.misused()) };
        let text = text.clone();
        sets(|session| session.presentation.style.null_text = Some(text))
    }),
    (Usage(".once FILE", ".on"), Database, |arguments| redirects(arguments, true)),
    (Usage(".open [--new] [--readonly] [FILE]", ".op"), Database, |arguments| {
        let ([is_new, is_read_only], file) = arguments.flags_and_word(["new", "readonly"])?;
        work(move |session, _| databases::open(session, file, is_new, is_read_only))
    }),
    (Usage(".output [FILE]", ".o"), Database, |arguments| redirects(arguments, false)),
    (Usage(".restore [SCHEMA] FILE", ".res"), Database, |arguments| {
        copies(arguments, databases::restore)
    }),
    (Usage(".save [SCHEMA] FILE", ".sav"), Database, |arguments| {
        copies(arguments, databases::backup)
    }),
    (Usage(".schema [--indent] [--nosys] [PATTERN]", ".sch"), Database, |arguments| {
        let ([indents, nosys], pattern) = arguments.flags_and_word(["indent", "nosys"])?;
        prints(move |session| {
            catalog::schema(&session.connection, pattern.as_deref(), !nosys, indents)
        })
    }),
    (Usage(".separator COLUMN [ROW]", ".se"), Setting, |arguments| {
        let words: Vec<String> = arguments.words().into_iter().map(String::from).collect();
        let ([column] | [column, _]) = &words[..] else { return Err(arguments.misused()) };
        let (column, row) = (column.clone(), words.get(1).cloned());
        sets(|session| session.presentation.style.set_separators(column, row))
    }),
    (Usage(".tables [PATTERN]", ".ta"), Database, |arguments| {
        let ([], pattern) = arguments.flags_and_word([])?;
        prints(move |session| catalog::tables(&session.connection, pattern.as_deref()))
    }),
    (Usage(".timer on|off", ".timer"), Setting, |arguments| {
        let on = arguments.switch()?;
        sets(move |session| session.presentation.shows_costs = on)
    }),
    (Usage(".width [N…]", ".w"), Setting, |arguments| {
        let widths: Result<Vec<i16>, _> = arguments.words().into_iter().map(str::parse).collect();
        let widths = widths.map_err(|_| arguments.misused())?;
        sets(|session| session.presentation.style.widths = widths)
    }),
];

fn copies(
    arguments: &Arguments<'_>,
    copy: fn(&Session, &str, &str) -> Result<(), Error>,
) -> Result<Work, Mistake> {
    let ([], mut words) = arguments.flags([])?;
    let file = words.pop().filter(|_| words.len() <= 1).ok_or_else(|| arguments.misused())?;
    work(move |session, _| copy(session, words.first().map_or("main", String::as_str), &file))
}

fn redirects(arguments: &Arguments<'_>, once: bool) -> Result<Work, Mistake> {
    let file = match arguments.flags_and_word([])?.1 {
        Some(file) if file.starts_with('|') => {
            return Err(Mistake("a book cannot run programs".into(), "name a file instead".into()));
        }
        None if once => return Err(arguments.misused()),
        file => file.filter(|file| file != "stdout"),
    };
    work(move |session, _| session.presentation.begin_redirection(file.as_deref(), once))
}

fn indexes(arguments: &Arguments<'_>) -> Result<Work, Mistake> {
    let ([a, all, sys, expressions_only], pattern) =
        arguments.flags_and_word(["a", "all", "sys", "expr"])?;
    let wanted =
        catalog::Indexes { pattern, own: !sys, automatic: a || all || sys, expressions_only };
    prints(move |session| catalog::indexes(&session.connection, &wanted))
}

pub fn run(
    command: &ShellCommand,
    session: &mut Session,
    output: &mut Output,
) -> Result<(), Error> {
    let (usage, _, parse) = COMMANDS[command.index];
    let work = parse(&Arguments::new(usage, &command.arguments))
        .map_err(|Mistake(title, _)| Error::new(Code::Machine, title))?;
    work(session, output)
}
