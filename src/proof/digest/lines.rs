//! Turns a stream of bytes into lines as a terminal would show them, less what CI services put in front.

use std::borrow::Cow;

use memchr::{memchr, memchr2};

use crate::sys::files::Encoding;
use crate::sys::secrets;

/// Longer lines are broken up. It is above the usual budget, so a log that fits is never changed by it.
const LONGEST_LINE: usize = 32 << 10;

/// Takes a stream in chunks that may be cut anywhere, even inside a character.
#[derive(Default)]
pub struct Splitter {
    encoding: Option<Encoding>,
    /// Bytes that cannot be decoded until more arrive.
    undecoded: Vec<u8>,
    raw: Vec<u8>,
    after_return: bool,
    cleaner: Cleaner,
}

type Sink<'a> = dyn FnMut(&str) + 'a;

impl Splitter {
    pub fn push(&mut self, bytes: &[u8], sink: &mut Sink) {
        for chunk in bytes.chunks(LONGEST_LINE) {
            if matches!(self.encoding, Some(Encoding::Utf8 | Encoding::Utf8Bom)) {
                self.split(chunk, sink);
            } else {
                self.undecoded.extend(chunk);
                if self.undecoded.len() >= 4 {
                    self.decode(sink);
                }
            }
        }
    }

    pub fn finish(mut self, sink: &mut Sink) {
        self.decode(sink);
        self.cleaner.push(&self.raw, sink);
        self.cleaner.release(sink);
    }

    fn decode(&mut self, sink: &mut Sink) {
        let mut bytes = std::mem::take(&mut self.undecoded);
        if let Encoding::Utf16 { big_endian, .. } =
            *self.encoding.get_or_insert_with(|| Encoding::of(&bytes))
        {
            let unit = |pair: &[u8; 2]| {
                if big_endian {
                    u16::from_be_bytes(*pair)
                } else {
                    u16::from_le_bytes(*pair)
                }
            };
            let mut units: Vec<_> = bytes.as_chunks().0.iter().map(unit).collect();
            units.pop_if(|last| (0xD800..0xDC00).contains(last));
            self.undecoded = bytes.split_off(units.len() * 2);
            bytes = String::from_utf16_lossy(&units).into();
        }
        self.split(&bytes, sink);
    }

    fn split(&mut self, mut bytes: &[u8], sink: &mut Sink) {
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

    /// After a lone carriage return. Progress is dropped, but not a message, since some tools end lines that way.
    fn overwrite(&mut self, sink: &mut Sink) {
        self.cleaner.push_overwritten(&self.raw, sink);
        self.raw.clear();
    }

    /// Breaks at a space or quote where it can, since half a secret would not be recognised.
    fn break_up(&mut self, sink: &mut Sink) {
        while self.raw.len() > LONGEST_LINE {
            let back = self.raw[LONGEST_LINE / 2..LONGEST_LINE]
                .iter()
                .rev()
                .position(|byte| b" \",".contains(byte));
            let end = LONGEST_LINE - back.unwrap_or(0);
            self.cleaner.push(&self.raw[..end], sink);
            self.raw.drain(..end);
        }
    }
}

/// Holds each line back until the next arrives, which in GitLab's logs may continue it.
#[derive(Default)]
struct Cleaner {
    held: String,
    is_holding: bool,
    in_private_key: bool,
}

impl Cleaner {
    fn push(&mut self, raw: &[u8], sink: &mut Sink) {
        self.take(raw, sink, |_| true);
    }

    fn push_overwritten(&mut self, raw: &[u8], sink: &mut Sink) {
        self.take(raw, sink, |line| !super::signal::is_progress(line));
    }

    fn take(&mut self, raw: &[u8], sink: &mut Sink, is_wanted: impl Fn(&str) -> bool) {
        let text = without_controls(raw);
        let (line, continues) = without_prefix(&text);
        if is_wanted(line) {
            if !continues || self.held.len() > LONGEST_LINE {
                self.release(sink);
            }
            self.held.push_str(line);
            self.is_holding = true;
        }
    }

    fn release(&mut self, sink: &mut Sink) {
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

fn without_controls(raw: &[u8]) -> Cow<'_, str> {
    let is_control = |byte: u8| byte < b' ' && byte != b'\t' || byte == 0x7F;
    let has_controls = raw
        .iter()
        .fold(false, |found, &byte| found | is_control(byte));
    let text = match str::from_utf8(raw) {
        Ok(text) if !has_controls => Cow::from(text),
        Err(error) if is_binary(raw) => {
            return format!(
                "{}[binary data]",
                without_controls(&raw[..error.valid_up_to()])
            )
            .into();
        }
        _ => {
            let (mut plain, mut rest) = (Vec::with_capacity(raw.len()), raw);
            while let Some(at) = rest.iter().position(|&byte| is_control(byte)) {
                plain.extend(&rest[..at]);
                rest = &rest[at + control_length(&rest[at..])..];
            }
            plain.extend(rest);
            String::from_utf8(plain)
                .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into())
                .into()
        }
    };
    let is_hidden = |c| matches!(c, '\u{80}'..='\u{9F}' | '\u{FEFF}');
    if !text.is_ascii() && text.contains(is_hidden) {
        text.replace(is_hidden, "").into()
    } else {
        text
    }
}

/// Text in an old encoding has bad bytes too, but not these.
fn is_binary(raw: &[u8]) -> bool {
    let controls = raw
        .iter()
        .filter(|&&byte| matches!(byte, 0..=6 | 0x10..=0x1A | 0x1C..=0x1F))
        .count();
    controls >= 2 && controls * 32 > raw.len()
}

/// The length of the escape sequence or control character at the start.
fn control_length(bytes: &[u8]) -> usize {
    let through = |from: usize, is_last: fn(&u8) -> bool| {
        bytes[from..]
            .iter()
            .position(is_last)
            .map_or(bytes.len(), |last| from + last + 1)
    };
    match bytes {
        [0x1B, b'[', ..] => through(2, |byte| !(b' '..b'@').contains(byte)),
        [0x1B, b']', rest @ ..] => match memchr2(0x07, 0x1B, rest) {
            Some(end) => 2 + end,
            None => 2,
        },
        [0x1B, b' '..=b'~', ..] => through(1, |byte| !(b' '..b'0').contains(byte)),
        _ => 1,
    }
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
    line.as_bytes()
        .first()
        .filter(|first| first.is_ascii_digit() || **first == b'[')?;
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
    let fraction = fits(time, "00:00:00").then(|| &time[8..])?;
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
