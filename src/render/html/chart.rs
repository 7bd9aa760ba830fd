//! Draws a benchmark's bar chart. Widths are percentages and there is no `viewBox`, so on a phone
//! the bars shrink and the text does not.

use maud::{Markup, html};

use crate::render::listing::rounded;
use crate::render::{Words, escape};
use crate::transcript::Measurement;

const ROW_HEIGHT: usize = 42;
const AXIS_HEIGHT: usize = 22;
/// Beyond this spread the fastest bars would vanish on a linear scale.
const WIDEST_LINEAR_SPREAD: f64 = 20.0;

struct Scale {
    ticks: Vec<f64>,
    is_logarithmic: bool,
}

impl Scale {
    fn spanning(least: f64, most: f64) -> Self {
        let power = |exponent: i32| 10_f64.powi(exponent);
        if most / least > WIDEST_LINEAR_SPREAD {
            // The axis starts well below the least time, so that the shortest bar has a length.
            let exponents = (least / 1.5).log10().floor() as i32..=most.log10().ceil() as i32;
            return Self { ticks: exponents.map(power).collect(), is_logarithmic: true };
        }
        let unit = power((most / 5.0).log10().floor() as i32);
        let step = [1.0, 2.0, 5.0]
            .into_iter()
            .map(|factor| factor * unit)
            .find(|step| most / step <= 5.0)
            .unwrap_or(10.0 * unit);
        Self {
            ticks: (0..=(most / step).ceil() as u32).map(|count| f64::from(count) * step).collect(),
            is_logarithmic: false,
        }
    }

    fn position(&self, ms: f64) -> String {
        let measure = |ms: f64| if self.is_logarithmic { ms.log10() } else { ms };
        let (first, last) = (measure(self.ticks[0]), measure(self.ticks[self.ticks.len() - 1]));
        format!("{:.2}%", 100.0 * (measure(ms) - first) / (last - first))
    }
}

pub fn chart(measurement: &Measurement, words: &Words) -> Markup {
    // A microsecond is the clock's resolution, and keeps a damaged record from breaking the scale.
    let times = || {
        measurement
            .cases
            .iter()
            .flat_map(|case| [case.min_ms, case.max_ms])
            .map(|ms| ms.clamp(0.001, 1e12))
    };
    let scale =
        Scale::spanning(times().fold(f64::INFINITY, f64::min), times().fold(0.001, f64::max));
    let bottom = measurement.cases.len() * ROW_HEIGHT;
    let values: Vec<_> = measurement
        .cases
        .iter()
        .map(|case| format!("{}: {} ms", escape::line(&case.name), rounded(case.median_ms)))
        .collect();
    let anchor = |tick: usize| match tick {
        0 => "start",
        _ if tick + 1 == scale.ticks.len() => "end",
        _ => "middle",
    };
    let label = format!("{}. {}", words.chart, values.join("; "));
    html! {
        svg.sqlite-chart width="100%" height=(bottom + AXIS_HEIGHT) role="img" aria-label=(label) {
            @for (index, tick) in scale.ticks.iter().enumerate() {
                @let x = scale.position(*tick);
                line.sqlite-grid x1=(x) x2=(x) y1="0" y2=(bottom + 4) {}
                text x=(x) y=(bottom + 18) text-anchor=(anchor(index)) {
                    (*tick as f32) @if index == 0 { " ms" }
                }
            }
            @for (row, case) in measurement.cases.iter().enumerate() {
                @let top = row * ROW_HEIGHT;
                @let [least, most] = [case.min_ms, case.max_ms].map(|ms| scale.position(ms));
                text x="4" y=(top + 16) {
                    (escape::line(&case.name)) " " tspan dx="4" font-weight="bold" {
                        (rounded(case.median_ms)) " ms"
                    }
                }
                rect x="0" y=(top + 22) width=(scale.position(case.median_ms)) height="14" {}
                line x1=(least) x2=(most) y1=(top + 29) y2=(top + 29) {}
                @for x in [least, most] { line x1=(x) x2=(x) y1=(top + 25) y2=(top + 33) {} }
            }
        }
        div.sqlite-note { (words.bars) @if scale.is_logarithmic { " " (words.logarithmic) } }
    }
}
