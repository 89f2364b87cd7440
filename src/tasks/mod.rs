//! The task lists that people already own, told apart by content. Ticking a task changes its marker and nothing else.
//!
//! Each format is a file in `formats/` that implements `ListFormat`. It builds on `outline.rs` for Markdown, or on
//! `tree.rs` and `records.rs` for JSON and YAML.

mod checkbox;
mod depends;
mod doubts;
mod file;
mod find;
mod format;
mod formats;
mod goal;
mod list;
mod order;
mod outline;
mod progress;
mod records;
mod status;
mod task;
mod tree;

pub use find::find;
pub use goal::goal;
pub use list::TaskList;
pub use task::Task;
