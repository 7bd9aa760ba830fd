//! The functions that SQLite calls in place of the C library's. See `src/sqlite.c`.
//!
//! C libraries disagree in a result's last digit, and SQLite prints that digit. These functions are
//! correctly rounded, so a snapshot holds on every system.

macro_rules! export {
    ($($name:ident($($argument:ident),+) = $function:ident;)+) => {$(
        // SAFETY: no other symbol has this prefix, and `src/sqlite.c` declares the same signature.
        #[unsafe(export_name = concat!("mdbook_sqlite_", stringify!($name)))]
        extern "C" fn $name($($argument: f64),+) -> f64 {
            pxfm::$function($($argument),+)
        }
    )+};
}

export! {
    acos(x) = f_acos;
    acosh(x) = f_acosh;
    asin(x) = f_asin;
    asinh(x) = f_asinh;
    atan(x) = f_atan;
    atan2(y, x) = f_atan2;
    atanh(x) = f_atanh;
    cos(x) = f_cos;
    cosh(x) = f_cosh;
    exp(x) = f_exp;
    log(x) = f_log;
    log10(x) = f_log10;
    log2(x) = f_log2;
    pow(x, y) = f_pow;
    sin(x) = f_sin;
    sinh(x) = f_sinh;
    tan(x) = f_tan;
    tanh(x) = f_tanh;
}
