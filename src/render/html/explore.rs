//! Every order of a race: each outcome, how many orders reach it, and one that does.

use maud::{Markup, html};

use super::Html;
use crate::render::escape;
use crate::transcript::{Actor, Exploration, Outcome};

/// With more outcomes than this, their timelines start folded.
const MOST_OPEN: usize = 3;

impl Html<'_> {
    pub(super) fn exploration(self, exploration: &Exploration) -> Markup {
        html! {
            @if let Some(first) = exploration.outcomes.first() { (self.section(self.words.setup, self.script(&first.trace, Actor::Setup))) }
            div.sqlite-summary {
                strong { (self.words.summary(exploration)) "." }
                @if let Some(assumption) = self.words.assumed(exploration) { " " (assumption) }
            }
            @for outcome in &exploration.outcomes { (self.outcome(outcome, exploration)) }
        }
    }

    fn outcome(self, Outcome { orders, trace }: &Outcome, exploration: &Exploration) -> Markup {
        let percent = 100.0 * *orders as f64 / exploration.orders() as f64;
        let client_errors =
            trace.errors().filter(|(step, _)| matches!(step.actor, Actor::Client(_)));
        html! {
            div.sqlite-outcome {
                div.sqlite-share {
                    strong { (self.words.share_of(*orders, exploration)) }
                    span.sqlite-meter aria-hidden="true" { span style={ "width:" (format!("{percent:.1}")) "%" } {} }
                    @for (step, error) in client_errors {
                        span.sqlite-badge.sqlite-failed { (escape::line(trace.label(step.actor).unwrap_or_default())) ": " (error.code.name()) }
                    }
                }
                details open[exploration.outcomes.len() <= MOST_OPEN] {
                    summary { (self.words.example) }
                    (self.timeline(trace, &|_| false))
                }
                (self.section(self.words.finally, self.script(trace, Actor::Finally)))
            }
        }
    }
}
