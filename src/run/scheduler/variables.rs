//! What a client's program holds in its own memory, beyond the reach of any ROLLBACK.

use std::collections::BTreeMap;

use crate::engine::{Parameters, Returned, Row, Status};
use crate::script::parameters::{self, CHANGES};
use crate::script::{Binding, Command, Parameter, ParameterValues, Step};
use crate::transcript::{Code, Dialect, Error, Filled, Restored, Value};

/// Which of the values that a block gets may be data that the book does not publish.
#[derive(Clone, Copy)]
pub enum Secrecy {
    None,
    OnceFilesAreRead,
    All,
}

#[derive(Clone, Hash)]
struct Variable {
    binding: Binding,
    /// Otherwise the reader's client has the value too, from the same `.parameter set`.
    is_kept: bool,
    /// The page did not show the value, and may not show it later.
    is_unseen: bool,
}

#[derive(Clone, Default, Hash)]
pub struct Variables {
    own: BTreeMap<String, Variable>,
    /// Each process starts with these as its own.
    initial: ParameterValues,
    /// The client's processes that have ended had these values.
    of_ended: ParameterValues,
    /// These stand in for whatever the script has not set or kept itself.
    pub supplied: ParameterValues,
    last: Returned,
    is_last_unseen: bool,
}

impl Variables {
    pub fn new(initial: &[(String, Value)]) -> Self {
        let initial = initial.iter().map(|(name, value)| (name.clone(), value.clone().into()));
        let mut variables = Self { initial: initial.collect(), ..Self::default() };
        variables.end_process();
        variables
    }

    pub fn end_process(&mut self) {
        let initial =
            self.initial.clone().into_iter().map(|(name, binding)| {
                (name, Variable { binding, is_kept: false, is_unseen: false })
            });
        let ended = std::mem::replace(&mut self.own, initial.collect());
        self.of_ended.extend(ended.into_iter().map(|(name, own)| (name, own.binding)));
        self.last = Returned::default();
    }

    pub fn parameters(&self) -> Parameters {
        let own = self.own.iter().map(|(name, own)| (name.clone(), own.binding.clone()));
        let mut supplied = self.supplied.clone();
        supplied.insert(CHANGES.into(), Value::Integer(self.last.changes.cast_signed()).into());
        Parameters { own: own.collect(), supplied }
    }

    /// Returns the last value that a parameter had, even if its process has ended since.
    pub fn last_value_of(&self, name: &str) -> Binding {
        let own = self.own.get(name).map(|own| &own.binding);
        own.or(self.of_ended.get(name)).cloned().unwrap_or(Value::Null.into())
    }

    /// Carries out a step that takes parameters away.
    pub fn forget_for(&mut self, step: &Step) {
        let is_forgotten = |name: &String| match step.command() {
            Some(Command::Parameter(Parameter::Unset(unset))) => unset == name,
            Some(Command::Parameter(Parameter::Clear)) => true,
            _ => step.is_shell_command(".open"),
        };
        self.own.retain(|name, _| !is_forgotten(name));
        self.of_ended.retain(|name, _| !is_forgotten(name));
    }

    pub fn follow(&mut self, status: &Status, is_unseen: bool) {
        if let Some(returned) = &status.returned {
            (self.last, self.is_last_unseen) = (returned.clone(), is_unseen);
        }
        if let Some((name, binding)) = status.assigned.clone() {
            self.own.insert(name, Variable { binding, is_kept: false, is_unseen });
        }
    }

    pub fn keep(&mut self, names: &[String]) -> Result<Vec<(String, Value)>, Error> {
        let row = match &self.last.row {
            Row::Unknown => vec![Value::Null.into(); names.len()],
            Row::One(row) if row.len() >= names.len() => row.clone(),
            Row::One(row) => {
                let message = format!(
                    "the previous statement has no column {} for `{}`",
                    row.len() + 1,
                    names[row.len()]
                );
                let hint = "put `.keep` straight after a query, or after a write with RETURNING";
                return Err(Error::new(Code::Input, message).hint(hint));
            }
            Row::Several => {
                let message =
                    "the previous statement gave several rows, but `.keep` takes only one";
                return Err(
                    Error::new(Code::Input, message).hint("narrow the query, or add `LIMIT 1`")
                );
            }
        };
        let kept = |(name, binding): (&String, Binding)| {
            let value = binding.value.clone();
            self.own.insert(
                name.clone(),
                Variable { binding, is_kept: true, is_unseen: self.is_last_unseen },
            );
            (name.clone(), value)
        };
        Ok(names.iter().zip(row).map(kept).collect())
    }

    /// Gives each parameter its `earlier` value. Returns those that change.
    pub fn restore(&mut self, earlier: &Self) -> Vec<Restored> {
        let names =
            self.own.keys().chain(earlier.own.keys().filter(|name| !self.own.contains_key(*name)));
        let binding = |all: &Self, name| {
            all.own.get(name).map_or(Value::Null.into(), |own| own.binding.clone())
        };
        let changed = names.filter(|name| binding(self, *name) != binding(earlier, *name));
        let restored = changed.map(|name| {
            let is_unseen = earlier.own.get(name).is_some_and(|own| own.is_unseen);
            let Binding { value, literal, .. } = binding(earlier, name);
            Restored { name: name.clone(), value, literal, is_unseen }
        });
        let restored = restored.collect();
        self.own.clone_from(&earlier.own);
        self.of_ended.clone_from(&earlier.of_ended);
        restored
    }

    /// Returns `None` if the reader's own client has every parameter that the step uses.
    pub fn filled(&self, dialect: Dialect, step: &Step) -> Option<Filled> {
        if step.parameters.is_empty() {
            return None;
        }
        let (set, lacking): (Vec<_>, Vec<_>) = step
            .parameters
            .iter()
            .partition(|name| self.own.get(*name).is_some_and(|own| !own.is_kept));
        let all = self.parameters();
        let lacking: ParameterValues = lacking
            .into_iter()
            .filter_map(|name| Some((name.clone(), all.get(name)?.clone())))
            .collect();
        if lacking.is_empty() {
            return None;
        }
        let filled = parameters::filled(dialect, &step.source, &lacking, !set.is_empty())?;
        let is_unseen = |name: &String| {
            self.own.get(name).map_or(name == CHANGES && self.is_last_unseen, |own| own.is_unseen)
        };
        Some(if lacking.keys().any(is_unseen) { Filled::default() } else { filled })
    }
}
