//! What `ralph run` adds to an agent that answers at once.

use std::fs;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;

use crate::lists::checklist;
use crate::measure::{self, Place, RALPH};

const AGENT: &str = "cat > /dev/null; echo working";
const ROUNDS: usize = 7;

/// Takes the two loops in turn, so that both meet the same load.
pub fn report() -> Result<()> {
    let place = Place::new()?;
    place.install_claude(AGENT)?;
    fs::write(place.root().join("prompt"), "Fix the parser")?;
    let shell_loop = |turns| {
        place.shell(&format!(
            "i=0; while [ $((i += 1)) -le {turns} ]; do case $(../claude < ../prompt) in *DONE*) break; esac; done"
        ))
    };
    let ralph_loop = |turns| Ok(measure::run(&mut ralph_run(&place, "../claude", turns))?.time);
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let (shell, ralph) = (per_iteration(shell_loop)?, per_iteration(ralph_loop)?);
        rounds.push((ralph.div_duration_f64(shell), ralph, shell));
    }
    rounds.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (ratio, ralph, shell) = rounds[ROUNDS / 2];
    println!(
        "an iteration takes {ralph:.2?}, {ratio:.1} times the shell's {shell:.2?}; the rounds gave {:.1} to {:.1}",
        rounds[0].0,
        rounds[ROUNDS - 1].0
    );
    Ok(())
}

/// The difference between a long and a short run, which leaves out the start.
fn per_iteration(time: impl Fn(u32) -> Result<Duration>) -> Result<Duration> {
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
        fs::write(place.root().join("project/tasks.md"), checklist(tasks))?;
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
