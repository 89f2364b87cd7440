//! What an agent is: how to start it, and how to read what it prints.

use serde_json::Value;

use super::error::Cause;
use super::transcript::Transcript;

/// An agent that ralph can start. It owns its data, so it can be made at run time as well as built in.
#[derive(Clone)]
pub struct AgentDefinition {
    /// What messages call it, such as `Codex`.
    pub title: String,
    pub command: AgentCommand,
    /// The events that it prints. With `None`, its stdout is the reply.
    pub format: Option<EventFormat>,
}

impl AgentDefinition {
    /// An agent that is a user's own shell command, with the name that a settings file may give it.
    pub fn shell(name: Option<&str>, command: &str, format: Option<EventFormat>) -> Self {
        Self {
            title: name.unwrap_or("the agent").into(),
            command: AgentCommand::Shell(command.to_owned()),
            format,
        }
    }
}

/// How an agent is started. Either way, the prompt goes to its stdin.
#[derive(Clone)]
pub enum AgentCommand {
    /// A program whose flags ralph knows.
    Cli(Box<CliCommand>),
    /// A line for the shell, which is run as it stands.
    Shell(String),
}

/// The program and flags that run a CLI without a terminal. `--model` names the model.
#[derive(Clone)]
pub struct CliCommand {
    pub program: String,
    /// The arguments that make it take one turn, and print its events as JSON Lines.
    pub headless: Vec<String>,
    /// The least that lets it edit files and run commands.
    pub working: Permission,
    pub sandboxed: Option<Permission>,
    pub read_only: Permission,
    /// The flags by which a user's own arguments take the place of ralph's choice of permission.
    pub permission_flags: Vec<String>,
    /// The flag that opens git's folders to a `working` agent, which could not commit otherwise.
    pub git_folder_flag: Option<String>,
    /// The flag that caps one turn's cost, in dollars.
    pub budget_flag: Option<String>,
    /// What is added to its environment.
    pub variables: Vec<(String, String)>,
}

/// The arguments that give an agent one level of access.
#[derive(Clone)]
pub struct Permission {
    pub args: Vec<String>,
    /// The words that complete "The agent may".
    pub meaning: String,
}

/// The JSON Lines that one CLI prints, and how to read them.
#[derive(Clone, Copy)]
pub struct EventFormat {
    /// The CLI's full name, such as `Claude Code`.
    pub title: &'static str,
    pub reports_cost: bool,
    pub(super) read: Reader,
    /// Adds one line of stderr to the transcript. True if the line is routine, and not to be shown.
    pub(super) read_log: fn(&mut Transcript, &str) -> bool,
    /// How to learn what a subagent has used, where the events leave that out.
    pub(super) subagent_report: Option<SubagentReport>,
    /// Finds the cause in an exit code and the CLI's own error message, where its events name none.
    pub(super) diagnose: fn(i32, &str) -> Cause,
}

/// What reads a CLI's lines.
#[derive(Clone, Copy)]
pub(super) enum Reader {
    /// The CLI takes the prompt on stdin, and only prints. The function adds one event to the transcript.
    Lines(fn(&mut Transcript, &Value)),
    /// The CLI expects answers, by the Agent Client Protocol.
    Acp,
}

/// A command of the CLI that prints JSON about one subagent.
#[derive(Clone, Copy)]
pub(super) struct SubagentReport {
    /// The arguments before the subagent's id.
    pub args: &'static [&'static str],
    /// Adds the subagent's usage to the transcript. False if the report has none.
    pub read: fn(&mut Transcript, &Value) -> bool,
}

/// An agent that ralph knows by name.
#[derive(Clone, Copy)]
pub struct BuiltinAgent {
    /// Its name in `--agent` and in a stored loop.
    pub name: &'static str,
    pub format: EventFormat,
    pub(super) command: fn() -> CliCommand,
}

impl BuiltinAgent {
    pub fn definition(self) -> AgentDefinition {
        AgentDefinition {
            title: self.format.title.to_owned(),
            command: AgentCommand::Cli(Box::new((self.command)())),
            format: Some(self.format),
        }
    }

    /// Whether its program is on `PATH`.
    pub fn is_installed(self) -> bool {
        which::which((self.command)().program).is_ok()
    }
}

/// Owned copies of the words.
pub(super) fn strings(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.to_owned()).collect()
}
