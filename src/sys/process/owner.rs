//! The process that drives a loop, remembered so that a loop whose driver has died does not show as running.

use serde::{Deserialize, Serialize};
use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

/// Programs that only stand between a CLI and its hook.
const WRAPPERS: &[&str] = &[
    "sh",
    "bash",
    "dash",
    "zsh",
    "fish",
    "ksh",
    "cmd",
    "powershell",
    "pwsh",
    "env",
    "timeout",
    "time",
];

/// One process, told apart from any later one with the same id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    pid: u32,
    /// When it started, in seconds.
    started: u64,
}

impl Owner {
    pub fn this_process() -> Option<Self> {
        Self::from_pid(std::process::id())
    }

    /// The process that has this id now, if there is one.
    pub fn from_pid(pid: u32) -> Option<Self> {
        look_up(&mut System::new().ok()?, Pid::from_u32(pid)).map(Self::new)
    }

    /// Kills the process, if it is still the one that was meant.
    pub fn kill(self) {
        if self.is_alive()
            && let Ok(mut system) = System::new()
            && let Some(process) = look_up(&mut system, Pid::from_u32(self.pid))
        {
            process.kill();
        }
    }

    pub fn is_this_process(self) -> bool {
        self.pid == std::process::id()
    }

    /// Whether this process descends from it.
    pub fn is_ancestor(self) -> bool {
        // Windows keeps a dead parent's id, so a line of parents can run in a circle.
        const MAX_GENERATIONS: usize = 100;
        let Ok(mut system) = System::new() else {
            return false;
        };
        let own = Pid::from_u32(std::process::id());
        let line = std::iter::successors(Some(own), |&pid| look_up(&mut system, pid)?.parent());
        line.take(MAX_GENERATIONS)
            .any(|pid| pid.as_u32() == self.pid)
            && self.is_alive()
    }

    /// The CLI that called this hook: the nearest ancestor that is not a shell.
    pub fn calling_cli() -> Option<Self> {
        let mut system = System::new().ok()?;
        let mut pid = look_up(&mut system, Pid::from_u32(std::process::id()))?.parent()?;
        for _ in 0..3 {
            let process = look_up(&mut system, pid)?;
            let name = process.name().to_string_lossy().to_lowercase();
            if !WRAPPERS.contains(&name.trim_end_matches(".exe")) {
                return Some(Self::new(process));
            }
            pid = process.parent()?;
        }
        None
    }

    /// Whether the process still runs. Where processes cannot be listed, it is taken to.
    pub fn is_alive(self) -> bool {
        let Ok(mut system) = System::new() else {
            return true;
        };
        look_up(&mut system, Pid::from_u32(self.pid)).is_some_and(|process| {
            process.status() != ProcessStatus::Zombie
                && Self::new(process).started.abs_diff(self.started) <= 1
        })
    }

    fn new(process: &Process) -> Self {
        // Linux counts from the boot, and moves the time of the boot whenever the clock is set.
        let boot = if cfg!(target_os = "linux") {
            System::boot_time().unwrap_or(0)
        } else {
            0
        };
        Self {
            pid: process.pid().as_u32(),
            started: process.start_time().saturating_sub(boot),
        }
    }
}

fn look_up(system: &mut System, pid: Pid) -> Option<&Process> {
    let details = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, details);
    system.process(pid)
}
