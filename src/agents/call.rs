//! One agent process: the prompt goes to its stdin, and what it prints becomes a [`Turn`].

use std::cell::Cell;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::launch::{Access, Launch};
use super::output::{Show, Shown, Tail, Voice};
use crate::agents::{AgentError, Cause, Spec, Step, Transcript};
use crate::agents::{Extent, Turn};
use crate::store::model::Usage;
use crate::sys::process::{Exit, Job, Stream};
use crate::sys::span::Span;
use crate::sys::{secrets, text};
use crate::workspace::glance;

/// A longer event is skipped. Only a tool's input or result gets this long.
const LONGEST_EVENT: usize = 2 << 20;
/// How long a CLI may stay, in silence, once it has said that its turn is over.
const AFTERMATH: Duration = Duration::from_secs(60);

pub struct Call<'a> {
    pub launch: &'a Launch,
    pub command: Command,
    pub project: &'a Path,
    pub prompt: &'a str,
    pub timeout: Span,
    pub stop: &'a dyn Fn() -> bool,
    pub show: Show<'a>,
    /// Whether the text so far finishes the work. Some agents print their answer and then never exit.
    pub is_answer: &'a dyn Fn(&str) -> bool,
}

impl Call<'_> {
    pub fn make(self) -> Result<(Turn, Usage)> {
        match self.launch.format {
            Some(spec) => self.read_events(spec),
            None => Ok((self.read_text()?, Usage::default())),
        }
    }

    fn read_text(self) -> Result<Turn> {
        let mut streams = [(); 2].map(|()| (Tail::default(), Shown::new(Voice::Words, self.show)));
        let job = Job::new(self.command, self.timeout.0)
            .input(format!("{}\n", self.prompt))
            .stop_when(self.stop);
        // What a script prints while it is being ended is no answer.
        let (started, mut is_late) = (Instant::now(), false);
        let exit = job.stream(&mut |stream, bytes| {
            is_late |= stream == Stream::Out && started.elapsed() >= self.timeout.0;
            let (tail, shown) = &mut streams[usize::from(stream == Stream::Err)];
            tail.push(bytes);
            shown.push(bytes);
        })?;
        let [reply, stderr] = streams.map(|(tail, _)| tail.text());
        Ok(match exit {
            Exit::TimedOut if !is_late && (self.is_answer)(&reply) => {
                Turn::Replied(reply, Extent::WholeTurn)
            }
            Exit::TimedOut => Turn::Failed(format!("the agent timed out after {}", self.timeout)),
            _ if exit.is_success() && !reply.trim().is_empty() => {
                Turn::Replied(reply, Extent::FinalMessage)
            }
            _ => crash(
                "the agent",
                exit,
                &last_words(if stderr.trim().is_empty() {
                    &reply
                } else {
                    &stderr
                }),
            ),
        })
    }

    fn read_events(self, spec: &Spec) -> Result<(Turn, Usage)> {
        let name = self.launch.name;
        let before = (self.launch.access != Access::ReadOnly)
            .then(|| glance(self.project))
            .flatten();
        let mut events = Events::new(spec, self.show);
        let over_since = Cell::new(None::<Instant>);
        let stop = || {
            (self.stop)()
                || over_since
                    .get()
                    .is_some_and(|time| time.elapsed() > AFTERMATH)
        };
        let job = Job::new(self.command, self.timeout.0)
            .input(format!("{}\n", self.prompt))
            .stop_when(&stop);
        let exit = job.stream(&mut |stream, bytes| match stream {
            Stream::Out => {
                events.push(bytes);
                over_since.set(events.transcript.is_over.then(Instant::now));
            }
            Stream::Err => events.push_noise(bytes),
        })?;
        events.end_line();

        let (said, noise) = (events.transcript, last_words(&events.noise.text()));
        let diagnose = |message: &str| {
            exit.code()
                .map_or(Cause::Unknown, |code| (spec.diagnose)(code, message))
        };
        let has_ended_well = said.fault.is_none() && (said.is_over || exit.is_success());
        let turn = match (said.fault, said.denial) {
            // A claim or a plea is the engine's to judge.
            (_, Some(denial))
                if has_ended_well
                    && !(self.is_answer)(&said.reply)
                    && before.is_some_and(|before| Some(before) == glance(self.project)) =>
            {
                Turn::Failed(format!(
                    "{name} was denied `{denial}` and changed nothing. {}",
                    last_words(&said.reply)
                ))
            }
            _ if has_ended_well && !said.reply.trim().is_empty() => {
                Turn::Replied(said.reply, Extent::FinalMessage)
            }
            _ if has_ended_well && said.has_used_tools => {
                Turn::Replied("(no reply)".into(), Extent::FinalMessage)
            }
            _ if exit == Exit::TimedOut && !said.is_over => {
                Turn::Failed(format!("{name} timed out after {}", self.timeout))
            }
            (
                Some(AgentError {
                    cause: Cause::Unknown,
                    message,
                }),
                _,
            ) => AgentError {
                cause: diagnose(&message),
                message,
            }
            .into_turn(name, said.reset),
            (Some(fault), _) => fault.into_turn(name, said.reset),
            (None, _) => match diagnose(&noise) {
                cause if cause == Cause::Unknown || has_ended_well => crash(name, exit, &noise),
                cause => AgentError {
                    cause,
                    message: noise,
                }
                .into_turn(name, None),
            },
        };
        let is_untold =
            spec.reports_cost && said.has_used_tools && said.usage.cost.is_none() && !said.is_over;
        Ok((
            turn,
            Usage {
                untold: is_untold.into(),
                ..said.usage
            },
        ))
    }
}

/// Reads a CLI's JSON Lines as they come.
struct Events<'a> {
    spec: &'a Spec,
    transcript: Transcript,
    line: Vec<u8>,
    /// Its stderr, and whatever on stdout is no event.
    noise: Tail,
    shown_words: Shown<'a>,
    shown_tools: Shown<'a>,
    shown_noise: Shown<'a>,
}

impl<'a> Events<'a> {
    fn new(spec: &'a Spec, show: Show<'a>) -> Self {
        Self {
            spec,
            transcript: Transcript::default(),
            line: Vec::new(),
            noise: Tail::default(),
            shown_words: Shown::new(Voice::Words, show),
            shown_tools: Shown::new(Voice::Tool, show),
            shown_noise: Shown::new(Voice::Noise, show),
        }
    }

    fn push(&mut self, bytes: &[u8]) {
        for part in bytes.split_inclusive(|&byte| byte == b'\n') {
            if self.line.len() <= LONGEST_EVENT {
                self.line.extend_from_slice(part);
            }
            if part.ends_with(b"\n") {
                self.end_line();
            }
        }
    }

    fn push_noise(&mut self, bytes: &[u8]) {
        self.noise.push(bytes);
        self.shown_noise.push(bytes);
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.line);
        if !line.trim_ascii_start().starts_with(b"{") {
            return self.push_noise(&line);
        }
        let Ok(event) = serde_json::from_slice(&line) else {
            return;
        };
        (self.spec.read)(&mut self.transcript, &event);
        for step in self.transcript.steps.drain(..) {
            match step {
                Step::Words(words) => self.shown_words.push(words.as_bytes()),
                Step::Tool(call) => {
                    self.shown_words.end_line();
                    self.shown_tools.push(format!("{call}\n").as_bytes());
                }
            }
        }
    }
}

fn crash(name: &str, exit: Exit, said: &str) -> Turn {
    let what = if exit.is_success() {
        "gave no reply".into()
    } else {
        exit.to_string()
    };
    Turn::Failed(text::with_detail(format!("{name} {what}"), said))
}

fn last_words(text: &str) -> String {
    text::tail(&secrets::redact(text), 400).to_owned()
}
