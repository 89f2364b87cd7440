//! One thread of Codex's background server, which listens for WebSockets on a Unix socket.

use std::os::unix::net::UnixStream;

use anyhow::{Context, Result, anyhow};
use serde::Deserialize;
use serde_json::{Value, json};
use tungstenite::{Message, WebSocket};

use super::client::{ANSWER_TIMEOUT, CodexClient, CodexTransport};

const SOCKET: &str = "app-server-control/app-server-control.sock";
/// How many of a thread's newest turns are looked at.
const MAX_LISTED_TURNS: u32 = 20;

/// A connection, for one of the server's threads, which is what hooks call a session.
pub struct CodexThread {
    client: CodexClient<WebSocket<UnixStream>>,
    id: String,
}

/// What the server says about a thread.
pub struct ThreadStatus {
    /// This server is running a turn of the thread right now.
    pub is_active: bool,
    /// Whether a turn can be taken out of the history. It cannot in a thread that an older Codex began.
    pub can_revert: bool,
}

/// One turn in a thread's history.
#[derive(Deserialize)]
pub struct ListedTurn {
    pub id: String,
    status: String,
    items: Vec<Value>,
}

impl ListedTurn {
    pub fn is_running(&self) -> bool {
        self.status == "inProgress"
    }

    /// Whether it left nothing in the history, as a prompt that a hook blocked does.
    pub fn is_empty(&self) -> bool {
        self.status == "completed" && self.items.is_empty()
    }
}

impl CodexThread {
    pub fn connect(id: &str) -> Result<Self> {
        let home = super::setup::home()?;
        // The path is a link, and may itself be too long for a socket's address.
        let stream = home
            .join(SOCKET)
            .canonicalize()
            .and_then(UnixStream::connect);
        let stream = stream.context("cannot reach Codex's background server")?;
        stream.set_read_timeout(Some(ANSWER_TIMEOUT))?;
        stream.set_write_timeout(Some(ANSWER_TIMEOUT))?;
        let (socket, _) = tungstenite::client("ws://localhost/", stream).map_err(|error| {
            anyhow!("Codex's background server refused the connection: {error}")
        })?;
        Ok(Self {
            client: CodexClient::initialize(socket)?,
            id: id.to_owned(),
        })
    }

    pub fn status(&mut self) -> Result<ThreadStatus> {
        let thread = &self
            .client
            .call("thread/read", json!({"threadId": self.id}))?["thread"];
        Ok(ThreadStatus {
            is_active: thread["status"]["type"] == "active",
            can_revert: thread["historyMode"] != "legacy",
        })
    }

    pub fn has_active_goal(&mut self) -> Result<bool> {
        super::goal::ask(&mut self.client, &self.id)
    }

    /// The thread's latest turns, newest first.
    pub fn recent_turns(&mut self) -> Result<Vec<ListedTurn>> {
        let mut page = self.client.call(
            "thread/turns/list",
            json!({"threadId": self.id, "limit": MAX_LISTED_TURNS}),
        )?;
        let turns = page.get_mut("data").map(Value::take).unwrap_or_default();
        serde_json::from_value(turns)
            .context("cannot read the turns that Codex's background server listed")
    }

    /// Takes the turn, and every later one, out of the history. Files stay as they are.
    pub fn revert(&mut self, turn: &str) -> Result<()> {
        let params = json!({"threadId": self.id, "beforeTurnId": turn});
        self.client.call("thread/revert", params)?;
        Ok(())
    }

    pub fn start_turn(&mut self, prompt: &str) -> Result<()> {
        let params = json!({"threadId": self.id, "input": [{"type": "text", "text": prompt}]});
        self.client.call("turn/start", params)?;
        Ok(())
    }
}

impl CodexTransport for WebSocket<UnixStream> {
    fn send_text(&mut self, text: String) -> Result<()> {
        Ok(self.send(Message::text(text))?)
    }

    fn receive_json(&mut self) -> Result<Option<Value>> {
        match self.read()? {
            Message::Text(text) => Ok(Some(serde_json::from_str(&text)?)),
            _ => Ok(None),
        }
    }
}
