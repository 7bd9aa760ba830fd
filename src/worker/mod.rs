//! The child process: this same program, started again, holding one connection at a time.
//!
//! Its standard output is a socket to the coordinator. Its standard input is a lifeline: nothing
//! is ever written to it, and it closes when the coordinator ends, however that happens.

mod catalog;
pub mod channel;
mod copies;
mod functions;
mod guard;
mod import;
mod modes;
mod parameters;
pub mod protocol;
mod python;
mod rows;
mod session;
mod sheet;
pub mod switches;

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use rustix::process::{Signal, kill_current_process_group};

use crate::ffi::ledger::ledger;
use crate::ffi::vfs;
use crate::transcript::{Code, Error, Output};
use channel::Channel;
use protocol::{Done, Reply, Request};
use session::Session;

/// Global, because SQLite's sleeps reach it from inside the VFS.
static CHANNEL: OnceLock<Mutex<Channel>> = OnceLock::new();

fn channel() -> MutexGuard<'static, Channel> {
    CHANNEL.get().expect("set before SQLite starts").lock().unwrap_or_else(PoisonError::into_inner)
}

/// Ends this process and any Python that it started. The coordinator gave it its own group.
fn die() -> ! {
    _ = kill_current_process_group(Signal::KILL);
    std::process::exit(1)
}

fn send(reply: &Reply) {
    channel().send(reply).unwrap_or_else(|_| die());
}

fn receive() -> Request {
    channel().receive().unwrap_or_else(|_| die())
}

pub fn main() -> io::Result<()> {
    let socket = UnixStream::from(io::stdout().as_fd().try_clone_to_owned()?);
    // Started by hand, this fails here, before `die` could reach a group that is not ours.
    socket.local_addr()?;
    CHANNEL.get_or_init(|| Mutex::new(Channel::new(socket)));
    std::thread::spawn(|| {
        _ = io::copy(&mut io::stdin(), &mut io::sink());
        die()
    });
    vfs::install(sleep);
    let closed = || Err(Error::new(Code::Machine, "no connection is open"));
    let mut session = closed();
    loop {
        match receive() {
            Request::Open(opening) => session = Session::open(opening),
            Request::Work { jobs, now_ms } => {
                ledger().now_ms = now_ms;
                for job in jobs {
                    let started = Instant::now();
                    let output = match &mut session {
                        Ok(session) => session.perform(&job),
                        Err(error) => error.clone().into(),
                    };
                    send_done(output, started, session.as_ref().is_ok_and(Session::in_transaction));
                }
            }
            Request::Close => {
                let started = Instant::now();
                session = closed();
                send_done(Output::default(), started, false);
            }
            Request::Python(job) => send(&Reply::Python(Box::new(python::run(&job)))),
            Request::Wake { .. } => die(),
        }
    }
}

fn send_done(output: Output, started: Instant, in_transaction: bool) {
    let elapsed = started.elapsed();
    let mut ledger = ledger();
    let (holdings, refusal, io) =
        (ledger.holdings(), ledger.refusal.take(), std::mem::take(&mut ledger.io));
    drop(ledger);
    send(&Reply::Done(Box::new(Done { output, holdings, refusal, in_transaction, io, elapsed })));
}

/// What SQLite's busy handler gets in place of a real sleep: it lasts until the coordinator says.
fn sleep(duration: Duration) {
    let mut state = ledger();
    let (holdings, refusal) = (state.holdings(), state.refusal.take());
    drop(state);
    send(&Reply::Sleeping { duration, holdings, refusal });
    match receive() {
        Request::Wake { now_ms } => ledger().now_ms = now_ms,
        _ => die(),
    }
}
