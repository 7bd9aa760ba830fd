//! All that the program needs of its operating system beyond the standard library.
//!
//! Each platform has one file here, with the same public items.

#[cfg(not(unix))]
compile_error!("mdbook-sqlite needs POSIX locks and signals; on Windows, use WSL");

mod unix;

pub use unix::*;
