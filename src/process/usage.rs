//! Looks at what other processes are doing.

use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    /// A process counts as running from the moment that a message or a signal is sent to it.
    Running,
    Asleep,
    Paused,
    Gone,
}

pub fn state(process: u32) -> State {
    let (id, mut system) = (Pid::from_u32(process), System::new());
    let details = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), true, details);
    match system.process(id).map(|process| process.status()) {
        None | Some(ProcessStatus::Zombie | ProcessStatus::Dead) => State::Gone,
        Some(ProcessStatus::Sleep | ProcessStatus::Idle) => State::Asleep,
        Some(ProcessStatus::Stop | ProcessStatus::Tracing) => State::Paused,
        Some(_) => State::Running,
    }
}

/// Returns the bytes of memory that a process or its largest child has in use.
pub fn largest_in_family(process: u32) -> u64 {
    let (id, mut system) = (Pid::from_u32(process), System::new());
    let details = ProcessRefreshKind::nothing().without_tasks().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
    let members =
        system.processes().values().filter(|own| own.pid() == id || own.parent() == Some(id));
    members.map(|member| member.memory()).max().unwrap_or(0)
}
