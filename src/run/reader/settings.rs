//! What the chapter's connection has been told that its file does not hold.

use std::collections::BTreeSet;

use crate::script::{Action, Command, Effect, Parameter, Step, lex};

/// The pragmas that last as long as a connection does.
const PRAGMAS: &str = "analysis_limit automatic_index busy_timeout cache_size cache_spill case_sensitive_like \
    foreign_keys ignore_check_constraints legacy_alter_table locking_mode max_page_count query_only \
    recursive_triggers reverse_unordered_selects secure_delete synchronous temp_store trusted_schema wal_autocheckpoint";

/// The shell's own settings outlast its `.open`. Each of these takes one back.
const UNDOINGS: [&str; 8] = [
    ".changes off",
    ".eqp off",
    ".mode box",
    ".headers on",
    ".nullvalue NULL",
    ".output",
    ".timer off",
    ".width",
];

pub fn is_setting(step: &Step) -> bool {
    match step.command() {
        Some(Command::Sql(sql)) => {
            match &lex::outermost(sql)
                .take(4)
                .collect::<Vec<_>>()
                .iter()
                .map(|(_, word)| word.as_str())
                .collect::<Vec<_>>()[..]
            {
                ["pragma", name, ..] | ["pragma", _, ".", name, ..]
                    if PRAGMAS.split(' ').any(|known| known == *name) =>
                {
                    sql.contains(['=', '('])
                }
                ["create", "temp" | "temporary", ..] => true,
                _ => false,
            }
        }
        Some(Command::Parameter(parameter)) => !matches!(parameter, Parameter::List),
        Some(command) => command.effect() == Effect::Setting || step.is_shell_command(".output"),
        None => matches!(step.action, Action::Bail(_)),
    }
}

#[derive(Default)]
pub struct Settings<'a> {
    /// Each with whether the reader's connection has had it.
    made: Vec<(&'a Step, bool)>,
    to_undo: BTreeSet<usize>,
}

impl<'a> Settings<'a> {
    pub fn note(&mut self, step: &'a Step, is_seen: bool) {
        self.made.push((step, is_seen));
    }

    /// The chapter has a new connection.
    pub fn forget(&mut self) {
        for (step, _) in self.made.drain(..).filter(|(_, is_seen)| *is_seen) {
            let undoes = |undoing: &&str| {
                undoing.split(' ').next().is_some_and(|name| step.is_shell_command(name))
            };
            if let Some(index) = UNDOINGS.iter().position(undoes) {
                // The script's own `.timer off` has done it already.
                if step.source.text == UNDOINGS[index] {
                    self.to_undo.remove(&index)
                } else {
                    self.to_undo.insert(index)
                };
            }
        }
    }

    /// Only the reader has.
    pub fn reopen(&mut self) {
        self.made.iter_mut().for_each(|(_, is_seen)| *is_seen = false);
    }

    pub fn undo(&mut self) -> String {
        std::mem::take(&mut self.to_undo)
            .into_iter()
            .flat_map(|index| [UNDOINGS[index], "\n"])
            .collect()
    }

    /// The text of those that the reader lacks.
    pub fn catch_up(&mut self) -> Vec<&'a str> {
        let unseen = self
            .made
            .iter_mut()
            .filter_map(|(step, is_seen)| (!std::mem::replace(is_seen, true)).then_some(*step));
        unseen.map(|step| step.source.listing.trim_start()).collect()
    }

    /// Those that are SQL.
    pub fn statements(&self) -> Vec<&'a Step> {
        self.made
            .iter()
            .map(|(step, _)| *step)
            .filter(|step| matches!(step.command(), Some(Command::Sql(_))))
            .collect()
    }
}
