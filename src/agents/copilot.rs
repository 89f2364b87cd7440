//! How to run GitHub's Copilot CLI for one turn, over the Agent Client Protocol.

use super::acp;
use super::definition::{BuiltinAgent, CliCommand, EventFormat, Permission, strings};

pub const AGENT: BuiltinAgent = BuiltinAgent {
    name: "copilot",
    format: EventFormat {
        title: "Copilot CLI",
        reports_cost: false,
        ..acp::FORMAT
    },
    command,
};

fn command() -> CliCommand {
    CliCommand {
        program: "copilot".into(),
        headless: strings(&["--acp", "--no-ask-user"]),
        working: Permission {
            args: Vec::new(),
            meaning: "use every tool that its settings do not deny, with no sandbox".into(),
        },
        sandboxed: None,
        read_only: Permission {
            args: Vec::new(),
            meaning: "read, and do what its settings allow".into(),
        },
        permission_flags: strings(&["--allow-tool"]),
        git_folder_flag: None,
        budget_flag: None,
        variables: Vec::new(),
    }
}
