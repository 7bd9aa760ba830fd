//! Converts between a text's offsets and its line numbers, which count from 1.

pub struct Lines {
    starts: Vec<usize>,
}

impl Lines {
    pub fn of(text: &str) -> Self {
        Self {
            starts: [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect(),
        }
    }

    pub fn line_at(&self, offset: usize) -> usize {
        self.starts.partition_point(|&start| start <= offset)
    }

    /// Returns `None` past the last line.
    pub fn start_of(&self, line: usize) -> Option<usize> {
        self.starts.get(line - 1).copied()
    }
}
