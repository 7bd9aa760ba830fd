//! How far a client has come in its script, and which step its `.if` and `.retry` lead to next.

use std::sync::Arc;

use anyhow::Result;

use super::Scheduler;
use super::variables::Variables;
use crate::engine::sqlite::condition;
use crate::fingerprint::{self, Fingerprint};
use crate::script::{Action, Command, Flow, Step, closer_of};
use crate::transcript::{
    Actor, AddedStep, Attempt, Code, Decision, Ending, Error, Form, Phase, Skipped, Value,
};

pub struct Progress<'a> {
    pub actor: Actor,
    steps: &'a [&'a Step],
    next: usize,
    /// Each `.if` and `.retry` that the client is inside is here. Only a `.retry` has a value.
    open: Vec<Option<OpenAttempt>>,
    /// This attempt has failed, and the next has not yet begun.
    failed: Option<OpenAttempt>,
    owes_rollback: bool,
    decides: bool,
    /// The last step taken was a `.kill`.
    is_dead: bool,
}

#[derive(Hash)]
struct OpenAttempt {
    /// The `.retry` has this index in the script.
    start: usize,
    attempt: Attempt,
    variables_at_start: Variables,
}

impl<'a> Progress<'a> {
    pub fn new(scheduler: &mut Scheduler<'_>, actor: Actor, steps: &'a [&'a Step]) -> Self {
        let names = steps.iter().flat_map(|step| step.kept_names());
        let supplied = &mut scheduler.client(actor).variables.supplied;
        names.for_each(|name| _ = supplied.entry(name.clone()).or_insert(Value::Null.into()));
        let decides = steps.iter().any(|step| step.flow().is_some());
        let (open, failed, owes_rollback, is_dead) = Default::default();
        Self { actor, steps, next: 0, open, failed, owes_rollback, decides, is_dead }
    }

    /// Returns the steps as they are written, from the next on. A ROLLBACK may come before them.
    pub fn steps_left(&self) -> &'a [&'a Step] {
        &self.steps[self.next..]
    }

    /// Returns those of the steps left that are among the script's first `count`.
    pub fn steps_left_of(&self, count: usize) -> &'a [&'a Step] {
        // The next attempt runs where its `.end` stands.
        let is_held = self.failed.is_some() && closer_of(self.steps, self.next) >= count;
        self.steps.get(self.next..count).filter(|_| !is_held).unwrap_or_default()
    }

    pub fn owes_rollback(&self) -> bool {
        self.owes_rollback
    }

    pub fn is_retrying(&self) -> bool {
        self.failed.is_some() || self.open.iter().any(Option::is_some)
    }

    /// Returns the client's place in its script, and the values that a failed attempt would restore.
    pub fn key(&self) -> (usize, bool, Fingerprint) {
        (self.next, self.owes_rollback, fingerprint::of((&self.open, &self.failed, self.is_dead)))
    }

    /// Takes the next step. The client must have one.
    pub fn take(&mut self, scheduler: &mut Scheduler<'_>) -> Result<()> {
        let actor = self.actor;
        self.take_with(scheduler, |scheduler, step| scheduler.run(actor, step).map(|()| true))
    }

    /// `run` does all or part of a step of the script, and says whether that step is over.
    pub fn take_with(
        &mut self,
        scheduler: &mut Scheduler<'_>,
        run: impl FnOnce(&mut Scheduler<'_>, &Step) -> Result<bool>,
    ) -> Result<()> {
        let (step, client) = (self.steps[self.next], scheduler.client(self.actor));
        client.position = self.decides.then_some(self.next);
        if client.is_stopped {
            self.skip(scheduler);
            return Ok(());
        }
        if std::mem::take(&mut self.owes_rollback) {
            let source = step.source.added(AddedStep::Rollback);
            let action = Command::Sql(source.text.clone()).into();
            scheduler.run(self.actor, &Step::new(scheduler.trace.dialect, source, action))?;
        } else if let Some(flow) = step.flow() {
            self.follow(scheduler, step, flow);
        } else {
            self.is_dead = matches!(step.action, Action::Kill) || self.is_dead && !step.is_choice();
            self.next += usize::from(run(scheduler, step)?);
        }
        Ok(())
    }

    /// Leaves a `.repeat` before its last turn.
    pub fn break_off(&mut self) {
        self.next += 1;
    }

    /// Acts on the result of the client's last step, which may have come during another client's.
    pub fn react(&mut self, scheduler: &mut Scheduler<'_>) {
        let client = scheduler.client(self.actor);
        if client.waiting.is_some() {
            return;
        }
        if std::mem::take(&mut client.has_conflict) {
            self.fail(scheduler, None);
        }
        let is_last = |failed: &mut OpenAttempt| failed.attempt.number == failed.attempt.of;
        if !self.owes_rollback
            && let Some(OpenAttempt { start, attempt, .. }) = self.failed.take_if(is_last)
        {
            scheduler.client(self.actor).position = Some(start);
            scheduler.decide(self.actor, self.steps[start], Ok(Decision::GaveUp(attempt)));
            self.jump_past(closer_of(self.steps, start));
            self.stop(scheduler);
        }
        let client = scheduler.client(self.actor);
        client.catches_conflicts = self.failed.is_none() && self.is_retrying();
        client.is_done = self.next == self.steps.len() && !client.is_stopped && !self.is_dead;
        scheduler.log_reports(scheduler.index(self.actor));
    }

    pub fn kill_for_good(&mut self, scheduler: &mut Scheduler<'_>) -> Result<()> {
        let near = self.steps[self.next.min(self.steps.len() - 1)];
        let (client, source) = (scheduler.index(self.actor), near.source.added(AddedStep::Kill));
        let index = scheduler.begin(self.actor, Arc::new(source));
        scheduler.end(client, index, Ending::KilledForGood)?;
        scheduler.record(client, index, Phase::Ran);
        (self.failed, self.owes_rollback) = (None, false);
        self.stop(scheduler);
        scheduler.settle()
    }

    fn stop(&mut self, scheduler: &mut Scheduler<'_>) {
        scheduler.client(self.actor).is_stopped = true;
        while self.next < self.steps.len() {
            self.skip(scheduler);
        }
    }

    fn skip(&mut self, scheduler: &mut Scheduler<'_>) {
        let step = self.steps[self.next];
        match step.flow() {
            Some(Flow::End) => _ = self.open.pop(),
            Some(flow) => self.open.extend(flow.opens().then_some(None)),
            None => scheduler.trace.not_run.push(Skipped {
                actor: self.actor,
                source: Arc::clone(&step.source),
                is_conditional: !self.open.is_empty(),
            }),
        }
        (self.next, self.failed, self.owes_rollback) = (self.next + 1, None, false);
    }

    /// A script with a mistake runs as far as it was parsed, and so may lack an `.end`.
    fn jump_past(&mut self, index: usize) {
        self.next = self.steps.len().min(index + 1);
    }

    fn follow(&mut self, scheduler: &mut Scheduler<'_>, step: &Step, flow: &Flow) {
        let index = self.next;
        let variables = &mut scheduler.client(self.actor).variables;
        self.next += 1;
        let decision = match flow {
            Flow::Keep(names) => variables.keep(names).map(Decision::Kept),
            Flow::If(expression) => {
                let verdict = test(expression, step, variables);
                let closer = closer_of(self.steps, index);
                let has_else =
                    self.steps.get(closer).is_some_and(|own| own.source.form == Form::Else);
                self.open.extend((verdict == Ok(true) || has_else).then_some(None));
                if verdict != Ok(true) {
                    self.jump_past(closer);
                }
                verdict.map(Decision::Tested)
            }
            Flow::Retry(of) => {
                let earlier = self.failed.take().map_or(0, |failed| failed.attempt.number);
                let attempt = Attempt { number: earlier + 1, of: *of };
                let variables_at_start = variables.clone();
                self.open.push(Some(OpenAttempt { start: index, attempt, variables_at_start }));
                Ok(Decision::Began(attempt))
            }
            Flow::Again => return self.fail(scheduler, Some(step)),
            Flow::Else => {
                self.next = closer_of(self.steps, index);
                return;
            }
            Flow::End => {
                self.open.pop();
                return;
            }
        };
        scheduler.decide(self.actor, step, decision);
    }

    /// Ends the innermost attempt, at this `.again` or else at a conflict.
    fn fail(&mut self, scheduler: &mut Scheduler<'_>, again: Option<&Step>) {
        let Some(failed) = std::iter::from_fn(|| self.open.pop()).flatten().next() else { return };
        let client = scheduler.client(self.actor);
        let restored = client.variables.restore(&failed.variables_at_start);
        (self.next, self.owes_rollback) = (failed.start, client.held().in_transaction);
        let step = again.unwrap_or(self.steps[failed.start]);
        scheduler.decide(self.actor, step, Ok(Decision::Failed(failed.attempt, restored)));
        self.failed = Some(failed);
    }
}

fn test(expression: &str, step: &Step, variables: &Variables) -> Result<bool, Error> {
    let parameters = variables.parameters();
    let verdict = match step.parameters.iter().find(|name| parameters.get(name).is_none()) {
        Some(name) => Err(format!("the parameter `{name}` has no value")),
        None => condition::evaluate(expression, |name| {
            parameters.get(name).map_or(&Value::Null, |binding| &binding.value)
        }),
    };
    verdict.map_err(|reason| {
        Error::new(Code::Input, format!("this `.if` cannot be evaluated: {reason}"))
            .hint("fix its expression, or give each of its parameters a value first")
    })
}
