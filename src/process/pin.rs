//! Keeps a thread and its workers on one core.
//!
//! Workers in a race take turns, and waking one on another core can cost more than its statement. A
//! worker, or a server, inherits the core of the thread that starts it.

use std::cell::Cell;

thread_local! {
    #[cfg_attr(windows, allow(clippy::missing_const_for_thread_local, reason = "it is const"))]
    static CORE: Cell<Option<usize>> = const { Cell::new(None) };
}

pub fn current() -> Option<usize> {
    CORE.get()
}

/// Dropping this, on the thread that it pins, unpins that thread.
pub struct Pinned(Option<Box<dyn FnOnce() + Send>>);

/// Pins this thread to the core whose turn this is. With fewer jobs than cores nothing is pinned,
/// because the chosen cores might be the busy ones.
pub fn to(turn: usize) -> Pinned {
    let choose = |cores: &[usize]| {
        (rayon::current_num_threads() >= cores.len()).then(|| cores[turn % cores.len()])
    };
    Pinned(super::os::pin(&choose).map(|(core, unpin)| {
        CORE.set(Some(core));
        Box::new(unpin) as _
    }))
}

impl Drop for Pinned {
    fn drop(&mut self) {
        CORE.set(None);
        self.0.take().into_iter().for_each(|unpin| unpin());
    }
}

/// Runs `work` on this job's own core.
pub fn during<T>(work: impl FnOnce() -> T) -> T {
    let _pinned = rayon::current_thread_index().map(to);
    work()
}
