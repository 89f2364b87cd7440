//! Hook calls, each taken in turn with `true`, so that both meet the same load.

use std::fs::{self, File};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::measure::{self, Place, RALPH};

const CALLS: usize = 500;
const START: &str = "/ralph fix the parser --unlimited";

pub fn report() -> Result<()> {
    let place = Place::new()?;
    for (host, event) in [
        ("gemini", "AfterAgent"),
        ("claude", "Stop"),
        ("codex", "Stop"),
        ("opencode", "idle"),
    ] {
        let payload = json!({"hook_event_name": event, "event": event, "session": "bench", "last_assistant_message": reply(0)});
        compare(&place, &format!("{host}, no loop"), host, |_| {
            payload.clone()
        })?;
    }
    ensure!(
        !place.root().join(".local").exists(),
        "an idle hook wrote a file"
    );

    call(
        &place,
        "gemini",
        json!({"hook_event_name": "BeforeAgent", "prompt": START}),
    )?;
    call(
        &place,
        "claude",
        json!({"hook_event_name": "UserPromptSubmit", "prompt": START}),
    )?;
    call(
        &place,
        "codex",
        json!({"hook_event_name": "UserPromptSubmit", "prompt": START}),
    )?;
    call(
        &place,
        "opencode",
        json!({"event": "command", "session": "bench", "line": START}),
    )?;
    // Gemini sends all that the model has said in the loop, so its payload grows with every iteration.
    let mut said = String::new();
    for first in [1, CALLS + 1] {
        let range = format!("iterations {first} to {}", first + CALLS - 1);
        compare(&place, &format!("gemini, {range}"), "gemini", |call| {
            said += &reply(first + call);
            json!({"hook_event_name": "AfterAgent", "prompt": START, "prompt_response": said})
        })?;
        for host in ["claude", "codex"] {
            let stop =
                |call| json!({"hook_event_name": "Stop", "last_assistant_message": reply(call)});
            compare(&place, &format!("{host}, {range}"), host, stop)?;
        }
        let idle = |call| json!({"event": "idle", "session": "bench", "finish": "stop", "reply": reply(call)});
        compare(&place, &format!("opencode, {range}"), "opencode", idle)?;
    }
    let status = place
        .command(RALPH)
        .args(["status", "--json"])
        .stdout(std::process::Stdio::piped())
        .output()?;
    let loops: Vec<Value> = serde_json::from_slice(&status.stdout)?;
    ensure!(
        loops.len() == 4 && loops.iter().all(|it| it["iteration"] == 2 * CALLS + 1),
        "the loops did not continue"
    );
    Ok(())
}

/// About 500 characters.
fn reply(number: usize) -> String {
    format!(
        "\nStep {number}. {}",
        "I changed the parser and ran its tests, and more is left to do. ".repeat(8)
    )
}

fn compare(
    place: &Place,
    label: &str,
    host: &str,
    mut payload: impl FnMut(usize) -> Value,
) -> Result<()> {
    let (mut floors, mut calls) = (Vec::new(), Vec::new());
    for number in 0..CALLS {
        floors.push(measure::run(&mut place.command(
            if cfg!(target_os = "macos") {
                "/usr/bin/true"
            } else {
                "/bin/true"
            },
        ))?);
        calls.push(call(place, host, payload(number))?);
    }
    let (floor, call) = (measure::typical(floors).time, measure::typical(calls));
    let (ratio, memory) = (call.time.div_duration_f64(floor), call.memory as f64 / 1e6);
    println!(
        "{label:<34}{:>9.2?}  {ratio:>4.1} times true's {floor:.2?}  {memory:.1} MB",
        call.time
    );
    Ok(())
}

fn call(place: &Place, host: &str, mut payload: Value) -> Result<measure::Cost> {
    (payload["session_id"], payload["prompt_id"]) = (json!("bench"), json!("1"));
    payload["cwd"] = json!(place.root().join("project"));
    // In memory where that is possible, or ralph's save would also wait for this file to reach the disk.
    let mut file =
        tempfile::NamedTempFile::new_in("/dev/shm").or_else(|_| tempfile::NamedTempFile::new())?;
    fs::write(&mut file, payload.to_string())?;
    measure::run(
        place
            .command(RALPH)
            .args(["hook", host])
            .stdin(File::open(&file)?),
    )
}
