//! The promise, and all else that is read from an agent's reply.
#![no_main]

use ralph::engine::promise::{Extent, Reading};
use ralph::engine::reply::Reply;
use ralph::text;

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (reply, task) = input.split_once('\0').unwrap_or((input, "fix it"));
    let is_stated = |reply: &str, extent| {
        Reply::read(reply, extent, task, &["DONE"]).promise == Reading::Stated
    };

    let letters = text::printable(reply)
        .split_whitespace()
        .collect::<String>()
        .to_lowercase();
    if is_stated(reply, Extent::FinalMessage) {
        assert!(
            letters.contains("promise>") && letters.contains("done"),
            "a promise without a tag"
        );
    } else {
        assert!(
            !is_stated(reply, Extent::WholeTurn),
            "the stricter reading finds more"
        );
    }

    // A note goes into the next prompt, which an agent may echo.
    if let Some(note) = Reply::read(reply, Extent::FinalMessage, task, &["DONE"]).note {
        assert!(!note.contains('\n'), "a note of several lines");
        assert!(
            !is_stated(&note, Extent::FinalMessage),
            "a note that states the promise: {note:?}"
        );
    }
});
