//! The digest of a log, and the redaction of secrets.
#![no_main]

use std::io::Write;

use ralph::digest::{self, Digest};
use ralph::secrets::{self, Redacting};

const TOKEN: &str = "hunter2-is-the-fuzzers-token";

libfuzzer_sys::fuzz_target!(init: secrets::remember(TOKEN), |input: &[u8]| {
    let [budget, piece, log @ ..] = input else { return };
    let (budget, piece) = (usize::from(*budget) * 8, usize::from(*piece) + 1);
    // One byte stands for the token, so that the fuzzer can put it anywhere.
    let log = log.split(|&byte| byte == b'~').collect::<Vec<_>>().join(TOKEN.as_bytes());

    let digest_of = |piece| {
        let mut digest = Digest::new(budget);
        feed(&mut digest, &log, piece);
        digest.finish()
    };
    let digest = digest_of(piece);
    assert_eq!(digest, digest_of(usize::MAX), "the digest depends on how the log arrives");
    assert!(digest.chars().count() <= budget, "over the budget");
    assert!(!digest.contains(['\x1b', '\r', '\0']), "a control code is left");
    let _ = digest::signature(&digest);

    let mut streamed = Vec::new();
    feed(&mut Redacting::new(&mut streamed), &log, piece);
    let text = String::from_utf8_lossy(&log);
    for shown in [digest.into(), String::from_utf8_lossy(&streamed), secrets::redact(&text)] {
        assert!(!shown.contains(TOKEN), "the token is shown");
    }
});

fn feed(sink: &mut impl Write, log: &[u8], piece: usize) {
    for piece in log.chunks(piece) {
        sink.write_all(piece).expect("a write to memory failed");
    }
}
