//! Everything that ralph says to people about a loop, the same in a CLI and in a terminal.
//!
//! | To reword | See |
//! |---|---|
//! | The lines before the first turn | `start` |
//! | The lines for an iteration, and between two, inside a CLI | `turn` |
//! | A line of `ralph log`, or one that scrolls by in `ralph run` | `event` |
//! | What a live loop is doing or waiting for | `phase` |
//! | The live lines at the foot of a terminal | `panel` |
//! | The last lines of a loop, and the table above them | `ending`, `table` |
//! | The account of the proof, and the answer of `ralph verify` | `proof`, `verify` |
//! | Whether to merge, and what became of each task | `advice`, `task_story` |
//! | Why a loop ended | `reasons` |
//! | Why work was sent back, and the flags | `feedback`, `guard` |
//! | `ralph status` | `status`, and `activity` for the agent's last output |
//! | A run of variants | `variants`, `variant_branch` |
//! | A pull request's body, and the job summary on GitHub | `pull_request`, `job_summary` |
//! | `ralph memory` | `failure_memory` |
//! | What `on_event` is told | `notices/sentence` |
//! | The HTML report, and RalphCI's logs | `report/`, `ralphci/` |
//! | Words that several of these share | `terms`, `fragments` |
//!
//! `history` folds the event log for all of them. `console`, `watch` and `outlets` decide what is written where.

pub mod activity;
mod advice;
pub mod console;
pub mod crew;
mod ending;
mod error;
mod event;
mod failure_memory;
pub mod feedback;
mod fragments;
pub mod guard;
mod help;
pub mod history;
pub mod job_summary;
mod json;
pub mod notices;
pub mod outlets;
mod panel;
mod phase;
pub mod proof;
mod pull_request;
pub mod ralphci;
pub mod reasons;
pub mod report;
pub mod sandbox;
mod start;
mod status;
mod table;
mod task_story;
mod terms;
mod turn;
mod variant_branch;
pub mod variants;
pub mod verify;
pub mod watch;

pub use ending::{ending, quiet_ending};
pub use error::error;
pub use event::event;
pub use failure_memory::{history, recurrence};
pub use help::help;
pub use json::{event_json, json};
pub use pull_request::{answer_body, request_body};
pub use start::start;
pub use status::{status, summary};
pub use table::table;
pub use terms::usage;
pub use turn::{between_turns, turn};
