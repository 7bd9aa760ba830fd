//! Progress bars, which show only on a terminal.

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

#[derive(Default)]
pub struct Progress(MultiProgress);

impl Progress {
    pub fn bar(&self, doing: &'static str, total: u64) -> ProgressBar {
        if self.0.is_hidden() {
            return ProgressBar::hidden();
        }
        let style = ProgressStyle::with_template("{prefix:>12} [{bar:30}] {pos}/{len} {wide_msg}")
            .expect("a valid template");
        let bar =
            ProgressBar::new(total).with_style(style.progress_chars("=> ")).with_prefix(doing);
        self.0.add(bar.with_finish(ProgressFinish::AndClear))
    }
}
