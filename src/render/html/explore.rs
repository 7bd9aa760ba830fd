//! Every order of a race: each outcome, how many orders reach it, and one that does.

use maud::{Markup, html};

use super::Html;
use crate::render::escape;
use crate::transcript::{Actor, Exploration, Outcome, Trace};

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

    fn outcome(self, Outcome { orders, trace }: &Outcome, exploration: &Exploration) -> Markup {
        let percent =
            f64::from(u16::try_from(orders * 1000_u16 / exploration.orders()).unwrap_or(0)) / 10.0;
        let errors = trace.errors().filter(|(step, _)| step.actor != Actor::Setup);
        html! {
            div.sqlite-outcome {
                div.sqlite-share {
                    strong { (self.words.share_of(orders, exploration)) }
                    span.sqlite-meter aria-hidden="true" {
                        span style={ "width:" (format!("{percent:.1}")) "%" } {}
                    }
                    @if let Some(gist) = gist(trace) { samp { (gist) } }
                    @for (step, error) in errors {
                        span.sqlite-badge.sqlite-failed {
                            (escape::line(trace.label(step.actor).unwrap_or_default()))
                            ": " (error.code.name())
                        }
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

/// The rows of `finally:` in a few words, if they fit: `balance = 20`.
fn gist(trace: &Trace) -> Option<String> {
    const LONGEST: usize = 60;
    let mut cells = Vec::new();
    for table in trace.steps_of(Actor::Finally).filter_map(|step| step.output.table.as_ref()) {
        let ([row], 0) = (table.rows.as_slice(), table.more) else { return None };
        cells.extend(
            table.columns.iter().zip(row).map(|(name, value)| {
                format!("{} = {}", escape::line(name), escape::literal(value))
            }),
        );
    }
    Some(cells.join(", ")).filter(|gist| (1..=LONGEST).contains(&gist.len()))
}
