//! Redacts output as it comes.

use std::io;
use std::io::Write;

use memchr::memrchr;

use super::shapes::{MAX_SECRET_LENGTH, opens_private_key};
use super::{find, hide};

/// A writer that redacts what passes through it. It holds back an unfinished line, which `flush` does not release, since the
/// rest of a secret may follow; [`Self::finish`] does, and so does dropping it.
pub struct Redacting<W: Write> {
    inner: W,
    held: Vec<u8>,
    /// How much of `held` has been passed on already, and stays only to show what the rest follows.
    sent: usize,
}

impl<W: Write> Redacting<W> {
    const MAX_HELD: usize = 8 * MAX_SECRET_LENGTH;
    const CONTEXT: usize = 256;

    pub fn new(inner: W) -> Self {
        Self {
            inner,
            held: Vec::new(),
            sent: 0,
        }
    }

    /// Passes on what is still held, and flushes.
    pub fn finish(mut self) -> io::Result<()> {
        self.send(self.held.len(), 0)?;
        self.inner.flush()
    }

    /// Passes on the text up to `end`, or to the end of a secret that lies across it.
    fn send(&mut self, end: usize, context: usize) -> io::Result<()> {
        let secrets = find(&self.held);
        let end = secrets
            .iter()
            .find(|secret| secret.start < end && end < secret.end)
            .map_or(end, |secret| secret.end);
        let safe = hide(&self.held, self.sent..end, &secrets);
        self.held.drain(..end - context);
        self.sent = context;
        self.inner.write_all(&safe)
    }
}

impl<W: Write> Write for Redacting<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let bytes = &bytes[..bytes.len().min(Self::MAX_HELD)];
        let line_end = memrchr(b'\n', bytes).map(|newline| self.held.len() + newline + 1);
        self.held.extend(bytes);
        if let Some(end) = line_end
            && !opens_private_key(&self.held[..end])
        {
            self.send(end, 0)?;
        }
        if self.held.len() > Self::MAX_HELD {
            self.send(
                self.held.len() - MAX_SECRET_LENGTH - Self::CONTEXT,
                Self::CONTEXT,
            )?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

impl<W: Write> Drop for Redacting<W> {
    fn drop(&mut self) {
        // As with `BufWriter`, only `finish` can report an error.
        let _ = self.send(self.held.len(), 0);
    }
}
