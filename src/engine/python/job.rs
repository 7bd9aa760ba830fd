//! What the coordinator asks of the process that runs Python.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::limits::Limits;

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub interpreter: PathBuf,
    pub code: String,
    /// Where it runs.
    pub folder: PathBuf,
    /// An empty folder for files that the block should not see.
    pub private_folder: PathBuf,
    pub limits: Limits,
}
