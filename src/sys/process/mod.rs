//! Runs other programs: always with a time limit, and never leaving their children behind.

mod detach;
mod lookup;
mod owner;
#[cfg_attr(unix, path = "pipes_polled.rs")]
#[cfg_attr(not(unix), path = "pipes_threaded.rs")]
mod pipes;
pub mod signals;
mod tree;

use std::io::Write;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
pub use detach::{detach, detach_and_listen};
pub use lookup::missing_program;
pub use owner::Owner;
use pipes::Pipes;
use tree::ProcessTree;
pub use tree::{end_marked, is_marked_running, is_running_in, mark, own_marks};

/// The variable that makes ralph's hooks do nothing, set for the agents and checks that ralph starts.
/// Gemini passes on only a name with this prefix.
pub const STAND_DOWN: &str = "GEMINI_CLI_RALPH_RUN";

/// How often a running program is checked for its exit, its time limit and a request to stop.
const TICK: Duration = Duration::from_millis(50);
/// How long the children of a finished program may keep its output open.
const LINGER: Duration = Duration::from_millis(500);
/// How long a program that has been asked to stop gets to do so by itself.
const WIND_DOWN: Duration = Duration::from_secs(2);
/// How much of each stream [`Job::capture`] keeps.
const MAX_CAPTURED: usize = 64 << 20;

/// Standard output or standard error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Out,
    Err,
}

/// How a program's run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Finished(ExitStatus),
    TimedOut,
    /// Ended by ralph, because the caller asked for that or a signal came.
    Stopped,
}

impl Exit {
    pub fn is_success(self) -> bool {
        matches!(self, Self::Finished(status) if status.success())
    }

    pub fn code(self) -> Option<i32> {
        if let Self::Finished(status) = self {
            status.code()
        } else {
            None
        }
    }
}

impl std::fmt::Display for Exit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (self, self.code()) {
            (_, Some(code)) => write!(f, "exited with code {code}"),
            (Self::Finished(status), None) => write!(f, "was killed ({status})"),
            (Self::TimedOut, _) => f.write_str("timed out"),
            (Self::Stopped, _) => f.write_str("was stopped"),
        }
    }
}

/// A command line, for the platform's shell.
pub fn shell(line: &str) -> Command {
    #[cfg(windows)]
    {
        use std::os::windows::process::CommandExt;
        let mut command = Command::new("cmd");
        command.raw_arg(format!("/d /s /c \"{line}\""));
        command
    }
    #[cfg(not(windows))]
    {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", line]);
        command
    }
}

/// One run of a program.
pub struct Job<'a> {
    command: Command,
    limit: Duration,
    input: Option<Input>,
    stop: &'a dyn Fn() -> bool,
    ask_to_stop: &'a dyn Fn() -> bool,
}

/// What a program gets on its standard input.
enum Input {
    Whole(Vec<u8>),
    Pieces(Receiver<Vec<u8>>),
}

/// The exit and the output of a program that has run.
#[derive(Debug)]
pub struct Captured {
    pub exit: Exit,
    pub stdout: String,
    pub stderr: String,
}

type OutputChunk = (Stream, Vec<u8>);

impl<'a> Job<'a> {
    pub fn new(command: Command, limit: Duration) -> Self {
        Self {
            command,
            limit,
            input: None,
            stop: &|| false,
            ask_to_stop: &|| false,
        }
    }

    /// Gives the program this as its standard input.
    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self {
            input: Some(Input::Whole(input.into())),
            ..self
        }
    }

    /// Writes each piece to the program's standard input as it comes, and closes that when the channel closes.
    pub fn dialogue(self, pieces: Receiver<Vec<u8>>) -> Self {
        Self {
            input: Some(Input::Pieces(pieces)),
            ..self
        }
    }

    /// Calls `ask_to_stop` before the program is ended. If that is true, the program gets a moment to exit by itself.
    pub fn ask_first(self, ask_to_stop: &'a dyn Fn() -> bool) -> Self {
        Self {
            ask_to_stop,
            ..self
        }
    }

    /// Ends the program early once `stop` is true. It is asked about twenty times a second.
    pub fn stop_when(self, stop: &'a dyn Fn() -> bool) -> Self {
        Self { stop, ..self }
    }

    /// Runs the program to its end, and collects its output.
    pub fn capture(self) -> Result<Captured> {
        let mut stdout = Vec::new();
        let mut stderr = Vec::new();
        let exit = self.stream(&mut |stream, bytes| {
            let kept = match stream {
                Stream::Out => &mut stdout,
                Stream::Err => &mut stderr,
            };
            kept.extend(bytes.iter().take(MAX_CAPTURED - kept.len()));
        })?;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ok(Captured {
            exit,
            stdout: text(&stdout),
            stderr: text(&stderr),
        })
    }

    /// Runs the program to its end, handing its output to `sink` as it comes.
    pub fn stream(mut self, sink: &mut dyn FnMut(Stream, &[u8])) -> Result<Exit> {
        let program = self.command.get_program().to_string_lossy().into_owned();
        let stdin = if self.input.is_some() {
            Stdio::piped()
        } else {
            Stdio::null()
        };
        self.command
            .stdin(stdin)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut tree =
            ProcessTree::spawn(self.command).with_context(|| format!("cannot start {program}"))?;
        let mut output = connect(&mut tree, self.input);

        let started = Instant::now();
        let mut last_poll = started;
        let mut pause = Duration::from_micros(50);
        let exit = loop {
            match output.recv_timeout(TICK) {
                Ok((stream, bytes)) => sink(stream, &bytes),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    // The pipes close a moment before the exit shows.
                    thread::sleep(pause);
                    pause = TICK.min(pause * 2);
                }
            }
            if let Some(status) = tree.leader_status()? {
                break Exit::Finished(status);
            }
            if last_poll.elapsed() >= TICK {
                last_poll = Instant::now();
                if signals::received().is_some() || (self.stop)() {
                    break Exit::Stopped;
                }
                if started.elapsed() >= self.limit {
                    break Exit::TimedOut;
                }
            }
        };
        if !matches!(exit, Exit::Finished(_)) && (self.ask_to_stop)() {
            let deadline = Instant::now() + WIND_DOWN;
            while let Some(left) = deadline.checked_duration_since(Instant::now())
                && let Ok((stream, bytes)) = output.recv_timeout(left)
            {
                sink(stream, &bytes);
            }
        }
        if matches!(exit, Exit::Finished(_)) && drain(&mut output, sink) {
            tree.end_group();
        } else {
            tree.end_all();
            drain(&mut output, sink);
        }
        Ok(exit)
    }
}

/// Gives the program its input, and takes hold of its output. A program that neglects a pipe cannot block ralph.
fn connect(tree: &mut ProcessTree, input: Option<Input>) -> Pipes {
    let (stdin, stdout, stderr) = tree.take_pipes();
    match stdin.zip(input) {
        // An empty pipe takes this much without blocking. A program is free not to read it.
        Some((mut stdin, Input::Whole(input))) if input.len() <= 4000 => {
            let _ = stdin.write_all(&input);
        }
        Some((mut stdin, Input::Whole(input))) => {
            thread::spawn(move || stdin.write_all(&input));
        }
        Some((mut stdin, Input::Pieces(pieces))) => {
            thread::spawn(move || pieces.iter().try_for_each(|piece| stdin.write_all(&piece)));
        }
        None => {}
    }
    Pipes::new(stdout, stderr)
}

/// Passes on what is left in the pipes. False if some process still holds one open.
fn drain(output: &mut Pipes, sink: &mut dyn FnMut(Stream, &[u8])) -> bool {
    // More than the channel and the pipes can hold: a slow sink loses nothing, and a flooding child is cut off.
    const BACKLOG: usize = 64;
    let deadline = Instant::now() + LINGER;
    let mut late = 0;
    while late < BACKLOG {
        let left = deadline.saturating_duration_since(Instant::now());
        match output.recv_timeout(left.max(TICK)) {
            Ok((stream, bytes)) => sink(stream, &bytes),
            Err(error) => return error == RecvTimeoutError::Disconnected,
        }
        if left.is_zero() {
            late += 1;
        }
    }
    false
}

/// How many files this process may have open at once. `None` where the system sets no such limit.
pub fn max_open_files() -> Option<u32> {
    #[cfg(unix)]
    {
        let mut limit = libc::rlimit {
            rlim_cur: 0,
            rlim_max: 0,
        };
        // SAFETY: `getrlimit` only fills `limit`.
        if unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) } == 0 {
            return limit.rlim_cur.try_into().ok();
        }
    }
    None
}

/// Sleeps for `time`. False if `stop` or a signal cut it short.
pub fn sleep(time: Duration, stop: &dyn Fn() -> bool) -> bool {
    let started = Instant::now();
    loop {
        if signals::received().is_some() || stop() {
            return false;
        }
        match time.checked_sub(started.elapsed()) {
            Some(left) if !left.is_zero() => thread::sleep(left.min(TICK * 2)),
            _ => return true,
        }
    }
}
