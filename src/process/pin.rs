//! Keeps a thread and its workers on one core.
//!
//! Workers in a race take turns, and waking one on another core can cost more than its statement. A
//! worker inherits the core of the thread that starts it.

use std::cell::Cell;

thread_local! {
    static CORE: Cell<Option<usize>> = const { Cell::new(None) };
}

pub fn current() -> Option<usize> {
    CORE.get()
}

/// Runs `work` on this job's own core. With fewer jobs than cores nothing is pinned, because the
/// chosen cores might be the busy ones.
pub fn during<T>(work: impl FnOnce() -> T) -> T {
    let own_core = |cores: &[usize]| {
        let job = rayon::current_thread_index()?;
        (rayon::current_num_threads() >= cores.len()).then(|| cores[job % cores.len()])
    };
    let Some((core, unpin)) = super::os::pin(own_core) else { return work() };
    CORE.set(Some(core));
    let result = work();
    CORE.set(None);
    unpin();
    result
}
