//! Reads a CLI's JSON Lines as they come, and shows what the agent says and does.

use super::acp::Client;
use super::definition::{EventFormat, Reader};
use super::output::{Show, ShownStream, StreamTail, Voice};
use super::transcript::{Transcript, TranscriptPiece};
use crate::sys::json;

/// The longest event that is read. Only a tool's input or result gets longer, and that is skipped.
const MAX_EVENT_BYTES: usize = 2 << 20;
/// The same for an agent that expects answers. A request for a permission may hold a whole file twice.
const MAX_MESSAGE_BYTES: usize = 32 << 20;

/// Turns the output of one agent process into a [`Transcript`].
pub struct EventReader<'a> {
    format: EventFormat,
    /// The other side of the conversation, if the agent holds one.
    pub client: Option<Client<'a>>,
    pub transcript: Transcript,
    line: Vec<u8>,
    /// The line of stderr that has not ended yet.
    log_line: Vec<u8>,
    /// Its stderr, and whatever on stdout is no event.
    pub noise: StreamTail,
    shown_words: ShownStream<'a>,
    shown_tools: ShownStream<'a>,
    shown_noise: ShownStream<'a>,
}

impl<'a> EventReader<'a> {
    pub fn new(format: EventFormat, client: Option<Client<'a>>, show: Show<'a>) -> Self {
        Self {
            format,
            client,
            transcript: Transcript::default(),
            line: Vec::new(),
            log_line: Vec::new(),
            noise: StreamTail::default(),
            shown_words: ShownStream::new(Voice::Words, show),
            shown_tools: ShownStream::new(Voice::Tool, show),
            shown_noise: ShownStream::new(Voice::Noise, show),
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let longest = match self.format.read {
            Reader::Lines(_) => MAX_EVENT_BYTES,
            Reader::Acp => MAX_MESSAGE_BYTES,
        };
        for part in bytes.split_inclusive(|&byte| byte == b'\n') {
            if self.line.len() <= longest {
                self.line.extend_from_slice(part);
            }
            if part.ends_with(b"\n") {
                self.end_line();
            }
        }
    }

    pub fn push_stderr(&mut self, bytes: &[u8]) {
        for part in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.log_line.extend_from_slice(part);
            if part.ends_with(b"\n") || self.log_line.len() > MAX_EVENT_BYTES {
                self.end_log_line();
            }
        }
    }

    /// Reads what is left of both streams.
    pub fn finish(&mut self) {
        self.end_log_line();
        self.end_line();
        if let Some(advice) = self.unfinished_start() {
            self.noise.push(format!("\n({advice})").as_bytes());
        }
    }

    /// What to tell the user, while the agent has yet to open its session.
    pub fn unfinished_start(&self) -> Option<&'static str> {
        self.client.as_ref()?.unfinished_start()
    }

    fn end_log_line(&mut self) {
        let line = std::mem::take(&mut self.log_line);
        if !(self.format.read_log)(&mut self.transcript, &String::from_utf8_lossy(&line)) {
            self.push_noise(&line);
        }
    }

    fn push_noise(&mut self, bytes: &[u8]) {
        self.noise.push(bytes);
        self.shown_noise.push(bytes);
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.line);
        let text = json::clean(&line);
        if !text.starts_with('{') {
            return self.push_noise(&line);
        }
        match (
            serde_json::from_str(&text),
            &mut self.client,
            self.format.read,
        ) {
            (Ok(message), Some(client), _) => client.receive(&mut self.transcript, &message),
            (Err(_), Some(client), _) => client.receive_unreadable(&mut self.transcript, &text),
            (Ok(event), None, Reader::Lines(read)) => read(&mut self.transcript, &event),
            (_, None, _) => {}
        }
        for piece in self.transcript.unshown.drain(..) {
            match piece {
                TranscriptPiece::Words(words) => self.shown_words.push(words.as_bytes()),
                TranscriptPiece::Noise(lines) => self.shown_noise.push(lines.as_bytes()),
                TranscriptPiece::Tool(call) => {
                    self.shown_words.end_line();
                    self.shown_tools.push(format!("{call}\n").as_bytes());
                }
            }
        }
    }
}
