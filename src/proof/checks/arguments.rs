//! Hands file names to a check as `{files}`. A name never becomes part of the command's text.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::sys::process;

const PLACEHOLDER: &str = "{files}";
/// How much of a command line is used. `cmd` takes 8,191 characters, and no Unix less than 256 KiB.
const MAX_COMMAND_LENGTH: usize = if cfg!(windows) { 6000 } else { 64 << 10 };
/// What a name costs beyond its length: its `./`, and its pointer or its variable.
const OVERHEAD: usize = 20;

/// Where the placeholder stands. `${files}` is the shell's own.
fn places(line: &str) -> impl Iterator<Item = usize> {
    line.match_indices(PLACEHOLDER)
        .map(|(at, _)| at)
        .filter(|&at| !line[..at].ends_with('$'))
}

/// Whether a command line has the placeholder.
pub fn takes_files(line: &str) -> bool {
    places(line).next().is_some()
}

/// Whether the placeholder stands in quotes. There the names would be split, or lost, and a check of no files passes.
pub fn has_quoted_files(line: &str) -> bool {
    let is_in_quotes = |before: &str| {
        let mut open = None;
        let mut characters = before.chars();
        while let Some(c) = characters.next() {
            match (open, c) {
                (None | Some('"'), '\\') if !cfg!(windows) => drop(characters.next()),
                (None, '"') => open = Some(c),
                (None, '\'') if !cfg!(windows) => open = Some(c),
                _ if open == Some(c) => open = None,
                _ => {}
            }
        }
        open.is_some()
    };
    places(line).any(|at| is_in_quotes(&line[..at]))
}

/// The commands that between them run `line` on all the files. One, if it takes none.
pub fn commands(line: &str, files: &[PathBuf]) -> Vec<Command> {
    if !takes_files(line) {
        return vec![process::shell(line)];
    }
    let room = MAX_COMMAND_LENGTH.saturating_sub(line.len()) / places(line).count();
    let mut commands = Vec::new();
    let mut rest = files;
    while !rest.is_empty() {
        let mut used = 0;
        let fitting = rest.iter().take_while(|file| {
            used += file.as_os_str().len() + OVERHEAD;
            used <= room
        });
        let (batch, later) = rest.split_at(fitting.count().max(1));
        commands.push(command(line, batch));
        rest = later;
    }
    commands
}

fn command(line: &str, files: &[PathBuf]) -> Command {
    // With `./` in front, no name reads as an option or a response file.
    let names = files
        .iter()
        .map(|file| Path::new(".").join(file).components().collect::<PathBuf>());
    if cfg!(windows) {
        // `cmd` has no arguments, but expands a variable only once, and a Windows name holds no quote.
        let variables: Vec<_> = (0..files.len())
            .map(|number| format!("RALPH_FILE_{number}"))
            .collect();
        let references: Vec<_> = variables
            .iter()
            .map(|variable| format!("\"%{variable}%\""))
            .collect();
        let mut command = process::shell(&filled(line, &references.join(" ")));
        command.envs(variables.iter().zip(names));
        command
    } else {
        let mut command = process::shell(&filled(line, "\"$@\""));
        command.arg("sh").args(names);
        command
    }
}

/// The line with `references` for each placeholder.
fn filled(line: &str, references: &str) -> String {
    let mut filled = line.to_owned();
    for at in places(line).collect::<Vec<_>>().into_iter().rev() {
        filled.replace_range(at..at + PLACEHOLDER.len(), references);
    }
    filled
}
