//! Reads a program's output with `poll`. That is cheaper than two threads, and most programs here are short.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::os::fd::{AsRawFd, OwnedFd};
use std::process::{ChildStderr, ChildStdout};
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use super::{OutputChunk, Stream};

/// A program's standard output and standard error.
pub struct Pipes {
    /// Those that are still open. The one that was read last is at the end, so that a flood starves neither.
    open: Vec<(Stream, File)>,
    buffer: Vec<u8>,
}

impl Pipes {
    pub fn new(stdout: Option<ChildStdout>, stderr: Option<ChildStderr>) -> Self {
        let stdout = stdout.map(|pipe| (Stream::Out, OwnedFd::from(pipe).into()));
        let stderr = stderr.map(|pipe| (Stream::Err, OwnedFd::from(pipe).into()));
        Self {
            open: stdout.into_iter().chain(stderr).collect(),
            buffer: vec![0; 64 << 10],
        }
    }

    /// The next piece of output. `Disconnected` means that both pipes are closed.
    pub fn recv_timeout(&mut self, timeout: Duration) -> Result<OutputChunk, RecvTimeoutError> {
        let deadline = Instant::now() + timeout;
        while !self.open.is_empty() {
            let ready = self.wait(deadline).ok_or(RecvTimeoutError::Timeout)?;
            let (stream, mut pipe) = self.open.remove(ready);
            match pipe.read(&mut self.buffer) {
                Ok(length @ 1..) => {
                    self.open.push((stream, pipe));
                    return Ok((stream, self.buffer[..length].to_vec()));
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {
                    self.open.push((stream, pipe));
                }
                Ok(0) | Err(_) => {}
            }
        }
        Err(RecvTimeoutError::Disconnected)
    }

    /// The place of the first pipe that has output or has closed. `None` if none does before the deadline.
    fn wait(&self, deadline: Instant) -> Option<usize> {
        let watch = |(_, pipe): &(Stream, File)| libc::pollfd {
            fd: pipe.as_raw_fd(),
            events: libc::POLLIN,
            revents: 0,
        };
        let mut watched: Vec<_> = self.open.iter().map(watch).collect();
        loop {
            let left = deadline.saturating_duration_since(Instant::now());
            let milliseconds = left.as_millis().try_into().unwrap_or(libc::c_int::MAX);
            // SAFETY: the pointer and the length are those of `watched`.
            let count =
                unsafe { libc::poll(watched.as_mut_ptr(), watched.len() as _, milliseconds) };
            // A signal cuts the wait short.
            if count >= 0 || left.is_zero() {
                return watched.iter().position(|pipe| pipe.revents != 0);
            }
        }
    }
}
