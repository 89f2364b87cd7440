//! Whether a Codex session has an active `/goal`.

use anyhow::Result;
use serde_json::{Value, json};

use super::CodexPayload;
use super::client::{ChildServer, CodexClient, CodexTransport};
use crate::hosts::goal::{self, Search};

/// The transcript records neither `/goal clear` nor a goal from before a reverted turn, so a server has the last word.
pub fn is_active(payload: &CodexPayload, search: Search) -> bool {
    #[cfg(unix)]
    if let Ok(mut thread) = super::thread::CodexThread::connect(&payload.session_id)
        && let Ok(is_active) = thread.has_active_goal()
    {
        return is_active;
    }
    let was_set = payload
        .transcript_path
        .as_ref()
        .is_some_and(|path| goal::is_active_in(path, search, "thread_goal_updated", read_line));
    was_set && ask_own_server(&payload.session_id).unwrap_or(true)
}

/// Asks a server, which need not be the one that runs the session.
pub fn ask<T: CodexTransport>(client: &mut CodexClient<T>, session: &str) -> Result<bool> {
    let answer = client.call("thread/goal/get", json!({"threadId": session}))?;
    Ok(answer["goal"]["status"] == "active")
}

fn ask_own_server(session: &str) -> Result<bool> {
    let server = ChildServer::start(&which::which("codex")?)?;
    ask(&mut CodexClient::initialize(server)?, session)
}

fn read_line(line: &Value) -> Option<bool> {
    let item = &line["payload"];
    (item["type"] == "thread_goal_updated").then(|| item["goal"]["status"] == "active")
}
