//! What `ralph run` prints. A thread does the writing, so that a stuck terminal cannot hold up a cancel.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{io, thread};

use super::panel;
use super::panel::Panel;
use crate::agents::output::Voice;
use crate::store::model::{Entry, Event};
use crate::sys::process::signals;
use crate::sys::terminal;
use crate::sys::text;
use crate::ui;

/// How many bytes may wait to be written before the agent's output is left out. Its file still gets it.
const MAX_BACKLOG_BYTES: usize = 1 << 20;

/// How much `ralph run` prints.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// Only how the loop ended.
    Quiet,
    Normal,
    Verbose,
    /// The event log on stdout, and nothing else there.
    Json,
}

/// A handle to the thread that writes to the terminal.
#[derive(Clone)]
pub struct Console {
    /// The queue of texts to write. `None` closes the console.
    texts: Sender<Option<String>>,
    waiting: Arc<AtomicUsize>,
    detail: Detail,
    has_panel: bool,
    /// The loop that it speaks for, where several share the terminal.
    variant: Option<String>,
}

impl Console {
    /// Starts the writing thread. On a terminal, a panel under the lines follows the loop with this id.
    pub fn open(detail: Detail, id: Option<String>) -> Self {
        let wants_panel =
            matches!(detail, Detail::Normal | Detail::Verbose) && panel::is_possible();
        let id = if wants_panel { id } else { None };
        let (texts, queue) = mpsc::channel();
        // It starts at one, which the writer takes away when it has finished.
        let waiting = Arc::new(AtomicUsize::new(1));
        let console = Self {
            texts,
            waiting: Arc::clone(&waiting),
            detail,
            has_panel: id.is_some(),
            variant: None,
        };
        thread::spawn(move || {
            match id.and_then(|id| Panel::open(&id, Some(Voice::Tool)).ok()) {
                Some(panel) => write_above(panel, &queue, &waiting),
                None => write_plainly(&queue, &waiting),
            }
            waiting.store(0, Ordering::SeqCst);
        });
        console
    }

    /// Names the loop on each line, and leaves out what its agent prints unless it is verbose.
    pub fn for_variant(&self, id: &str) -> Self {
        Self {
            variant: Some(id.into()),
            ..self.clone()
        }
    }

    pub fn is_for_people(&self) -> bool {
        matches!(self.detail, Detail::Normal | Detail::Verbose)
    }

    /// Prints a text, unless the run is quiet.
    pub fn say(&self, text: String) {
        match self.detail {
            Detail::Quiet => {}
            _ => self.conclude(text),
        }
    }

    /// Says what even a quiet run says.
    pub fn conclude(&self, text: String) {
        match self.detail {
            Detail::Json => drop(terminal::write_line(io::stderr(), &text)),
            _ => self.send(text),
        }
    }

    /// Prints an event, if this level of detail shows it.
    pub fn event(&self, entry: &Entry) {
        let is_shown = match entry.event {
            _ if self.detail == Detail::Json => {
                return self.send(ui::json::event_json(entry, self.variant.as_deref()));
            }
            Event::Started { .. } | Event::Resumed { .. } => false,
            Event::Ended(_) => self.variant.is_some(),
            Event::TurnEnded {
                claimed: false,
                doubt: None,
                ..
            } => self.detail == Detail::Verbose,
            Event::Spent { .. } => self.detail == Detail::Verbose || !self.has_panel,
            _ => true,
        };
        if !is_shown {
            return;
        }
        self.say(match &self.variant {
            Some(id) => format!("{id}  {}", ui::event::event(&entry.event)),
            None if self.has_panel => panel::event(&entry.event),
            None => panel::plain_event(&entry.event),
        });
    }

    /// Prints lines from the agent, if this level of detail shows them.
    pub fn agent_output(&self, voice: Voice, lines: &str) {
        let is_shown = match (self.detail, voice) {
            (Detail::Normal, _) if self.variant.is_some() => false,
            (Detail::Verbose, _) | (Detail::Normal, Voice::Words) => true,
            (Detail::Normal, Voice::Tool) => !self.has_panel,
            _ => false,
        };
        if is_shown && self.waiting.load(Ordering::SeqCst) < MAX_BACKLOG_BYTES {
            let lines = text::printable(lines);
            let margin = self
                .variant
                .as_ref()
                .map_or("  ".into(), |id| format!("{id}    "));
            let lines = lines
                .strip_suffix('\n')
                .unwrap_or(&lines)
                .replace('\n', &format!("\n{margin}"));
            self.send(margin + &lines);
        }
    }

    fn send(&self, text: String) {
        self.waiting.fetch_add(weight(&text), Ordering::SeqCst);
        let _ = self.texts.send(Some(text));
    }

    /// Waits until all is written, though not for long after a signal.
    pub fn close(self) {
        let mut patience = if self.texts.send(None).is_ok() {
            5000
        } else {
            0
        };
        while self.waiting.load(Ordering::SeqCst) > 0 && patience > 0 {
            thread::sleep(Duration::from_micros(200));
            patience -= i32::from(signals::received().is_some());
        }
    }
}

/// About what a text takes up in the queue.
fn weight(text: &str) -> usize {
    text.len() + 64
}

fn write_plainly(queue: &Receiver<Option<String>>, waiting: &AtomicUsize) {
    for text in queue.iter().map_while(|text| text) {
        // A closed pipe is no reason to stop the work.
        let _ = terminal::write_line(io::stdout(), &text);
        waiting.fetch_sub(weight(&text), Ordering::SeqCst);
    }
}

/// Lines are gathered for a moment and written together, since the panel is drawn again under each batch.
fn write_above(mut panel: Panel, queue: &Receiver<Option<String>>, waiting: &AtomicUsize) {
    let mut is_open = true;
    while is_open {
        let mut texts = Vec::new();
        let due = Instant::now() + panel::FRAME;
        while is_open && let Some(left) = due.checked_duration_since(Instant::now()) {
            match queue.recv_timeout(left) {
                Ok(Some(text)) => texts.push(text),
                Err(RecvTimeoutError::Timeout) => {}
                Ok(None) | Err(RecvTimeoutError::Disconnected) => is_open = false,
            }
        }
        panel.catch_up();
        panel.draw(&texts);
        waiting.fetch_sub(
            texts.iter().map(|text| weight(text)).sum(),
            Ordering::SeqCst,
        );
    }
}
