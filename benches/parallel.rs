//! Measures `ralph run --parallel`: `cargo bench --bench parallel`. Set `RALPHY` to ralphy's program to measure that too.
//!
//! It prints each figure beside its target. Only a run that does not finish its list is an error.

#[cfg(unix)]
#[path = "usage/mod.rs"]
mod usage;

#[cfg(not(unix))]
fn main() -> anyhow::Result<()> {
    anyhow::bail!("this benchmark's agent is a shell script, so it needs Linux or macOS")
}

#[cfg(unix)]
fn main() -> anyhow::Result<()> {
    unix::report()
}

#[cfg(unix)]
mod unix {
    use std::os::unix::fs::PermissionsExt;
    use std::path::{Path, PathBuf};
    use std::process::{Command, Stdio};
    use std::time::{Duration, Instant};
    use std::{env, fs};

    use anyhow::{Result, ensure};

    const FILES: u32 = 200;
    /// It bears Claude Code's name and answers in its format, which is what ralphy needs. Ralphy merges only what
    /// the agent has committed itself.
    const AGENT: &str = r#"#!/bin/sh
cat > /dev/null
[ "$SECONDS_PER_TURN" = 0 ] || sleep "$SECONDS_PER_TURN"
echo done > "$(mktemp answer-XXXXXXXX)"
[ -n "$RALPH_LOOP" ] || { git add answer-*; git commit -qm Answer; }
echo '{"type":"result","result":"<promise>DONE</promise>","usage":{"input_tokens":1,"output_tokens":1}}'
"#;

    #[derive(Clone, Copy)]
    enum Runner<'a> {
        /// With this check, if any.
        Ralph(Option<&'a str>),
        Ralphy(&'a Path),
    }

    #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
    struct Cost {
        time: Duration,
        /// In bytes: the peak of the program, or of its largest child.
        memory: usize,
    }

    pub fn report() -> Result<()> {
        for (name, check, target) in [("a check", "true", 1.5), ("a 2 s check", "sleep 2", 2.5)] {
            let runner = Runner::Ralph(Some(check));
            let rounds = if check == "true" { 3 } else { 1 };
            let (one, eight) = (median(runner, 1, 2, rounds)?, median(runner, 8, 2, rounds)?);
            compare(
                &format!("8 tasks of 2 s with {name}"),
                eight,
                "one",
                one,
                target,
            );
        }
        let unchecked = median(Runner::Ralph(None), 8, 2, 3)?;
        match env::var_os("RALPHY").map(PathBuf::from) {
            Some(ralphy) => {
                let peer = median(Runner::Ralphy(&ralphy), 8, 2, 3)?;
                compare(
                    "8 tasks of 2 s with no check",
                    unchecked,
                    "ralphy",
                    peer,
                    1.0,
                );
            }
            None => println!(
                "8 tasks of 2 s with no check: {:.2?}; RALPHY is not set",
                unchecked.time
            ),
        }
        let runner = Runner::Ralph(Some("true"));
        let (twenty, many) = (median(runner, 20, 0, 3)?, median(runner, 200, 0, 1)?);
        compare("200 instant tasks with a check", many, "20", twenty, 11.0);
        println!(
            "200 tasks take {:.1} MB at their peak; the target is under 100",
            many.memory as f64 / 1e6
        );
        Ok(())
    }

    fn compare(name: &str, cost: Cost, other_name: &str, other: Cost, target: f64) {
        let ratio = cost.time.div_duration_f64(other.time);
        println!(
            "{name}: {:.2?}, {ratio:.2} times {other_name} ({:.2?}); the target of {target} is {}",
            cost.time,
            other.time,
            if ratio <= target { "met" } else { "MISSED" }
        );
    }

    fn median(runner: Runner, tasks: usize, seconds: u32, rounds: usize) -> Result<Cost> {
        let costs = (0..rounds).map(|_| measure(runner, tasks, seconds));
        let mut costs = costs.collect::<Result<Vec<_>>>()?;
        costs.sort();
        Ok(costs[rounds / 2])
    }

    /// Runs a list of independent tasks, 8 at a time. A list of one is an ordinary loop with `--commit`.
    fn measure(runner: Runner, tasks: usize, seconds: u32) -> Result<Cost> {
        // It is on the disk that holds `target/`, since saving safely is part of the cost.
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
        let home = folder.path();
        make_project(home, tasks)?;
        let mut run = match runner {
            Runner::Ralph(check) => {
                let mut run = command(home, env!("CARGO_BIN_EXE_ralph"));
                run.args([
                    "run",
                    "--tasks=tasks.yaml",
                    "--unlimited",
                    "--agent-cmd=claude",
                    "--agent-format=claude",
                ]);
                run.arg(format!("--parallel={}", tasks.min(8)));
                run.args(check.map(|line| format!("--check={line}")));
                run
            }
            Runner::Ralphy(program) => {
                let mut run = command(home, program);
                run.args([
                    "--yaml",
                    "tasks.yaml",
                    "--fast",
                    "--parallel",
                    "--max-parallel",
                    "8",
                ]);
                run.stderr(Stdio::null());
                run
            }
        };
        run.env("SECONDS_PER_TURN", seconds.to_string());
        let started = Instant::now();
        let (_, memory) = crate::usage::of(&mut run, 0)?;
        let time = started.elapsed();

        let mut list = command(home, "git");
        let answers = list
            .args(["ls-files", "answer-*"])
            .stdout(Stdio::piped())
            .output()?;
        let landed = String::from_utf8_lossy(&answers.stdout).lines().count();
        ensure!(landed == tasks, "{run:?} landed {landed} of {tasks} tasks");
        Ok(Cost { time, memory })
    }

    fn make_project(home: &Path, tasks: usize) -> Result<()> {
        let identity = "[user]\nname = Bench\nemail = bench@example.com\n";
        fs::write(home.join(".gitconfig"), identity)?;
        fs::write(home.join("claude"), AGENT)?;
        fs::set_permissions(home.join("claude"), fs::Permissions::from_mode(0o755))?;
        let project = home.join("project");
        fs::create_dir(&project)?;
        for number in 0..FILES {
            fs::write(
                project.join(format!("{number}.txt")),
                format!("line {number}\n").repeat(100),
            )?;
        }
        let task = |number| {
            format!("  - title: Task {number}\n    completed: false\n    parallel_group: 1\n")
        };
        let list: String = (0..tasks).map(task).collect();
        fs::write(project.join("tasks.yaml"), format!("tasks:\n{list}"))?;
        for line in ["init -qb main", "add .", "commit -qm Start"] {
            let status = command(home, "git").args(line.split(' ')).status()?;
            ensure!(status.success(), "git {line} failed");
        }
        Ok(())
    }

    fn command(home: &Path, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(home.join("project")).env_clear();
        command
            .env("HOME", home)
            .env("PATH", format!("{}:/usr/bin:/bin", home.display()));
        command.stdin(Stdio::null()).stdout(Stdio::null());
        command
    }
}
