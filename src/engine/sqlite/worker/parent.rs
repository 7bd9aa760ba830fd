//! A worker's end of its channel. It is global, because SQLite's sleeps reach it from the VFS.

use std::io;
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use crate::engine::sqlite::ffi::state::vfs_state;
use crate::engine::sqlite::protocol::{Reply, Request};
use crate::process::channel::Channel;
use crate::process::{die, join_parent, lock};

static CHANNEL: OnceLock<Mutex<Channel>> = OnceLock::new();

pub fn join() -> io::Result<()> {
    let channel = join_parent()?;
    CHANNEL.get_or_init(|| Mutex::new(channel));
    Ok(())
}

fn channel() -> MutexGuard<'static, Channel> {
    lock(CHANNEL.get().expect("set before SQLite starts"))
}

pub fn send(reply: &Reply) {
    channel().send(reply).unwrap_or_else(|_| die());
}

pub fn receive() -> Request {
    channel().receive().unwrap_or_else(|_| die())
}

/// Replaces a real sleep of SQLite's, and lasts until the coordinator wakes the worker.
pub fn sleep(duration: Duration) {
    let status = vfs_state().take_status();
    send(&Reply::Sleeping(duration, status));
    match receive() {
        Request::Wake { now_ms } => vfs_state().now_ms = now_ms,
        _ => die(),
    }
}
