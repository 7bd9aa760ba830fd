//! The system calls for Windows. The files for Unix say what each public item is for.

mod files;
mod processes;
mod socket;

pub use files::*;
pub use processes::*;
pub use socket::Socket;
