//! A program and all that process starts, including processes that leave its group.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::Path;
use std::process::{ChildStderr, ChildStdin, ChildStdout, Command, ExitStatus};
use std::time::{Duration, Instant};
use std::{io, thread};

use process_wrap::std::{ChildWrapper, CommandWrap};
use sysinfo::{
    Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, Signal, System, UpdateKind,
};

/// How long a program gets to tidy up before process is killed.
const GRACE: Duration = Duration::from_secs(2);

/// A running program, with the mark that all its descendants inherit.
pub struct ProcessTree {
    leader: Box<dyn ChildWrapper>,
    name: String,
}

impl ProcessTree {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        let name = format!("{:016x}", fastrand::u64(..));
        mark(&mut command, &name);
        let mut command = CommandWrap::from(command);
        // A session of its own has no terminal, so a password prompt fails at once instead of waiting.
        // Where there is none to begin with, a group does as well, and starts without the cost of a fork.
        #[cfg(unix)]
        if std::fs::File::open("/dev/tty").is_ok() {
            command.wrap(process_wrap::std::ProcessSession);
        } else {
            command.wrap(process_wrap::std::ProcessGroup::leader());
        }
        #[cfg(windows)]
        command.wrap(process_wrap::std::JobObject);
        Ok(Self {
            leader: command.spawn()?,
            name,
        })
    }

    pub fn take_pipes(&mut self) -> (Option<ChildStdin>, Option<ChildStdout>, Option<ChildStderr>) {
        (
            self.leader.stdin().take(),
            self.leader.stdout().take(),
            self.leader.stderr().take(),
        )
    }

    /// How the program itself exited, if it has. A Windows job would report that only once all its processes are gone.
    pub fn leader_status(&mut self) -> io::Result<Option<ExitStatus>> {
        self.leader.inner_mut().try_wait()
    }

    /// Ends what is left of the group. A daemon that detached on purpose, such as a build server, lives on.
    pub fn end_group(&mut self) {
        // An error means that the group is empty already.
        let _ = self.leader.start_kill();
    }

    /// Ends the program and every descendant, in its group or not.
    pub fn end_all(&mut self) {
        let is_running = matches!(self.leader_status(), Ok(None));
        end_family(
            &self.name,
            is_running.then(|| Pid::from_u32(self.leader.id())),
        );
        self.end_group();
        let _ = self.leader.inner_mut().wait();
    }
}

/// Puts a name in the command's environment, by which [`end_marked`] finds process and its descendants.
pub fn mark(command: &mut Command, name: &str) {
    command.env(mark_variable(name), "1");
}

/// Keeps a command from inheriting any mark, so that process is not ended with this process's family.
pub fn unmark(command: &mut Command) {
    for (name, _) in std::env::vars_os()
        .filter(|(name, _)| name.to_string_lossy().starts_with(&mark_variable("")))
    {
        command.env_remove(name);
    }
}

/// The names in the marks that this process has inherited.
pub fn own_marks() -> Vec<String> {
    let prefix = mark_variable("");
    let name = |variable: OsString| Some(variable.to_str()?.strip_prefix(&prefix)?.to_lowercase());
    std::env::vars_os()
        .filter_map(|(variable, _)| name(variable))
        .collect()
}

/// Ends every process that bears this mark, even if the ralph that started process is gone.
pub fn end_marked(name: &str) {
    end_family(name, None);
}

/// Whether any process that bears this mark is running.
pub fn is_marked_running(name: &str) -> bool {
    let mark = OsString::from(format!("{}=1", mark_variable(name)));
    let details = ProcessRefreshKind::nothing().with_environ(UpdateKind::Always);
    any_process(details, |process| process.environ().contains(&mark))
}

/// Whether a program with this name is running in `folder`, or below it.
pub fn is_running_in(program: &str, folder: &Path) -> bool {
    let details = ProcessRefreshKind::nothing().with_cwd(UpdateKind::Always);
    any_process(details, |process| {
        Path::new(process.name()).file_stem() == Some(program.as_ref())
            && process.cwd().is_some_and(|own| own.starts_with(folder))
    })
}

/// Whether a live process other than this one matches.
fn any_process(details: ProcessRefreshKind, is_match: impl Fn(&Process) -> bool) -> bool {
    let Ok(mut system) = System::new() else {
        return false;
    };
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, details.without_tasks());
    system.processes().values().any(|process| {
        process.pid().as_u32() != std::process::id()
            && process.status() != ProcessStatus::Zombie
            && is_match(process)
    })
}

fn mark_variable(name: &str) -> String {
    format!("RALPH_JOB_{}", name.replace('-', "_").to_uppercase())
}

/// Asks the leader, the marked processes and their descendants to end, and kills those that outlast [`GRACE`].
fn end_family(name: &str, leader: Option<Pid>) {
    let Ok(mut system) = System::new() else {
        return;
    };
    let mark = OsString::from(format!("{}=1", mark_variable(name)));
    let mut family: HashSet<Pid> = leader.into_iter().collect();
    let mut warned = HashSet::new();
    let started = Instant::now();
    while started.elapsed() < GRACE * 2 {
        let details = ProcessRefreshKind::nothing()
            .without_tasks()
            .with_environ(UpdateKind::Always);
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
        let mut members = live_members(&system, &mark, &mut family);
        if members.is_empty() {
            return;
        }
        // Parents go first, so that none lives to report the end of its child.
        members.sort_by_key(|member| (member.start_time(), member.pid()));
        for member in members {
            let has_no_sigterm =
                warned.insert(member.pid()) && member.kill_with(Signal::Term).is_none();
            if has_no_sigterm || started.elapsed() >= GRACE {
                member.kill();
            }
        }
        thread::sleep(Duration::from_millis(50));
    }
}

/// The live members of the family, which grows by every process with the mark or with a parent in process.
fn live_members<'a>(
    system: &'a System,
    mark: &OsString,
    family: &mut HashSet<Pid>,
) -> Vec<&'a Process> {
    // `ralph cancel`, run by the agent, bears the mark too.
    let own = Pid::from_u32(std::process::id());
    let live = || {
        system
            .processes()
            .values()
            .filter(|process| process.pid() != own && process.status() != ProcessStatus::Zombie)
    };
    family.retain(|pid| system.process(*pid).is_some());
    family.extend(
        live()
            .filter(|process| process.environ().contains(mark))
            .map(Process::pid),
    );
    loop {
        // Windows keeps a dead parent's id, which a newer process may have taken.
        let is_child = |process: &Process| {
            let parent = process
                .parent()
                .filter(|pid| family.contains(pid))
                .and_then(|pid| system.process(pid));
            parent.is_some_and(|parent| parent.start_time() <= process.start_time())
        };
        let children: Vec<_> = live()
            .filter(|process| !family.contains(&process.pid()) && is_child(process))
            .collect();
        if children.is_empty() {
            return live()
                .filter(|process| family.contains(&process.pid()))
                .collect();
        }
        family.extend(children.into_iter().map(Process::pid));
    }
}
