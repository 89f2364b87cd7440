//! A client for Codex's background server: JSON-RPC over a WebSocket over a Unix socket.

use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use serde::Deserialize;
use serde_json::{Value, json};
use tungstenite::{Message, WebSocket};

const SOCKET: &str = "app-server-control/app-server-control.sock";
const PATIENCE: Duration = Duration::from_secs(30);
/// How many of a thread's newest turns are looked at.
const RECENT: u32 = 20;

/// A connection, for one of the server's threads, which is what hooks call a session.
pub struct Thread {
    socket: WebSocket<UnixStream>,
    id: String,
    calls: u64,
}

pub struct Facts {
    /// This server is running a turn of the thread right now.
    pub is_active: bool,
    /// False for a thread that an older Codex began.
    pub can_revert: bool,
}

#[derive(Deserialize)]
pub struct Turn {
    pub id: String,
    status: String,
    items: Vec<Value>,
}

impl Turn {
    pub fn is_running(&self) -> bool {
        self.status == "inProgress"
    }

    /// Whether it left nothing in the history, as a prompt that a hook blocked does.
    pub fn is_empty(&self) -> bool {
        self.status == "completed" && self.items.is_empty()
    }
}

impl Thread {
    pub fn connect(id: &str) -> Result<Self> {
        let home = super::setup::home()?;
        // The path is a link, and may itself be too long for a socket's address.
        let stream = home
            .join(SOCKET)
            .canonicalize()
            .and_then(UnixStream::connect);
        let stream = stream.context("cannot reach Codex's background server")?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        let (socket, _) = tungstenite::client("ws://localhost/", stream).map_err(|error| {
            anyhow!("Codex's background server refused the connection: {error}")
        })?;
        let mut thread = Self {
            socket,
            id: id.to_owned(),
            calls: 0,
        };
        thread.call(
            "initialize",
            json!({"clientInfo": {"name": "ralph", "version": env!("CARGO_PKG_VERSION")}}),
        )?;
        thread.send(&json!({"method": "initialized"}))?;
        Ok(thread)
    }

    pub fn read(&mut self) -> Result<Facts> {
        let thread = &self.call("thread/read", json!({"threadId": self.id}))?["thread"];
        Ok(Facts {
            is_active: thread["status"]["type"] == "active",
            can_revert: thread["historyMode"] != "legacy",
        })
    }

    /// Newest first.
    pub fn recent_turns(&mut self) -> Result<Vec<Turn>> {
        let mut page = self.call(
            "thread/turns/list",
            json!({"threadId": self.id, "limit": RECENT}),
        )?;
        let turns = page.get_mut("data").map(Value::take).unwrap_or_default();
        serde_json::from_value(turns)
            .context("cannot read the turns that Codex's background server listed")
    }

    /// Takes the turn, and every later one, out of the history. Files stay as they are.
    pub fn revert(&mut self, turn: &str) -> Result<()> {
        self.call(
            "thread/revert",
            json!({"threadId": self.id, "beforeTurnId": turn}),
        )
        .map(drop)
    }

    pub fn start_turn(&mut self, prompt: &str) -> Result<()> {
        self.call(
            "turn/start",
            json!({"threadId": self.id, "input": [{"type": "text", "text": prompt}]}),
        )
        .map(drop)
    }

    fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        self.calls += 1;
        let request = json!({"id": self.calls, "method": method, "params": params});
        self.send(&request)
            .and_then(|()| self.receive())
            .with_context(|| format!("Codex's server failed at {method}"))
    }

    fn send(&mut self, message: &Value) -> Result<()> {
        Ok(self.socket.send(Message::text(message.to_string()))?)
    }

    /// The answer to the latest call. The server's own requests and notifications are for the terminal UI.
    fn receive(&mut self) -> Result<Value> {
        let started = Instant::now();
        while started.elapsed() < PATIENCE {
            let Message::Text(text) = self.socket.read()? else {
                continue;
            };
            let mut message: Value = serde_json::from_str(&text)?;
            if message["id"] != self.calls || message.get("method").is_some() {
                continue;
            }
            return match message.get_mut("result") {
                Some(result) => Ok(result.take()),
                None => Err(anyhow!(
                    "{}",
                    message["error"]["message"]
                        .as_str()
                        .unwrap_or("it gave no result")
                )),
            };
        }
        bail!("it gave no answer")
    }
}
