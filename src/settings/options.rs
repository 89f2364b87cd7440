//! The loop options, defined once for `ralph run` and for `/ralph`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;

use crate::files::TextFile;
use crate::text;

/// The longest task, in bytes: about a quarter of a million tokens.
pub const TASK_LIMIT: u64 = 1 << 20;

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Loop options", args_override_self = true)]
pub struct Options {
    /// What the agent puts between <promise> tags to say that it has finished [default: DONE]
    #[arg(long, value_name = "TEXT", value_parser = promise)]
    pub completion_promise: Option<String>,
    /// Stop after this many agent turns [default: 100]
    #[arg(long, value_name = "N", value_parser = cap, allow_negative_numbers = true)]
    pub max_iterations: Option<u32>,
    /// Never stop for the number of turns
    #[arg(long, conflicts_with = "max_iterations")]
    pub unlimited: bool,
    /// Read the task from a file
    #[arg(long, value_name = "FILE")]
    pub prompt_file: Option<PathBuf>,
}

impl Options {
    /// The task: the prompt file, then what was typed.
    pub fn task(&self, typed: &str, folder: &Path) -> Result<String> {
        let mut task = typed.to_owned();
        if let Some(path) = &self.prompt_file {
            let file = TextFile::read(&folder.join(path), TASK_LIMIT)?.text.replace("\r\n", "\n");
            ensure!(!file.trim().is_empty(), "{} is empty; write the task in it", path.display());
            task = if typed.trim().is_empty() { file } else { format!("{}\n\n{typed}", file.trim_end()) };
        }
        ensure!(!task.trim().is_empty(), "the task is empty; say what to do, or name a file with --prompt-file");
        let limit = text::size(TASK_LIMIT);
        ensure!(task.len() as u64 <= TASK_LIMIT, "the task is over {limit}; put it in a file, and refer to that");
        Ok(task)
    }
}

pub fn cap(value: &str) -> Result<u32, String> {
    match value.trim().parse() {
        Ok(0) => Err("a cap of 0 would run nothing; for no cap, use --unlimited".into()),
        Ok(cap) => Ok(cap),
        Err(_) => Err("give a whole number of 1 or more, or use --unlimited".into()),
    }
}

pub fn promise(value: &str) -> Result<String, String> {
    let value = value.trim();
    let bare = value.strip_prefix("<promise>").and_then(|rest| rest.strip_suffix("</promise>")).unwrap_or(value);
    let promise = bare.split_whitespace().collect::<Vec<_>>().join(" ");
    if promise.is_empty() {
        Err("the promise is empty; give a word such as DONE".into())
    } else if promise.len() > 200 || promise.contains(char::is_control) || promise.to_lowercase().contains("promise>") {
        Err("give a word or a short phrase with no tags, such as DONE".into())
    } else if promise.eq_ignore_ascii_case(super::NEEDS_HUMAN) {
        Err("that is how the agent asks for help; choose another word".into())
    } else {
        Ok(promise)
    }
}
