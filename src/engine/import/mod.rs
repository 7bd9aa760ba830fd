//! The part of `.import` that is the same on every engine: its arguments, and reading its file.

mod csv_file;
mod options;

pub use csv_file::{CsvFile, Row};
pub use options::Import;

use crate::script::Usage;
use crate::transcript::{Code, Error};

pub const USAGE: Usage =
    Usage(".import [--csv] [--colsep C] [--skip N] [--schema S] [--encoding E] FILE TABLE", ".im");

pub fn refusal(message: String) -> Error {
    Error::new(Code::Import, message).hint("nothing was imported")
}
