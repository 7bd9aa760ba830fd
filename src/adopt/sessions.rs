//! Sorts the lines of a pasted session into what was typed and what the client printed.

use regex::{Regex, regex};

use super::lines::{Line, OpenStatement, Role, starts_statement};
use super::pasted::is_rule;
use super::products::Product;
use crate::transcript::Dialect;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Client {
    Sqlite,
    Psql,
    Mysql,
    Mariadb,
    /// The prompt is a bare `>`.
    Unnamed,
}

const SEVERAL: &str = "it holds more than one session";

impl Client {
    pub fn of(code: &str) -> Option<Self> {
        let first = code.lines().find(|line| !line.trim().is_empty() && !line.starts_with("--"))?;
        let is_typed = |client: Self, line: &str| {
            let Some(found) = client.prompt().captures(line) else { return false };
            let typed = &line[found[0].len()..];
            // A prompt with no name may be a quotation or an arrow.
            let is_named = found.get(1).is_some();
            matches!(client, Self::Sqlite | Self::Mysql | Self::Mariadb)
                || (is_named || line == first && code.contains([';', '\\']))
                    && (starts_statement(typed, Dialect::Postgres) || typed.starts_with("--"))
        };
        [Self::Sqlite, Self::Mysql, Self::Mariadb, Self::Psql, Self::Unnamed]
            .into_iter()
            .find(|client| code.lines().any(|line| is_typed(*client, line)))
    }

    pub fn product(self) -> Option<Product> {
        match self {
            Self::Sqlite => Some(Product::Ours(Dialect::Sqlite)),
            Self::Psql => Some(Product::Ours(Dialect::Postgres)),
            Self::Mysql => Some(Product::Ours(Dialect::Mysql)),
            Self::Mariadb => Some(Product::Other),
            Self::Unnamed => None,
        }
    }

    /// The group holds whatever tells one session's prompt from another's.
    fn prompt(self) -> &'static Regex {
        match self {
            Self::Sqlite => regex!(r"^\s*sqlite> ?"),
            Self::Psql => regex!(r"^\s*([\w.@:/\[\]-]*[\w\]])?=[*!]?[#>](?: |$)"),
            Self::Mysql => regex!(r"^\s*(?i:mysql)(\d*)(?: \[[^\]]*\])?> ?"),
            Self::Mariadb => regex!(r"^\s*MariaDB \[[^\]]*\]> ?"),
            Self::Unnamed => regex!(r"^>(?: |$)"),
        }
    }

    /// Returns the length of a prompt that continues a statement, which began at the prompt `main`.
    fn continuation(self, line: &str, main: &str, dialect: Dialect) -> Option<usize> {
        let (name, pattern) = match self {
            Self::Sqlite => ("", regex!(r#"^\s*(?:\(x\d|[('"`\[]|/\*)?\s*\.\.\.> ?"#)),
            // Any other name is SQL, as in `data-> 'key'`.
            Self::Psql => (main.split('=').next()?, regex!(r#"^[-('"$*][*!]?[#>](?: |$)"#)),
            Self::Unnamed if dialect != Dialect::Mysql => return None,
            _ => ("", regex!(r#"^\s*(?:[-'"`]|/\*)> ?"#)),
        };
        Some(name.len() + pattern.find(line.strip_prefix(name)?)?.end())
    }

    /// Gives each line its role. Returns the obstacle to conversion, if there is one.
    pub fn sort(self, lines: &mut [Line], dialect: Dialect) -> Option<&'static str> {
        let greeting = regex!(
            r#"(?x)^(?:SQLite\ version\ 3[\d.\ :-]*|Enter\ "\.help"\ for\ (?:usage\ hints\.|instructions)
            |Enter\ SQL\ statements\ terminated\ with\ a\ ";"|Connected\ to\ a\ transient\ in-memory\ database\.
            |Use\ "\.open\ FILENAME"\ to\ reopen\ on\ a\ persistent\ database\.
            |psql\ \(\d.*\)|Type\ "help"\ for\ help\.|SSL\ connection\ \(.*\)|(?:Enter\ password|Password(?:\ for\ user\ \S+)?):[\ *]*
            |Welcome\ to\ the\ MySQL\ monitor\..*|Your\ MySQL\ connection\ id\ is\ \d+|Server\ version:\ \d.*
            |Copyright\ \(c\)\ .*Oracle.*|Oracle\ is\ a\ registered\ trademark.*|affiliates\.\ Other\ names.*|owners\.
            |Type\ 'help;'\ or.*)\s*$"#
        );
        let start =
            regex!(r"^[$%] (?:sqlite3(?: +[\w./:][\w./:-]*)?|(?:psql|mysql)(?: +[\w./:=-]+)*) *$");
        let reconnects = regex!(r"^\\c(?:onnect)?\b|^(?i:(?:re)?set\s+session\s+authorization)");
        let (mut open, mut follows_typed) = (OpenStatement::new(dialect), false);
        // `main` is the last prompt that began a statement.
        let (mut main, mut session) = (String::new(), None);
        let (mut has_left, mut may_have_ended) = (false, false);
        for index in 0..lines.len() {
            // A header stands above its rule, but a frame starts with one.
            let is_header_rule =
                |next: &Line| is_table_rule(&next.text) && !next.text.starts_with(['+', '┌']);
            let heads_table = lines.get(index + 1).is_some_and(is_header_rule);
            let (line, has_begun) = (&mut lines[index], !main.is_empty());
            let whole = line.text.clone();
            // SQLite's shell always prompts, so that a statement there need not be whole.
            let may_go_on =
                std::mem::take(&mut follows_typed) && (self == Self::Sqlite || !open.is_empty());
            if let Some(prompt) = self.prompt().captures(&whole) {
                let (typed, name) =
                    (&whole[prompt[0].len()..], prompt.get(1).map(|own| own.as_str().to_owned()));
                if has_left || *session.get_or_insert(name.clone()) != name {
                    return Some(SEVERAL);
                }
                session.take_if(|_| reconnects.is_match(typed));
                has_left = regex!(r"^(?:\\q|(?i:exit|quit);?)\s*$").is_match(typed);
                if typed.trim().is_empty() || has_left {
                    line.role = Role::Noise;
                } else {
                    open.push(typed);
                    line.text = typed.into();
                }
                may_have_ended =
                    line.role == Role::Noise || matches!(typed.trim(), ".quit" | ".exit" | ".q");
                (main, follows_typed) = (prompt[0].into(), true);
            } else if let Some(prompt) =
                self.continuation(&whole, &main, dialect).filter(|_| may_go_on)
            {
                line.text.drain(..prompt);
                open.push(&line.text);
                follows_typed = true;
            } else if self != Self::Sqlite && may_go_on && !heads_table && !is_table_rule(&whole) {
                open.push(&whole);
                follows_typed = true;
            } else if !has_begun && greeting.is_match(&whole)
                || may_have_ended && matches!(whole.trim(), "Bye" | "$" | "%")
            {
                line.role = Role::Noise;
            } else if whole.trim().is_empty() || regex!(r"^-- +\w").is_match(&whole) {
                line.role = Role::Script;
            } else if !has_begun && start.is_match(&whole) {
                line.text.insert_str(0, "-- ");
            } else if !has_begun || whole.starts_with("$ ") {
                return Some(SEVERAL);
            } else {
                line.role = Role::Output;
                open.clear();
            }
        }
        if self != Self::Sqlite {
            drop_spacing(lines);
        }
        None
    }
}

fn is_table_rule(line: &str) -> bool {
    is_rule(line) && line.trim().len() > 2
}

/// A server's client prints blank lines around its output, and they go with it.
fn drop_spacing(lines: &mut [Line]) {
    let is_blank = |line: &Line| line.role == Role::Script && line.text.trim().is_empty();
    let is_kept = |line: &Line| line.role == Role::Script && !is_blank(line);
    let first = lines.iter().position(is_kept).unwrap_or(0);
    let mut is_above_kept = false;
    for (index, line) in lines.iter_mut().enumerate().rev() {
        if !is_blank(line) {
            is_above_kept = is_kept(line);
        } else if !is_above_kept || index < first {
            line.role = Role::Noise;
        }
    }
}
