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
#[cfg(target_os = "linux")]
pub fn during<T>(work: impl FnOnce() -> T) -> T {
    use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

    let pin = || {
        let allowed = sched_getaffinity(None).ok()?;
        let count = allowed.count() as usize;
        let job =
            rayon::current_thread_index().filter(|_| rayon::current_num_threads() >= count)?;
        let core = (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)).nth(job % count)?;
        let mut only = CpuSet::new();
        only.set(core);
        sched_setaffinity(None, &only).ok().map(|()| (core, allowed))
    };
    let Some((core, allowed)) = pin() else { return work() };
    CORE.set(Some(core));
    let result = work();
    CORE.set(None);
    _ = sched_setaffinity(None, &allowed);
    result
}

#[cfg(not(target_os = "linux"))]
pub fn during<T>(work: impl FnOnce() -> T) -> T {
    work()
}
