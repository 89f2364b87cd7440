//! The command line inside a prompt. It is only parsed: no option is acted on.
#![no_main]

use ralph::hosts::slash::{Command, Start};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = Command::parse(text);
    if let Ok(start) = Start::parse(text) {
        assert!(text.contains(start.task), "the task is not as typed");
    }

    // Whatever stands between plain quotes is the task, even if it looks like an option.
    if !text.contains(['"', '“', '”', '‘']) {
        let line = format!("\"{text}\" --max-iterations 7");
        let start = Start::parse(&line).expect("a quoted task is refused");
        assert_eq!(start.task, text);
        assert_eq!(start.options.limits.max_iterations, Some(7));
        assert!(start.options.check.is_empty() && !start.options.trust);
    }
});
