//! Turns a stream of bytes into lines as a terminal would show them, less what CI services put in front.

use std::borrow::Cow;

use memchr::{memchr, memchr2};

use crate::sys::files::Encoding;
use crate::sys::{secrets, text};

/// The length at which a line is broken up. It is above the usual budget, so a log that fits is never changed by it.
const MAX_LINE_LENGTH: usize = 32 << 10;

/// Splits a stream into lines. Its chunks may be cut anywhere, even inside a character.
#[derive(Default)]
pub struct LineSplitter {
    decoding: Decoding,
    /// The line so far.
    raw: Vec<u8>,
    after_return: bool,
    cleaner: LineCleaner,
}

/// How a stream's bytes become UTF-8.
enum Decoding {
    /// Too few bytes have come to tell. These are they.
    Undecided(Vec<u8>),
    Utf8,
    Utf16(encoding_rs::Decoder),
}

impl Default for Decoding {
    fn default() -> Self {
        Self::Undecided(Vec::new())
    }
}

type LineSink<'a> = dyn FnMut(&str) + 'a;

impl LineSplitter {
    pub fn push(&mut self, bytes: &[u8], sink: &mut LineSink) {
        for chunk in bytes.chunks(MAX_LINE_LENGTH) {
            match &mut self.decoding {
                Decoding::Undecided(start) => {
                    start.extend(chunk);
                    if start.len() >= 4 {
                        self.decide_encoding(sink);
                    }
                }
                Decoding::Utf8 => self.split(chunk, sink),
                Decoding::Utf16(decoder) => {
                    let room = decoder.max_utf8_buffer_length(chunk.len());
                    let mut text = String::with_capacity(room.unwrap_or_default());
                    // With that much room, the decoder takes the whole chunk.
                    let _ = decoder.decode_to_string(chunk, &mut text, false);
                    self.split(text.as_bytes(), sink);
                }
            }
        }
    }

    pub fn finish(mut self, sink: &mut LineSink) {
        self.decide_encoding(sink);
        self.cleaner.push(&self.raw, sink);
        self.cleaner.release(sink);
    }

    /// Settles the encoding by the bytes that have come, and passes them on.
    fn decide_encoding(&mut self, sink: &mut LineSink) {
        let Decoding::Undecided(start) = &mut self.decoding else {
            return;
        };
        let start = std::mem::take(start);
        self.decoding = match Encoding::of(&start).utf16() {
            Some(utf16) => Decoding::Utf16(utf16.new_decoder_without_bom_handling()),
            None => Decoding::Utf8,
        };
        self.push(&start, sink);
    }

    fn split(&mut self, mut bytes: &[u8], sink: &mut LineSink) {
        while let Some(&first) = bytes.first() {
            if self.after_return && first != b'\r' {
                self.after_return = false;
                if first != b'\n' {
                    self.overwrite(sink);
                }
            }
            let end = memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len());
            if self.raw.is_empty() && bytes.get(end) == Some(&b'\n') {
                self.cleaner.push(&bytes[..end], sink);
            } else {
                self.raw.extend(&bytes[..end]);
                self.break_up(sink);
                match bytes.get(end) {
                    Some(b'\n') => {
                        self.cleaner.push(&self.raw, sink);
                        self.raw.clear();
                    }
                    Some(_) => self.after_return = true,
                    None => {}
                }
            }
            bytes = bytes.get(end + 1..).unwrap_or_default();
        }
    }

    /// Ends a line at a lone carriage return. Progress is dropped, but not a message, since some tools end lines that way.
    fn overwrite(&mut self, sink: &mut LineSink) {
        self.cleaner.push_overwritten(&self.raw, sink);
        self.raw.clear();
    }

    /// Breaks up a long line: at a space or quote where it can, since half a secret would not be recognised.
    fn break_up(&mut self, sink: &mut LineSink) {
        while self.raw.len() > MAX_LINE_LENGTH {
            let back = self.raw[MAX_LINE_LENGTH / 2..MAX_LINE_LENGTH]
                .iter()
                .rev()
                .position(|byte| b" \",".contains(byte));
            let end = MAX_LINE_LENGTH - back.unwrap_or(0);
            self.cleaner.push(&self.raw[..end], sink);
            self.raw.drain(..end);
        }
    }
}

/// Strips control codes and CI prefixes from lines. It holds each back until the next, which in GitLab's logs may continue it.
#[derive(Default)]
struct LineCleaner {
    held: String,
    is_holding: bool,
    in_private_key: bool,
}

impl LineCleaner {
    fn push(&mut self, raw: &[u8], sink: &mut LineSink) {
        self.take(raw, sink, |_| true);
    }

    fn push_overwritten(&mut self, raw: &[u8], sink: &mut LineSink) {
        self.take(raw, sink, |line| !super::severity::is_progress(line));
    }

    fn take(&mut self, raw: &[u8], sink: &mut LineSink, is_wanted: impl Fn(&str) -> bool) {
        let text = without_controls(raw);
        let (line, continues) = without_prefix(&text);
        if is_wanted(line) {
            if !continues || self.held.len() > MAX_LINE_LENGTH {
                self.release(sink);
            }
            self.held.push_str(line);
            self.is_holding = true;
        }
    }

    fn release(&mut self, sink: &mut LineSink) {
        let line = self.held.trim_end();
        // The lines of a key mean nothing alone, so they cannot be left for the redaction of the chosen lines.
        self.in_private_key &= !line.trim_start().contains(' ');
        if self.is_holding && !self.in_private_key && !is_section_mark(line) {
            sink(line);
            self.in_private_key =
                line.ends_with("KEY-----") && secrets::opens_private_key(line.as_bytes());
        }
        self.held.clear();
        self.is_holding = false;
    }
}

fn is_section_mark(line: &str) -> bool {
    line == "##[endgroup]" || line.starts_with("section_start:") || line.starts_with("section_end:")
}

/// A line as text, without escape sequences, control characters or a byte order mark.
fn without_controls(raw: &[u8]) -> Cow<'_, str> {
    // Most lines are plain ASCII. A fold has no early exit, so the compiler can vectorise it.
    let is_plain = raw.iter().fold(true, |is_plain, byte| {
        is_plain & matches!(byte, b' '..=b'~' | b'\t')
    });
    let text = match str::from_utf8(raw) {
        Ok(text) if is_plain => return text.into(),
        Ok(text) => text.into(),
        Err(error) if is_binary(raw) => {
            let start = without_controls(&raw[..error.valid_up_to()]);
            return format!("{start}[binary data]").into();
        }
        Err(_) => String::from_utf8_lossy(raw),
    };
    text::printable(&text).replace('\u{FEFF}', "").into()
}

/// Whether a line that is not UTF-8 is binary data. Text in an old encoding has bad bytes too, but not these.
fn is_binary(raw: &[u8]) -> bool {
    let controls = raw
        .iter()
        .filter(|&&byte| matches!(byte, 0..=6 | 0x10..=0x1A | 0x1C..=0x1F))
        .count();
    controls >= 2 && controls * 32 > raw.len()
}

/// The line without its timestamp, and whether it continues the one before.
fn without_prefix(line: &str) -> (&str, bool) {
    // `gh run view --log` puts the job and the step first.
    let after_names = || line.splitn(3, '\t').nth(2).and_then(after_timestamp);
    let has_tab = || line.len() > 20 && memchr(b'\t', line.as_bytes()).is_some();
    let Some(rest) = after_timestamp(line).or_else(|| has_tab().then(after_names)?) else {
        return (line, false);
    };
    match rest.as_bytes() {
        [
            b'0'..=b'9',
            b'0'..=b'9' | b'a'..=b'f',
            b'O' | b'E',
            mark @ (b' ' | b'+'),
            ..,
        ] => (&rest[4..], *mark == b'+'),
        [b'0'..=b'9', b'0'..=b'9' | b'a'..=b'f', b'O' | b'E'] => ("", false),
        _ => (rest, false),
    }
}

/// What follows `2026-07-29T23:58:10.51Z `, `[2026-07-29 23:58:10] ` or `[23:58:10] `.
fn after_timestamp(line: &str) -> Option<&str> {
    if !line.starts_with(|c: char| c.is_ascii_digit() || c == '[') {
        return None;
    }
    let fits = |text: &str, form: &str| {
        let matches = |(byte, form): (u8, u8)| {
            if form == b'0' {
                byte.is_ascii_digit()
            } else {
                byte == form
            }
        };
        text.len() >= form.len() && text.bytes().zip(form.bytes()).all(matches)
    };
    let bracketed = line.strip_prefix('[');
    let stamp = bracketed.unwrap_or(line);
    let time = if fits(stamp, "0000-00-00T") || fits(stamp, "0000-00-00 ") {
        &stamp[11..]
    } else {
        stamp
    };
    if !fits(time, "00:00:00") {
        return None;
    }
    let fraction = &time[8..];
    let rest = &fraction[fraction
        .bytes()
        .take_while(|byte| matches!(byte, b'0'..=b':' | b'+'..=b'.' | b'Z'))
        .count()..];
    let rest = if bracketed.is_some() {
        rest.strip_prefix(']')?
    } else {
        rest
    };
    rest.strip_prefix(' ').or(rest.is_empty().then_some(rest))
}
