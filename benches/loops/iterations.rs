//! What `ralph run` adds to an agent that answers at once.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::measure::{self, Place, RALPH};

/// It bears Claude Code's name and answers in its format, which is what ralphy needs.
const AGENT: &str = r#"#!/bin/sh
cat > /dev/null
echo '{"type":"result","result":"working","usage":{"input_tokens":1,"output_tokens":1}}'
"#;

pub fn report() -> Result<()> {
    let place = Place::new()?;
    let agent = place.root().join("claude");
    fs::write(&agent, AGENT)?;
    fs::set_permissions(&agent, fs::Permissions::from_mode(0o755))?;
    fs::write(place.root().join("prompt"), "Fix the parser")?;

    let bare = per_iteration(|turns| {
        let script = format!(
            "i=0; while [ $((i += 1)) -le {turns} ]; do case $(../claude < ../prompt) in *DONE*) break; esac; done"
        );
        let mut shell = place.command("sh");
        shell.args(["-c", &script]);
        Ok(shell)
    })?;
    let show = |name: &str, time: Duration| {
        println!(
            "{name:<20}{time:>9.2?} an iteration  {:.1} times the shell's",
            time.div_duration_f64(bare)
        )
    };
    show("shell loop", bare);
    show(
        "ralph run",
        per_iteration(|turns| Ok(ralph_run(&place, "../claude", turns)))?,
    );
    let Some(ralphy) = std::env::var_os("RALPHY").map(PathBuf::from) else {
        println!("ralphy was not measured, as RALPHY is not set");
        return Ok(());
    };
    let list = place.root().join("project/PRD.md");
    let time = per_iteration(|turns| {
        fs::write(&list, task_list(turns))?;
        let mut command = place.command(&ralphy);
        command
            .env("PATH", format!("{}:/usr/bin:/bin", place.root().display()))
            .args(["--no-commit", "--fast"]);
        command.stderr(std::process::Stdio::null());
        Ok(command)
    })?;
    ensure!(
        !fs::read_to_string(list)?.contains("[ ]"),
        "ralphy did not finish its list"
    );
    show("ralphy", time);
    Ok(())
}

/// The difference between a long and a short run, which leaves out the start.
fn per_iteration(command: impl Fn(u32) -> Result<Command>) -> Result<Duration> {
    let time = |turns| -> Result<_> {
        Ok(measure::typical(
            (0..5)
                .map(|_| measure::run(&mut command(turns)?))
                .collect::<Result<_>>()?,
        )
        .time)
    };
    Ok(time(220)?.saturating_sub(time(20)?) / 200)
}

fn ralph_run(place: &Place, agent: &str, turns: u32) -> Command {
    let mut command = place.command(RALPH);
    command.args([
        "run",
        "Fix the parser",
        "--agent-cmd",
        agent,
        "--max-iterations",
        &turns.to_string(),
    ]);
    command
}

fn task_list(tasks: u32) -> String {
    (0..tasks)
        .map(|task| format!("- [ ] Task {task}\n"))
        .collect()
}

pub fn report_sizes() -> Result<()> {
    let place = Place::new()?;
    let agent = "cat > ../prompt-$RALPH_ITERATION; echo '<note>The lexer is done. Next: errors in src/parse.rs.</note>'";
    let long = measure::run(&mut ralph_run(&place, agent, 1000))?;
    for iteration in [2, 100] {
        let size = fs::metadata(place.root().join(format!("prompt-{iteration}")))?.len();
        println!("prompt of iteration {iteration:<14}{size:>6} bytes");
    }
    println!(
        "memory over 1,000 iterations      {:>6.1} MB",
        long.memory as f64 / 1e6
    );
    let flood = measure::run(&mut ralph_run(
        &place,
        "yes 'a line of the agent' | head -c 1000000000",
        1,
    ))?;
    println!(
        "memory with 1 GB of output        {:>6.1} MB, in {:.1?}",
        flood.memory as f64 / 1e6,
        flood.time
    );
    for tasks in [100, 1000] {
        fs::write(place.root().join("project/tasks.md"), task_list(tasks))?;
        let read = (0..21)
            .map(|_| measure::run(place.command(RALPH).args(["tasks", "--json"])))
            .collect::<Result<_>>()?;
        let run = measure::run(
            ralph_run(&place, "echo '<promise>DONE</promise>'", 20).arg("--tasks=tasks.md"),
        )?;
        println!(
            "a list of {tasks:<5} reads in {:.2?}; an iteration on it takes {:.1?}",
            measure::typical(read).time,
            run.time / 20
        );
    }
    println!(
        "the program                       {:>6.1} MB",
        fs::metadata(RALPH)?.len() as f64 / 1e6
    );
    Ok(())
}
