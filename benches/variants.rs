//! Measures what running side by side costs: `cargo bench --bench variants`.
//!
//! It fails unless 8 variants of an agent that takes 2 seconds finish in under 1.5 times the time of one plain loop.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Result, ensure};

const FILES: u32 = 200;
const TURN: Duration = Duration::from_secs(2);

fn main() -> Result<()> {
    // This program is the agent too, so that the benchmark needs no particular shell.
    if env::args().any(|argument| argument == "--agent") {
        thread::sleep(TURN);
        fs::write("answer.txt", "42\n")?;
        println!("<promise>DONE</promise>");
        return Ok(());
    }
    let plain = median(&[], 1)?;
    let (one, eight) = (
        median(&["--worktree"], 1)?,
        median(&["--variants", "8", "--all"], 8)?,
    );
    for (name, time) in [
        ("one plain loop", plain),
        ("one in a worktree", one),
        ("8 variants", eight),
    ] {
        println!(
            "{name:<20}{:>6.2} s{:>7.2} x",
            time.as_secs_f64(),
            time.div_duration_f64(plain)
        );
    }
    ensure!(
        eight < plain.mul_f64(1.5),
        "8 variants took over 1.5 times as long as one loop"
    );
    Ok(())
}

fn median(options: &[&str], loops: usize) -> Result<Duration> {
    let mut times = [
        measure(options, loops)?,
        measure(options, loops)?,
        measure(options, loops)?,
    ];
    times.sort();
    Ok(times[1])
}

fn measure(options: &[&str], loops: usize) -> Result<Duration> {
    let folder = tempfile::tempdir()?;
    let home = folder.path();
    fs::write(
        home.join(".gitconfig"),
        "[user]\nname = Bench\nemail = bench@example.com\n",
    )?;
    fs::create_dir(home.join("project"))?;
    for number in 0..FILES {
        fs::write(
            home.join(format!("project/{number}.txt")),
            format!("line {number}\n").repeat(100),
        )?;
    }
    for arguments in [
        &["init", "-q"][..],
        &["add", "."],
        &["commit", "-qm", "Start"],
    ] {
        run(home, "git", arguments)?;
    }

    let (ralph, agent) = (
        env!("CARGO_BIN_EXE_ralph"),
        format!("\"{}\" --agent", env::current_exe()?.display()),
    );
    let arguments = [
        &[
            "run",
            "Write the answer",
            "--agent-cmd",
            &agent,
            "--check",
            "git --version",
        ],
        options,
    ]
    .concat();
    let started = Instant::now();
    run(home, ralph, &arguments)?;
    let took = started.elapsed();

    let states: Vec<serde_json::Value> =
        serde_json::from_slice(&run(home, ralph, &["status", "--json"])?)?;
    ensure!(
        states.iter().filter(|it| it["state"] == "done").count() == loops,
        "not every loop finished: {states:?}"
    );
    Ok(took)
}

fn run(home: &Path, program: &str, arguments: &[&str]) -> Result<Vec<u8>> {
    let mut command = Command::new(program);
    command
        .args(arguments)
        .current_dir(home.join("project"))
        .env_clear();
    command.envs(env::vars_os().filter(|(name, _)| {
        ["PATH", "SYSTEMROOT"]
            .iter()
            .any(|it| name.eq_ignore_ascii_case(it))
    }));
    command.envs(["HOME", "USERPROFILE", "TEMP", "RALPH_HOME"].map(|name| (name, home)));
    let output = command.output()?;
    ensure!(
        output.status.success(),
        "{program} {arguments:?} failed: {output:?}"
    );
    Ok(output.stdout)
}
