//! `ralph hook HOST`: reads one event from a CLI, and answers it.

use std::io::{Read, Write};
use std::panic::AssertUnwindSafe;
use std::{io, panic};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;

use super::query::Query;
use super::{Adapter, payload};
use crate::sys::process::STAND_DOWN;
use crate::sys::text;
use crate::ui;

const MAX_PAYLOAD_BYTES: u64 = 64 << 20;

/// Answers the event on stdin. It never fails, not even by a panic: to some CLIs, any exit code but 0 means "block".
pub fn hook(adapter: &Adapter) {
    let answered = panic::catch_unwind(AssertUnwindSafe(|| answer(adapter)))
        .unwrap_or_else(|_| Err(anyhow!("internal error")));
    let reply = answered.unwrap_or_else(|error| {
        let message = ui::error(&error);
        let _ = writeln!(io::stderr(), "{message}");
        Some((adapter.notice)(&message))
    });
    if let Some(reply) = reply {
        // If the CLI has stopped listening, there is nobody to tell.
        let _ = writeln!(io::stdout(), "{}", ui::json(&reply));
    }
}

fn answer(adapter: &Adapter) -> Result<Option<Value>> {
    let mut bytes = Vec::with_capacity(8 << 10);
    io::stdin()
        .lock()
        .take(MAX_PAYLOAD_BYTES + 1)
        .read_to_end(&mut bytes)
        .context("cannot read the CLI's event")?;
    ensure!(
        bytes.len() as u64 <= MAX_PAYLOAD_BYTES,
        "the CLI's event is over {}",
        text::size(MAX_PAYLOAD_BYTES)
    );
    let payload = payload::clean(&bytes);
    if let Some(query) = Query::read(&payload) {
        return Ok(Some(query.answer(adapter.host)));
    }
    if payload.is_empty() || std::env::var_os(STAND_DOWN).is_some() {
        return Ok(None);
    }
    (adapter.answer)(&payload)
}
