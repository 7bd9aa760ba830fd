//! Every order of a race: each outcome, how many orders reach it, and one that does.

use maud::{Markup, html};

use super::Html;
use crate::render::{escape, listing};
use crate::transcript::{Actor, Code, Exploration, Outcome, Trace};

/// With more outcomes than this, their timelines start folded.
const MOST_OPEN: usize = 3;

impl Html<'_> {
    pub(super) fn exploration(self, exploration: &Exploration) -> Markup {
        html! {
            @if let Some(first) = exploration.outcomes.first() {
                (self.section(self.words.setup, self.script(&first.trace, Actor::Setup)))
            }
            div.sqlite-summary {
                strong { (self.words.summary(exploration)) "." }
                " " span.sqlite-note { (self.words.assumed(exploration)) }
            }
            @for outcome in &exploration.outcomes { (self.outcome(outcome, exploration)) }
        }
    }

    /// How an outcome ends, in a line: the gist of `finally:`, and any errors.
    pub(super) fn ending(self, trace: &Trace) -> Markup {
        let errors = trace.errors().filter(|(step, _)| step.actor != Actor::Setup);
        html! {
            @if let Some(gist) = listing::gist(trace) { samp { (gist) } " " }
            @for (step, error) in errors {
                span.sqlite-badge.sqlite-failed {
                    @if step.actor != Actor::Finally {
                        (escape::line(trace.label(step.actor).unwrap_or_default())) ": "
                    }
                    @if error.code == Code::Assert { (self.words.check_fails) }
                    @else { (escape::line(error.code.name())) }
                } " "
            }
        }
    }

    fn outcome(self, Outcome { orders, trace }: &Outcome, exploration: &Exploration) -> Markup {
        let percent =
            f64::from(u16::try_from(orders * 1000_u16 / exploration.orders()).unwrap_or(0)) / 10.0;
        html! {
            div.sqlite-outcome {
                div.sqlite-share {
                    strong { (self.words.share_of(orders, exploration)) }
                    span.sqlite-meter aria-hidden="true" {
                        span style={ "width:" (format!("{percent:.1}")) "%" } {}
                    }
                    (self.ending(trace))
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
