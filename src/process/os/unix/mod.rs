//! The system calls for Linux and macOS.

mod files;
mod processes;
#[cfg(servers)]
mod servers;

pub use files::*;
pub use processes::*;
#[cfg(servers)]
pub use servers::*;
