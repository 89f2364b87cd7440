//! A sandbox in which `ralph` is either this build or a release's binary.

use std::path::{Path, PathBuf};
use std::process::Child;

use serde_json::Value;

use crate::ci::fake::{FakeCi, Service};
use crate::sandbox::{RALPH, Ran, Sandbox, wait_until};

pub const TASK: &str = "Fix the parser";
/// Fails while there is a file `bug`.
pub const CHECK: &str = "if [ -e bug ]; then echo 'error: the sum is off'; false; fi";

/// What every agent can use. `hang` stays in the turn, silently, until the sandbox is gone.
const AGENT_PRELUDE: &str = r#"ROOT=$HOME/..
echo call >> "$ROOT/calls$RALPH_VARIANT"; N=$(($(wc -l < "$ROOT/calls$RALPH_VARIANT")))
PROMPT=$ROOT/prompt$RALPH_VARIANT-$N; cat > "$PROMPT"
claim() { echo '<promise>DONE</promise>'; }
is_doctor() { grep -q 'CI Doctor' "$PROMPT"; }
hang() { exec 2>/dev/null; touch "$ROOT/hanging$RALPH_VARIANT"; while [ -d "$HOME" ]; do sleep 0.1; done; exit 1; }
priced() { printf '{"type":"result","subtype":"success","result":"%s","total_cost_usd":0.25,"usage":{"input_tokens":900,"output_tokens":40}}\n' "$1"; }"#;

pub struct Stage {
    pub sandbox: Sandbox,
    pub ci: Option<FakeCi>,
}

impl Stage {
    pub fn new() -> Self {
        Self::with_binary(Path::new(RALPH))
    }

    /// A stage for the binary that is being recorded, and that binary's version.
    pub fn for_recording() -> (Self, String) {
        let binary = std::env::var_os("RALPH_RELEASE")
            .expect("set RALPH_RELEASE to the path of a release's binary");
        let stage = Self::with_binary(&dunce::canonicalize(binary).unwrap());
        let version = stage
            .ralph(&["--version"])
            .ok()
            .stdout
            .trim()
            .replace("ralph ", "");
        (stage, version)
    }

    pub fn with_binary(binary: &Path) -> Self {
        let mut sandbox = Sandbox::new();
        sandbox.set_env("TZ", "UTC0");
        std::os::unix::fs::symlink(binary, sandbox.bin.join("ralph")).unwrap();
        Self { sandbox, ci: None }
    }

    pub fn binary(&self) -> PathBuf {
        self.sandbox.bin.join("ralph")
    }

    /// Puts the project on a fake GitHub.
    pub fn use_github(&mut self) -> &FakeCi {
        self.ci
            .insert(FakeCi::start(&mut self.sandbox, Service::Github))
    }

    pub fn github(&self) -> &FakeCi {
        self.ci.as_ref().unwrap()
    }

    pub fn ralph(&self, args: &[&str]) -> Ran {
        Ran::of(self.sandbox.command(self.binary()).args(args), "")
    }

    pub fn spawn(&self, args: &[&str]) -> Child {
        self.sandbox
            .command(self.binary())
            .args(args)
            .spawn()
            .unwrap()
    }

    /// Writes the program `agent`, which also runs in a worktree.
    pub fn agent(&self, body: &str) {
        self.sandbox
            .script("../bin/agent", &format!("{AGENT_PRELUDE}\n{body}"));
    }

    /// Starts `ralph run` with an agent that does this in each turn.
    pub fn start(&self, agent: &str, options: &[&str]) -> Child {
        self.agent(agent);
        self.spawn(&[&["run", TASK, "--agent-cmd", "agent"], options].concat())
    }

    pub fn run(&self, agent: &str, options: &[&str]) -> Ran {
        Ran::finish(self.start(agent, options))
    }

    /// The project's loops, newest first.
    pub fn loops(&self) -> Vec<Value> {
        serde_json::from_value(self.ralph(&["status", "--json"]).ok().json()).unwrap()
    }

    pub fn newest(&self) -> Value {
        self.loops().into_iter().next().unwrap_or_default()
    }

    pub fn wait_for_phase(&self, phase: &str) {
        wait_until(phase, || {
            self.newest()["phase"]
                .as_str()
                .is_some_and(|now| now.contains(phase))
        });
    }
}

/// Ends ralph as `kill -9` or a power cut would.
pub fn kill(mut child: Child) {
    child.kill().unwrap();
    child.wait().unwrap();
}
