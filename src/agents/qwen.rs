//! How to run Qwen Code for one turn, over the Agent Client Protocol.

use super::acp;
use super::definition::{BuiltinAgent, CliCommand, EventFormat, Permission, strings};

pub const AGENT: BuiltinAgent = BuiltinAgent {
    name: "qwen",
    format: EventFormat {
        title: "Qwen Code",
        reports_cost: false,
        ..acp::FORMAT
    },
    command,
};

fn command() -> CliCommand {
    // In this mode it asks ralph. Left to itself, it has a model judge each tool call.
    let asking = strings(&["--approval-mode", "default"]);
    CliCommand {
        program: "qwen".into(),
        headless: strings(&["--acp"]),
        working: Permission {
            args: asking.clone(),
            meaning: "use every tool that its settings do not deny, with no sandbox".into(),
        },
        sandboxed: None,
        read_only: Permission {
            args: asking,
            meaning: "read, and do what its settings allow".into(),
        },
        permission_flags: strings(&["--approval-mode", "-y", "--yolo"]),
        git_folder_flag: None,
        budget_flag: None,
        variables: Vec::new(),
    }
}
