//! The bounds on what a book may ask of the machine.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::transcript::{Code, Error, Value};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    /// One statement or program block may take this much real time.
    pub time: Duration,
    /// Each process may use this much.
    pub memory_mb: u32,
    /// Each database folder may hold this much.
    pub disk_mb: u32,
    pub value_bytes: usize,
    pub clients: usize,
    pub read_depth: usize,
    /// `orders` and `states` bound `explore`. They are `None` unless the book sets them.
    pub orders: Option<u64>,
    pub states: Option<usize>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            time: Duration::from_secs(10),
            memory_mb: 256,
            disk_mb: 512,
            value_bytes: 65_536,
            clients: 16,
            read_depth: 16,
            orders: None,
            states: None,
        }
    }
}

impl Limits {
    pub fn memory_bytes(&self) -> u64 {
        u64::from(self.memory_mb) << 20
    }

    pub fn disk_bytes(&self) -> u64 {
        u64::from(self.disk_mb) << 20
    }

    /// Adds a cell that is kept for the page to the `total` of its result, unless that is too much.
    pub fn admit_cell(&self, bytes: usize, total: &mut u64) -> Result<(), Error> {
        // A kept cell is copied several times on its way to the page, and grows when escaped.
        const COPIES: u64 = 8;
        *total += (size_of::<Value>() + bytes) as u64;
        match bytes {
            _ if bytes > self.value_bytes => {
                Err(self.value_error(&format!("a value of {bytes} bytes")))
            }
            _ if *total * COPIES > self.memory_bytes() => Err(self.memory_error()),
            _ => Ok(()),
        }
    }

    pub fn time_error(&self) -> Error {
        let seconds = self.time.as_secs_f64();
        Error::new(Code::TimeLimit, format!("ran past the time limit (`max-seconds` = {seconds})"))
    }

    pub fn memory_error(&self) -> Error {
        let message = format!("ran past the memory limit (`max-memory-mb` = {})", self.memory_mb);
        Error::new(Code::MemoryLimit, message)
    }

    pub fn disk_error(&self) -> Error {
        let message = format!("ran past the disk limit (`max-disk-mb` = {})", self.disk_mb);
        Error::new(Code::DiskLimit, message)
    }

    pub fn value_error(&self, what: &str) -> Error {
        let message =
            format!("{what} is too large to show (`max-value-bytes` = {})", self.value_bytes);
        Error::new(Code::ValueLimit, message)
    }
}
