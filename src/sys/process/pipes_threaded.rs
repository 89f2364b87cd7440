//! Reads a program's output with a thread for each pipe, since Windows cannot wait for two at once.

use std::io::{ErrorKind, Read};
use std::process::{ChildStderr, ChildStdout};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::Duration;

use super::{OutputChunk, Stream};

/// A program's standard output and standard error.
pub struct Pipes(Receiver<OutputChunk>);

impl Pipes {
    pub fn new(stdout: Option<ChildStdout>, stderr: Option<ChildStderr>) -> Self {
        let (sender, receiver) = mpsc::sync_channel(16);
        forward(stdout, Stream::Out, sender.clone());
        forward(stderr, Stream::Err, sender);
        Self(receiver)
    }

    /// The next piece of output. `Disconnected` means that both pipes are closed.
    pub fn recv_timeout(&mut self, timeout: Duration) -> Result<OutputChunk, RecvTimeoutError> {
        self.0.recv_timeout(timeout)
    }
}

/// Reads a pipe on a thread of its own, until it or the channel closes.
fn forward(
    pipe: Option<impl Read + Send + 'static>,
    stream: Stream,
    sender: SyncSender<OutputChunk>,
) {
    let Some(mut pipe) = pipe else { return };
    thread::spawn(move || {
        let mut buffer = vec![0; 64 << 10];
        loop {
            match pipe.read(&mut buffer) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Ok(length @ 1..) if sender.send((stream, buffer[..length].to_vec())).is_ok() => {}
                _ => return,
            }
        }
    });
}
