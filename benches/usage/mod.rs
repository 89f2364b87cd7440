//! What a program used of the machine, for the benchmarks to share.

use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};

/// Its CPU time, and in bytes the peak memory of it or its largest child. An exit code over `worst_code` is an error.
pub fn of(command: &mut Command, worst_code: i32) -> Result<(Duration, usize)> {
    let id = command.spawn()?.id().try_into()?;
    let mut status = 0;
    // SAFETY: `rusage` is plain numbers, and both pointers outlive the call.
    let (waited, usage) = unsafe {
        let mut usage = std::mem::zeroed::<libc::rusage>();
        (libc::wait4(id, &raw mut status, 0, &raw mut usage), usage)
    };
    ensure!(
        waited == id && libc::WIFEXITED(status) && libc::WEXITSTATUS(status) <= worst_code,
        "{command:?} failed"
    );
    let time = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    let unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
    Ok((
        time(usage.ru_utime) + time(usage.ru_stime),
        usage.ru_maxrss as usize * unit,
    ))
}
