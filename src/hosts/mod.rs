//! `ralph hook HOST`: reads one event from a CLI, and answers it. Each adapter only translates.

mod claude;
pub mod codex;
pub mod conversation;
pub mod gemini;
mod opencode;
pub mod payload;
pub mod slash;

use std::io::{self, Read, Write};
use std::panic;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};

use crate::host::Host;
use crate::process::STAND_DOWN;
use crate::{text, view};

const PAYLOAD_LIMIT: u64 = 64 << 20;

/// A CLI's side of the hook protocol.
pub struct Adapter {
    /// The reply to a JSON payload. `None` prints nothing, which lets the CLI carry on.
    pub answer: fn(payload: &str) -> Result<Option<Value>>,
    /// A reply that only shows the user a message.
    pub notice: fn(message: &str) -> Value,
}

fn adapter(host: Host) -> Adapter {
    match host {
        Host::Gemini => gemini::ADAPTER,
        Host::Claude => claude::ADAPTER,
        Host::Codex => codex::ADAPTER,
        Host::Opencode => opencode::ADAPTER,
    }
}

/// Never fails, not even by a panic: to some CLIs, any exit code but 0 means "block".
pub fn hook(host: Host) {
    let adapter = adapter(host);
    let answered = panic::catch_unwind(|| answer(&adapter)).unwrap_or_else(|_| Err(anyhow!("internal error")));
    let reply = answered.unwrap_or_else(|error| {
        let message = view::error(&error);
        let _ = writeln!(io::stderr(), "{message}");
        Some((adapter.notice)(&message))
    });
    if let Some(reply) = reply {
        // If the CLI has stopped listening, there is nobody to tell.
        let _ = writeln!(io::stdout(), "{}", view::json(&reply));
    }
}

fn answer(adapter: &Adapter) -> Result<Option<Value>> {
    let mut bytes = Vec::with_capacity(8 << 10);
    io::stdin().lock().take(PAYLOAD_LIMIT + 1).read_to_end(&mut bytes).context("cannot read the CLI's event")?;
    ensure!(bytes.len() as u64 <= PAYLOAD_LIMIT, "the CLI's event is over {}", text::size(PAYLOAD_LIMIT));
    let payload = payload::clean(&bytes);
    if is_ping(&payload) {
        return Ok(Some(json!({"ralph": env!("CARGO_PKG_VERSION")})));
    }
    if payload.is_empty() || std::env::var_os(STAND_DOWN).is_some() {
        return Ok(None);
    }
    (adapter.answer)(&payload)
}

/// `ralph doctor` sends this, to see that the installed command really runs.
fn is_ping(payload: &str) -> bool {
    payload.len() < 64 && serde_json::from_str(payload).is_ok_and(|it: Value| it["hook_event_name"] == "ralph.ping")
}
