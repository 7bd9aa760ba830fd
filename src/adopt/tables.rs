//! Works out which tables an example writes, and so which later examples depend on it.

use std::collections::HashMap;

use regex::regex;

use crate::script::{lex, statements_in};
use crate::transcript::Dialect;

/// Uses are guessed from the text of a script, which need not be valid SQL.
#[derive(Default)]
pub struct Uses {
    pub words: Vec<String>,
    pub written: Vec<String>,
    pub created: Vec<String>,
    /// A sweeping script may change what any statement gives, as a pragma or `.open` may.
    pub is_sweeping: bool,
    pub writes: bool,
    /// The script has a command, or a non-query that names no table, such as `BEGIN`.
    pub changes_connection: bool,
}

fn target(statement: &str, dialect: Dialect) -> Option<String> {
    let words: Vec<_> = lex::outermost(statement).map(|(_, word)| word).collect();
    let after = |leaders: &str, start: usize| {
        Some(start + 1 + words[start..].iter().position(|word| lex::is_in(word, leaders))?)
    };
    let (leaders, fillers) = match dialect {
        Dialect::Sqlite => ("", ""),
        _ => (
            "truncate copy function procedure type domain sequence schema database",
            "only table @",
        ),
    };
    let mut at = after(&format!("into update delete table view index trigger {leaders}"), 0)?;
    if matches!(words[at - 1].as_str(), "index" | "trigger") {
        at = after("on", at)?;
    }
    let fillers = format!("from if not exists or replace ignore abort fail rollback {fillers}");
    at += words[at..].iter().position(|word| !lex::is_in(word, &fillers))?;
    let table = match &words[at..] {
        [_, dot, table, ..] if dot == "." => table,
        rest => rest.first()?,
    };
    // A template, such as `INSERT INTO table(…)` or `UPDATE <name>`, writes nothing.
    let reserved = ["table", "index", "set", "values", "select", "where", "as", "on"];
    (table.contains(char::is_alphabetic) && !reserved.contains(&table.as_str()))
        .then(|| lex::unquoted(table))
}

impl Uses {
    /// Returns `None` unless a program or a terminal's command seems to write to a database.
    pub fn of_other_code(code: &str) -> Option<Self> {
        let load = regex!(
            r"(?:sqlite3|mysql|psql) .*<|\| *(?:sqlite3|mysql|psql) |psql .*-f|pg_restore |sqlite-utils |\.import |\.read |to_sql\("
        );
        let write = regex!(r"(?i)\b(?:into|update|delete\s+from)\s+\W?(\w+)");
        let written: Vec<_> =
            write.captures_iter(code).map(|found| lex::unquoted(&found[1])).collect();
        let is_sweeping = load.is_match(code);
        let writes = is_sweeping || !written.is_empty();
        writes.then_some(Self { written, is_sweeping, writes, ..Self::default() })
    }

    pub fn of_script(script: &str, dialect: Dialect) -> Self {
        let mut uses = Self::default();
        let is_command = |line: &&str| regex!(r"^\s*[.\\]\pL").is_match(line);
        let (commands, sql): (Vec<_>, Vec<_>) = script.lines().partition(is_command);
        uses.changes_connection = !commands.is_empty();
        for command in commands.into_iter().map(str::trim) {
            uses.words.extend(command.split_whitespace().map(lex::unquoted));
            if command.starts_with(".im") {
                uses.written.extend(uses.words.last().cloned());
            } else if command.starts_with(r"\copy") {
                uses.written.extend(target(&command[1..], dialect));
            }
            uses.is_sweeping |=
                regex!(r"^\.(?:op|re|lo|pa)|^\\(?:c|connect|ir?|include\w*)\b").is_match(command);
        }
        let sql = sql.join("\n").replace(r"\G", ";");
        uses.words.extend(lex::code_in(dialect, &sql).map(|(_, word)| lex::unquoted(word)));
        let statements = statements_in(dialect, &sql).map(|range| &sql[range]);
        for statement in statements.filter(|sql| !only_reads(sql, dialect)) {
            let first = lex::significant(statement).next().map(lex::unquoted).unwrap_or_default();
            let variable = regex!(r"(?i)^set\s+@(\w+)")
                .captures(statement)
                .map(|found| found[1].to_lowercase());
            uses.writes = true;
            uses.is_sweeping |=
                lex::is_in(&first, "rollback attach { use call do execute source load")
                    || first == "set" && variable.is_none()
                    || first == "pragma" && statement.contains('=');
            match variable.or_else(|| target(statement, dialect)) {
                Some(table) => {
                    uses.created.extend(
                        (first == "create"
                            && !lex::significant(statement)
                                .take(4)
                                .any(|word| lex::is_in(word, "index trigger")))
                        .then(|| table.clone()),
                    );
                    uses.written.push(table);
                }
                None => uses.changes_connection = true,
            }
        }
        uses.writes |= uses.is_sweeping || !uses.written.is_empty();
        uses
    }
}

pub fn only_reads(sql: &str, dialect: Dialect) -> bool {
    let starts_with =
        |verbs| lex::significant(sql).next().is_some_and(|first| lex::is_in(first, verbs));
    match dialect {
        Dialect::Sqlite => lex::only_reads(sql),
        _ => {
            starts_with("show describe desc table")
                || lex::only_reads(sql) && !lex::has_word(sql, "into setval nextval")
        }
    }
}

/// Maps each name to the tables and views that a change to it reaches.
#[derive(Default)]
pub struct Links {
    /// Views, triggers and foreign keys make lasting links.
    lasting: HashMap<String, Vec<String>>,
    /// A statement anywhere in the chapter that reads one table and writes another makes a copy.
    copies: HashMap<String, Vec<String>>,
}

impl Links {
    pub fn add(&mut self, statement: &str, dialect: Dialect) {
        let Some(own) = target(statement, dialect) else { return };
        let words: Vec<_> = lex::significant(statement).map(lex::unquoted).collect();
        let creates =
            |kind: &str| words[0] == "create" && words.iter().take(4).any(|word| word == kind);
        let (is_view, is_trigger, reads) =
            (creates("view"), creates("trigger"), words.contains(&"from".into()));
        let link = |links: &mut HashMap<_, Vec<_>>, from: &String, to: &String| {
            links.entry(from.clone()).or_default().push(to.clone())
        };
        for [leader, other] in words.windows(2).filter_map(<[_]>::first_chunk) {
            if is_view || leader == "references" {
                link(&mut self.lasting, other, &own);
            } else if is_trigger && ["into", "update", "from"].contains(&leader.as_str()) {
                link(&mut self.lasting, &own, other);
            } else if reads {
                link(&mut self.copies, other, &own);
            }
        }
    }
}

/// Maps each written table to the line of the last example that writes it.
#[derive(Default)]
pub struct Written {
    lines: HashMap<String, usize>,
    everything: Option<usize>,
}

impl Written {
    pub fn add(&mut self, uses: &Uses, line: usize, links: &Links) {
        self.spread(uses, line, &[&links.lasting]);
    }

    /// Also follows copies, and counts every table as written if the script is sweeping.
    pub fn add_widely(&mut self, uses: &Uses, line: usize, links: &Links) {
        self.spread(uses, line, &[&links.lasting, &links.copies]);
        self.everything = uses.is_sweeping.then_some(line).or(self.everything);
    }

    fn spread(&mut self, uses: &Uses, line: usize, links: &[&HashMap<String, Vec<String>>]) {
        let mut names: Vec<_> = uses.written.iter().collect();
        while let Some(name) = names.pop() {
            if self.lines.insert(name.clone(), line).is_none() {
                names.extend(links.iter().filter_map(|links| links.get(name)).flatten());
            }
        }
    }

    pub fn needed_by(&self, uses: &Uses) -> Option<usize> {
        let lines = uses.words.iter().filter_map(|word| self.lines.get(word).copied());
        lines.max().or(self.everything)
    }
}
