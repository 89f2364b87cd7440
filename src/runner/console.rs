//! What `ralph run` prints. A thread does the writing, so that a stuck terminal cannot hold up a cancel.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;

use crate::process::signals;
use crate::state::Event;
use crate::{text, view};

/// The agent's output is left out while this many bytes wait to be written. Its file still gets it.
const BACKLOG: usize = 1 << 20;

#[derive(Clone)]
pub struct Console {
    texts: Sender<String>,
    waiting: Arc<AtomicUsize>,
}

impl Console {
    pub fn open() -> Self {
        let (texts, queue) = mpsc::channel::<String>();
        let waiting = Arc::new(AtomicUsize::new(0));
        let console = Self { texts, waiting: Arc::clone(&waiting) };
        thread::spawn(move || {
            for text in queue {
                // A closed pipe is no reason to stop the work.
                let _ = writeln!(io::stdout(), "{text}");
                waiting.fetch_sub(text.len() + 1, Ordering::SeqCst);
            }
        });
        console
    }

    pub fn say(&self, text: String) {
        self.waiting.fetch_add(text.len() + 1, Ordering::SeqCst);
        let _ = self.texts.send(text);
    }

    pub fn event(&self, event: &Event) {
        if !matches!(event, Event::Ended(_) | Event::TurnEnded { claimed: false, doubt: None, .. }) {
            self.say(format!("ralph: {}", view::event(event)));
        }
    }

    pub fn agent_output(&self, lines: &str) {
        if self.waiting.load(Ordering::SeqCst) < BACKLOG {
            self.say(text::printable(lines).lines().map(|line| format!("  {line}")).collect::<Vec<_>>().join("\n"));
        }
    }

    /// Waits until all is written, though not for long after a signal.
    pub fn close(self) {
        let mut patience = 1000;
        while self.waiting.load(Ordering::SeqCst) > 0 && patience > 0 {
            thread::sleep(Duration::from_millis(1));
            patience -= i32::from(signals::received().is_some());
        }
    }
}
