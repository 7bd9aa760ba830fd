//! `median`, `percentile`, `percentile_cont` and `percentile_disc`, as aggregates and in windows.

use rusqlite::functions::{Aggregate, Context, WindowAggregate};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Result, ffi};

use super::{PURE, failure, numeric, plain_failure, real};
use crate::limits::Limits;

pub fn register(connection: &Connection, limits: &Limits) -> Result<()> {
    let most_values = (limits.memory_bytes() / size_of::<f64>() as u64) as usize;
    for (name, arguments, scale, interpolates) in [
        ("median", 1, 1.0, true),
        ("percentile", 2, 100.0, true),
        ("percentile_cont", 2, 1.0, true),
        ("percentile_disc", 2, 1.0, false),
    ] {
        connection.create_window_function(
            name,
            arguments,
            PURE,
            Percentile { name, scale, interpolates, most_values },
        )?;
    }
    Ok(())
}

struct Percentile {
    name: &'static str,
    /// The second argument that asks for the largest value.
    scale: f64,
    interpolates: bool,
    /// SQLite's heap limit does not see our memory.
    most_values: usize,
}

#[derive(Default)]
struct Sample {
    fraction: Option<f64>,
    values: Vec<f64>,
    /// Set once a window has asked for a value. An aggregate sorts only at its end.
    is_kept_sorted: bool,
}

impl Sample {
    fn sort(&mut self) {
        if !std::mem::replace(&mut self.is_kept_sorted, true) {
            self.values.sort_unstable_by(f64::total_cmp);
        }
    }

    fn position(&self, value: f64) -> std::result::Result<usize, usize> {
        self.values.binary_search_by(|known| known.total_cmp(&value))
    }
}

impl Aggregate<Sample, Option<f64>> for Percentile {
    fn init(&self, _: &mut Context<'_>) -> Result<Sample> {
        Ok(Sample::default())
    }

    fn step(&self, context: &mut Context<'_>, sample: &mut Sample) -> Result<()> {
        let Self { name, scale, .. } = self;
        let fraction = if context.len() == 1 {
            Some(0.5)
        } else {
            real(numeric(context, 1)).map(|asked| asked / scale)
        };
        let fraction =
            fraction.filter(|fraction| (0.0..=1.0).contains(fraction)).ok_or_else(|| {
                failure(format!(
                    "the fraction argument to {name}() is not between 0.0 and {scale:.1}"
                ))
            })?;
        if (*sample.fraction.get_or_insert(fraction) - fraction).abs() > 0.001 {
            return Err(failure(format!(
                "the fraction argument to {name}() is not the same for all input rows"
            )));
        }
        match real(context.get_raw(0)) {
            None if context.get_raw(0) == ValueRef::Null => {}
            None => return Err(failure(format!("input to {name}() is not numeric"))),
            Some(value) if value.is_infinite() => {
                return Err(failure(format!("Inf input to {name}()")));
            }
            Some(_) if sample.values.len() >= self.most_values => {
                return Err(plain_failure(ffi::SQLITE_NOMEM));
            }
            Some(value) if sample.is_kept_sorted => {
                let (Ok(position) | Err(position)) = sample.position(value);
                sample.values.insert(position, value);
            }
            Some(value) => sample.values.push(value),
        }
        Ok(())
    }

    fn finalize(&self, _: &mut Context<'_>, mut sample: Option<Sample>) -> Result<Option<f64>> {
        self.value(sample.as_mut())
    }
}

impl WindowAggregate<Sample, Option<f64>> for Percentile {
    fn value(&self, sample: Option<&mut Sample>) -> Result<Option<f64>> {
        let Some(sample) = sample.filter(|sample| !sample.values.is_empty()) else {
            return Ok(None);
        };
        sample.sort();
        let rank = sample.fraction.unwrap_or(0.0) * (sample.values.len() - 1) as f64;
        let (below, above) = (sample.values[rank as usize], sample.values[rank.ceil() as usize]);
        let weight = rank.fract();
        Ok(Some(if self.interpolates && weight > 0.0 {
            below + (above - below) * weight
        } else {
            below
        }))
    }

    fn inverse(&self, context: &mut Context<'_>, sample: &mut Sample) -> Result<()> {
        sample.sort();
        if let Some(Ok(position)) = real(context.get_raw(0)).map(|value| sample.position(value)) {
            sample.values.remove(position);
        }
        Ok(())
    }
}
