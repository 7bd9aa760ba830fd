//! Turns the steps that a block ran into the inputs that a reader would paste into a shell.

use std::collections::HashMap;
use std::sync::Arc;

use super::harmless;
use super::state::ConnectionState;
use crate::run::scheduler::{Batch, ShellNotes};
use crate::script::claim::Claim;
use crate::script::{Action, Command, Step, lex};
use crate::transcript::{Ending, Form, Output, StepResult, Trace};

/// These commands would put the shell's output out of our reach, or mix something into it.
const UNSENT_COMMANDS: &str = ".once .output .eqp .changes .timer .width";

pub struct Probe {
    pub input: String,
    /// The input belongs to the step with this index in the trace.
    pub step: usize,
    pub check: Check,
    /// Neither the clock nor chance has played a part so far.
    pub is_repeatable: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Check {
    Nothing,
    /// If this input of ours fails, the shell lacks something, and the rest cannot be compared.
    Preparation,
    Command,
    Rows,
    /// The input must raise no error, and the page shows nothing of it.
    Silence,
    Plan,
    /// The statement runs a second time, in the author's text mode.
    Layout,
    Truth,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    /// Only this mode keeps each value's type in every version.
    Quote,
    Authors,
}

#[derive(Default)]
pub struct Plan {
    pub probes: Vec<Probe>,
    /// The probes cover all that the block shows.
    pub is_whole: bool,
    /// A shell that gives the same results also ends up with the same database.
    pub keeps_in_step: bool,
    /// The block changes nothing, whatever it gives.
    pub only_looks: bool,
    pub uses_parameters: bool,
    /// The block shows a result under `.mode column`.
    pub shows_columns: bool,
    /// The block may leave a view, a trigger or a default that would reach outside the folder.
    pub stores_danger: bool,
    pub files: Vec<String>,
    /// `.import` reads these, of all the `files`.
    pub text_files: Vec<String>,
    /// The block asks about earlier statements of its connection.
    pub reads_counters: bool,
}

pub fn reads_counters(sql: &str) -> bool {
    regex::regex!(r"(?i)(?:last_insert_rowid|changes)\s*\(").is_match(sql)
}

struct Planner<'a> {
    plan: Plan,
    state: &'a mut ConnectionState,
    mode: Option<Mode>,
    step: usize,
    is_repeatable: bool,
    /// A step could not be pasted, so those after it would start from something else.
    has_stopped: bool,
}

impl Plan {
    /// Also brings `state` up to the end of the block.
    pub fn of(
        steps: &[Step],
        trace: &Trace,
        notes: &ShellNotes,
        state: &mut ConnectionState,
    ) -> Self {
        let written: HashMap<_, _> =
            steps.iter().map(|step| (Arc::as_ptr(&step.source), step)).collect();
        let (only_looks, uses_parameters) =
            (steps.iter().all(Step::only_looks), steps.iter().any(Step::may_use_parameters));
        let plan = Self { is_whole: true, only_looks, uses_parameters, ..Self::default() };
        let (mode, step, has_stopped) = Default::default();
        let mut planner = Planner { plan, state, mode, step, is_repeatable: true, has_stopped };
        let (mut batches, mut is_harmless, mut is_redirected) =
            (notes.batches.iter().peekable(), true, false);
        for (index, result) in trace.steps.iter().enumerate() {
            let step = written.get(&Arc::as_ptr(&result.source)).copied();
            let files = harmless::files_of(step, result);
            is_harmless &= files.is_some();
            planner.plan.stores_danger |=
                files.is_none() && lex::has_word(&result.source.text, "create alter");
            if step.is_some_and(|step| step.is_shell_command(".import")) {
                planner.plan.text_files.extend(files.iter().flatten().cloned());
            }
            planner.plan.files.extend(files.into_iter().flatten());
            planner.step = index;
            planner.is_repeatable &=
                notes.first_by_time_or_chance.is_none_or(|first| index < first);
            planner.add(step, result);

            planner.state.follow(step, result);
            is_redirected |= planner.state.is_redirected;
            while let Some(batch) = batches.next_if(|batch| batch.steps_before == index + 1) {
                planner.add_batch(batch);
            }
            // Only a program can go on in a new process.
            let is_last = index + 1 == trace.steps.len();
            planner.has_stopped |=
                result.ending.is_some_and(|ending| !is_last || ending.how == Ending::Killed);
        }
        let Planner { mut plan, has_stopped, .. } = planner;
        if !is_harmless {
            return Self { only_looks, stores_danger: plan.stores_danger, ..Self::default() };
        }
        let was_followed = !has_stopped && notes.first_by_time_or_chance.is_none();
        // No shell writes the file of a `.once`.
        plan.keeps_in_step =
            was_followed && !is_redirected && trace.steps.iter().all(|step| step.ending.is_none());
        plan.is_whole &=
            was_followed && plan.probes.iter().any(|probe| probe.check != Check::Nothing);
        plan
    }
}

impl Planner<'_> {
    fn push(&mut self, input: String, check: Check) {
        if !self.has_stopped {
            let (step, is_repeatable) = (self.step, self.is_repeatable);
            self.plan.reads_counters |= reads_counters(&input);
            self.plan.probes.push(Probe { input, step, check, is_repeatable });
        }
    }

    fn push_in(&mut self, mode: Mode, input: String, check: Check) {
        if self.mode.replace(mode) != Some(mode) {
            let commands = match mode {
                Mode::Quote => ".mode quote\n.headers on".into(),
                Mode::Authors => format!(
                    ".mode list\n.headers off\n.nullvalue ''\n{}",
                    self.state.style.join("\n")
                ),
            };
            self.push(commands, Check::Nothing);
        }
        self.push(input, check);
    }

    fn add_batch(&mut self, Batch { sql, gave_steps, .. }: &Batch) {
        // These INSERTs ran without an error, so only `readfile()` could reach a file.
        self.has_stopped |= *gave_steps || sql.to_ascii_lowercase().contains("readfile");
        self.push_in(Mode::Quote, format!("{sql}\n;"), Check::Silence);
    }

    fn add(&mut self, step: Option<&Step>, result: &StepResult) {
        let pastes = result.for_shell();
        self.plan.is_whole &= result.output.cost.is_none();
        match (step.map(|step| &step.action), step.and_then(Step::command), &result.source.form) {
            (Some(Action::Bail(_)), ..) => {}
            (_, Some(Command::Sql(sql)), _) if result.filled.is_none() => {
                self.add_statement(format!("{};", lex::trim_end(sql)), result)
            }
            (_, _, Form::Sql) => match self.prepare(pastes) {
                Some(sql) => self.add_statement(sql, result),
                None => self.has_stopped = true,
            },
            (_, _, Form::Repeat(repeat)) => {
                self.has_stopped |= !result.output.is_empty()
                    || !harmless::is_read_alike(&format!("{};", lex::trim_end(&repeat.text)));
                match self.prepare(pastes) {
                    Some(read) => self.push_in(Mode::Quote, read, Check::Silence),
                    None => self.has_stopped = true,
                }
            }
            (_, Some(Command::Assert(expression)), _) => {
                let query = format!("{};", Claim::new(expression).query());
                let is_plain = step.is_some_and(|step| step.parameters.is_empty());
                match is_plain && result.is_true_assertion() && harmless::is_read_alike(&query) {
                    true => self.push_in(Mode::Quote, query, Check::Truth),
                    false => self.plan.is_whole = false,
                }
            }
            // The shell would also run any command in a file that the chapter wrote.
            (_, Some(Command::ReadWritten(_) | Command::Fetch { .. } | Command::Finish), _) => {
                self.has_stopped = true
            }
            (_, _, Form::Diff(_) | Form::Files) => self.plan.is_whole = false,
            (_, Some(Command::Shell(command)), _) if lex::is_in(&command.name, UNSENT_COMMANDS) => {
            }
            (_, Some(_), Form::Shell) => {
                // The page shows nothing of what goes to a file.
                self.plan.is_whole &= !self.state.is_redirected;
                let check =
                    if self.state.is_redirected { Check::Preparation } else { Check::Command };
                match self.prepare(pastes) {
                    Some(command) => self.push_in(Mode::Authors, command, check),
                    None => self.has_stopped = true,
                }
            }
            _ => {}
        }
    }

    /// Adds all but the last of a step's pastes, and returns the last.
    fn prepare(&mut self, mut pastes: Vec<String>) -> Option<String> {
        let last = pastes.pop();
        pastes.into_iter().for_each(|paste| self.push(paste, Check::Preparation));
        last
    }

    fn add_statement(&mut self, sql: String, StepResult { output, .. }: &StepResult) {
        self.has_stopped |= !harmless::is_read_alike(&sql);
        let first = Vec::from_iter(lex::significant(&sql).take(2).map(lex::unquoted));
        let Output { table, plan, text, .. } = output;
        if self.state.is_redirected {
            self.plan.is_whole = false;
            return self.push_in(
                Mode::Quote,
                sql,
                if output.error.is_none() { Check::Silence } else { Check::Nothing },
            );
        }
        if first == ["explain", "query"] {
            return self.push_in(Mode::Authors, sql, Check::Plan);
        }
        if !plan.is_empty() {
            self.push_in(Mode::Authors, format!("EXPLAIN QUERY PLAN {sql}"), Check::Plan);
        }
        self.plan.shows_columns |= table.is_some() && self.state.is_in_column_mode();
        let is_printed = table.as_ref().is_some_and(|table| table.printed);
        let is_run_twice = is_printed && lex::only_reads(&sql) && output.error.is_none();
        let has_all_rows = table.as_ref().is_some_and(|table| table.more == 0);
        let second = (is_run_twice && has_all_rows).then(|| sql.clone());
        // The text of any other statement is a count of changes, or rows whose layout is not compared.
        self.plan.is_whole &= text.is_empty() || second.is_some();
        // The shell lays out bytecode in its own way, whatever the mode.
        let is_bytecode = first.first().is_some_and(|verb| verb == "explain");
        let input = if is_bytecode { format!(".explain off\n{sql}\n.explain auto") } else { sql };
        self.push_in(Mode::Quote, input, Check::Rows);
        second.into_iter().for_each(|sql| self.push_in(Mode::Authors, sql, Check::Layout));
    }
}
