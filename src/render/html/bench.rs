//! Draws a benchmark: its cases, their numbers, and a chart.

use std::sync::Arc;

use maud::{Markup, html};

use super::{Html, chart, pieces};
use crate::render::{escape, listing};
use crate::transcript::{Actor, Benchmark, Source};

impl Html<'_> {
    pub(super) fn benchmark(
        self,
        Benchmark { setup, cases, measurement, finally }: &Benchmark,
    ) -> Markup {
        let listed = |sources: &[Arc<Source>]| {
            let steps: Vec<_> = sources.iter().map(|source| (&**source, None)).collect();
            self.segments(finally, pieces::segments(&steps, false))
        };
        let table = html! {
            table.sqlite-table.sqlite-bench {
                thead { tr {
                    @for (column, name) in self.words.bench_columns().iter().enumerate() {
                        th.sqlite-number[column > 0] scope="col" { (name) }
                    }
                } }
                tbody {
                    @for case in &measurement.cases {
                        @let [name, numbers @ ..] = listing::bench_cells(case, measurement);
                        tr {
                            th scope="row" { (escape::line(name)) } @for number in numbers {
                                td.sqlite-number { (number) }
                            }
                        }
                    }
                }
            }
        };
        html! {
            (self.section(self.words.setup, listed(setup)))
            @for (case, sources) in measurement.cases.iter().zip(cases) {
                (self.section(&case.name, listed(sources)))
            }
            (self.output(html! {
                div.sqlite-result {
                    (self.scroller(self.words.result, table)) (chart::chart(measurement, self.words))
                }
                (Self { is_folded: false, ..self }.script(finally, Actor::Finally))
            }))
        }
    }
}
