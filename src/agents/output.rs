//! What an agent prints, on its way to the screen and to its iteration's file. Memory stays bounded throughout.

use std::io;
use std::io::Write;
use std::path::Path;

use jiff::Timestamp;

use crate::sys::secrets::Redacting;
use crate::sys::{files, text};

/// How much of the end of a stream is kept, to be read as a reply or an error.
const MAX_TAIL_BYTES: usize = 1 << 20;
/// How much of a stream is shown and stored.
const MAX_SHOWN_BYTES: usize = 16 << 20;

/// The kind of a line of an agent's output.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Voice {
    Words,
    Tool,
    /// A CLI's own warnings.
    Noise,
}

impl Voice {
    /// What starts each of its lines, on the screen and in the file.
    pub fn mark(self) -> &'static str {
        match self {
            Self::Words => "",
            Self::Tool => "→ ",
            Self::Noise => "! ",
        }
    }
}

/// A function that shows output. It gets whole lines that are marked and hold no secret.
pub type Show<'a> = &'a dyn Fn(Voice, &str);

/// The end of a stream.
#[derive(Default)]
pub struct StreamTail(Vec<u8>);

impl StreamTail {
    pub fn push(&mut self, bytes: &[u8]) {
        if self.0.len() > 2 * MAX_TAIL_BYTES {
            self.0.drain(..self.0.len() - MAX_TAIL_BYTES);
        }
        self.0.extend_from_slice(bytes);
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.0).into_owned()
    }
}

/// Shows a stream in whole lines, so that no character, colour code or secret is split. Dropping it shows the rest.
pub struct ShownStream<'a> {
    lines: Redacting<MarkingWriter<'a>>,
    length: usize,
    is_mid_line: bool,
}

impl<'a> ShownStream<'a> {
    pub fn new(voice: Voice, show: Show<'a>) -> Self {
        Self {
            lines: Redacting::new(MarkingWriter { voice, show }),
            length: 0,
            is_mid_line: false,
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        if self.length >= MAX_SHOWN_BYTES || bytes.is_empty() {
            return;
        }
        self.length += bytes.len();
        self.is_mid_line = !bytes.ends_with(b"\n");
        // `MarkingWriter` never fails.
        let _ = self.lines.write_all(bytes);
        if self.length >= MAX_SHOWN_BYTES {
            let _ = writeln!(
                self.lines,
                "\n[what comes after {} is not shown]",
                text::size(MAX_SHOWN_BYTES as u64)
            );
        }
    }

    pub fn end_line(&mut self) {
        if self.is_mid_line {
            self.push(b"\n");
        }
    }
}

/// Puts a voice's mark before each line, and shows it.
struct MarkingWriter<'a> {
    voice: Voice,
    show: Show<'a>,
}

impl Write for MarkingWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(bytes);
        if self.voice == Voice::Words {
            (self.show)(self.voice, &text);
        } else {
            let mark = self.voice.mark();
            let marked: String = text.lines().map(|line| format!("{mark}{line}\n")).collect();
            (self.show)(self.voice, &marked);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The end of an iteration's file, by which any process can see what the agent is doing.
pub struct RecentOutput {
    /// Printable, and oldest first. Never empty.
    pub lines: Vec<String>,
    pub at: Timestamp,
}

impl RecentOutput {
    const MAX_READ: u64 = 16 << 10;

    pub fn read(path: &Path) -> Option<Self> {
        let (end, metadata) = files::tail(path, Self::MAX_READ).ok()?;
        let lines = end
            .lines()
            .filter(|line| !line.starts_with(Voice::Noise.mark()));
        let lines: Vec<_> = lines
            .map(|line| text::one_line(line, 200))
            .filter(|line| !line.is_empty())
            .collect();
        let at = metadata.modified().ok()?.try_into().ok()?;
        (!lines.is_empty()).then_some(Self { lines, at })
    }
}
