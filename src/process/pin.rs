//! Keeps a thread and its workers on one core.
//!
//! In a race they strictly take turns, and waking a process on another core can cost more than the
//! statement that it then runs. A worker inherits the core of the thread that starts it.

use std::cell::Cell;

thread_local! {
    static CORE: Cell<Option<usize>> = const { Cell::new(None) };
}

/// The core to which this thread is pinned.
pub fn current() -> Option<usize> {
    CORE.get()
}

/// Runs `work` on this job's own core. With fewer jobs than cores nothing is pinned, because the
/// cores that we picked might be the busy ones.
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
