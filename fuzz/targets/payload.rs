//! A hook's payload, from its bytes to the command in its prompt.
//!
//! No adapter is called: one would start a loop, and run what the fuzzer wrote after `--check`.
#![no_main]

use ralph::hosts::slash::{Command, Start};
use ralph::hosts::{gemini, payload};
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let cleaned = payload::clean(bytes);
    let event = serde_json::from_str::<Value>(&cleaned);
    if let Ok(sound) = serde_json::from_slice::<Value>(bytes) {
        assert_eq!(
            event.as_ref().ok(),
            Some(&sound),
            "cleaning changed a sound payload"
        );
    }

    // JavaScript can put any 16-bit units in a string.
    let units: Vec<_> = bytes
        .as_chunks()
        .0
        .iter()
        .copied()
        .map(u16::from_le_bytes)
        .collect();
    let escaped: String = units.iter().map(|unit| format!("\\u{unit:04x}")).collect();
    let read = serde_json::from_str::<String>(&payload::clean(format!("\"{escaped}\"").as_bytes()));
    assert_eq!(read.ok(), Some(String::from_utf16_lossy(&units)));

    let Some(prompt) = event
        .as_ref()
        .ok()
        .and_then(|event| event["prompt"].as_str())
    else {
        return;
    };
    let typed = gemini::typed_line(prompt);
    if let Some(Command::Start(arguments)) = Command::parse(typed.as_deref().unwrap_or(prompt)) {
        let _ = Start::parse(arguments);
    }
});
