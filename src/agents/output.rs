//! What an agent prints, on its way to the screen and to its iteration's file. Memory stays bounded throughout.

use std::io;
use std::io::Write;
use std::path::Path;

use jiff::Timestamp;

use crate::sys::secrets::Redacting;
use crate::sys::{files, text};

/// How much of the end of a stream is kept, to be read as a reply or an error.
const TAIL_LIMIT: usize = 1 << 20;
/// How much of a stream is shown and stored.
const SHOWN_LIMIT: usize = 16 << 20;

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

/// Takes whole lines that are marked and hold no secret.
pub type Show<'a> = &'a dyn Fn(Voice, &str);

#[derive(Default)]
pub struct Tail(Vec<u8>);

impl Tail {
    pub fn push(&mut self, bytes: &[u8]) {
        if self.0.len() > 2 * TAIL_LIMIT {
            self.0.drain(..self.0.len() - TAIL_LIMIT);
        }
        self.0.extend_from_slice(bytes);
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.0).into_owned()
    }
}

/// Shows a stream in whole lines, so that no character, colour code or secret is split. Dropping it shows the rest.
pub struct Shown<'a> {
    lines: Redacting<Marking<'a>>,
    length: usize,
    is_mid_line: bool,
}

impl<'a> Shown<'a> {
    pub fn new(voice: Voice, show: Show<'a>) -> Self {
        Self {
            lines: Redacting::new(Marking(voice, show)),
            length: 0,
            is_mid_line: false,
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        if self.length >= SHOWN_LIMIT || bytes.is_empty() {
            return;
        }
        self.length += bytes.len();
        self.is_mid_line = !bytes.ends_with(b"\n");
        // `Marking` never fails.
        let _ = self.lines.write_all(bytes);
        if self.length >= SHOWN_LIMIT {
            let _ = writeln!(
                self.lines,
                "\n[what comes after {} is not shown]",
                text::size(SHOWN_LIMIT as u64)
            );
        }
    }

    pub fn end_line(&mut self) {
        if self.is_mid_line {
            self.push(b"\n");
        }
    }
}

struct Marking<'a>(Voice, Show<'a>);

impl Write for Marking<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (Self(voice, show), text) = (&self, String::from_utf8_lossy(bytes));
        match voice {
            Voice::Words => show(*voice, &text),
            _ => show(
                *voice,
                &text
                    .lines()
                    .map(|line| format!("{}{line}\n", voice.mark()))
                    .collect::<String>(),
            ),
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
        let (end, facts) = files::tail(path, Self::MAX_READ).ok()?;
        let lines = end
            .lines()
            .filter(|line| !line.starts_with(Voice::Noise.mark()));
        let lines: Vec<_> = lines
            .map(|line| text::one_line(line, 200))
            .filter(|line| !line.is_empty())
            .collect();
        let at = facts.modified().ok()?.try_into().ok()?;
        (!lines.is_empty()).then_some(Self { lines, at })
    }
}
