//! SQLite's math functions. An argument that is not a number gives NULL, and so does a result
//! outside the domain, because SQLite stores NaN as NULL.

use std::f64::consts::PI;
use std::ffi::CStr;

use rusqlite::types::{Value, ValueRef};
use rusqlite::{Connection, Result};

use super::{PURE, numeric, real};
use crate::ffi::{libm, value};

type Unary = fn(f64) -> f64;
type Binary = fn(f64, f64) -> f64;

/// These leave an integer an integer.
const ROUNDING: [(&CStr, Unary); 4] =
    [(c"ceil", f64::ceil), (c"ceiling", f64::ceil), (c"floor", f64::floor), (c"trunc", f64::trunc)];

const UNARY: [(&CStr, Unary); 20] = [
    (c"acos", f64::acos),
    (c"acosh", |x| libm::acosh(x)),
    (c"asin", f64::asin),
    (c"asinh", |x| libm::asinh(x)),
    (c"atan", f64::atan),
    (c"atanh", |x| libm::atanh(x)),
    (c"cos", f64::cos),
    (c"cosh", f64::cosh),
    (c"degrees", |x| x * (180.0 / PI)),
    (c"exp", f64::exp),
    (c"ln", |x| positive(x).ln()),
    (c"log", |x| positive(x).log10()),
    (c"log10", |x| positive(x).log10()),
    (c"log2", |x| positive(x).log2()),
    (c"radians", |x| x * (PI / 180.0)),
    (c"sin", f64::sin),
    (c"sinh", f64::sinh),
    (c"sqrt", f64::sqrt),
    (c"tan", f64::tan),
    (c"tanh", f64::tanh),
];

const BINARY: [(&CStr, Binary); 4] =
    [(c"atan2", f64::atan2), (c"mod", |x, y| x % y), (c"pow", f64::powf), (c"power", f64::powf)];

/// The logarithm of zero is NULL in SQLite, not minus infinity.
fn positive(x: f64) -> f64 {
    if x > 0.0 { x } else { f64::NAN }
}

pub fn register(connection: &Connection) -> Result<()> {
    for (name, round) in ROUNDING {
        connection.create_scalar_function(name, 1, PURE, move |context| {
            Ok(match numeric(context, 0) {
                ValueRef::Integer(number) => Value::Integer(number),
                ValueRef::Real(number) => Value::Real(round(number)),
                _ => Value::Null,
            })
        })?;
    }
    for (name, function) in UNARY {
        connection.create_scalar_function(name, 1, PURE, move |context| {
            Ok(real(numeric(context, 0)).map(function))
        })?;
    }
    for (name, function) in BINARY {
        connection.create_scalar_function(name, 2, PURE, move |context| {
            let arguments = real(numeric(context, 0)).zip(real(numeric(context, 1)));
            Ok(arguments.map(|(x, y)| function(x, y)))
        })?;
    }
    // Unlike the rest, this takes any second argument as a number, and no base below 1.
    connection.create_scalar_function(c"log", 2, PURE, |context| {
        let base = real(numeric(context, 0)).filter(|base| *base > 1.0);
        Ok(base.map(|base| positive(value::real(&context[1])).ln() / base.ln()))
    })?;
    connection.create_scalar_function(c"pi", 0, PURE, |_| Ok(PI))
}
