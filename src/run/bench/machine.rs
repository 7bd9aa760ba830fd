//! Describes where a benchmark ran. It names nothing that would identify the machine.

use std::path::Path;

use sysinfo::{CpuRefreshKind, DiskRefreshKind, Disks, RefreshKind, System};

pub fn describe() -> String {
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
    let processor =
        system.cpus().first().map(|cpu| cpu.brand().trim()).filter(|brand| !brand.is_empty());
    format!(
        "{} × {}, {}",
        system.cpus().len(),
        processor.unwrap_or(std::env::consts::ARCH),
        System::name().unwrap_or_else(|| std::env::consts::OS.into())
    )
}

/// Names the kind of file system that holds `folder`, which must be a canonical path.
pub fn file_system(folder: &Path) -> String {
    let disks = Disks::new_with_refreshed_list_specifics(DiskRefreshKind::nothing());
    let holders = disks.iter().filter(|disk| folder.starts_with(disk.mount_point()));
    let innermost = holders.max_by_key(|disk| disk.mount_point().as_os_str().len());
    innermost.map_or_else(|| "?".into(), |disk| disk.file_system().to_string_lossy().into_owned())
}
