//! What the guard looks for inside a file.

use std::collections::HashSet;
use std::ops::Range;

use memchr::memmem;

use crate::store::model::Hazard;
use crate::sys::secrets;

/// A part of a file that must not enter history, unless it is there already.
pub struct Suspect {
    pub hazard: Hazard,
    pub line: usize,
    pub text: Vec<u8>,
}

/// The secrets and conflicts in a file, each once.
pub fn suspects(content: &[u8]) -> Vec<Suspect> {
    let mut places: Vec<_> = find_secrets(content)
        .map(|place| (place, Hazard::Secret))
        .collect();
    places.extend(
        find_conflicts(content)
            .into_iter()
            .map(|place| (place, Hazard::Conflict)),
    );
    places.sort_by_key(|(place, _)| place.start);

    let mut seen = HashSet::new();
    let mut suspects = Vec::new();
    let mut line = 1;
    let mut counted = 0;
    for (place, hazard) in places {
        line += memchr::memchr_iter(b'\n', &content[counted..place.start]).count();
        counted = place.start;
        let text = &content[place];
        if seen.insert(text) {
            let text = text.to_vec();
            suspects.push(Suspect { hazard, line, text });
        }
    }
    suspects
}

pub fn holds_secret(content: &[u8]) -> bool {
    find_secrets(content).next().is_some()
}

/// What would be redacted from a log, other than stand-ins such as the password in `postgres://app:postgres@db`.
fn find_secrets(content: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let is_stand_in = |value: &[u8]| {
        let is_in_word = |byte: &u8| byte.is_ascii_alphabetic() || b"-_".contains(byte);
        let has_one_case =
            !value.iter().any(u8::is_ascii_uppercase) || !value.iter().any(u8::is_ascii_lowercase);
        value.len() < 16 && value.iter().all(is_in_word) && has_one_case
    };
    let found = secrets::find(content).into_iter();
    found.filter(move |place| !is_stand_in(&content[place.clone()]))
}

/// Each conflict that git has marked, from its first marker to its last.
fn find_conflicts(content: &[u8]) -> Vec<Range<usize>> {
    const CLOSING: &[u8] = b"\n>>>>>>> ";
    let mut conflicts: Vec<Range<usize>> = Vec::new();
    for start in memmem::find_iter(content, b"<<<<<<< ") {
        let starts_line = start == 0 || content[start - 1] == b'\n';
        if !starts_line || conflicts.last().is_some_and(|last| start < last.end) {
            continue;
        }
        match memmem::find(&content[start..], CLOSING) {
            Some(length) => conflicts.push(start..start + length + CLOSING.len()),
            None => break,
        }
    }
    conflicts
}
