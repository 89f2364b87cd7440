//! One turn of an agent command: the prompt goes to its stdin, and its stdout is the reply.

use std::fs::File;
use std::io::Write;

use anyhow::{Context, Result};

use super::console::Console;
use crate::engine::promise::{self, Reading};
use crate::engine::{Extent, Turn};
use crate::hosts::STAND_DOWN;
use crate::process::{self, Exit, Job, Stream};
use crate::state::Agent;
use crate::store::Record;
use crate::{secrets, text};

/// How much of the end of stdout is read as the reply.
const REPLY_LIMIT: usize = 1 << 20;
/// How much of an iteration's output is stored.
const OUTPUT_LIMIT: usize = 16 << 20;

pub fn take_turn(record: &Record, agent: &Agent, prompt: &str, console: &Console) -> Result<Turn> {
    let mut command = process::shell(&agent.command);
    command.current_dir(&record.project).env("PWD", &record.project).env(STAND_DOWN, "1");
    command.env("RALPH_LOOP", &record.id).env("RALPH_ITERATION", record.iteration.to_string());
    record.settings.withhold_tokens(&mut command);
    process::mark(&mut command, &record.id);

    let path = record.output_path(record.iteration);
    let mut file = File::create(&path).with_context(|| format!("cannot write {}", path.display()))?;
    let mut stored = 0;
    let mut show = |lines: &[u8]| {
        if stored < OUTPUT_LIMIT && !lines.is_empty() {
            stored += lines.len();
            let lines = secrets::redact(&String::from_utf8_lossy(lines)).into_owned();
            // The output is for people to read later; the loop can go on without it.
            let _ = file.write_all(lines.as_bytes());
            console.agent_output(&lines);
        }
    };
    let (mut stdout, mut stderr) = (Output::default(), Output::default());
    let is_cancelled = || record.is_superseded();
    let job = Job::new(command, agent.timeout.0.min(record.time_left()))
        .input(format!("{prompt}\n"))
        .stop_when(&is_cancelled);
    let exit = job.stream(&mut |stream, bytes| {
        show(if stream == Stream::Out { stdout.push(bytes) } else { stderr.push(bytes) });
    })?;
    show(stdout.unshown());
    show(stderr.unshown());

    let reply = stdout.text();
    // Some agents print their answer and then never exit.
    let ends_on_promise =
        || promise::read(&text::printable(&reply), &record.settings.promise, Extent::WholeTurn) == Reading::Stated;
    Ok(match exit {
        Exit::TimedOut if ends_on_promise() => Turn::Replied(reply, Extent::WholeTurn),
        Exit::TimedOut => Turn::Failed(format!("the agent timed out after {}", agent.timeout)),
        _ if exit.is_success() && !reply.trim().is_empty() => Turn::Replied(reply, Extent::FinalMessage),
        _ => {
            let what = if exit.is_success() { "gave no reply".into() } else { exit.to_string() };
            let said = [stderr.text(), reply].into_iter().find(|text| !text.trim().is_empty());
            let said = said.map_or(String::new(), |said| format!(": {}", text::tail(&secrets::redact(&said), 400)));
            Turn::Failed(format!("the agent {what}{said}"))
        }
    })
}

/// The end of a stream. It is shown in whole lines, so that no character, colour code or secret is split.
#[derive(Default)]
struct Output {
    bytes: Vec<u8>,
    shown: usize,
}

impl Output {
    const LONGEST_LINE: usize = 256 << 10;

    /// Takes more bytes, and gives the lines that they complete.
    fn push(&mut self, bytes: &[u8]) -> &[u8] {
        if self.bytes.len() > 2 * REPLY_LIMIT {
            self.shown -= self.bytes.drain(..REPLY_LIMIT).len();
        }
        let (start, old_end) = (self.shown, self.bytes.len());
        self.bytes.extend_from_slice(bytes);
        if let Some(newline) = bytes.iter().rposition(|&byte| byte == b'\n') {
            self.shown = old_end + newline + 1;
        } else if self.bytes.len() - start > Self::LONGEST_LINE {
            self.shown = self.bytes.len();
        }
        &self.bytes[start..self.shown]
    }

    fn unshown(&self) -> &[u8] {
        &self.bytes[self.shown..]
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }
}
