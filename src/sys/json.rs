//! Turns the bytes that a CLI sends into text that a JSON parser takes.

use std::ops::Range;

const HIGH_HALVES: Range<u16> = 0xD800..0xDC00;
const LOW_HALVES: Range<u16> = 0xDC00..0xE000;

/// The payload as valid UTF-8, with no byte order mark and no lone surrogate.
pub fn clean(bytes: &[u8]) -> String {
    let mut json = String::from_utf8_lossy(bytes)
        .trim_start_matches('\u{FEFF}')
        .trim()
        .to_owned();
    replace_lone_surrogates(&mut json);
    json
}

/// Replaces each escape of half an emoji, such as `\ud83d`, which JavaScript writes and a Rust string cannot hold.
fn replace_lone_surrogates(json: &mut String) {
    let mut at = 0;
    while let Some(offset) = json.get(at..).and_then(|rest| rest.find('\\')) {
        at += offset;
        let is_in = |halves: Range<u16>, at| {
            escaped_unit(json, at).is_some_and(|unit| halves.contains(&unit))
        };
        at += if is_in(HIGH_HALVES, at) && is_in(LOW_HALVES, at + 6) {
            12
        } else if is_in(HIGH_HALVES, at) || is_in(LOW_HALVES, at) {
            json.replace_range(at..at + 6, "\\ufffd");
            6
        } else {
            2
        };
    }
}

fn escaped_unit(json: &str, at: usize) -> Option<u16> {
    u16::from_str_radix(json.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok()
}
