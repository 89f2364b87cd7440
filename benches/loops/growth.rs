//! What ten times the input costs, up to near each size limit.

use std::fs::{self, File};
use std::process::Command;

use anyhow::Result;
use serde_json::json;

use crate::measure::{Place, RALPH};

/// Writes an input of some size, and gives the command that reads it.
type Case = fn(&Place, usize) -> Result<Command>;

pub fn report() -> Result<()> {
    let cases: [(&str, usize, Case); 7] = [
        (
            "a task of 1 MB, full of quotes and dashes",
            100_000,
            |place, size| {
                hook(
                    place,
                    "UserPromptSubmit",
                    "prompt",
                    &format!("/ralph \"{}", "a\" --b 'c ".repeat(size)),
                )
            },
        ),
        ("a reply of 60 MB", 1_000_000, |place, size| {
            reply(
                place,
                &"I changed the parser and ran its tests, and more is left.\n".repeat(size),
            )
        }),
        (
            "a reply of 60 MB, all quoted promises",
            2_000_000,
            |place, size| reply(place, &"`<promise>DONE</promise>` or ".repeat(size)),
        ),
        ("20,000 tasks in Markdown", 20_000, |place, size| {
            list(
                place,
                "tasks.md",
                (0..size)
                    .map(|id| format!("- [ ] Task {id}\n  - a detail\n"))
                    .collect(),
            )
        }),
        (
            "20,000 tasks in JSON, in one chain",
            20_000,
            |place, size| {
                let task = |id| json!({"id": id, "title": "Task", "dependsOn": Vec::from_iter(id + 1..size.min(id + 2)), "passes": false});
                list(
                    place,
                    "prd.json",
                    json!({"userStories": (0..size).map(task).collect::<Vec<_>>()}).to_string(),
                )
            },
        ),
        ("20,000 tasks in YAML", 20_000, |place, size| {
            let tasks: String = (0..size)
                .map(|id| format!("- title: Task {id}\n  completed: false\n"))
                .collect();
            list(place, "tasks.yaml", format!("tasks:\n{tasks}"))
        }),
        ("20,000 tasks of one title", 20_000, |place, size| {
            list(place, "tasks.md", "- [ ] Task\n".repeat(size))
        }),
    ];
    for (name, size, case) in cases {
        let best = |size| -> Result<_> {
            let time =
                |_| -> Result<_> { Ok(crate::usage::of(&mut case(&Place::new()?, size)?, 0)?.0) };
            Ok((0..3)
                .map(time)
                .collect::<Result<Vec<_>>>()?
                .into_iter()
                .min()
                .unwrap_or_default())
        };
        let (tenth, whole) = (best(size / 10)?, best(size)?);
        println!(
            "{name:<44}{whole:>9.1?}  {:>4.1} times a tenth of it",
            whole.div_duration_f64(tenth)
        );
    }
    Ok(())
}

fn hook(place: &Place, event: &str, field: &str, text: &str) -> Result<Command> {
    let (path, project) = (
        place.root().join("event.json"),
        place.root().join("project"),
    );
    fs::write(
        &path,
        json!({"session_id": "bench", "cwd": project, "hook_event_name": event, field: text})
            .to_string(),
    )?;
    let mut command = place.command(RALPH);
    command.args(["hook", "claude"]).stdin(File::open(path)?);
    Ok(command)
}

fn reply(place: &Place, text: &str) -> Result<Command> {
    hook(place, "UserPromptSubmit", "prompt", "/ralph fix the parser")?.status()?;
    hook(place, "Stop", "last_assistant_message", text)
}

fn list(place: &Place, name: &str, text: String) -> Result<Command> {
    fs::write(place.root().join("project").join(name), text)?;
    let mut command = place.command(RALPH);
    command.args(["tasks", name]);
    Ok(command)
}
