//! Starts a process that nothing done to this one can reach, and that holds none of this one's pipes.

use std::io::{self, IsTerminal, PipeReader};
use std::process::{Child, ChildStdin, Command, Stdio};

/// A process that runs on by itself.
#[cfg_attr(not(unix), allow(dead_code))]
pub struct Detached {
    pub pid: u32,
    /// Its standard input, which ends when this is dropped.
    pub input: Option<ChildStdin>,
}

/// Starts a command in a session of its own, with its output discarded. It outlives ralph.
pub fn detach(mut command: Command) -> io::Result<Detached> {
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    super::tree::unmark(&mut command);
    separate(&mut command);
    let mut child = command.spawn()?;
    let detached = Detached {
        pid: child.id(),
        input: child.stdin.take(),
    };
    // A long run must not gather zombies.
    std::thread::spawn(move || child.wait());
    Ok(detached)
}

/// Like [`detach`], but the command's output can be read for as long as this process lives.
pub fn detach_and_listen(mut command: Command) -> io::Result<(Child, PipeReader)> {
    let (output, writer) = io::pipe()?;
    // A task that is piped in must reach it, and the terminal must not.
    if io::stdin().is_terminal() {
        command.stdin(Stdio::null());
    }
    command.stdout(writer.try_clone()?).stderr(writer);
    separate(&mut command);
    Ok((command.spawn()?, output))
}

#[cfg(unix)]
fn separate(command: &mut Command) {
    // SAFETY: `setsid` may be called between a fork and an exec.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(command, || {
            libc::setsid();
            Ok(())
        });
    }
}

#[cfg(windows)]
fn separate(command: &mut Command) {
    use std::os::windows::io::{AsRawHandle, RawHandle};
    use std::os::windows::process::CommandExt;

    const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
    const CREATE_NO_WINDOW: u32 = 0x0800_0000;
    const HANDLE_FLAG_INHERIT: u32 = 1;
    unsafe extern "system" {
        fn SetHandleInformation(handle: RawHandle, mask: u32, flags: u32) -> i32;
    }
    // A child gets every inheritable handle, and a CLI waits until all copies of a hook's pipes are closed.
    for handle in [
        io::stdin().as_raw_handle(),
        io::stdout().as_raw_handle(),
        io::stderr().as_raw_handle(),
    ] {
        // SAFETY: the call only changes a flag, and fails harmlessly on a handle that is not valid.
        unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) };
    }
    command.creation_flags(CREATE_NEW_PROCESS_GROUP | CREATE_NO_WINDOW);
}
