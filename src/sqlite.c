// SQLite, with its math functions taken from `src/engine/sqlite/ffi/math.rs`.

// SQLite sets these itself, but too late for the header below.
#define _GNU_SOURCE
#define _FILE_OFFSET_BITS 64
#include <math.h>

#define acos mdbook_sqlite_acos
#define acosh mdbook_sqlite_acosh
#define asin mdbook_sqlite_asin
#define asinh mdbook_sqlite_asinh
#define atan mdbook_sqlite_atan
#define atan2 mdbook_sqlite_atan2
#define atanh mdbook_sqlite_atanh
#define cos mdbook_sqlite_cos
#define cosh mdbook_sqlite_cosh
#define exp mdbook_sqlite_exp
#define log mdbook_sqlite_log
#define log10 mdbook_sqlite_log10
#define log2 mdbook_sqlite_log2
#define pow mdbook_sqlite_pow
#define sin mdbook_sqlite_sin
#define sinh mdbook_sqlite_sinh
#define tan mdbook_sqlite_tan
#define tanh mdbook_sqlite_tanh

typedef double Unary(double), Binary(double, double);
Unary acos, acosh, asin, asinh, atan, atanh, cos, cosh, exp, log, log10, log2, sin, sinh, tan, tanh;
Binary atan2, pow;

#include <sqlite3.c>
