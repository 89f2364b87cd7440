//! A client for the JSON-RPC of `codex app-server`, whether ralph started that server or found it running.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

/// How long a server may take to answer one call.
pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a server that ralph started may take to exit by itself.
const EXIT_TIMEOUT: Duration = Duration::from_secs(3);

/// A way to exchange messages with a server.
pub trait CodexTransport {
    fn send_text(&mut self, text: String) -> Result<()>;

    /// The next message, or `None` for something else that arrived. It waits for [`ANSWER_TIMEOUT`] at most.
    fn receive_json(&mut self) -> Result<Option<Value>>;
}

/// A connection that is ready for calls.
pub struct CodexClient<T> {
    transport: T,
    last_id: u64,
}

impl<T: CodexTransport> CodexClient<T> {
    /// Makes the handshake, which a server wants before any other call.
    pub fn initialize(transport: T) -> Result<Self> {
        let mut client = Self {
            transport,
            last_id: 0,
        };
        let info = json!({"name": "ralph", "version": env!("CARGO_PKG_VERSION")});
        client.call("initialize", json!({"clientInfo": info}))?;
        let done = json!({"method": "initialized"});
        client.transport.send_text(done.to_string())?;
        Ok(client)
    }

    /// Calls a method, and gives its result.
    pub fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        self.last_id += 1;
        let request = json!({"id": self.last_id, "method": method, "params": params});
        self.transport
            .send_text(request.to_string())
            .and_then(|()| self.receive_result())
            .with_context(|| format!("Codex's server failed at {method}"))
    }

    /// The result of the latest call. The server's own requests and notifications are for the terminal UI.
    fn receive_result(&mut self) -> Result<Value> {
        let started = Instant::now();
        while started.elapsed() < ANSWER_TIMEOUT {
            let Some(mut message) = self.transport.receive_json()? else {
                continue;
            };
            if message["id"] != self.last_id || message.get("method").is_some() {
                continue;
            }
            if let Some(result) = message.get_mut("result") {
                return Ok(result.take());
            }
            let error = message["error"]["message"].as_str();
            bail!("{}", error.unwrap_or("it gave no result"));
        }
        bail!("it gave no answer")
    }
}

/// A `codex app-server` of ralph's own, spoken to in JSON Lines. It ends when this is dropped.
pub struct ChildServer {
    process: Child,
    messages: Receiver<Value>,
}

impl ChildServer {
    pub fn start(codex: &Path) -> Result<Self> {
        let mut process = Command::new(codex)
            .arg("app-server")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .context("cannot start `codex app-server`")?;
        let output = process.stdout.take().context("it has no pipes")?;
        let (sender, messages) = mpsc::channel();
        // A pipe cannot be read with a time limit, but a channel can.
        thread::spawn(move || {
            for line in BufReader::new(output).lines().map_while(Result::ok) {
                if let Ok(message) = serde_json::from_str(&line)
                    && sender.send(message).is_err()
                {
                    break;
                }
            }
        });
        Ok(Self { process, messages })
    }
}

impl CodexTransport for ChildServer {
    fn send_text(&mut self, text: String) -> Result<()> {
        let input = self.process.stdin.as_mut().context("it has no pipes")?;
        Ok(writeln!(input, "{text}")?)
    }

    fn receive_json(&mut self) -> Result<Option<Value>> {
        Ok(Some(self.messages.recv_timeout(ANSWER_TIMEOUT)?))
    }
}

impl Drop for ChildServer {
    fn drop(&mut self) {
        // The server exits when its input closes, and that closes the channel. Only one that stays is killed.
        drop(self.process.stdin.take());
        let started = Instant::now();
        while let Some(left) = EXIT_TIMEOUT.checked_sub(started.elapsed()) {
            if self.messages.recv_timeout(left) == Err(RecvTimeoutError::Disconnected) {
                self.process.wait().ok();
                return;
            }
        }
        self.process.kill().ok();
        self.process.wait().ok();
    }
}
