//! One agent process: the prompt goes to its stdin, and what it prints becomes a [`Turn`].

use std::cell::{Cell, RefCell};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::acp::Client;
use super::definition::{EventFormat, Reader};
use super::error::{AgentError, Cause};
use super::events::EventReader;
use super::launch::{Access, Launch};
use super::output::{Show, ShownStream, StreamTail, Voice};
use super::subagents::Reporter;
use super::transcript::Transcript;
use super::turn::{Extent, Turn};
use crate::store::model::Usage;
use crate::sys::process::{Exit, Job, Stream};
use crate::sys::span::Span;
use crate::sys::{secrets, text};
use crate::workspace::glance;

/// How long a CLI may stay, in silence, once it has said that its turn is over.
const MAX_LINGER: Duration = Duration::from_secs(60);
/// The same over the Agent Client Protocol, where no work goes on after the turn.
const MAX_ACP_LINGER: Duration = Duration::from_secs(5);
/// How long such an agent may take to open its session. `npx` may have to fetch it first.
const MAX_START: Duration = Duration::from_secs(180);

/// One turn of an agent, ready to run. It needs no loop and no terminal, so a hook can make one too.
pub struct Call<'a> {
    pub launch: &'a Launch,
    /// The process to start, from [`Launch::command`].
    pub command: Command,
    pub project: &'a Path,
    pub prompt: &'a str,
    pub timeout: Span,
    /// Whether to end the agent now. It is asked again and again.
    pub stop: &'a dyn Fn() -> bool,
    pub show: Show<'a>,
    /// Whether the text so far finishes the work. Some agents print their answer and then never exit.
    pub is_answer: &'a dyn Fn(&str) -> bool,
    /// Whether the turn has changed nothing, if the caller can tell. That saves a visit to every file before it.
    pub are_files_as_before: Option<&'a dyn Fn() -> bool>,
}

impl Call<'_> {
    /// Runs the agent until its turn ends, it times out, or `stop` says so.
    pub fn make(self) -> Result<(Turn, Usage)> {
        match self.launch.format {
            Some(format) => self.read_events(format),
            None => Ok((self.read_text()?, Usage::default())),
        }
    }

    /// Runs an agent whose stdout is its reply.
    fn read_text(self) -> Result<Turn> {
        let mut stdout = StreamTail::default();
        let mut stderr = StreamTail::default();
        let mut shown_stdout = ShownStream::new(Voice::Words, self.show);
        let mut shown_stderr = ShownStream::new(Voice::Words, self.show);
        let job = Job::new(self.command, self.timeout.0)
            .input(format!("{}\n", self.prompt))
            .stop_when(self.stop);
        let started = Instant::now();
        // What a script prints while it is being ended is no answer.
        let mut is_late = false;
        let exit = job.stream(&mut |stream, bytes| match stream {
            Stream::Out => {
                is_late |= started.elapsed() >= self.timeout.0;
                stdout.push(bytes);
                shown_stdout.push(bytes);
            }
            Stream::Err => {
                stderr.push(bytes);
                shown_stderr.push(bytes);
            }
        })?;
        drop(shown_stdout);
        drop(shown_stderr);

        let reply = stdout.text();
        if exit == Exit::TimedOut {
            if !is_late && (self.is_answer)(&reply) {
                return Ok(Turn::Replied(reply, Extent::WholeTurn));
            }
            return Ok(Turn::Failed(format!(
                "{} timed out after {}",
                self.launch.name, self.timeout
            )));
        }
        if exit.is_success() && !reply.trim().is_empty() {
            return Ok(Turn::Replied(reply, Extent::FinalMessage));
        }
        let stderr = stderr.text();
        let said = if stderr.trim().is_empty() {
            &reply
        } else {
            &stderr
        };
        Ok(crash(&self.launch.name, exit, &last_words(said)))
    }

    /// Runs an agent that prints events.
    fn read_events(self, format: EventFormat) -> Result<(Turn, Usage)> {
        let files_before = match self.launch.access {
            Access::ReadOnly => None,
            _ if self.are_files_as_before.is_some() => None,
            Access::Working | Access::Sandboxed => glance(self.project),
        };
        let reporter = Reporter::new(self.launch, &self.command);
        let job = Job::new(self.command, self.timeout.0);
        let (job, client, max_linger) = match format.read {
            Reader::Lines(_) => (job.input(format!("{}\n", self.prompt)), None, MAX_LINGER),
            Reader::Acp => {
                let (client, lines) = Client::start(self.project, self.prompt, self.launch.grant);
                (job.dialogue(lines), Some(client), MAX_ACP_LINGER)
            }
        };
        let events = RefCell::new(EventReader::new(format, client, self.show));
        let started = Instant::now();
        let linger_ends = Cell::new(None::<Instant>);
        // The CLI is also ended if it stays silent: at its start, once its turn is over, and on a usage limit.
        let stop = || {
            let (events, now) = (events.borrow(), Instant::now());
            (self.stop)()
                || (events.unfinished_start().is_some() && started.elapsed() > MAX_START)
                || linger_ends.get().is_some_and(|end| end < now)
                || events
                    .transcript
                    .first_sleep()
                    .is_some_and(|sleep| sleep.is_limit_at < now)
        };
        let cancel = || {
            events
                .borrow_mut()
                .client
                .as_mut()
                .is_some_and(Client::cancel)
        };
        let exit = job
            .stop_when(&stop)
            .ask_first(&cancel)
            .stream(&mut |stream, bytes| {
                let mut events = events.borrow_mut();
                match stream {
                    Stream::Out => {
                        events.push(bytes);
                        let is_idle = events.transcript.is_idle();
                        linger_ends.set(is_idle.then(|| Instant::now() + max_linger));
                    }
                    Stream::Err => events.push_stderr(bytes),
                }
            })?;
        let mut events = events.into_inner();
        events.finish();
        let is_all_priced = reporter.add_usage(&mut events.transcript, self.stop);

        let ended = EndedProcess {
            name: &self.launch.name,
            format,
            exit,
            is_all_priced,
            noise: last_words(&events.noise.text()),
            transcript: events.transcript,
        };
        let usage = ended.usage();
        let reply = &ended.transcript.reply;
        // A claim, or a call for a person, is the engine's to judge.
        if let Some(denial) = &ended.transcript.denial
            && ended.has_ended_well()
            && !(self.is_answer)(reply)
            && match self.are_files_as_before {
                Some(ask) => ask(),
                None => files_before.is_some() && files_before == glance(self.project),
            }
        {
            let message = format!(
                "{} was denied `{denial}` and changed nothing. {}",
                ended.name,
                last_words(reply)
            );
            return Ok((Turn::Failed(message), usage));
        }
        Ok((ended.into_turn(self.timeout), usage))
    }
}

/// All that is known of an agent that printed events, once its process has ended.
struct EndedProcess<'a> {
    name: &'a str,
    format: EventFormat,
    exit: Exit,
    /// Whether the usage of each of its subagents is known.
    is_all_priced: bool,
    /// The end of what it printed besides events.
    noise: String,
    transcript: Transcript,
}

impl EndedProcess<'_> {
    fn has_ended_well(&self) -> bool {
        let has_exited_well =
            self.exit.is_success() && matches!(self.format.read, Reader::Lines(_));
        self.transcript.error.is_none() && (self.transcript.is_over || has_exited_well)
    }

    fn usage(&self) -> Usage {
        let transcript = &self.transcript;
        let is_unpriced = self.format.reports_cost
            && transcript.has_used_tools
            && transcript.usage.cost.is_none()
            && !transcript.is_over;
        Usage {
            unpriced_tries: (is_unpriced || !self.is_all_priced).into(),
            ..transcript.usage
        }
    }

    fn diagnose(&self, message: &str) -> Cause {
        match self.exit.code() {
            Some(code) => (self.format.diagnose)(code, message),
            None => Cause::Unknown,
        }
    }

    fn into_turn(mut self, timeout: Span) -> Turn {
        let has_ended_well = self.has_ended_well();
        if has_ended_well && !self.transcript.reply.trim().is_empty() {
            let extent = if self.transcript.has_other_voices {
                Extent::WholeTurn
            } else {
                Extent::FinalMessage
            };
            return Turn::Replied(self.transcript.reply, extent);
        }
        if has_ended_well && self.transcript.has_used_tools {
            return Turn::Replied("(no reply)".into(), Extent::FinalMessage);
        }
        if matches!(self.exit, Exit::Stopped | Exit::TimedOut)
            && let Some(sleep) = self.transcript.first_sleep()
        {
            let error = AgentError {
                cause: match Cause::classify(None, &sleep.message) {
                    Cause::Unknown => Cause::Limited,
                    known => known,
                },
                message: sleep.message.clone(),
            };
            return error.into_turn(self.name, None);
        }
        if self.exit == Exit::TimedOut && !self.transcript.is_over {
            return Turn::Failed(format!("{} timed out after {timeout}", self.name));
        }
        if let Some(mut error) = self.transcript.error.take() {
            if error.cause == Cause::Unknown {
                error.cause = self.diagnose(&error.message);
            }
            return error.into_turn(self.name, self.transcript.reset);
        }
        let cause = self.diagnose(&self.noise);
        if cause == Cause::Unknown || has_ended_well {
            return crash(self.name, self.exit, &self.noise);
        }
        let error = AgentError {
            cause,
            message: self.noise,
        };
        error.into_turn(self.name, None)
    }
}

/// The turn of an agent that gave neither a reply nor a known error.
fn crash(name: &str, exit: Exit, said: &str) -> Turn {
    let what = if exit.is_success() {
        "gave no reply".into()
    } else {
        exit.to_string()
    };
    Turn::Failed(text::with_detail(format!("{name} {what}"), said))
}

/// The end of a text, with no secret, for an error message.
fn last_words(text: &str) -> String {
    text::tail(&secrets::redact(text), 400).to_owned()
}
