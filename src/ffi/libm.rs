//! The C library's inverse hyperbolic functions. Rust computes these itself, and its last digit
//! can differ from what a reader's `sqlite3` prints.

// SAFETY: these are the C99 signatures, and each function is defined for every double.
unsafe extern "C" {
    pub safe fn acosh(x: f64) -> f64;
    pub safe fn asinh(x: f64) -> f64;
    pub safe fn atanh(x: f64) -> f64;
}
