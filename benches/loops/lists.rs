//! What a task of a list costs with no check, in ralph and in ralphy, on the same files and with the same agent.

use std::fs;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::measure::{self, RALPH};
use crate::repository;

const FILES: usize = 200;
const TASKS: u32 = 100;
const RUNS: usize = 3;
const WORK: [(&str, &str); 2] = [
    ("changes nothing", ""),
    ("adds a file", "echo $$ > work-$$"),
];

pub fn report() -> Result<()> {
    let ralphy = measure::ralphy();
    let ralph_options = ["run", "--agent=claude", "--tasks=PRD.md", "--unlimited"];
    for (name, work) in WORK {
        let (mut own, mut peer) = (Vec::new(), Vec::new());
        for _ in 0..RUNS {
            own.push(per_task(RALPH.as_ref(), &ralph_options, work)?);
            if let Some(ralphy) = &ralphy {
                peer.push(per_task(ralphy, &["--no-commit", "--fast"], work)?);
            }
        }
        own.sort();
        peer.sort();
        let own = own[RUNS / 2];
        print!("the agent {name:<17}ralph {own:.1?} a task");
        match peer.get(RUNS / 2) {
            Some(&peer) => println!(
                ", {:.1} times ralphy's {peer:.1?}",
                own.div_duration_f64(peer)
            ),
            None => println!(),
        }
    }
    Ok(())
}

/// A turn's last event, in Claude Code's format.
pub fn claude_reply(text: &str) -> String {
    let usage = json!({"input_tokens": 1, "output_tokens": 1});
    json!({"type": "result", "subtype": "success", "result": text, "usage": usage}).to_string()
}

pub fn checklist(tasks: u32) -> String {
    (0..tasks)
        .map(|task| format!("- [ ] Task {task}\n"))
        .collect()
}

/// The mean time from one turn to the next, which leaves out the program's start.
fn per_task(program: &Path, options: &[&str], work: &str) -> Result<Duration> {
    let place = repository::with_files(FILES, 20)?;
    let list = place.root().join("project/PRD.md");
    fs::write(&list, checklist(TASKS))?;
    place.shell("git add -A && git commit -qm Tasks")?;
    place.install_claude(&format!(
        "cat > /dev/null\n[ -e ../first ] || echo > ../first; echo >> ../last\n{work}\necho '{}'",
        claude_reply("<promise>DONE</promise>")
    ))?;
    measure::run(place.command(program).args(options).stderr(Stdio::null()))?;
    let turns = fs::metadata(place.root().join("last"))?.len();
    ensure!(
        turns == u64::from(TASKS) && !fs::read_to_string(list)?.contains("[ ]"),
        "{} did not finish the list with one turn for each task",
        program.display()
    );
    Ok(place.time_between("first", "last")? / (TASKS - 1))
}
